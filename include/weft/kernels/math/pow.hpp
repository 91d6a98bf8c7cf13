#pragma once

#include <array>
#include <cmath>

#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/log.hpp>
#include <weft/kernels/math/primitives.hpp>

namespace weft::detail::inline WEFT_ISA::math {

/// exp(y log x) for floats, computed in double because exp magnifies the error of its argument.
template <FloatBatch V, class Wide = Batch<double>>
[[gnu::always_inline]] inline V pow_through_double(V x, V y) {
  using Floats [[gnu::vector_size(sizeof(V))]] = Lane<V>;
  using Doubles [[gnu::vector_size(2 * sizeof(V))]] = Lane<Wide>;
  using Halves = std::array<Wide, 2>;
  const auto bases = __builtin_bit_cast(Halves, __builtin_convertvector(x.data, Doubles));
  const auto powers = __builtin_bit_cast(Halves, __builtin_convertvector(y.data, Doubles));
  const Halves results{math::exp(powers[0] * math::log(bases[0])),
                       math::exp(powers[1] * math::log(bases[1]))};
  return V(__builtin_convertvector(__builtin_bit_cast(Doubles, results), Floats));
}

/// With the special cases of C's pow. Doubles have no wider type to work in, and go to libm.
template <FloatBatch V>
inline V pow(V x, V y) {
  if constexpr (is_float<V>) {
    const V infinity(Format<V>::infinity);
    const V magnitude = xsimd::select((math::abs(x) == V(1)) & (math::abs(y) == infinity), V(1),
                                      pow_through_double(math::abs(x), y));
    const V half = y * V(0.5);
    const V for_integer =
        xsimd::select(math::round(half) == half, magnitude, flip_sign(magnitude, x));
    const V for_fraction =
        xsimd::select((x < V(0)) & (x > -infinity), V(Format<V>::nan), magnitude);
    const V result = xsimd::select(math::round(y) == y, for_integer, for_fraction);
    return xsimd::select((x == V(1)) | (y == V(0)), V(1), result);
  } else {
    return per_lane([](double base, double power) { return std::pow(base, power); }, x, y);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::math
