#pragma once

#include <weft/core/linkage.hpp>
#include <weft/graph.hpp>
#include <weft/onnx/element_type.hpp>
#ifdef WEFT_DEFINE_ONNX_MODEL
#include <weft/onnx/operations.hpp>
#endif

// Inside a model, a type without kernels of its own is carried in a wider one. That holds only
// values of a narrow integer type, but 16-bit floats keep the precision of float32 until they are
// cast or returned.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Converts to the carrier of `type`, and wraps integers as `type` would.
WEFT_COMPILED Array narrowed(const Array& x, ElementType type);

/// Gives only values of `type`: floats are rounded, and an integer outside its range throws when it
/// is computed.
WEFT_COMPILED Array admitted(const Array& x, ElementType type);

#ifdef WEFT_DEFINE_ONNX_MODEL

WEFT_COMPILED Array admitted(const Array& x, ElementType type) {
  const TypeInfo& target = info(type);
  if (!target.is_widened()) return cast(x, target.carrier);
  // An integer of the type itself needs no check.
  if (target.is_floating() || name_of(x.dtype()) == target.name)
    return cast(cast(x, outer_type(target)), target.carrier);
  return cast(apply_custom(CheckRange{type}, {cast(x, DType::int64)})[0], target.carrier);
}

WEFT_COMPILED Array narrowed(const Array& x, ElementType type) {
  const TypeInfo& target = info(type);
  Array whole = cast(x, target.carrier);
  if (!target.is_widened() || target.is_floating()) return whole;
  // ONNX leaves floats that are out of range undefined, but its cases of these types expect zero.
  if (target.bits < 8 && is_floating(x.dtype()))
    return where(whole >= target.lowest() && whole <= target.highest(), whole, 0);
  if (!target.is_signed) return whole & target.highest();
  return ((whole - target.lowest()) & (2 * target.highest() + 1)) + target.lowest();
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::onnx
