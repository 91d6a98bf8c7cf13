// Part of weft::onnx: simplifying, planning and calling a model.

#include <weft/onnx/model_definitions.hpp>
#include <weft/onnx/narrowing_definitions.hpp>
#include <weft/onnx/table_definitions.hpp>
