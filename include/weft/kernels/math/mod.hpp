#pragma once

#include <cmath>

#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/math/primitives.hpp>

// NumPy's floor_divide and mod, which are both derived from the exact remainder.
namespace weft::detail::inline WEFT_ISA::math {

/// C's fmod: exact, with the sign of a.
template <FloatBatch V>
[[gnu::always_inline]] inline V fmod(V a, V b) {
  const auto from_libm = [](Lane<V> x, Lane<V> y) { return std::fmod(x, y); };
  if constexpr (has_fma) {
    // Rounding can make the quotient one too large. The remainder is representable either way.
    const V quotient = math::floor(math::divide(math::abs(a), math::abs(b)));
    const V rest = multiply_add(-quotient, math::abs(b), math::abs(a));
    const V result = flip_sign(xsimd::select(rest < V(0), rest + math::abs(b), rest), a);
    const auto hard =
        (quotient >= V(Format<V>::integers_from)) | (math::abs(b) == V(Format<V>::infinity));
    if (xsimd::any(hard)) [[unlikely]] {
      return xsimd::select(hard, per_lane(from_libm, a, b), result);
    }
    return result;
  } else {
    return per_lane(from_libm, a, b);
  }
}

/// The result has the sign of b.
template <FloatBatch V>
[[gnu::always_inline]] inline V mod(V a, V b) {
  const V rest = math::fmod(a, b);
  return math::copysign(xsimd::select(flip_sign(rest, b) < V(0), rest + b, rest), b);
}

/// Consistent with mod, which floor(a / b) is not: 1 // 0.1 is 9.
template <FloatBatch V>
[[gnu::always_inline]] inline V floor_divide(V a, V b) {
  const V rest = math::fmod(a, b);
  const V nearly_whole =
      math::divide(a - rest, b) - xsimd::select(flip_sign(rest, b) < V(0), V(1), V(0));
  const V below = math::floor(nearly_whole);
  const V whole = xsimd::select(nearly_whole - below > V(0.5), below + V(1), below);
  return xsimd::select(b == V(0), math::divide(a, b), flip_sign(math::copysign(whole, a), b));
}

}  // namespace weft::detail::inline WEFT_ISA::math
