#pragma once

#include <cstddef>
#include <span>

#include <weft/plan/value.hpp>

// Rearranging the axes of values that share one shape, for the loops that walk them together.
namespace weft::detail {

inline void permute_axes(std::span<Value> values, const Dims& order) {
  for (Value& value : values) value.layout = permuted(value.layout, order);
}

inline void insert_unit_axis(std::span<Value> values, std::size_t position) {
  for (Value& value : values) {
    value.layout.shape.insert(position, 1);
    value.layout.strides.insert(position, 0);
  }
}

/// Drops axes of extent one and joins neighbours that every value steps through evenly. The
/// row-major order of the elements is unchanged.
[[gnu::noinline]] inline void merge_axes(std::span<Value> values) {
  const Dims shape = values[0].shape();
  Dims merged;
  Dims innermost;  // For each merged axis, the old axis whose strides it takes.
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool joins = !merged.empty();
    for (const Value& value : values) {
      const Dims& strides = value.layout.strides;
      joins = joins &&
              strides[static_cast<std::size_t>(innermost.back())] == strides[axis] * shape[axis];
    }
    if (!joins) {
      merged.push_back(1);
      innermost.push_back(0);
    }
    merged.back() *= shape[axis];
    innermost.back() = static_cast<Index>(axis);
  }
  permute_axes(values, innermost);
  for (Value& value : values) value.layout.shape = merged;
}

/// The offset in bytes of the `position`-th element along the axes [first, last).
inline Index byte_offset(const Value& value, std::size_t first, std::size_t last, Index position) {
  Index offset = 0;
  for (std::size_t axis = last; position > 0 && axis-- > first + 1;) {
    offset += position % value.shape()[axis] * value.layout.strides[axis];
    position /= value.shape()[axis];
  }
  return (offset + position * value.layout.strides[first]) * value.dtype->size;
}

}  // namespace weft::detail
