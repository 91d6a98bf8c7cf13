// Part of weft::onnx: simplifying, planning and calling a model.
#define WEFT_DEFINE_ONNX_MODEL

#include <weft/onnx.hpp>
