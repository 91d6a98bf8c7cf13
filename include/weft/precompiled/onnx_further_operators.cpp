// Part of weft::onnx: the other operators.
#define WEFT_DEFINE_ONNX_FURTHER_OPERATORS

#include <weft/onnx.hpp>
