#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>

#include <weft/kernels/lane_vector.hpp>

// A load of what two narrower stores have just written must wait for them to reach the cache, which
// makes a cheap loop ten times slower. These keep such stores and loads equally wide.
namespace weft::detail::inline WEFT_ISA {

/// The vectors that the compiler's own loops may prefer: on Intel's AVX-512, half a register.
inline constexpr std::size_t preferred_bytes = std::min<std::size_t>(sizeof(Batch<float>), 32);

/// Where GCC is known to prefer whole registers: for AMD, and for x86-64-v4, which it calls k8,
/// unless that is tuned for a Xeon.
#if defined(__tune_znver3__) || defined(__tune_znver4__) || defined(__tune_znver5__) ||        \
    (defined(__k8__) && !defined(__tune_skylake_avx512__) && !defined(__tune_cascadelake__) && \
     !defined(__tune_icelake_server__) && !defined(__tune_sapphirerapids__))
inline constexpr bool prefers_whole_registers = true;
#else
inline constexpr bool prefers_whole_registers = false;
#endif

/// An array that is copied in whole registers. GCC copies a std::array element by element, and then
/// gathers those into the vectors that it prefers. Bools, 16-bit floats and complex numbers lie in
/// vectors of other types, so a copy of the whole must be told that it may alias them.
template <class T, std::size_t W>
struct [[gnu::may_alias]] LaneArray {
  [[gnu::always_inline]] T* data() { return reinterpret_cast<T*>(vectors); }
  [[gnu::always_inline]] const T* data() const { return reinterpret_cast<const T*>(vectors); }
  [[gnu::always_inline]] T& operator[](std::size_t i) { return data()[i]; }
  [[gnu::always_inline]] const T& operator[](std::size_t i) const { return data()[i]; }

  using Word = RealOf<T>;
  static constexpr std::size_t vector_bytes = std::min(W * sizeof(T), sizeof(Batch<float>));
  static constexpr std::size_t vector_count = W * sizeof(T) / vector_bytes;
  using Vector = LaneVector<Word, vector_bytes / sizeof(Word)>;
  Vector vectors[vector_count];
};

/// Copies W values in pieces of `Bytes`, where memcpy would choose narrower ones.
template <std::size_t W, std::size_t Bytes = sizeof(Batch<float>), class T>
[[gnu::always_inline]] inline void copy_lanes(T* to, const T* from) {
  constexpr std::size_t step = std::min(W, Bytes / sizeof(T));
#pragma GCC unroll 8
  for (std::size_t i = 0; i < W; i += step)
    store_lanes(to + i, load_lanes<LaneVector<T, step>>(from + i));
}

/// What one of the compiler's own loops has filled, as whole registers.
template <class T, std::size_t W>
[[gnu::always_inline]] inline LaneArray<T, W> rejoined(const LaneArray<T, W>& filled) {
  using Lanes = LaneArray<T, W>;
  if constexpr (prefers_whole_registers || Lanes::vector_bytes <= preferred_bytes) {
    return filled;
  } else {
    using Half = LaneVector<typename Lanes::Word, preferred_bytes / sizeof(typename Lanes::Word)>;
    constexpr std::size_t half = preferred_bytes / sizeof(T);
    Lanes whole;
#pragma GCC unroll 4
    for (std::size_t i = 0; i != W; i += 2 * half) {
      store_lanes(&whole[i],
                  join_halves(load_lanes<Half>(&filled[i]), load_lanes<Half>(&filled[i + half])));
    }
    return whole;
  }
}

}  // namespace weft::detail::inline WEFT_ISA
