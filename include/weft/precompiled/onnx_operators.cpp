// Part of weft::onnx: the operators that most models use.
#define WEFT_DEFINE_ONNX_OPERATORS

#include <weft/onnx.hpp>
