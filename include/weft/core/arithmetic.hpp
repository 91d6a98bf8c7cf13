#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <weft/core/dtype.hpp>

// Arithmetic that is defined for every value: integers wrap, and on bool + is or and * is and.
// Floats and SIMD batches pass through to their own operators.
namespace weft::detail {

/// Unsigned, and wide enough that C++ does not promote it back to int.
template <Integer T>
using Wrapping = std::common_type_t<std::make_unsigned_t<T>, unsigned>;

/// A batch of floats, whose register has the compiler's own operators. Those cost less to compile
/// than xsimd's, and no calls in an unoptimised build.
template <class V>
concept InFloatRegister =
    std::floating_point<typename V::value_type> && requires(V v) { v.data[0]; };

template <class V>
[[gnu::always_inline]] constexpr V wrapping_add(V a, V b) {
  if constexpr (std::same_as<V, bool>) {
    return a || b;
  } else if constexpr (Integer<V>) {
    return static_cast<V>(static_cast<Wrapping<V>>(a) + static_cast<Wrapping<V>>(b));
  } else if constexpr (InFloatRegister<V>) {
    return a.data + b.data;
  } else {
    return a + b;
  }
}

template <class V>
[[gnu::always_inline]] constexpr V wrapping_subtract(V a, V b) {
  if constexpr (Integer<V>) {
    return static_cast<V>(static_cast<Wrapping<V>>(a) - static_cast<Wrapping<V>>(b));
  } else if constexpr (InFloatRegister<V>) {
    return a.data - b.data;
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
  } else if constexpr (InFloatRegister<V>) {
    return a.data * b.data;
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

template <Integer T>
struct FlooredDivision {
  T quotient;
  T remainder;
};

/// Python's `divmod`, except that a divisor of zero gives zeros. It has no branch, so that loops
/// over it take vectors.
template <Integer T>
[[gnu::always_inline]] constexpr FlooredDivision<T> divide_floored(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T divisor = wrapping_add(b, static_cast<T>((b == 0) + 2 * negates));
  T truncated{};
  if constexpr (sizeof(T) <= sizeof(std::int32_t)) {
    // Vectors divide only floats, and a constant's reciprocal leaves the loop. This excess lifts a
    // whole quotient above the rounding errors, and no other as far as the next whole number.
    using Real = FloatFor<T>;
    constexpr Real just_over_one = 1 + (sizeof(Real) == sizeof(float) ? 0x1p-19 : 0x1p-44);
    truncated = static_cast<T>(static_cast<Real>(a) * (just_over_one / static_cast<Real>(divisor)));
  } else {
    truncated = a / divisor;
  }
  const T rest = wrapping_subtract(a, wrapping_multiply(truncated, divisor));
  const T lowers = (rest != 0) & ((rest < 0) != (divisor < 0));
  const T sign = static_cast<T>((b != 0) - 2 * negates);
  return {wrapping_multiply(wrapping_subtract(truncated, lowers), sign),
          wrapping_add(rest, wrapping_multiply(lowers, divisor))};
}

/// What `cast` does to one value: floats saturate into integers, NaN becomes 0, and a complex
/// number that is to be real loses its imaginary part.
template <Element To, Element From>
[[gnu::always_inline]] constexpr To convert(From value) {
  if constexpr (AnyHalf<From> && !std::same_as<From, To>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (Complex<From> && std::same_as<To, bool>) {
    return value != From{};
  } else if constexpr (Complex<From> && !Complex<To>) {
    return convert<To>(value.real());
  } else if constexpr (Complex<To> && !Complex<From>) {
    return static_cast<RealOf<To>>(value);
  } else if constexpr (std::floating_point<From> && Integer<To>) {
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
