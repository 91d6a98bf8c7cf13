#pragma once

#include <array>

#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/primitives.hpp>

namespace weft::detail::inline WEFT_ISA::math {

/// (2 atanh(s) / s - 2) / s^2 as a polynomial in s^2, on |s| <= 0.2. Leaves 2.8e-9 and 1.4e-19.
template <class V>
inline constexpr auto log_series = by_precision<V>(
    std::array{0.6666695f, 0.39957824f, 0.30360582f},
    std::array{0.666666666666666, 0.40000000000055946, 0.28571428556006767, 0.22222224276236205,
               0.18181667087009826, 0.15391072464757927, 0.13174261402830242, 0.1383856903762158});

/// A value as mantissa * 2^exponent, with the mantissa in [0.75, 1.5). The exponent is -inf for
/// zero and inf for inf; for NaN and negative values at least one of the two is NaN.
template <class V>
struct Decomposed {
  V mantissa;
  V exponent;
};

template <FloatBatch V>
[[gnu::always_inline]] inline Decomposed<V> decompose(V x) {
#if defined(__AVX512F__)
  // Both flags together make negative values NaN, but give -0 the mantissa 1.
  constexpr auto sign = static_cast<_MM_MANTISSA_SIGN_ENUM>(_MM_MANT_SIGN_zero | _MM_MANT_SIGN_nan);
  if constexpr (is_float<V>) {
    const V mantissa = _mm512_getmant_ps(x, _MM_MANT_NORM_p75_1p5, sign);
    return {mantissa, V(_mm512_getexp_ps(x)) - V(_mm512_getexp_ps(mantissa))};
  } else {
    const V mantissa = _mm512_getmant_pd(x, _MM_MANT_NORM_p75_1p5, sign);
    return {mantissa, V(_mm512_getexp_pd(x)) - V(_mm512_getexp_pd(mantissa))};
  }
#else
  using F = Format<V>;
  const V large(F::integers_from);
  const auto subnormal = x < V(F::Limits::min());
  const Bits<V> bits = bits_of(xsimd::select(subnormal, x * large, x));
  // Adding a half to the fraction carries into the exponent from 1.5 on.
  const Bits<V> biased = (bits + (bits_of(V(1)) - bits_of(V(0.75)))) >> F::fraction_bits;
  const V mantissa = from_bits<V>(bits - (biased << F::fraction_bits) + bits_of(V(1)));
  const V offset = xsimd::select(subnormal, V(F::integers_from + F::bias + F::fraction_bits),
                                 V(F::integers_from + F::bias));
  V exponent = from_bits<V>(biased | bits_of(large)) - offset;
  exponent = xsimd::select(x < V(F::infinity), exponent, x);
  const V off_domain = xsimd::select(x == V(0), V(-F::infinity), V(F::nan));
  return {mantissa, xsimd::select(x <= V(0), off_domain, exponent)};
#endif
}

/// The logarithm of a mantissa as f + s * rest.
template <FloatBatch V>
struct MantissaLog {
  /// log(1 + f) = 2 atanh(s) for s = f / (2 + f). As 2s = f - sf, the leading term is exact.
  [[gnu::always_inline]] explicit MantissaLog(V mantissa)
      : f(mantissa - V(1)),
        s(math::divide(f, mantissa + V(1))),
        rest(multiply_add(s * s, polynomial(s * s, log_series<V>), -f)) {}

  V f;
  V s;
  V rest;
};

template <FloatBatch V>
[[gnu::always_inline]] inline V log(V x) {
  const auto [mantissa, exponent] = decompose(x);
  const MantissaLog<V> log(mantissa);
  return multiply_add(exponent, V(ln2<V>), multiply_add(log.s, log.rest, log.f));
}

/// What rounding took from `product`, of `a` and `b`. Without FMA, by Dekker's products of halves.
template <FloatBatch V>
[[gnu::always_inline]] inline V lost_by_rounding(V product, V a, V b) {
  if constexpr (has_fma) return multiply_add(a, b, -product);
  const V splitter(by_precision<V>(0x1p12f + 1, 0x1p27 + 1));
  const V a_high = a * splitter - (a * splitter - a), a_low = a - a_high;
  const V b_high = b * splitter - (b * splitter - b), b_low = b - b_high;
  return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
}

/// The logarithm to a base in which those of 2 and of e are given, in two parts each. The sum is
/// precise enough that powers of the base give whole numbers.
template <FloatBatch V>
[[gnu::always_inline]] inline V log_to_base(V x, V of_two, V of_two_low, V of_e, V of_e_low) {
  const auto [mantissa, exponent] = decompose(x);
  const MantissaLog<V> log(mantissa);
  const V whole = rounded(exponent * of_two), linear = rounded(log.f * of_e);
  const V high = whole + linear;
  V low = ((whole - high) + linear) + lost_by_rounding(linear, log.f, of_e);
  low = multiply_add(exponent, of_two_low, multiply_add(log.f, of_e_low, low));
  low = multiply_add(log.s * log.rest, of_e, low);
  return high + zero_where(math::abs(high) == V(Format<V>::infinity), low);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V log2(V x) {
  return log_to_base(x, V(1), V(0), V(log2e<V>),
                     V(by_precision<V>(0x1.4ae0cp-26f, 0x1.777d0ffda0d24p-56)));
}

template <FloatBatch V>
[[gnu::always_inline]] inline V log10(V x) {
  return log_to_base(x, V(by_precision<V>(0x1.344p-2f, 0x1.34413509f8p-2)),
                     V(by_precision<V>(0x1.3509f8p-18f, -0x1.80433b83b532ap-44)),
                     V(by_precision<V>(0x1.bcb7b2p-2f, 0x1.bcb7b1526e50ep-2)),
                     V(by_precision<V>(-0x1.5b235ep-27f, 0x1.95355baaafad3p-57)));
}

template <FloatBatch V>
[[gnu::always_inline]] inline V log1p(V x) {
  const V sum = x + V(1);
  // What the sum rounded away enters to first order. The quotient is NaN at -1 and at infinity.
  const V correction = math::divide(x - (sum - V(1)), sum);
  return math::copysign(math::log(sum) + xsimd::select(correction == correction, correction, V(0)),
                        x);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V logaddexp(V a, V b) {
  // Equal infinities have no difference.
  const V distance = zero_where(a == b, math::abs(a - b));
  return at_least(a, b) + math::log1p(exp_of_bounded(-distance));
}

}  // namespace weft::detail::inline WEFT_ISA::math
