#pragma once

#include <array>

#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/primitives.hpp>

// erf and gelu. Both rest on the normal distribution's tail, P(Z > a) = exp(-a^2 / 2) R(a).
namespace weft::detail::inline WEFT_ISA::math {

/// erf(x) / x - 1 as a polynomial in x^2, on |x| <= 1. Leaves 1.2e-9 and 7.3e-18.
template <class V>
inline constexpr auto erf_series = by_precision<V>(
    std::array{0.12837917f, -0.37612626f, 0.112835854f, -0.026853811f, 0.0051883273f,
               -0.0008010189f, 7.853847e-05f},
    std::array{0.12837916709551256, -0.3761263890318352, 0.11283791670944185, -0.026866170643111587,
               0.0052239776061197805, -0.0008548325929389079, 0.0001205529357941301,
               -1.4924712354575384e-05, 1.6447132262193746e-06, -1.6206319308738876e-07,
               1.3711005299383219e-08, -7.779516298907159e-10});

/// Beyond this the tail rounds to zero.
template <class V>
inline constexpr auto tail_end = by_precision<V>(15.f, 39.);

/// R(a), a rational fit on [0, tail_end] that leaves 6.6e-9 and 5.2e-17.
template <FloatBatch V>
[[gnu::always_inline]] inline V tail_ratio(V a) {
  static constexpr auto numerator = by_precision<V>(
      std::array{0.5f, 0.43857417f, 0.1834153f, 0.040686157f, 0.0041218246f},
      std::array{0.5, 0.7746681102128768, 0.5937414259652086, 0.2891105154639947,
                 0.09759761296620588, 0.023590660403681296, 0.004082401929985495,
                 0.0004893897476522209, 3.715767255381558e-05, 1.3812127956752982e-06});
  static constexpr auto denominator = by_precision<V>(
      std::array{1.f, 1.6750332f, 1.2033095f, 0.46993917f, 0.10199132f, 0.010331768f},
      std::array{1., 2.3472207812286126, 2.5602940740686244, 1.7133912733922623, 0.7814070399551539,
                 0.2546877075675615, 0.06035281061806298, 0.010326204567486516,
                 0.0012301803660272534, 9.314047264072372e-05, 3.4621870469322215e-06});
  return math::divide(polynomial(a, numerator), polynomial(a, denominator));
}

template <FloatBatch V>
[[gnu::always_inline]] inline V erf(V x) {
  const V a = at_most(math::abs(x), V(6));
  const V a2 = a * a;
  const V central = multiply_add(a, polynomial(a2, erf_series<V>), a);
  const V ratio = tail_ratio(a * V(static_cast<Lane<V>>(1.4142135623730951)));
  const V outer = multiply_add(exp_of_bounded(-a2), V(-2) * ratio, V(1));
  return flip_sign(xsimd::select(a < V(1), central, outer), x);
}

/// What rounding took from `square`, the computed a * a.
template <FloatBatch V>
[[gnu::always_inline]] inline V square_error(V a, V square) {
  if constexpr (has_fma) {
    return multiply_add(a, a, -square);
  } else {
    constexpr int low_bits = Format<V>::fraction_bits / 2 + 1;
    const V high = from_bits<V>(bits_of(a) >> low_bits << low_bits);
    const V low = a - high;
    return (high * high - square) + (high + high) * low + low * low;
  }
}

/// x P(Z < x), written as max(x, 0) - |x| P(Z > |x|) so that the negative tail does not cancel.
template <FloatBatch V>
[[gnu::always_inline]] inline V gelu(V x) {
  const V a = at_most(math::abs(x), V(tail_end<V>));
  const V a2 = a * a;
  // exp magnifies the rounding of a^2 by a^2 / 2, so that error is put back, to first order.
  const V ratio = tail_ratio(a);
  const V corrected = multiply_add(square_error(a, a2) * V(-0.5), ratio, ratio);
  const V gaussian = exp_of_bounded(a2 * V(-0.5));
  return math::copysign(multiply_add(-a * corrected, gaussian, at_least(x, V(0))), x);
}

}  // namespace weft::detail::inline WEFT_ISA::math
