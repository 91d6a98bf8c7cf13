#pragma once

#include <weft/core/linkage.hpp>
#include <weft/graph.hpp>
#include <weft/onnx/element_type.hpp>

// Inside a model, a type without kernels of its own is carried in a wider one. That holds only
// values of a narrow integer type, but 16-bit floats keep the precision of float32 until they are
// cast or returned.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Converts to the carrier of `type`, and wraps integers as `type` would.
WEFT_COMPILED Array narrowed(const Array& x, ElementType type);

/// Gives only values of `type`: floats are rounded, and an integer outside its range throws when it
/// is computed.
WEFT_COMPILED Array admitted(const Array& x, ElementType type);

}  // namespace weft::detail::inline WEFT_ABI::onnx

#ifndef WEFT_PRECOMPILED
#include <weft/onnx/narrowing_definitions.hpp>
#endif
