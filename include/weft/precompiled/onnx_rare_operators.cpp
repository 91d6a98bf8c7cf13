// Part of weft::onnx: transforms, random values and ONNX Runtime's own operators.

#include <weft/onnx/operators/rare_definitions.hpp>
