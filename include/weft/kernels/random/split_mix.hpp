#pragma once

#include <cstdint>

#include <weft/core/index.hpp>

// SplitMix64. Each draw adds a constant to the state and scrambles the sum, so any draw can be
// made without those before it, in any lane and on any thread.
namespace weft::detail {

constexpr std::uint64_t state_after(std::uint64_t state, Index draws) {
  return state + static_cast<std::uint64_t>(draws) * 0x9e3779b97f4a7c15U;
}

template <class Words>
concept OneOrMoreWords = requires(Words words) { words ^ (words >> 1U); };

/// The bits of the draw that leaves this state.
template <OneOrMoreWords Words>
[[gnu::always_inline]] constexpr Words scrambled(Words state) {
  state = (state ^ (state >> 30U)) * 0xbf58476d1ce4e5b9U;
  state = (state ^ (state >> 27U)) * 0x94d049bb133111ebU;
  return state ^ (state >> 31U);
}

[[gnu::always_inline]] constexpr std::uint64_t draw_bits(std::uint64_t& state) {
  state = state_after(state, 1);
  return scrambled(state);
}

}  // namespace weft::detail
