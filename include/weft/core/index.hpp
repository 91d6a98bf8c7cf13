#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace weft {

/// The type of every extent, stride and position.
using Index = std::ptrdiff_t;

template <std::size_t N>
using Shape = std::array<Index, N>;

inline constexpr std::size_t max_rank = 16;

namespace detail {

/// A shape or strides that something else holds.
using IndexSpan = std::span<const Index>;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }
constexpr Index magnitude(Index a) { return a < 0 ? -a : a; }

template <class T>
inline constexpr Index size_of = static_cast<Index>(sizeof(T));

}  // namespace detail
}  // namespace weft
