#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/kernels/simd.hpp>
#include <weft/kernels/widening.hpp>

// Narrow values in 32-bit lanes: multiplying them exactly and narrowing them again. Besides
// widening, these are the only instructions of the quantized kernels that differ between
// processors.
namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

using widening::as, widening::read, widening::widened, widening::word_lanes;
using widening::Floats, widening::SignedWords, widening::Words;

/// The four bytes at `from` in every lane. As a float they need only a load on AMD's processors.
[[gnu::always_inline]] inline Floats repeated(const void* from) {
  return as<Floats>(rounded(Batch<float>(read<float>(from))));
}

[[gnu::always_inline]] inline Floats floats_of(Words values) {
  return __builtin_convertvector(as<SignedWords>(values), Floats);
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
