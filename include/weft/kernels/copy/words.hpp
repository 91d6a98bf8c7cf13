#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>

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

template <class Word, Index Count>
struct VectorOf {
  using type [[gnu::vector_size(Count * sizeof(Word))]] = Word;
};
template <class Word, Index Count>
using Vector = typename VectorOf<Word, Count>::type;

template <Index Count>
using Positions = std::make_integer_sequence<Index, Count>;

template <class V>
[[gnu::always_inline]] inline V read(const std::byte* from) {
  V value;
  std::memcpy(&value, from, sizeof(V));
  return value;
}

template <class V>
[[gnu::always_inline]] inline void write(std::byte* to, V value) {
  std::memcpy(to, &value, sizeof(V));
}

/// Calls `f` with an unsigned word of 1, 2, 4 or 8 bytes.
template <class F>
[[gnu::always_inline]] inline void with_word(Index size, const F& f) {
  if (size == size_of<std::uint64_t>) return f(std::uint64_t{});
  if (size == size_of<std::uint32_t>) return f(std::uint32_t{});
  if (size == size_of<std::uint16_t>) return f(std::uint16_t{});
  f(std::uint8_t{});
}

}  // namespace weft::detail::inline WEFT_ISA::tile
