// Part of weft::onnx: the other operators.

#include <weft/onnx/operators/further_definitions.hpp>
