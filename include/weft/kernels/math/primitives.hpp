#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <weft/kernels/simd.hpp>

// What the functions in this folder are built from. These avoid the parts of xsimd whose spelling
// or treatment of NaN differs between its releases.
namespace weft::detail::inline WEFT_ISA::math {

template <class V>
using Lane = typename V::value_type;

template <class V>
inline constexpr bool is_float = std::same_as<Lane<V>, float>;

/// Picks the constant that suits the precision of V.
template <class V, class ForFloat, class ForDouble>
consteval auto by_precision(ForFloat for_float, ForDouble for_double) {
  if constexpr (is_float<V>) {
    return for_float;
  } else {
    return for_double;
  }
}

template <class V>
struct Format {
  using Limits = std::numeric_limits<Lane<V>>;
  using Word = std::conditional_t<is_float<V>, std::uint32_t, std::uint64_t>;
  using Bits [[gnu::vector_size(sizeof(V))]] = Word;

  static constexpr int width = 8 * sizeof(Word);
  static constexpr int fraction_bits = Limits::digits - 1;
  static constexpr int bias = Limits::max_exponent - 1;
  static constexpr Word sign_bit = Word{1} << (width - 1);
  static constexpr Lane<V> infinity = Limits::infinity();
  static constexpr Lane<V> nan = Limits::quiet_NaN();
  /// From here on every value is an integer.
  static constexpr Lane<V> integers_from = Word{1} << fraction_bits;
  /// Adding this rounds a small value to an integer and leaves it in the low bits of the sum.
  static constexpr Lane<V> rounder = 3 * (integers_from / 2);
};

template <class V>
using Bits = typename Format<V>::Bits;

template <FloatBatch V>
[[gnu::always_inline]] inline Bits<V> bits_of(V x) {
  return __builtin_bit_cast(Bits<V>, x.data);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V from_bits(Bits<V> bits) {
  return V(__builtin_bit_cast(typename V::register_type, bits));
}

template <FloatBatch V>
[[gnu::always_inline]] inline V abs(V x) {
  return from_bits<V>(bits_of(x) & ~Format<V>::sign_bit);
}

/// Negates the lanes of x where `sign` has its sign bit set.
template <FloatBatch V>
[[gnu::always_inline]] inline V flip_sign(V x, V sign) {
  return from_bits<V>(bits_of(x) ^ (bits_of(sign) & Format<V>::sign_bit));
}

template <FloatBatch V>
[[gnu::always_inline]] inline V copysign(V magnitude, V sign) {
  return flip_sign(math::abs(magnitude), sign);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V zero_where(BatchMask<Lane<V>> condition, V x) {
#if defined(__AVX512F__)
  return xsimd::select(condition, V(0), x);
#else
  return from_bits<V>(bits_of(x) & ~__builtin_bit_cast(Bits<V>, condition.data));
#endif
}

#if defined(__FMA__) || defined(__AVX512F__) || defined(__aarch64__)
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

/// a * b + c, with a single rounding exactly if has_fma. xsimd's own is not fused on every
/// processor that could: not with AVX-512 in release 8, nor with AVX-VNNI from 12.1 to 14.2.
template <FloatBatch V>
[[gnu::always_inline]] inline V multiply_add(V a, V b, V c) {
#if defined(__AVX512F__)
  if constexpr (is_float<V>) return _mm512_fmadd_ps(a, b, c);
  if constexpr (!is_float<V>) return _mm512_fmadd_pd(a, b, c);
#elif defined(__FMA__)
  if constexpr (is_float<V>) return _mm256_fmadd_ps(a, b, c);
  if constexpr (!is_float<V>) return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (is_float<V>) return vfmaq_f32(c, a, b);
  if constexpr (!is_float<V>) return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

/// Correctly rounded, which xsimd's `/` of floats on NEON is not: it multiplies by an estimate.
template <class V>
[[gnu::always_inline]] constexpr V divide(V a, V b) {
  if constexpr (FloatBatch<V>) {
    return a.data / b.data;
  } else {
    return a / b;
  }
}

/// The smaller of the two. A NaN in x stays; one in `limit` is ignored.
template <FloatBatch V>
[[gnu::always_inline]] inline V at_most(V x, V limit) {
#if defined(__AVX512F__)
  if constexpr (is_float<V>) return _mm512_min_ps(limit, x);
  if constexpr (!is_float<V>) return _mm512_min_pd(limit, x);
#elif defined(__AVX__)
  if constexpr (is_float<V>) return _mm256_min_ps(limit, x);
  if constexpr (!is_float<V>) return _mm256_min_pd(limit, x);
#elif defined(__SSE2__)
  if constexpr (is_float<V>) return _mm_min_ps(limit, x);
  if constexpr (!is_float<V>) return _mm_min_pd(limit, x);
#else
  return xsimd::select(limit < x, limit, x);
#endif
}

/// The larger of the two. A NaN in x stays; one in `limit` is ignored.
template <FloatBatch V>
[[gnu::always_inline]] inline V at_least(V x, V limit) {
#if defined(__AVX512F__)
  if constexpr (is_float<V>) return _mm512_max_ps(limit, x);
  if constexpr (!is_float<V>) return _mm512_max_pd(limit, x);
#elif defined(__AVX__)
  if constexpr (is_float<V>) return _mm256_max_ps(limit, x);
  if constexpr (!is_float<V>) return _mm256_max_pd(limit, x);
#elif defined(__SSE2__)
  if constexpr (is_float<V>) return _mm_max_ps(limit, x);
  if constexpr (!is_float<V>) return _mm_max_pd(limit, x);
#else
  return xsimd::select(limit > x, limit, x);
#endif
}

/// Horner's rule; the constant term comes first.
template <FloatBatch V, std::size_t N>
[[gnu::always_inline]] inline V polynomial(V x, const std::array<Lane<V>, N>& coefficients) {
  V sum(coefficients[N - 1]);
#pragma GCC unroll 16
  for (std::size_t i = 2; i <= N; ++i) sum = multiply_add(sum, x, V(coefficients[N - i]));
  return sum;
}

/// The slow path: applies a scalar function to each lane in turn.
template <class Function, FloatBatch V, std::same_as<V>... More>
[[gnu::noinline]] V per_lane(Function function, V first, More... more) {
  std::array<Lane<V>, V::size> results;
  for (std::size_t i = 0; i < V::size; ++i) results[i] = function(first.data[i], more.data[i]...);
  return load(results.data());
}

}  // namespace weft::detail::inline WEFT_ISA::math
