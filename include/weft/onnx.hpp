#pragma once

// ONNX models. Unless WEFT_PRECOMPILED is defined, this needs libonnx's protobuf types.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/onnx/model.hpp>
#include <weft/onnx/save.hpp>

#ifndef WEFT_PRECOMPILED
#include <weft/onnx/definitions.hpp>
#endif

#pragma pop_macro("I")
