#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace weft {
namespace detail {

// Conversions between float and the 16-bit formats, which have 5 or 8 exponent bits. They do not
// branch, so that Floats and Words may be one value each or the compiler's vectors.

template <int ExponentBits, class Floats, class Words>
[[gnu::always_inline]] constexpr Floats float_from_half(Words half) {
  if constexpr (ExponentBits == 8) {
    return __builtin_bit_cast(Floats, half << 16U);
  } else {
    const Words size = (half & 0x7FFFU) << 13U;
    const Words subnormal =
        __builtin_bit_cast(Words, __builtin_bit_cast(Floats, size + (113U << 23U)) - 0x1p-14F);
    const Words finite = size < (1U << 23U) ? subnormal : size + (112U << 23U);
    const Words whole = size < (31U << 23U) ? finite : size | (255U << 23U);
    return __builtin_bit_cast(Floats, whole | (half & 0x8000U) << 16U);
  }
}

/// Rounds to the nearest, and ties to even.
template <int ExponentBits, class Words, class Floats>
[[gnu::always_inline]] constexpr Words half_from_float(Floats value) {
  const auto bits = __builtin_bit_cast(Words, value);
  const Words size = bits & 0x7FFFFFFFU;
  const Words sign = bits >> 16U & 0x8000U;
  if constexpr (ExponentBits == 8) {
    const Words nearest = (size + 0x7FFFU + (size >> 16U & 1U)) >> 16U;
    return size > (255U << 23U) ? sign | 0x7FC0U : sign | nearest;
  } else {
    // The last place of a half is that of the subnormals, so adding one rounds to those.
    const Words subnormal =
        __builtin_bit_cast(Words, __builtin_bit_cast(Floats, size) + 0.5F) - (126U << 23U);
    const Words normal = (size - (112U << 23U) + 0xFFFU + (size >> 13U & 1U)) >> 13U;
    const Words finite = size < (113U << 23U) ? subnormal : normal;
    const Words beyond = size > (255U << 23U) ? sign | 0x7E00U : sign | 0x7C00U;
    return finite < 0x7C00U ? sign | finite : beyond;
  }
}

/// A float that rounds to 16 bits as `value` does: where it is not exact, its last bit is set.
constexpr float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<std::uint32_t>(nearest);
  if (bits % 2 != 0 || !(nearest < value || nearest > value)) return nearest;
  return std::bit_cast<float>((nearest < value) == (value > 0) ? bits + 1 : bits - 1);
}

}  // namespace detail

/// A float of two bytes, which is only stored: it converts to float, and arithmetic runs in that.
template <int ExponentBits>
  requires(ExponentBits == 5 || ExponentBits == 8)
struct HalfFloat {
  static constexpr int exponent_bits = ExponentBits;

  HalfFloat() = default;
  constexpr HalfFloat(float value)
      : bits(static_cast<std::uint16_t>(
            detail::half_from_float<ExponentBits, std::uint32_t>(value))) {}
  template <class S>
    requires std::is_arithmetic_v<S>
  constexpr HalfFloat(S value) : HalfFloat(detail::rounded_to_odd(static_cast<double>(value))) {}
  template <int Other>
  constexpr explicit HalfFloat(HalfFloat<Other> other) : HalfFloat(static_cast<float>(other)) {}

  /// From an operand without axes, such as a sum.
  template <class X>
    requires(X::rank == 0 && std::same_as<typename X::value_type, HalfFloat>)
  constexpr HalfFloat(const X& operand) : HalfFloat(operand.operator float()) {}

  static constexpr HalfFloat from_bits(std::uint16_t bits) {
    return std::bit_cast<HalfFloat>(bits);
  }

  constexpr operator float() const {
    return detail::float_from_half<ExponentBits, float>(std::uint32_t{bits});
  }
  constexpr HalfFloat& operator+=(float other) { return *this = *this + other; }
  constexpr HalfFloat& operator-=(float other) { return *this = *this - other; }
  constexpr HalfFloat& operator*=(float other) { return *this = *this * other; }
  constexpr HalfFloat& operator/=(float other) { return *this = *this / other; }

  std::uint16_t bits;
};

/// IEEE 754 binary16.
using float16 = HalfFloat<5>;
/// The upper half of a float: its range, with 8 bits of precision.
using bfloat16 = HalfFloat<8>;

}  // namespace weft

template <int ExponentBits>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): it is for a type of our own.
class std::numeric_limits<weft::HalfFloat<ExponentBits>> : public std::numeric_limits<float> {
  using Half = weft::HalfFloat<ExponentBits>;
  static constexpr unsigned one_binade = 1U << (15 - ExponentBits);

 public:
  static constexpr bool is_iec559 = ExponentBits == 5;
  static constexpr int digits = 16 - ExponentBits;
  static constexpr int digits10 = (digits - 1) * 3 / 10;
  static constexpr int max_digits10 = digits10 + 2;
  static constexpr int max_exponent = 1 << (ExponentBits - 1);
  static constexpr int min_exponent = 3 - max_exponent;
  static constexpr int max_exponent10 = max_exponent * 3 / 10;
  static constexpr int min_exponent10 = (min_exponent - 1) * 3 / 10;

  static constexpr Half min() { return Half::from_bits(one_binade); }
  static constexpr Half max() { return Half::from_bits(0x7FFFU - one_binade); }
  static constexpr Half lowest() { return -max(); }
  static constexpr Half denorm_min() { return Half::from_bits(1); }
  static constexpr Half epsilon() { return 1.0F / one_binade; }
  static constexpr Half round_error() { return 0.5F; }
  static constexpr Half infinity() { return Half::from_bits(0x8000U - one_binade); }
  // NOLINTBEGIN(readability-identifier-naming)
  static constexpr Half quiet_NaN() { return Half::from_bits(0x8000U - one_binade / 2); }
  static constexpr Half signaling_NaN() { return Half::from_bits(0x8001U - one_binade); }
  // NOLINTEND(readability-identifier-naming)
};
