// Part of weft::onnx: transforms, random values and ONNX Runtime's own operators.
#define WEFT_DEFINE_ONNX_RARE_OPERATORS

#include <weft/onnx.hpp>
