#pragma once

#include <weft/core/braces.hpp>

namespace weft {

namespace detail {

struct None {};
struct NewAxis {};
struct Ellipsis {};
struct KeepDims {};
struct WholeAxis {};
struct Descending {};
struct Ddof {
  Index value;
};

}  // namespace detail

/// An open end of a range; as the axes of a reduction, all of them.
inline constexpr detail::None none;

/// In a slice, a new axis of extent one.
inline constexpr detail::NewAxis newaxis;

/// In a slice, as many whole axes as the other subscripts leave.
inline constexpr detail::Ellipsis ellipsis;

/// Keeps the reduced axes, with extent one.
inline constexpr detail::KeepDims keepdims;

/// Reverses the order of sort and argsort.
inline constexpr detail::Descending descending;

/// Makes var and stddev divide by the count less `n`.
template <detail::Integer I>
constexpr detail::Ddof ddof(I n) {
  return {detail::to_index(n)};
}

}  // namespace weft
