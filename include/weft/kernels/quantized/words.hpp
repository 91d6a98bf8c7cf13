#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/core/half.hpp>
#include <weft/kernels/simd.hpp>

// Narrow values in 32-bit lanes: widening them, multiplying them exactly and narrowing them again.
// These are the only instructions of the quantized kernels that differ between processors.
namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

/// Unsigned, so that sums wrap as those of int32 do in ONNX.
using Words [[gnu::vector_size(sizeof(Batch<float>))]] = std::uint32_t;
using SignedWords [[gnu::vector_size(sizeof(Words))]] = std::int32_t;
using Floats [[gnu::vector_size(sizeof(Words))]] = float;
inline constexpr Index word_lanes = lanes<float>;

template <class To, class From>
[[gnu::always_inline]] inline To as(From vector) {
  return __builtin_bit_cast(To, vector);
}

template <class V>
[[gnu::always_inline]] inline V read(const void* from) {
  V vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

/// The four bytes at `from` in every lane. As a float they need only a load on AMD's processors.
[[gnu::always_inline]] inline Floats repeated(const void* from) {
  return as<Floats>(rounded(Batch<float>(read<float>(from))));
}

[[gnu::always_inline]] inline Floats floats_of(Words values) {
  return __builtin_convertvector(as<SignedWords>(values), Floats);
}

[[gnu::always_inline]] inline Words widened(const std::uint8_t* from) {
#if defined(__AVX512F__)
  return as<Words>(_mm512_maskz_cvtepu8_epi32(0xFFFF, read<__m128i>(from)));
#elif defined(__AVX2__)
  return as<Words>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read<long long>(from))));
#elif defined(__SSE2__) && !defined(__AVX__)
  const __m128i zero = _mm_setzero_si128();
  return as<Words>(
      _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(read<int>(from)), zero), zero));
#elif defined(__ARM_NEON)
  return as<Words>(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(read<std::uint32_t>(from))))));
#else
  using Bytes [[gnu::vector_size(word_lanes)]] = std::uint8_t;
  return __builtin_convertvector(read<Bytes>(from), Words);
#endif
}

template <int ExponentBits>
[[gnu::always_inline]] inline Floats widened(const HalfFloat<ExponentBits>* from) {
#if defined(__AVX512F__)
  const auto halves = read<__m256i>(from);
  if constexpr (ExponentBits == 5) return as<Floats>(_mm512_maskz_cvtph_ps(0xFFFF, halves));
  const auto bits = as<Words>(_mm512_maskz_cvtepu16_epi32(0xFFFF, halves));
#elif defined(__AVX2__) && defined(__F16C__)
  const auto halves = read<__m128i>(from);
  if constexpr (ExponentBits == 5) return as<Floats>(_mm256_cvtph_ps(halves));
  const auto bits = as<Words>(_mm256_cvtepu16_epi32(halves));
#else
#ifdef __ARM_NEON
  if constexpr (ExponentBits == 5) return as<Floats>(vcvt_f32_f16(read<float16x4_t>(from)));
#endif
  using Halves [[gnu::vector_size(2 * word_lanes)]] = std::uint16_t;
  const Words bits = __builtin_convertvector(read<Halves>(from), Words);
#endif
  return float_from_half<ExponentBits, Floats>(bits);
}

/// Reads `count` values, and no memory beyond. The other lanes are zero.
template <class T>
[[gnu::always_inline]] inline auto widened(const T* from, Index count) {
  if (count >= word_lanes) return widened(from);
  std::array<T, word_lanes> some{};
  std::memcpy(some.data(), from, static_cast<std::size_t>(count) * sizeof(T));
  return widened(some.data());
}

