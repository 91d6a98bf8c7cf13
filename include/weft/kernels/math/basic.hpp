#pragma once

#include <weft/kernels/math/primitives.hpp>

// Functions that take only a few instructions.
namespace weft::detail::inline WEFT_ISA::math {

/// NaN in either operand propagates. The test of b leaves a loop in which b is constant.
template <FloatBatch V>
[[gnu::always_inline]] inline V maximum(V a, V b) {
  return xsimd::select(b == b, at_least(a, b), b);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V minimum(V a, V b) {
  return xsimd::select(b == b, at_most(a, b), b);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V sqrt(V x) {
#if defined(__aarch64__)
  // xsimd only estimates this one.
  if constexpr (is_float<V>) return vsqrtq_f32(x);
#endif
  return xsimd::sqrt(x);
}

template <FloatBatch V>
[[gnu::always_inline]] inline V rsqrt(V x) {
  return math::divide(V(1), math::sqrt(x));
}

#if defined(__SSE4_1__)
inline constexpr bool has_rounding = true;
#else
inline constexpr bool has_rounding = false;
#endif

/// Halves go to the even neighbour.
template <FloatBatch V>
[[gnu::always_inline]] inline V round(V x) {
  if constexpr (has_rounding) {
    return xsimd::nearbyint(x);
  } else {
    const V large(Format<V>::integers_from);
    return xsimd::select(math::abs(x) < large, flip_sign((math::abs(x) + large) - large, x), x);
  }
}

template <FloatBatch V>
[[gnu::always_inline]] inline V floor(V x) {
  if constexpr (has_rounding) {
    return xsimd::floor(x);
  } else {
    const V nearest = math::round(x);
    return nearest - xsimd::select(nearest > x, V(1), V(0));
  }
}

template <FloatBatch V>
[[gnu::always_inline]] inline V ceil(V x) {
  if constexpr (has_rounding) {
    return xsimd::ceil(x);
  } else {
    const V nearest = math::round(x);
    return math::copysign(nearest + xsimd::select(nearest < x, V(1), V(0)), x);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::math
