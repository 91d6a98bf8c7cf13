// Part of weft::onnx: saving graphs, and reading weft's own operators back.

#include <weft/onnx/export/definitions.hpp>
