#pragma once

#include <cstddef>
#include <initializer_list>

#include <weft/core/error.hpp>

namespace weft::detail {

template <class T, std::size_t Depth>
struct NestedListTrait {
  using type = std::initializer_list<typename NestedListTrait<T, Depth - 1>::type>;
};
template <class T>
struct NestedListTrait<T, 0> {
  using type = T;
};

/// The type of {{1, 2}, {3, 4}} for Depth 2, and T itself for Depth 0.
template <class T, std::size_t Depth>
using NestedList = typename NestedListTrait<T, Depth>::type;

/// Fills in the extents from `Axis` on, as the first list at each depth gives them.
template <std::size_t Axis, std::size_t N, class List>
void measure_list(const List& list, Shape<N>& shape) {
  if constexpr (Axis < N) {
    shape[Axis] = static_cast<Index>(list.size());
    if (list.size() > 0) measure_list<Axis + 1>(*list.begin(), shape);
  }
}

/// Copies the values in row-major order and returns the end of what it wrote.
template <std::size_t Axis, std::size_t N, class List, class T>
T* copy_list(const List& list, const Shape<N>& shape, T* to) {
  if constexpr (Axis == N) {
    *to++ = list;
  } else {
    if (static_cast<Index>(list.size()) != shape[Axis]) {
      fail("Tensor: ragged braces: along axis ", Axis, " one list has ", shape[Axis],
           " entries and another has ", list.size());
    }
    for (const auto& entry : list) to = copy_list<Axis + 1>(entry, shape, to);
  }
  return to;
}

}  // namespace weft::detail
