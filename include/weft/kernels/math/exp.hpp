#pragma once

#include <array>

#include <weft/kernels/math/primitives.hpp>

// exp and its relatives. All write x = n ln 2 + r, with n an integer and |r| <= ln 2 / 2.
namespace weft::detail::inline WEFT_ISA::math {

/// (e^r - 1 - r) / r^2 on |r| <= 0.3467. Leaves 1.3e-8 and 2.6e-19 in e^r - 1.
template <class V>
inline constexpr auto exp_series = by_precision<V>(
    std::array{0.49999997f, 0.16666543f, 0.0416672f, 0.008366539f, 0.0013882509f},
    std::array{0.5, 0.16666666666666677, 0.04166666666666651, 0.008333333333321667,
               0.0013888888888962407, 0.00019841269886037273, 2.4801587172577655e-05,
               2.7557244294660076e-06, 2.755740251925728e-07, 2.510900905885097e-08,
               2.087539476925755e-09});

template <class V>
inline constexpr auto ln2 = static_cast<Lane<V>>(0.6931471805599453);

template <class V>
inline constexpr auto log2e = static_cast<Lane<V>>(1.4426950408889634);

/// x - n ln 2. The first part of ln 2 is short enough that its product with n is exact.
template <FloatBatch V>
[[gnu::always_inline]] inline V subtract_ln2s(V x, V n) {
  constexpr auto high = by_precision<V>(0x1.62e4p-1f, 0x1.62e42fefa4p-1);
  constexpr auto low = by_precision<V>(0x1.7f7d1cp-20f, -0x1.8432a1b0e2634p-43);
  return multiply_add(n, V(-low), multiply_add(n, V(-high), x));
}

/// 2^n, from n + bias in the low bits.
template <FloatBatch V>
[[gnu::always_inline]] inline V power_of_two(Bits<V> biased) {
  return from_bits<V>(biased << Format<V>::fraction_bits);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V expm1_near_zero(V r) {
  return multiply_add(r * r, polynomial(r, exp_series<V>), r);
}

/// An argument for which exp is infinite, but only just.
template <class V>
inline constexpr auto exp_ceiling = by_precision<V>(89.f, 710.);

/// Below this, exp rounds to zero.
template <class V>
inline constexpr auto exp_floor = by_precision<V>(-104.f, -745.2);

/// exp for NaN and any x up to exp_ceiling. Lanes that would round to zero are set to zero
/// without being computed, as an underflow costs some processors over a hundred cycles.
template <FloatBatch V>
[[gnu::always_inline]] inline V exp_of_bounded(V x) {
  const V lowest(exp_floor<V>);
#if defined(__AVX512F__)
  const V rounder(Format<V>::rounder);
#else
  const V rounder(Format<V>::rounder + 2 * Format<V>::bias);
  const auto vanishes = x < lowest;
  x = zero_where(vanishes, x);
#endif
  const V shifted = multiply_add(x, V(log2e<V>), rounder);
  const V n = shifted - rounder;
  const V r = subtract_ln2s(x, n);
  const V exp_r = multiply_add(multiply_add(polynomial(r, exp_series<V>), r, V(1)), r, V(1));
#if defined(__AVX512F__)
  if constexpr (is_float<V>) {
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, lowest, _CMP_NLT_UQ), exp_r, n);
  } else {
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(x, lowest, _CMP_NLT_UQ), exp_r, n);
  }
#else
  // Each half of n gives a normal number, even where 2^n overflows or is subnormal.
  const Bits<V> half = bits_of(shifted) >> 1;
  const V result = exp_r * power_of_two<V>(half) * power_of_two<V>(bits_of(shifted) - half);
  return zero_where(vanishes, result);
#endif
}

#if defined(__AVX512F__)
inline constexpr float exp_scale = 1;
#else
inline constexpr float exp_scale = 0x1p64F;
#endif

/// exp_scale * e^x, for NaN and any x up to 40. It is never subnormal and so takes fewer steps than
/// exp, which suits a quotient in which the scale cancels.
template <FloatBatch V>
[[gnu::always_inline]] inline V scaled_exp(V x) {
#if defined(__AVX512F__)
  return exp_of_bounded(x);
#else
  const V rounder(Format<V>::rounder + Format<V>::bias + 64);
  const V shifted = multiply_add(x, V(log2e<V>), rounder);
  const V r = subtract_ln2s(x, shifted - rounder);
  const V exp_r = multiply_add(multiply_add(polynomial(r, exp_series<V>), r, V(1)), r, V(1));
  return zero_where(x < V(exp_floor<V>), exp_r * power_of_two<V>(bits_of(shifted)));
#endif
}

template <FloatBatch V>
[[gnu::always_inline]] inline V exp(V x) {
  return exp_of_bounded(at_most(x, V(exp_ceiling<V>)));
}

/// Beyond this, e^-x is lost beside one.
template <class V>
inline constexpr auto exp_saturation = by_precision<V>(20.f, 40.);

template <FloatBatch V>
[[gnu::always_inline]] inline V expm1(V x) {
  const V bounded = at_least(at_most(x, V(exp_ceiling<V>)), V(-exp_saturation<V>));
  const V rounder(Format<V>::rounder + (Format<V>::bias - 1));
  const V shifted = multiply_add(bounded, V(log2e<V>), rounder);
  const V n = shifted - rounder;
  const V expm1_r = expm1_near_zero(subtract_ln2s(bounded, n));
  // Half of 2^n expm1(r) + (2^n - 1), because 2^n overflows before the result does.
  const V half_scale = power_of_two<V>(bits_of(shifted));
  const V half = multiply_add(half_scale, expm1_r, half_scale - V(0.5));
  return xsimd::select(math::abs(x) < V(Format<V>::Limits::epsilon() / 4), x, half + half);
}

/// e^x / (1 + e^x), which keeps its relative accuracy down to the subnormals.
template <FloatBatch V>
[[gnu::always_inline]] inline V sigmoid(V x) {
  const V odds = scaled_exp(at_most(x, V(exp_saturation<V>)));
  return math::divide(odds, odds + V(exp_scale));
}

/// With t = expm1(2|x|) this is t / (t + 2), which neither cancels nor exceeds one.
template <FloatBatch V>
[[gnu::always_inline]] inline V tanh(V x) {
  const V magnitude = at_most(math::abs(x), V(exp_saturation<V> / 2));
  const V rounder(Format<V>::rounder + Format<V>::bias);
  const V shifted = multiply_add(magnitude, V(2 * log2e<V>), rounder);
  // One part of ln 2 is enough: as n grows, the quotient depends ever less on t.
  const V r = multiply_add(shifted - rounder, V(-ln2<V>), magnitude + magnitude);
  const V scale = power_of_two<V>(bits_of(shifted));
  const V t = multiply_add(scale, expm1_near_zero(r), scale - V(1));
  return flip_sign(math::divide(t, t + V(2)), x);
}

}  // namespace weft::detail::inline WEFT_ISA::math
