#pragma once

#include <algorithm>
#include <cmath>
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
  void describe_loops(auto& loops) const { loops.lines(axis); }
  /// For one that takes so many flops for each element that it reads and each level of a tree,
  /// whose leaves are a line of the result.
  void describe_tree(auto& loops, double flops = 1) const {
    loops.lines(axis);
    const Index leaves = loops.extents[checked_axis(loops.name, axis, loops.extents)];
    loops.cost(flops * std::log2(static_cast<double>(std::max<Index>(leaves, 2))) *
               static_cast<double>(loops.shape(0).product()));
  }
  friend bool operator==(const AlongAxis&, const AlongAxis&) = default;

  Index axis;
};

}  // namespace weft::detail::inline WEFT_ABI::ops
