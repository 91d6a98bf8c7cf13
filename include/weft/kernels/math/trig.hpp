#pragma once

#include <array>
#include <cmath>

#include <weft/kernels/math/primitives.hpp>

// sin, cos and tan, from |x| = n pi/2 + r with n an integer and |r| about pi/4 at most.
namespace weft::detail::inline WEFT_ISA::math {

/// (sin(r) / r - 1) / r^2 as a polynomial in r^2, on |r| <= 0.81. Leaves 4.6e-9 and 5.3e-18.
template <class V>
inline constexpr auto sin_series = by_precision<V>(
    std::array{-0.16666652f, 0.008332027f, -0.00019496852f},
    std::array{-0.16666666666666616, 0.008333333333318491, -0.00019841269826618616,
               2.755731257423769e-06, -2.5050582035056136e-08, 1.5886558454801062e-10});

/// (cos(r) - 1) / r^2, likewise. Leaves 8.8e-11 and 6.4e-20.
template <class V>
inline constexpr auto cos_series = by_precision<V>(
    std::array{-0.5f, 0.041666612f, -0.0013886386f, 2.4356654e-05f},
    std::array{-0.5, 0.04166666666666638, -0.001388888888885211, 2.4801587279123422e-05,
               -2.7557311859576656e-07, 2.0875426207620845e-09, -1.1345749370720918e-11});

/// The largest |x| for which subtracting the parts of n pi/2 leaves an accurate r.
template <class V>
inline constexpr auto reduction_limit =
    has_fma ? by_precision<V>(0x1p19f, 0x1p40) : by_precision<V>(0x1p13f, 0x1p20);

/// Parts that add up to pi/2. Without FMA they are short, so that their products with n are exact.
template <class V>
inline constexpr auto half_pi_parts = [] {
  if constexpr (has_fma) {
    return by_precision<V>(
        std::array{0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f},
        std::array{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110});
  } else {
    return by_precision<V>(
        std::array{0x1.92p+0f, 0x1.fb4p-12f, 0x1.444p-24f, 0x1.68cp-39f, 0x1.1a6264p-54f},
        std::array{0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104});
  }
}();

/// The sine and cosine of r, and n in the low bits of `quadrant`.
template <FloatBatch V>
struct ReducedAngle {
  /// sin(r + (n + Quarters) pi/2). The four quadrants take sin r, cos r, -sin r and -cos r.
  template <unsigned Quarters>
  [[gnu::always_inline]] V shifted_sin() const {
    const Bits<V> turns = quadrant + Quarters;
    const Bits<V> odd = -(turns & 1);
    return flip_sign(from_bits<V>((cosine & odd) | (sine & ~odd)),
                     from_bits<V>(turns << (Format<V>::width - 2)));
  }

  Bits<V> sine;
  Bits<V> cosine;
  Bits<V> quadrant;
};

/// For x from zero to reduction_limit.
template <FloatBatch V>
[[gnu::always_inline]] inline ReducedAngle<V> reduced_angle(V x) {
  const V rounder(Format<V>::rounder);
  const V shifted = multiply_add(x, V(static_cast<Lane<V>>(0.6366197723675814)), rounder);
  const V minus_n = rounder - shifted;
  V r = x;
#pragma GCC unroll 8
  for (const Lane<V> part : half_pi_parts<V>) r = multiply_add(minus_n, V(part), r);

  const V r2 = r * r;
  return {bits_of(multiply_add(r * r2, polynomial(r2, sin_series<V>), r)),
          bits_of(multiply_add(r2, polynomial(r2, cos_series<V>), V(1))), bits_of(shifted)};
}

/// `result`, but from the C library where x is too large to be reduced.
template <FloatBatch V, class Function>
[[gnu::always_inline]] inline V unless_huge(V result, V x, Function from_libm) {
  const auto huge = math::abs(x) > V(reduction_limit<V>);
  if (xsimd::any(huge)) [[unlikely]]
    return xsimd::select(huge, per_lane(from_libm, x), result);
  return result;
}

template <FloatBatch V>
[[gnu::always_inline]] inline V sin(V x) {
  return unless_huge(flip_sign(reduced_angle(math::abs(x)).template shifted_sin<0>(), x), x,
                     [](Lane<V> value) { return std::sin(value); });
}

template <FloatBatch V>
[[gnu::always_inline]] inline V cos(V x) {
  return unless_huge(reduced_angle(math::abs(x)).template shifted_sin<1>(), x,
                     [](Lane<V> value) { return std::cos(value); });
}

template <FloatBatch V>
[[gnu::always_inline]] inline V tan(V x) {
  const ReducedAngle<V> angle = reduced_angle(math::abs(x));
  const V ratio = math::divide(angle.template shifted_sin<0>(), angle.template shifted_sin<1>());
  return unless_huge(flip_sign(ratio, x), x, [](Lane<V> value) { return std::tan(value); });
}

}  // namespace weft::detail::inline WEFT_ISA::math
