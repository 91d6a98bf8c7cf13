#pragma once

// ONNX models. Unless WEFT_PRECOMPILED is defined, this needs libonnx's protobuf types.

#include <weft/onnx/model.hpp>
#include <weft/onnx/save.hpp>

#ifndef WEFT_PRECOMPILED
#include <weft/onnx/definitions.hpp>
#endif
