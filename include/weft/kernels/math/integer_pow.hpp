#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <weft/kernels/math/integer_lanes.hpp>

// Powers by squaring. They wrap around, and negative ones are rounded toward zero.
namespace weft::detail::inline WEFT_ISA::math {

template <VectorOfLanes V>
[[gnu::always_inline]] inline std::uint64_t bits_in_any(V vector) {
  const auto either = [](auto a, auto b) __attribute__((always_inline)) { return a | b; };
  return fold_halves(vector, either, std::make_index_sequence<width_of<V> / 2>{});
}

/// All lanes go in step, as long as the largest exponent needs.
template <Integer T, VectorOfLanes V>
[[gnu::always_inline]] inline V lane_powers(V bases, V exponents) {
  if (bits_in_any(exponents ^ 2) == 0) return low_products(bases, bases);
  const auto if_odd = [&]() __attribute__((always_inline)) {
    return (exponents & 1) != 0 ? bases : V{} + 1;
  };
  V powers = if_odd();
  if constexpr (std::is_signed_v<T>) {
    const V is_negative = V(LaneVector<T, width_of<V>>(exponents) < 0);
    powers &= ~is_negative | V(bases == 1) | V(~bases == 0);
    exponents &= ~is_negative;
  }
  std::uint64_t bits = bits_in_any(exponents);
  while ((bits /= 2) != 0) {
    bases = low_products(bases, bases);
    exponents = shifted_right(exponents, 1);
    powers = low_products(powers, if_odd());
  }
  return powers;
}

template <Integer T, std::size_t W>
[[gnu::always_inline]] inline LaneArray<T, W> integer_powers(const LaneArray<T, W>& bases,
                                                             const LaneArray<T, W>& exponents) {
  const auto powers = [](auto a, auto b)
                          __attribute__((always_inline)) { return lane_powers<T>(a, b); };
  return each_vector(powers, bases, exponents);
}

template <Integer T, std::size_t W>
[[gnu::always_inline]] inline LaneArray<T, W> integer_powers(const LaneArray<T, W>& bases,
                                                             T exponent) {
  const auto bits = static_cast<std::make_unsigned_t<T>>(exponent);
  const auto powers = [&]<class V>(V a) __attribute__((always_inline)) {
    if (exponent == 2) [[likely]]
      return low_products(a, a);
    if (exponent <= 0) return lane_powers<T>(a, V{} + bits);
    V power = a;
    for (std::uint64_t bit = std::bit_floor(bits) / 2U; bit != 0; bit /= 2) {
      power = low_products(power, power);
      if ((bits & bit) != 0) power = low_products(power, a);
    }
    return power;
  };
  return each_vector(powers, bases);
}

}  // namespace weft::detail::inline WEFT_ISA::math
