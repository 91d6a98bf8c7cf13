#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/core/dtype.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/simd.hpp>

// Reading bytes and 16-bit floats into 32-bit lanes.
namespace weft::detail::inline WEFT_ABI::widening::inline WEFT_TARGET {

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

/// Copies a matrix, in vectors if both have unit stride along the same axis.
template <AnyHalf Half>
[[gnu::noinline]] void widen_halves(GemmMatrix<float> to, GemmMatrix<const Half> from) {
  if (from.row_stride == 1 && to.row_stride == 1 && from.rows > 1) {
    to = products::transposed(to);
    from = products::transposed(from);
  }
  const bool is_dense = from.column_stride == 1 && to.column_stride == 1;
  for (Index row = 0; row < from.rows; ++row) {
    const Half* const source = &from(row, 0);
    float* const target = &to(row, 0);
    Index column = 0;
    for (; is_dense && column + word_lanes <= from.columns; column += word_lanes) {
      fetch_ahead(source + column);
      store(target + column, as<Batch<float>>(widened(source + column)));
    }
    if (const Index rest = from.columns - column; is_dense && rest > 0) {
      store_first(target + column, as<Batch<float>>(widened(source + column, rest)), rest);
      continue;
    }
    for (; column < from.columns; ++column) to(row, column) = from(row, column);
  }
}

}  // namespace weft::detail::inline WEFT_ABI::widening::inline WEFT_TARGET
