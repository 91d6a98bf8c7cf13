#pragma once

#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/log.hpp>

// sinh and cosh from exponentials, and the inverse functions from log1p.
namespace weft::detail::inline WEFT_ISA::math {

/// Beyond this e^x may overflow before half of it does, so it is taken as the square of its root.
template <class V>
inline constexpr auto halved_from = by_precision<V>(88.f, 709.);

template <FloatBatch V>
[[gnu::always_inline]] inline V sinh(V x) {
  const V size = math::abs(x);
  const auto is_halved = size > V(halved_from<V>);
  const V t = math::expm1(xsimd::select(is_halved, size * V(0.5), size));
  const V whole = (t + math::divide(t, t + V(1))) * V(0.5);
  return flip_sign(xsimd::select(is_halved, rounded(t * V(0.5)) * t, whole), x);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V cosh(V x) {
  const V size = math::abs(x);
  const auto is_halved = size > V(halved_from<V>);
  const V power = math::exp(xsimd::select(is_halved, size * V(0.5), size));
  const V half = rounded(power * V(0.5));
  return xsimd::select(is_halved, half * power, half + math::divide(V(0.5), power));
}

/// Beyond this, asinh and acosh are log(2x), and up to it a square is finite.
template <class V>
inline constexpr auto logarithmic_from = by_precision<V>(0x1p30f, 0x1p60);

template <FloatBatch V>
[[gnu::always_inline]] inline V asinh(V x) {
  const V size = math::abs(x);
  const auto is_far = size > V(logarithmic_from<V>);
  const V root = math::sqrt(multiply_add(size, size, V(1)));
  const V excess = zero_where(is_far, math::divide(size * size, root + V(1)));
  return flip_sign(math::log1p(size + excess) + zero_where(~is_far, V(ln2<V>)), x);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V acosh(V x) {
  const V t = xsimd::select(x < V(1), V(Format<V>::nan), x - V(1));
  const auto is_far = t > V(logarithmic_from<V>);
  const V root = zero_where(is_far, math::sqrt(multiply_add(t, t, t + t)));
  return math::log1p(t + root) + zero_where(~is_far, V(ln2<V>));
}

template <FloatBatch V>
[[gnu::always_inline]] inline V atanh(V x) {
  const V size = math::abs(x);
  return flip_sign(math::log1p(math::divide(size + size, V(1) - size)) * V(0.5), x);
}

}  // namespace weft::detail::inline WEFT_ISA::math
