#pragma once

#include <concepts>

#include <weft/core/half.hpp>
#include <weft/kernels/attention/problem.hpp>
#include <weft/kernels/widening.hpp>

// Attention on 16-bit floats, which it computes as float.
namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET {

/// Fills `to` with the rows of a matrix of 16-bit floats, from the one that `from` is at.
template <class T>
void widen(const GemmMatrix<T>& to, TileCursor from, Stored stored) {
  if constexpr (std::same_as<T, float>) {
    if (stored == Stored::as_float16)
      return widening::widen_halves(to, matrix_at<float16>(from, to.rows, to.columns));
    widening::widen_halves(to, matrix_at<bfloat16>(from, to.rows, to.columns));
  }
}

/// The nearest values that a Half holds.
template <class Half>
[[gnu::always_inline]] inline Batch<float> nearest(Batch<float> x) {
  using widening::as, widening::Floats, widening::Words;
  constexpr int bits = Half::exponent_bits;
  return as<Batch<float>>(
      float_from_half<bits, Floats>(half_from_float<bits, Words>(as<Floats>(x))));
}

}  // namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET
