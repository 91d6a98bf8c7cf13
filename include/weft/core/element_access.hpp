#pragma once

#include <cstddef>

#include <weft/core/braces.hpp>

namespace weft::detail {

/// The index in `a(i, j)`. Its range is checked only without NDEBUG.
template <std::size_t N, Integer... Is>
[[gnu::always_inline]] constexpr Shape<N> element_index(const Shape<N>& shape, Is... indices) {
  static_assert(sizeof...(Is) == N, "weft: element access takes one index per axis.");
  const Shape<N> index{static_cast<Index>(indices)...};
  if constexpr (debug_checks) {
    for (std::size_t axis = 0; axis != N; ++axis) {
      if (index[axis] < 0 || index[axis] >= shape[axis]) {
        fail("element access: index ", index, " is out of range for shape ", shape);
      }
    }
  }
  return index;
}

template <std::size_t N>
[[gnu::always_inline]] constexpr Index row_major_position(const Shape<N>& shape,
                                                          const Shape<N>& index) {
  Index position = 0;
  for (std::size_t axis = 0; axis != N; ++axis) position = position * shape[axis] + index[axis];
  return position;
}

}  // namespace weft::detail
