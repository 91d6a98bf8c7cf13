#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/braces.hpp>
#include <weft/core/operand.hpp>

namespace weft::detail {

/// An integer, or a result that converts to one, such as that of `argmax`.
template <class I>
concept Position = Integer<I> || (ZeroD<I> && Integer<typename I::value_type>);

template <Position I>
[[gnu::always_inline]] constexpr Index index_from(const I& position) {
  if constexpr (Integer<I>) {
    return to_index(position);
  } else {
    return to_index(static_cast<typename I::value_type>(position));
  }
}

/// An element as a result that cannot be assigned to, as a plain number cannot anyway.
template <class T>
using ReadOnly = std::conditional_t<std::is_class_v<T>, const T, T>;

/// `a.shape(axis)`.
template <class List>
[[gnu::always_inline]] constexpr Index extent_at(const List& shape, Index axis) {
  const auto rank = static_cast<Index>(shape.size());
  if (axis < -rank || axis >= rank)
    fail("shape: axis ", axis, " is out of range for shape ", shape);
  return shape.data()[axis < 0 ? axis + rank : axis];
}

/// `v[index]`, which may count from the end and is always checked. Matrices have none, since C++
/// would read `a[i, j]` as `a[j]`.
template <class X, class I>
[[gnu::always_inline]] constexpr decltype(auto) subscripted(X&& x, const I& index) {
  constexpr bool is_vector = std::remove_cvref_t<X>::rank == 1;
  static_assert(
      is_vector || !Position<I>,
      "weft: [] indexes only vectors; write a(i, j) for an element, or slice(a, i) for a row.");
  static_assert(Position<I>,
                "weft: [] takes one integer; write slice(a, range(i, j)), take(a, indices) or "
                "extract(mask, a).");
  if constexpr (is_vector && Position<I>) {
    const Index i = index_from(index), size = x.size();
    if (i < -size || i >= size)
      fail("element access: index ", i, " is out of range for shape ", x.shape());
    return std::forward<X>(x)(i < 0 ? i + size : i);
  } else {
    return *static_cast<typename std::remove_cvref_t<X>::value_type*>(nullptr);
  }
}

template <class X>
bool refuse_truth() {
  static_assert(X::rank == 0,
                "weft: an operand with axes is neither true nor false; write all(x) or any(x).");
  return false;
}

/// The index in `a(i, j)`. Its range is checked only without NDEBUG.
template <std::size_t N, Position... Is>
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
