#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/onnx/export/standard.hpp>

// Division, powers and bits, where weft defines the cases that the standard leaves open.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

inline Array spell(const ops::BitwiseAnd& /*op*/, const Application& a) {
  return a.as(a.takes(DType::boolean) ? "And" : "BitwiseAnd");
}
inline Array spell(const ops::BitwiseOr& /*op*/, const Application& a) {
  return a.as(a.takes(DType::boolean) ? "Or" : "BitwiseOr");
}
inline Array spell(const ops::BitwiseXor& /*op*/, const Application& a) {
  return a.as(a.takes(DType::boolean) ? "Xor" : "BitwiseXor");
}
inline Array spell(const ops::Invert& /*op*/, const Application& a) {
  return a.as(a.takes(DType::boolean) ? "Not" : "BitwiseNot");
}

/// Whether a division that rounded toward zero and left `rest` must go one lower.
inline Array rounded_up(const Array& rest, const Array& divisor) {
  return (rest != 0) & ((rest < 0) ^ (divisor < 0));
}

inline Array spell(const ops::FloorDivide& /*op*/, const Application& a) {
  if (a.takes_floats()) {
    const Array rest = a.as("Mod", {{"fmod", Index{1}}});
    const Array nearly_whole = (a[0] - rest) / a[1] - rounded_up(rest, a[1]);
    const Array below = floor(nearly_whole);
    return where(a[1] == 0, a[0] / a[1], below + (nearly_whole - below > 0.5));
  }
  // Dividing by 0 traps, and so may dividing by -1. In both cases the product is the answer.
  const Array traps = a.takes_unsigned() ? a[1] == 0 : (a[1] == 0) | (a[1] == -1);
  const Array divisor = where(traps, 1, a[1]);
  const Array quotient = a.from("Div", {a[0], divisor});
  return where(traps, a[0] * a[1], quotient - rounded_up(a[0] - quotient * divisor, divisor));
}

inline Array spell(const ops::Mod& /*op*/, const Application& a) {
  if (!a.takes_floats()) return where(a[1] == 0, 0, a[0] - floor_divide(a[0], a[1]) * a[1]);
  const Array rest = a.as("Mod", {{"fmod", Index{1}}});
  return where(rounded_up(rest, a[1]), rest + a[1], rest);
}

inline Index bits_in(DType dtype) { return info(native_type(dtype)).bits; }

/// Runtimes raise integers in floating point, which neither is exact nor wraps.
inline Array spell(const ops::Pow& /*op*/, const Application& a) {
  if (a.takes_floats()) return a.as("Pow");
  const Index value_bits = bits_in(a.dtype) - (a.takes_unsigned() ? 0 : 1);
  Array power = full({}, 1, a.dtype);
  Array factor = a[0];
  for (Index bit = 0; bit < value_bits; ++bit) {
    power = where((a[1] & (std::uint64_t{1} << bit)) == 0, power, power * factor);
    factor = square(factor);
  }
  return where((a[1] >= 0) | (abs(a[0]) == 1), power, 0);
}

/// As int64 and wrapped, or for uint64 as that. BitShift takes only unsigned types.
inline Array two_to_the(const Array& exponent) {
  Integers powers(64);
  for (std::size_t k = 0; k < powers.size(); ++k)
    powers[k] = static_cast<Index>(std::uint64_t{1} << k);
  const Array power = take(literal(array_of(powers)), exponent, 0);
  return exponent.dtype() == DType::uint64 ? cast<std::uint64_t>(power) : power;
}

inline Array spell(const ops::LeftShift& /*op*/, const Application& a) {
  const Array is_near = (a[1] >= 0) & (a[1] < bits_in(a.dtype));
  return cast(where(is_near, a[0] * two_to_the(where(is_near, a[1], 0)), 0), a.dtype);
}

/// In int64, a shift by 63 or more leaves only the sign, whatever the type was.
inline Array spell(const ops::RightShift& /*op*/, const Application& a) {
  const Array is_near = (a[1] >= 0) & (a[1] < (a.takes(DType::uint64) ? 64 : 63));
  const Array shifted = floor_divide(a[0], two_to_the(where(is_near, a[1], 0)));
  return cast(where(is_near, shifted, cast(where(a[0] < 0, -1, 0), shifted.dtype())), a.dtype);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
