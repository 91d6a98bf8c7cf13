#pragma once

#include <cstddef>

#include <weft/core/layout.hpp>

namespace weft::detail {

/// Asks `stride_of(axis)` only for the strides that reach an element. Libraries leave anything in
/// the others, such as a zero, which here would mean a broadcast.
template <class List, class StrideOf>
List foreign_strides(const char* operation, const List& shape, StrideOf stride_of) {
  const bool is_empty = checked_count(operation, shape) == 0;
  List strides = row_major_strides(shape);
  for (std::size_t axis = 0; axis != shape.size() && !is_empty; ++axis) {
    if (shape[axis] != 1) strides[axis] = static_cast<Index>(stride_of(axis));
  }
  return strides;
}

}  // namespace weft::detail
