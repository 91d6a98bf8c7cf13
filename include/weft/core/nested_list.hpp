#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <vector>

#include <weft/core/scalar.hpp>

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

/// What a view can be assigned: braces with one level for each axis, or one row for all.
template <class T, std::size_t N>
struct Braced {
  Braced(NestedList<T, N> values)
    requires(N > 1)
      : nested(values) {}

  /// A template, so that {{1}, {2}} is two rows.
  template <class = void>
  Braced(std::initializer_list<T> values) : row(values), is_row(true) {}

  NestedList<T, N> nested{};
  std::initializer_list<T> row;
  bool is_row = false;
};

/// How deep standard containers lie in one another, and what the innermost hold.
template <class T>
struct Nesting {
  using Value = T;
  static constexpr std::size_t depth = 0;
};

template <class Entry>
struct NestingAround : Nesting<Entry> {
  static constexpr std::size_t depth = Nesting<Entry>::depth + 1;
};

template <class T, class Allocator>
struct Nesting<std::vector<T, Allocator>> : NestingAround<T> {};
template <class T, std::size_t N>
struct Nesting<std::array<T, N>> : NestingAround<T> {};
template <class T, std::size_t N>
struct Nesting<std::span<T, N>> : NestingAround<std::remove_const_t<T>> {};

template <class List>
concept Container = (Nesting<List>::depth > 0) && Element<typename Nesting<List>::Value>;

template <class List>
concept AnyShape = std::same_as<List, Shape<std::tuple_size<List>::value>>;

/// Stops, in one sentence, what cannot fill a Tensor<T, N>. Returns whether all is well.
template <class T, std::size_t N, class List>
constexpr bool check_container() {
  constexpr bool is_shape = AnyShape<List>;
  static_assert(!is_shape,
                "weft: a std::array of Index is a shape; write zeros<T>(shape), or view(values) "
                "for its values.");
  static_assert(is_shape || Nesting<List>::depth == N,
                "weft: a Tensor takes one level of containers for each axis; write view(values, "
                "{rows, columns}).");
  return check_assignable<T, typename Nesting<List>::Value>() && Nesting<List>::depth == N;
}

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
    *to++ = static_cast<T>(list);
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
