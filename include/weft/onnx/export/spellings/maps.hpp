#pragma once

#include <array>
#include <numbers>
#include <string_view>

#include <weft/onnx/export/standard.hpp>
#include <weft/onnx/operations.hpp>

// Elementwise operations. Spellings keep to the element types that ONNX Runtime has kernels for.
namespace weft::detail::inline WEFT_ISA::onnx::saving {

inline Array spell(const ops::Add& /*op*/, const Applied& a) {
  return a.as(a.takes(DType::boolean) ? "Or" : "Add");
}
inline Array spell(const ops::Multiply& /*op*/, const Applied& a) {
  return a.as(a.takes(DType::boolean) ? "And" : "Mul");
}
inline Array spell(const ops::Subtract& /*op*/, const Applied& a) { return a.as("Sub"); }
inline Array spell(const ops::Divide& /*op*/, const Applied& a) { return a.as("Div"); }
inline Array spell(const ops::Fma& /*op*/, const Applied& a) { return a[0] * a[1] + a[2]; }
inline Array spell(const ops::Square& /*op*/, const Applied& a) { return a[0] * a[0]; }
inline Array spell(const ops::Negative& /*op*/, const Applied& a) {
  return a.takes(DType::uint8) ? 0 - a[0] : a.as("Neg");
}

inline Array spell(const ops::Maximum& /*op*/, const Applied& a) {
  return a.as(a.takes(DType::boolean) ? "Or" : "Max");
}
inline Array spell(const ops::Minimum& /*op*/, const Applied& a) {
  return a.as(a.takes(DType::boolean) ? "And" : "Min");
}
inline Array spell(const ops::Relu& /*op*/, const Applied& a) {
  return a.takes_floats() ? a.as("Relu") : maximum(a[0], false);
}
inline Array spell(const ops::Abs& /*op*/, const Applied& a) {
  return a.takes(DType::boolean) ? a[0] : a.as("Abs");
}
inline Array spell(const ops::Sign& /*op*/, const Applied& a) {
  return a.takes(DType::boolean) ? a[0] : a.as("Sign");
}
inline Array spell(const ops::Floor& /*op*/, const Applied& a) {
  return a.takes_floats() ? a.as("Floor") : a[0];
}
inline Array spell(const ops::Ceil& /*op*/, const Applied& a) {
  return a.takes_floats() ? a.as("Ceil") : a[0];
}
inline Array spell(const ops::Round& /*op*/, const Applied& a) {
  return a.takes_floats() ? a.as("Round") : a[0];
}

inline Array spell(const ops::Exp& /*op*/, const Applied& a) { return a.as("Exp"); }
inline Array spell(const ops::Log& /*op*/, const Applied& a) { return a.as("Log"); }
inline Array spell(const ops::LogOfSum& /*op*/, const Applied& a) {
  return where(a[0] == 0, -infinity, log(where(a[0] == 0, 1, a[0])));
}
inline Array spell(const ops::Sqrt& /*op*/, const Applied& a) { return a.as("Sqrt"); }
inline Array spell(const ops::Rsqrt& /*op*/, const Applied& a) { return 1 / sqrt(a[0]); }
inline Array spell(const ops::Sin& /*op*/, const Applied& a) { return a.as("Sin"); }
inline Array spell(const ops::Cos& /*op*/, const Applied& a) { return a.as("Cos"); }
inline Array spell(const ops::Tanh& /*op*/, const Applied& a) { return a.as("Tanh"); }
inline Array spell(const ops::Sigmoid& /*op*/, const Applied& a) { return a.as("Sigmoid"); }
inline Array spell(const ops::SigmoidSlope& /*op*/, const Applied& a) {
  return sigmoid(a[0]) * sigmoid(-a[0]);
}

// Near zero, these two take the function at the rounded argument and scale it back.
inline Array spell(const ops::Expm1& /*op*/, const Applied& a) {
  const Array power = exp(a[0]);
  const Array near_zero = where(power == 1, a[0], (power - 1) / log(power) * a[0]);
  return where(abs(a[0]) < 0.5, near_zero, power - 1);
}
inline Array spell(const ops::Log1p& /*op*/, const Applied& a) {
  const Array rounded = a[0] + 1;
  const Array logarithm = log(rounded);
  const Array near_zero = where(rounded == 1, a[0], logarithm / (rounded - 1) * a[0]);
  return where(abs(a[0]) < 0.5, near_zero, logarithm);
}

/// In float64, the series of erf(x) exp(x^2), whose terms are all positive. From 6 on, erf is 1.
inline Array spell(const ops::Erf& /*op*/, const Applied& a) {
  if (a.takes(DType::float32)) return a.as("Erf");
  const Array x = clip(a[0], -6, 6);
  const Array squared = square(x);
  Array series(1.0);
  for (int n = 100; n > 0; --n) series = series * squared / (n + 0.5) + 1;
  const Array value = 2 * std::numbers::inv_sqrtpi * exp(-squared) * series * x;
  return where(abs(x) == 6, sign(x), clip(value, -1, 1));
}
inline Array spell(const ops::Gelu& /*op*/, const Applied& a) {
  // The standard's formula turns minus infinity into NaN.
  if (a.takes(DType::float32)) return a.from("Gelu", {maximum(a[0], -1e30)});
  return where(a[0] < -9, 0, a[0] * (0.5 + 0.5 * erf(a[0] / std::numbers::sqrt2)));
}

inline Array compared(std::string_view op, const Applied& a) {
  return a.from(op, {as_number(a[0]), as_number(a[1])});
}
inline Array spell(const ops::Equal& /*op*/, const Applied& a) { return a.as("Equal"); }
inline Array spell(const ops::NotEqual& /*op*/, const Applied& a) { return ~a.as("Equal"); }
inline Array spell(const ops::Less& /*op*/, const Applied& a) { return compared("Less", a); }
inline Array spell(const ops::Greater& /*op*/, const Applied& a) { return compared("Greater", a); }
inline Array spell(const ops::LessEqual& /*op*/, const Applied& a) {
  return compared("LessOrEqual", a);
}
inline Array spell(const ops::GreaterEqual& /*op*/, const Applied& a) {
  return compared("GreaterOrEqual", a);
}
inline Array spell(const ops::IsNan& /*op*/, const Applied& a) {
  return a.takes_floats() ? a.as("IsNaN") : full(a.shape, false, a.dtype);
}
inline Array spell(const ops::IsFinite& /*op*/, const Applied& a) {
  return a.takes_floats() ? abs(a[0]) < infinity : full(a.shape, true, a.dtype);
}
inline Array spell(const ops::IsClose& op, const Applied& a) {
  return ((abs(a[0] - a[1]) <= op.atol + op.rtol * abs(a[1])) & isfinite(a[1])) | (a[0] == a[1]);
}

inline Array spell(const ops::Where& /*op*/, const Applied& a) {
  return a.dtype == DType::boolean ? (a[0] & a[1]) | (~a[0] & a[2]) : a.as("Where");
}

inline Array converted(const Array& x, ElementType type, DType carrier) {
  return standard("Cast", {x}, carrier, x.shape(), {{"to", static_cast<Index>(type)}});
}

/// The standard leaves open what becomes of a float that an integer cannot hold.
template <class To>
Array spell(const ops::Cast<To>& /*op*/, const Applied& a) {
  const Array& x = a[0];
  if (!a.takes_floats() || !Integer<To>) return converted(x, native_type(a.dtype), a.dtype);
  const Array least = extreme_of(a.dtype, false);
  const Array greatest = extreme_of(a.dtype, true);
  const Array fits = (x > least) & (x < greatest);
  const Array inside = converted(where(fits, x, 0), native_type(a.dtype), a.dtype);
  return where(x >= greatest, greatest, where(x <= least, least, inside));
}

inline Array spell(const Elementary& op, const Applied& a) {
  static constexpr std::array names{"Tan",  "Asin",  "Acos",  "Atan", "Sinh",
                                    "Cosh", "Asinh", "Acosh", "Atanh"};
  return a.as(names.at(op.function));
}

inline Array spell(const RoundToHalf& op, const Applied& a) {
  const ElementType half = op.is_bfloat16 ? ElementType::bfloat16 : ElementType::float16;
  return converted(converted(a[0], half, a.dtype), ElementType::float32, a.dtype);
}

}  // namespace weft::detail::inline WEFT_ISA::onnx::saving