/// Writes the low byte of each of the first `count` lanes.
[[gnu::always_inline]] inline void store_low_bytes(std::uint8_t* to, Words values, Index count) {
#if defined(__AVX512F__)
  const __m128i bytes = _mm512_maskz_cvtepi32_epi8(0xFFFF, as<__m512i>(values));
#elif defined(__AVX2__)
  const __m256i halves = _mm256_shuffle_epi8(as<__m256i>(values), _mm256_set1_epi32(0x0C080400));
  const __m128i bytes =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
#else
  using Bytes [[gnu::vector_size(word_lanes)]] = std::uint8_t;
  const Bytes bytes = __builtin_convertvector(values, Bytes);
#endif
  if (count >= word_lanes) {
    std::memcpy(to, &bytes, word_lanes);
  } else {
    const auto copy = bytes;  // Only this one needs an address.
    std::memcpy(to, &copy, static_cast<std::size_t>(count));
  }
}

/// The products of lanes that hold bytes with lanes that hold numbers in the range of int16.
[[gnu::always_inline]] inline Words small_products(Words bytes, Words factors) {
#if defined(__AVX512BW__)
  return as<Words>(_mm512_madd_epi16(as<__m512i>(bytes), as<__m512i>(factors)));
#elif defined(__AVX2__) && !defined(__AVX512F__)
  return as<Words>(_mm256_madd_epi16(as<__m256i>(bytes), as<__m256i>(factors)));
#elif defined(__SSE2__) && !defined(__AVX__)
  return as<Words>(_mm_madd_epi16(as<__m128i>(bytes), as<__m128i>(factors)));
#else
  return bytes * factors;
#endif
}

// One step of an integer product. A word holds neighbouring `Term`s of a row of the left operand,
// `step_weights` gives as many signed weights for each lane, and `plus_step` adds their products.
// AVX2's instruction for bytes saturates, so there the terms are 16 bits wide.
#if (defined(__AVX512VNNI__) && defined(__AVX512BW__)) || defined(__ARM_FEATURE_DOTPROD) || \
    (defined(__AVXVNNI__) && defined(__FMA__) && !defined(__AVX512F__))

#ifdef __ARM_NEON
using Term = std::int8_t;
#else
using Term = std::uint8_t;
#endif

[[gnu::always_inline]] inline Words step_weights(const std::int8_t* from) {
  return read<Words>(from);
}

[[gnu::always_inline]] inline Words plus_step(Words sums, Words terms, Words weights) {
#if defined(__AVX512VNNI__)
  return as<Words>(
      _mm512_dpbusd_epi32(as<__m512i>(sums), as<__m512i>(terms), as<__m512i>(weights)));
#elif defined(__AVXVNNI__)
  return as<Words>(
      _mm256_dpbusd_avx_epi32(as<__m256i>(sums), as<__m256i>(terms), as<__m256i>(weights)));
#else
  return as<Words>(vdotq_s32(as<int32x4_t>(sums), as<int8x16_t>(terms), as<int8x16_t>(weights)));
#endif
}

#elif defined(__AVX512BW__) || (defined(__AVX2__) && !defined(__AVX512F__)) || \
    (defined(__SSE2__) && !defined(__AVX__))

using Term = std::uint16_t;

[[gnu::always_inline]] inline Words step_weights(const std::int8_t* from) {
#if defined(__AVX512BW__)
  return as<Words>(_mm512_cvtepi8_epi16(read<__m256i>(from)));
#elif defined(__AVX2__)
  return as<Words>(_mm256_cvtepi8_epi16(read<__m128i>(from)));
#else
  const __m128i bytes = _mm_cvtsi64_si128(read<long long>(from));
  return as<Words>(_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8));
#endif
}

[[gnu::always_inline]] inline Words plus_step(Words sums, Words terms, Words weights) {
  sums += small_products(terms, weights);
  // The compiler would put off all the sums of a tile, and then lack registers for the products.
  __asm__("" : "+v"(sums));
  return sums;
}

#else

using Term = std::uint32_t;

[[gnu::always_inline]] inline Words step_weights(const std::int8_t* from) {
  return (widened(reinterpret_cast<const std::uint8_t*>(from)) ^ 128U) - 128U;
}

[[gnu::always_inline]] inline Words plus_step(Words sums, Words terms, Words weights) {
  return sums + terms * weights;
}

#endif

inline constexpr Index step_depth = 4 / size_of<Term>;

}  // namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET
