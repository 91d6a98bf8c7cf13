// Part of weft::onnx: saving graphs, and reading weft's own operators back.
#define WEFT_DEFINE_ONNX_EXPORT

#include <weft/onnx.hpp>
