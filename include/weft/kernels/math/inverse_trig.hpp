#pragma once

#include <array>

#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/math/primitives.hpp>

// The inverse functions, all as the angle of a point.
namespace weft::detail::inline WEFT_ISA::math {

/// (atan(t) / t - 1) / t^2 as a polynomial in t^2, on |t| <= tan(pi/8). It is a Chebyshev fit that
/// leaves 2.7e-9 and 5.5e-18.
template <class V>
inline constexpr auto atan_series = by_precision<V>(
    std::array{-0.3333333f, 0.1999954f, -0.14263931f, 0.107434675f, -0.06451055f},
    std::array{-0.3333333333333333, 0.19999999999995505, -0.1428571428466294, 0.1111111101496664,
               -0.09090904566354399, 0.07692182917461161, -0.06664507597561675, 0.05858115476299884,
               -0.050852748016420944, 0.03922660551087136, -0.01917070039374299});

/// The angle of (across, up), or of its mirror image where `is_left`. Both are finite with a finite
/// sum, neither is negative, and one is above zero.
template <FloatBatch V>
[[gnu::always_inline]] inline V upper_angle(V up, V across, BatchMask<Lane<V>> is_left) {
  constexpr auto eighth_turn = by_precision<V>(0x1.921fb6p-1f, 0x1.921fb54442d18p-1);
  constexpr auto eighth_turn_low = by_precision<V>(-0x1.777a5cp-26f, 0x1.1a62633145c07p-55);
  const auto is_steep = up > across;
  const V small = xsimd::select(is_steep, across, up), large = xsimd::select(is_steep, up, across);
  // The angle is a whole number of eighths of a turn, plus or minus atan(t).
  const auto is_diagonal = small > large * V(static_cast<Lane<V>>(0.41421356237309503));
  V t = math::divide(small - zero_where(~is_diagonal, large),
                     large + zero_where(~is_diagonal, small));
  V eighths = zero_where(~is_diagonal, V(1));
  eighths = xsimd::select(is_steep, V(2) - eighths, eighths);
  eighths = xsimd::select(is_left, V(4) - eighths, eighths);
  // Not by the masks' ^, which xsimd 8 computes as | on AVX-512.
  t = flip_sign(t, xsimd::select(is_steep, V(-1), V(1)) * xsimd::select(is_left, V(-1), V(1)));
  const V t2 = t * t;
  const V rest = multiply_add(t * t2, polynomial(t2, atan_series<V>), eighths * V(eighth_turn_low));
  return multiply_add(eighths, V(eighth_turn), t + rest);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V atan2(V y, V x) {
  V up = math::abs(y), across = math::abs(x);
  const V sum = up + across;
  if (!xsimd::all((sum > V(0)) & (sum < V(Format<V>::infinity)))) [[unlikely]] {
    const V infinity(Format<V>::infinity);
    // Beside an infinity, whatever is finite counts as zero.
    const auto in_range = [&](V size) {
      const V limit = xsimd::select(size == infinity, V(1), size * V(0));
      const auto has_infinity = (math::abs(y) == infinity) | (math::abs(x) == infinity);
      return xsimd::select(has_infinity, limit,
                           xsimd::select(sum == infinity, size * V(0.25), size));
    };
    up = in_range(up);
    across = xsimd::select(sum == V(0), V(1), in_range(across));
  }
  return flip_sign(upper_angle(up, across, math::copysign(V(1), x) < V(0)), y);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V atan(V x) {
  const V up = at_most(math::abs(x), V(0x1p100F));
  return flip_sign(upper_angle(up, V(1), BatchMask<Lane<V>>(false)), x);
}

/// sqrt(1 - x^2), without cancellation.
template <FloatBatch V>
[[gnu::always_inline]] inline V other_side(V x) {
  if constexpr (has_fma) return math::sqrt(multiply_add(-x, x, V(1)));
  return math::sqrt((V(1) - x) * (V(1) + x));
}

template <FloatBatch V>
[[gnu::always_inline]] inline V asin(V x) {
  return flip_sign(upper_angle(math::abs(x), other_side(x), BatchMask<Lane<V>>(false)), x);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V acos(V x) {
  return upper_angle(other_side(x), math::abs(x), x < V(0));
}

}  // namespace weft::detail::inline WEFT_ISA::math
