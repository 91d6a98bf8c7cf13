#pragma once

#include <string_view>

#include <weft/kernels/lines.hpp>
#include <weft/ops/operation.hpp>

namespace weft::detail::inline WEFT_ABI::ops {

/// An operation on each line along one axis, whose result has the operand's shape.
struct AlongAxis {
  static constexpr OpKind kind = OpKind::opaque;

  Lines lines(std::string_view operation, const Dims& shape) const {
    return {shape, checked_axis(operation, axis, shape)};
  }
  Dims checked(std::string_view operation, const Dims& shape) const {
    checked_axis(operation, axis, shape);
    return shape;
  }
  friend bool operator==(const AlongAxis&, const AlongAxis&) = default;

  Index axis;
};

}  // namespace weft::detail::inline WEFT_ABI::ops
