// Part of weft::onnx: the operators that most models use.

#include <weft/onnx/operators/common_definitions.hpp>
