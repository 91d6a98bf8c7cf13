#pragma once

#include <concepts>
#include <limits>
#include <type_traits>

#include <weft/core/dtype.hpp>

// Arithmetic that is defined for every value: integers wrap, and on bool + is or and * is and.
// Floats and SIMD batches pass through to their own operators.
namespace weft::detail {

/// Unsigned, and wide enough that C++ does not promote it back to int.
template <Integer T>
using Wrapping = std::common_type_t<std::make_unsigned_t<T>, unsigned>;

template <class V>
[[gnu::always_inline]] constexpr V wrapping_add(V a, V b) {
  if constexpr (std::same_as<V, bool>) {
    return a || b;
  } else if constexpr (Integer<V>) {
    return static_cast<V>(static_cast<Wrapping<V>>(a) + static_cast<Wrapping<V>>(b));
  } else {
    return a + b;
  }
}

template <class V>
[[gnu::always_inline]] constexpr V wrapping_subtract(V a, V b) {
  if constexpr (Integer<V>) {
    return static_cast<V>(static_cast<Wrapping<V>>(a) - static_cast<Wrapping<V>>(b));
  } else {
    return a - b;
  }
}

template <class V>
[[gnu::always_inline]] constexpr V wrapping_multiply(V a, V b) {
  if constexpr (std::same_as<V, bool>) {
    return a && b;
  } else if constexpr (Integer<V>) {
    return static_cast<V>(static_cast<Wrapping<V>>(a) * static_cast<Wrapping<V>>(b));
  } else {
    return a * b;
  }
}

template <class V>
[[gnu::always_inline]] constexpr V wrapping_negate(V a) {
  if constexpr (Integer<V>) {
    return wrapping_subtract(V{0}, a);
  } else {
    return -a;
  }
}

/// What `cast` does to one value: floats saturate into integers and NaN becomes 0.
template <Element To, Element From>
[[gnu::always_inline]] constexpr To convert(From value) {
  if constexpr (std::floating_point<From> && Integer<To>) {
    using Limits = std::numeric_limits<To>;
    // The upper limit may round up to the next power of two, which is just out of range.
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return __builtin_isnan(value) ? To{0} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace weft::detail
