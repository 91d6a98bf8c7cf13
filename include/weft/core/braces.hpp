#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <limits>
#include <type_traits>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>

// Shapes, strides and axes arrive as braces of any mix of integer types, as {} or as a
// std::array. A public function has one overload for Braces and one for an IndexArray; since {}
// deduces nothing, the latter's type defaults to Shape<0>.
namespace weft::detail {

template <Integer I>
constexpr Index to_index(I value) {
  if constexpr (std::is_unsigned_v<I> && sizeof(I) >= sizeof(Index)) {
    if (value > static_cast<I>(std::numeric_limits<Index>::max())) {
      fail("the integer ", value, " is too large for an extent, a stride or an index");
    }
  }
  return static_cast<Index>(value);
}

/// An Index that any integer converts to without narrowing.
struct AnyInteger {
  template <Integer I>
  constexpr AnyInteger(I integer) : value(to_index(integer)) {}

  Index value;
};

/// Only a C array deduces the length of a braced list.
template <std::size_t N>
using Braces = AnyInteger[N];  // NOLINT(modernize-avoid-c-arrays)

template <std::size_t N>
constexpr Shape<N> to_shape(const Braces<N>& values) {
  Shape<N> shape{};
  for (std::size_t i = 0; i != N; ++i) shape[i] = values[i].value;
  return shape;
}

template <Integer I, std::size_t N>
constexpr Shape<N> to_shape(const std::array<I, N>& values) {
  Shape<N> shape{};
  for (std::size_t i = 0; i != N; ++i) shape[i] = to_index(values[i]);
  return shape;
}

template <Integer I>
constexpr Shape<1> to_shape(I value) {
  return {to_index(value)};
}

/// Lists whose length is known only at run time suit an Array, whose rank is too.
constexpr Dims to_shape(const Dims& values) { return values; }

template <Integer I>
Dims to_shape(const std::vector<I>& values) {
  Dims dims;
  for (const I value : values) dims.push_back(to_index(value));
  return dims;
}

/// A std::array of integers, or one integer standing for an array of one.
template <class A>
concept IndexArray = requires(const A& values) { to_shape(values); };

inline constexpr std::size_t run_time_length = max_rank + 1;

template <IndexArray A>
inline constexpr std::size_t length_of = [] {
  using List = decltype(to_shape(std::declval<A>()));
  if constexpr (std::same_as<List, Dims>) {
    return run_time_length;
  } else {
    return std::tuple_size_v<List>;
  }
}();

/// A list whose length the other arguments have already fixed, such as a view's strides.
template <std::size_t N>
struct FixedList {
  template <Integer... Is>
    requires(sizeof...(Is) == N)
  constexpr FixedList(Is... integers) : values{to_index(integers)...} {}
  template <Integer I>
  constexpr FixedList(const std::array<I, N>& integers) : values(to_shape(integers)) {}

  constexpr Index operator[](std::size_t i) const { return values[i]; }
  friend constexpr bool operator==(const FixedList&, const FixedList&) = default;

  Shape<N> values;
};

template <>
struct FixedList<run_time_length> {
  template <IndexArray A>
  FixedList(const A& integers) : values(to_shape(integers)) {}
  FixedList(std::initializer_list<Index> integers) : values(integers) {}

  Dims values;
};

/// The FixedList that goes with the list A. Nothing is deduced from it.
template <class A>
using ListLike = std::type_identity_t<FixedList<length_of<A>>>;

}  // namespace weft::detail
