#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <weft/kernels/lane_array.hpp>

// Arithmetic on vectors of unsigned integers, where the compiler's own is slow or missing.
namespace weft::detail::inline WEFT_ISA::math {

/// Applies `f` to each register's worth of some integers, taken as unsigned.
template <Integer T, std::size_t W, class F, std::same_as<LaneArray<T, W>>... Others>
[[gnu::always_inline]] inline LaneArray<T, W> each_vector(const F& f, LaneArray<T, W> values,
                                                          const Others&... others) {
  using Given = typename LaneArray<T, W>::Vector;
  using V = typename LaneArray<std::make_unsigned_t<T>, W>::Vector;
#pragma GCC unroll 2
  for (std::size_t k = 0; k != values.vector_count; ++k)
    values.vectors[k] = Given(f(V(values.vectors[k]), V(others.vectors[k])...));
  return values;
}

/// Vectors neither shift nor multiply bytes, so those go in pairs.
template <VectorOfLanes V>
[[gnu::always_inline]] inline V shifted_right(V a, int count) {
  if constexpr (sizeof(LaneOf<V>) == 1) {
    const auto kept = static_cast<std::uint8_t>(UINT8_MAX >> count);
    return V(LaneVector<std::uint16_t, width_of<V> / 2>(a) >> count) & kept;
  } else {
    return a >> count;
  }
}

/// The products of the lower halves of the lanes.
template <VectorOfLanes V>
[[gnu::always_inline]] inline V products_of_halves(V a, V b) {
  // GCC would multiply whole lanes of 64 bits, in three steps.
  [[maybe_unused]] constexpr std::size_t long_bytes = sizeof(LaneOf<V>) == 8 ? sizeof(V) : 0;
#ifdef __AVX512F__
  if constexpr (long_bytes == 64) return V(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
#endif
#ifdef __AVX2__
  if constexpr (long_bytes == 32) return V(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#endif
#ifdef __SSE2__
  if constexpr (long_bytes == 16) return V(_mm_mul_epu32(__m128i(a), __m128i(b)));
#endif
  constexpr auto lower = static_cast<LaneOf<V>>((LaneOf<V>{1} << 4 * sizeof(LaneOf<V>)) - 1);
  return (a & lower) * (b & lower);
}

/// The lower half of each lane's product.
template <VectorOfLanes V>
[[gnu::always_inline]] inline V low_products(V a, V b) {
  if constexpr (sizeof(LaneOf<V>) == 1) {
    using Pairs = LaneVector<std::uint16_t, width_of<V> / 2>;
    return V(((Pairs(a) * Pairs(b)) & 0xff) | ((Pairs(a) & 0xff00) * (Pairs(b) >> 8)));
  } else {
    return a * b;
  }
}

/// The upper half of each lane's product with `factor`.
template <VectorOfLanes V>
[[gnu::always_inline]] inline V high_products(V a, LaneOf<V> factor) {
  constexpr int bits = 8 * sizeof factor;
  if constexpr (bits == 64) {
    const V b = V{} + factor;
    const V middle = products_of_halves(a >> 32, b) + (products_of_halves(a, b) >> 32);
    const V other = products_of_halves(a, b >> 32) + (middle & UINT32_MAX);
    return products_of_halves(a >> 32, b >> 32) + (middle >> 32) + (other >> 32);
  } else {
    using Pair = std::make_unsigned_t<SignedOfSize<2 * sizeof factor>>;
    using Pairs = LaneVector<Pair, width_of<V> / 2>;
    constexpr auto upper = static_cast<Pair>(~std::uint64_t{0} << bits);
    const Pairs pairs = Pairs(a), b = Pairs{} + Pair{factor};
    return V((products_of_halves(pairs, b) >> bits) |
             (products_of_halves(pairs >> bits, b) & upper));
  }
}

}  // namespace weft::detail::inline WEFT_ISA::math
