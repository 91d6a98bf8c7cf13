#pragma once

// All that the library weft::onnx holds, for programs that do without it.

#include <weft/onnx/export/definitions.hpp>
#include <weft/onnx/model_definitions.hpp>
#include <weft/onnx/narrowing_definitions.hpp>
#include <weft/onnx/operators/common_definitions.hpp>
#include <weft/onnx/operators/further_definitions.hpp>
#include <weft/onnx/reading/read_definitions.hpp>
#include <weft/onnx/table_definitions.hpp>
#include <weft/onnx/write_back/definitions.hpp>
