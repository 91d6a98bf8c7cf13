#pragma once

#include <concepts>

#include <weft/core/half.hpp>
#include <weft/kernels/attention/problem.hpp>
#include <weft/kernels/quantized/words.hpp>

// Attention on 16-bit floats, which it computes as float.
namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET {

template <class Half>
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
    for (; is_dense && column + lanes<float> <= from.columns; column += lanes<float>) {
      fetch_ahead(source + column, fetch_distance);
      store(target + column, quantized::as<Batch<float>>(quantized::widened(source + column)));
    }
    for (; column < from.columns; ++column) to(row, column) = from(row, column);
  }
}

/// Fills `to` with the rows of a matrix of 16-bit floats, from the one that `from` is at.
template <class T>
void widen(const GemmMatrix<T>& to, TileCursor from, Stored stored) {
  if constexpr (std::same_as<T, float>) {
    if (stored == Stored::as_float16)
      return widen_halves(to, matrix_at<float16>(from, to.rows, to.columns));
    widen_halves(to, matrix_at<bfloat16>(from, to.rows, to.columns));
  }
}

/// The nearest values that a Half holds.
template <class Half>
[[gnu::always_inline]] inline Batch<float> nearest(Batch<float> x) {
  using quantized::as, quantized::Floats, quantized::Words;
  constexpr int bits = Half::exponent_bits;
  return as<Batch<float>>(
      float_from_half<bits, Floats>(half_from_float<bits, Words>(as<Floats>(x))));
}

}  // namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET
