#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <utility>

#include <weft/kernels/random/split_mix.hpp>

// An integer below a bound is the first draw whose leading bits are below it, which has no bias.
// Up to half the draws fail, unpredictably, so each is stored and a failure is then overwritten.
// Both functions return the state after their last draw.
namespace weft::detail {

/// In [low, low + width), modulo 2^64.
template <std::integral T>
std::uint64_t fill_integers(std::uint64_t state, T* values, Index count, std::uint64_t low,
                            std::uint64_t width) {
  if (width == 1) {
    std::fill_n(values, count, static_cast<T>(low));
    return state;
  }
  const int unused_bits = std::countl_zero(width - 1);
  for (Index i = 0; i < count;) {
    const std::uint64_t candidate = draw_bits(state) >> unused_bits;
    values[i] = static_cast<T>(low + candidate);
    i += static_cast<Index>(candidate < width);
  }
  return state;
}

/// Fisher and Yates's shuffle, from the end. Partners are drawn ahead, so that their cache misses
/// overlap.
template <std::integral T>
std::uint64_t shuffle_values(std::uint64_t state, T* values, Index count) {
  constexpr Index ahead = 64;
  std::array<std::uint64_t, ahead> partners;
  for (auto last = static_cast<std::uint64_t>(std::max<Index>(count - 1, 0)); last > 0;) {
    // A run ends where its bound loses a bit.
    const int unused_bits = std::countl_zero(last);
    const std::uint64_t run = std::min<std::uint64_t>(ahead, last - std::bit_floor(last) + 1);
    for (std::uint64_t i = 0; i < run;) {
      partners[i] = draw_bits(state) >> unused_bits;
      i += static_cast<std::uint64_t>(partners[i] <= last - i);
    }
    for (std::uint64_t i = 0; i < run; ++i) std::swap(values[last - i], values[partners[i]]);
    last -= run;
  }
  return state;
}

}  // namespace weft::detail
