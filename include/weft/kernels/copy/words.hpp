#pragma once

#include <cstdint>
#include <utility>

#include <weft/kernels/lane_vector.hpp>

// Copies move elements as unsigned words through memcpy, which may alias any type.
namespace weft::detail::inline WEFT_ISA::tile {

#if defined(__AVX512F__)
inline constexpr Index widest = 64;
#elif defined(__AVX2__)
inline constexpr Index widest = 32;
#else
inline constexpr Index widest = 16;
#endif
inline constexpr Index narrowest = 16;

/// The widest vector whose bytes one instruction permutes.
#ifdef __AVX512VBMI__
inline constexpr Index widest_for_bytes = widest;
#else
inline constexpr Index widest_for_bytes = narrowest;
#endif

template <Index Count>
using Positions = std::make_integer_sequence<Index, Count>;

/// A copy whose target runs forwards along its rows, and has its smaller step there.
struct TileCopy {
  std::byte* to;
  const std::byte* from;
  Index rows;
  Index to_row_step;
  Index from_row_step;
  Index columns;
  Index to_column_step;
  Index from_column_step;
  Index size;  // Of an element.

  void transpose() {
    std::swap(rows, columns);
    std::swap(to_row_step, to_column_step);
    std::swap(from_row_step, from_column_step);
  }
};

/// Calls `f` with an unsigned word of 1, 2, 4 or 8 bytes.
template <class F>
[[gnu::always_inline]] inline void with_word(Index size, const F& f) {
  if (size == size_of<std::uint64_t>) return f(std::uint64_t{});
  if (size == size_of<std::uint32_t>) return f(std::uint32_t{});
  if (size == size_of<std::uint16_t>) return f(std::uint16_t{});
  f(std::uint8_t{});
}

}  // namespace weft::detail::inline WEFT_ISA::tile
