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

template <FloatBatch V>
[[gnu::always_inline]] inline V trunc(V x) {
  return flip_sign(math::floor(math::abs(x)), x);
}

/// Operands whose squares would leave the range are scaled first.
template <FloatBatch V>
[[gnu::always_inline]] inline V hypot(V a, V b) {
  constexpr auto bound = by_precision<V>(0x1p50f, 0x1p480);
  constexpr auto scale = by_precision<V>(0x1p90f, 0x1p600);
  const auto plain = [](V x, V y) __attribute__((always_inline)) {
    return math::sqrt(multiply_add(x, x, rounded(y * y)));
  };
  const V size = math::abs(a) + math::abs(b);
  if (xsimd::all((size <= V(bound)) & (size >= V(1 / bound)))) [[likely]]
    return plain(a, b);
  const V factor = xsimd::select(size > V(bound), V(1 / scale),
                                 xsimd::select(size < V(1 / bound), V(scale), V(1)));
  const V infinity(Format<V>::infinity);
  return xsimd::select((math::abs(a) == infinity) | (math::abs(b) == infinity), infinity,
                       math::divide(plain(a * factor, b * factor), factor));
}

template <FloatBatch V>
[[gnu::always_inline]] inline V nextafter(V from, V to) {
  const V start = xsimd::select(from == V(0), math::copysign(V(0), to), from);
  const auto grows = ((from >= V(0)) & (from < to)) | ((from <= V(0)) & (from > to));
  const V next =
      xsimd::select(grows, from_bits<V>(bits_of(start) + 1), from_bits<V>(bits_of(start) - 1));
  return xsimd::select((from < to) | (from > to), next, xsimd::select(from == to, to, from + to));
}

}  // namespace weft::detail::inline WEFT_ISA::math
