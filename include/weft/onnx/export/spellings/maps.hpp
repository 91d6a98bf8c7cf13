#pragma once

#include <limits>
#include <numbers>
#include <string_view>

#include <weft/onnx/export/standard.hpp>

// Elementwise operations. Spellings keep to the element types that ONNX Runtime has kernels for.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

inline Array spell(const ops::Add& /*op*/, const Application& a) {
  return a.as(a.takes(DType::boolean) ? "Or" : "Add");
}
inline Array spell(const ops::Multiply& /*op*/, const Application& a) {
  return a.as(a.takes(DType::boolean) ? "And" : "Mul");
}
inline Array spell(const ops::Subtract& /*op*/, const Application& a) { return a.as("Sub"); }
inline Array spell(const ops::Divide& /*op*/, const Application& a) { return a.as("Div"); }
inline Array spell(const ops::Fma& /*op*/, const Application& a) { return a[0] * a[1] + a[2]; }
inline Array spell(const ops::Square& /*op*/, const Application& a) { return a[0] * a[0]; }
inline Array spell(const ops::Negative& /*op*/, const Application& a) {
  return a.takes_unsigned() ? 0 - a[0] : a.as("Neg");
}

inline Array spell(const ops::Maximum& /*op*/, const Application& a) {
  return a.as(a.takes(DType::boolean) ? "Or" : "Max");
}
inline Array spell(const ops::Minimum& /*op*/, const Application& a) {
  return a.as(a.takes(DType::boolean) ? "And" : "Min");
}
inline Array spell(const ops::Relu& /*op*/, const Application& a) {
  return a.takes_floats() ? a.as("Relu") : maximum(a[0], false);
}
inline Array spell(const ops::Abs& /*op*/, const Application& a) {
  return a.takes(DType::boolean) ? a[0] : a.as("Abs");
}
inline Array spell(const ops::Sign& /*op*/, const Application& a) {
  return a.takes(DType::boolean) ? a[0] : a.as("Sign");
}
inline Array spell(const ops::Floor& /*op*/, const Application& a) {
  return a.takes_floats() ? a.as("Floor") : a[0];
}
inline Array spell(const ops::Ceil& /*op*/, const Application& a) {
  return a.takes_floats() ? a.as("Ceil") : a[0];
}
inline Array spell(const ops::Round& /*op*/, const Application& a) {
  return a.takes_floats() ? a.as("Round") : a[0];
}

inline Array spell(const ops::Exp& /*op*/, const Application& a) { return a.as("Exp"); }
inline Array spell(const ops::Log& /*op*/, const Application& a) { return a.as("Log"); }
inline Array spell(const ops::LogOfSum& /*op*/, const Application& a) {
  return where(a[0] == 0, -infinity, log(where(a[0] == 0, 1, a[0])));
}
inline Array spell(const ops::Sqrt& /*op*/, const Application& a) { return a.as("Sqrt"); }
inline Array spell(const ops::Rsqrt& /*op*/, const Application& a) { return 1 / sqrt(a[0]); }
inline Array spell(const ops::Sin& /*op*/, const Application& a) { return a.as("Sin"); }
inline Array spell(const ops::Cos& /*op*/, const Application& a) { return a.as("Cos"); }
inline Array spell(const ops::Tanh& /*op*/, const Application& a) { return a.as("Tanh"); }
inline Array spell(const ops::Tan& /*op*/, const Application& a) { return a.as("Tan"); }
inline Array spell(const ops::Asin& /*op*/, const Application& a) { return a.as("Asin"); }
inline Array spell(const ops::Acos& /*op*/, const Application& a) { return a.as("Acos"); }
inline Array spell(const ops::Atan& /*op*/, const Application& a) { return a.as("Atan"); }
inline Array spell(const ops::Sinh& /*op*/, const Application& a) { return a.as("Sinh"); }
inline Array spell(const ops::Cosh& /*op*/, const Application& a) { return a.as("Cosh"); }
inline Array spell(const ops::Asinh& /*op*/, const Application& a) { return a.as("Asinh"); }
inline Array spell(const ops::Acosh& /*op*/, const Application& a) { return a.as("Acosh"); }
inline Array spell(const ops::Atanh& /*op*/, const Application& a) { return a.as("Atanh"); }
inline Array spell(const ops::Log2& /*op*/, const Application& a) {
  return log(a[0]) / std::numbers::ln2;
}
inline Array spell(const ops::Log10& /*op*/, const Application& a) {
  return log(a[0]) / std::numbers::ln10;
}
inline Array spell(const ops::Sigmoid& /*op*/, const Application& a) { return a.as("Sigmoid"); }
inline Array spell(const ops::SigmoidSlope& /*op*/, const Application& a) {
  return sigmoid(a[0]) * sigmoid(-a[0]);
}

// Near zero, these two take the function at the rounded argument and scale it back.
inline Array spell(const ops::Expm1& /*op*/, const Application& a) {
  const Array power = exp(a[0]);
  const Array near_zero = where(power == 1, a[0], (power - 1) / log(power) * a[0]);
  return where(abs(a[0]) < 0.5, near_zero, power - 1);
}
inline Array spell(const ops::Log1p& /*op*/, const Application& a) {
  const Array rounded = a[0] + 1;
  const Array logarithm = log(rounded);
  const Array near_zero = where(rounded == 1, a[0], logarithm / (rounded - 1) * a[0]);
  return where(abs(a[0]) < 0.5, near_zero, logarithm);
}

/// In float64, the series of erf(x) exp(x^2), whose terms are all positive. From 6 on, erf is 1.
inline Array spell(const ops::Erf& /*op*/, const Application& a) {
  if (a.takes(DType::float32)) return a.as("Erf");
  const Array x = clip(a[0], -6, 6);
  const Array squared = square(x);
  Array series(1.0);
  for (int n = 100; n > 0; --n) series = series * squared / (n + 0.5) + 1;
  const Array value = 2 * std::numbers::inv_sqrtpi * exp(-squared) * series * x;
  return where(abs(x) == 6, sign(x), clip(value, -1, 1));
}
inline Array spell(const ops::Gelu& /*op*/, const Application& a) {
  // The standard's formula turns minus infinity into NaN.
  if (a.takes(DType::float32)) return a.from("Gelu", {maximum(a[0], -1e30)});
  return where(a[0] < -9, 0, a[0] * (0.5 + 0.5 * erf(a[0] / std::numbers::sqrt2)));
}

inline Array spell(const ops::Trunc& /*op*/, const Application& a) {
  return where(a[0] < 0, ceil(a[0]), floor(a[0]));
}

/// The reciprocal tells the zeros apart. Nothing tells the sign of a NaN.
inline Array has_sign_bit(const Array& x) { return (x < 0) | (1 / x < 0); }

inline Array spell(const ops::CopySign& /*op*/, const Application& a) {
  return abs(a[0]) * where(has_sign_bit(a[1]), full({}, -1, a.dtype), 1);
}

inline Array spell(const ops::LogAddExp& /*op*/, const Application& a) {
  const Array distance = where(a[0] == a[1], 0, abs(a[0] - a[1]));
  return where(a[0] > a[1], a[0], a[1]) + log1p(exp(-distance));
}

inline Array spell(const ops::Hypot& /*op*/, const Application& a) {
  const Array larger = where(abs(a[0]) > abs(a[1]), abs(a[0]), abs(a[1]));
  const Array scale = where(larger > 0, larger, 1);
  const Array length = scale * sqrt(square(a[0] / scale) + square(a[1] / scale));
  return where(isinf(a[0]) | isinf(a[1]), infinity, length);
}

inline Array spell(const ops::Atan2& /*op*/, const Application& a) {
  const Array up = abs(a[0]), across = abs(a[1]);
  const Array slope = where(up == across, cast(up > 0, a.dtype), up / across);
  const Array angle = atan(slope);
  return copysign(where(has_sign_bit(a[1]), std::numbers::pi - angle, angle), a[0]);
}

inline Array compared(std::string_view op, const Application& a) {
  return a.from(op, {as_number(a[0]), as_number(a[1])});
}
inline Array spell(const ops::Equal& /*op*/, const Application& a) { return a.as("Equal"); }
inline Array spell(const ops::NotEqual& /*op*/, const Application& a) { return ~a.as("Equal"); }
inline Array spell(const ops::Less& /*op*/, const Application& a) { return compared("Less", a); }
inline Array spell(const ops::Greater& /*op*/, const Application& a) {
  return compared("Greater", a);
}
inline Array spell(const ops::LessEqual& /*op*/, const Application& a) {
  return compared("LessOrEqual", a);
}
inline Array spell(const ops::GreaterEqual& /*op*/, const Application& a) {
  return compared("GreaterOrEqual", a);
}
inline Array spell(const ops::IsNan& /*op*/, const Application& a) {
  return a.takes_floats() ? a.as("IsNaN") : full(a.shape, false, a.dtype);
}
inline Array spell(const ops::IsFinite& /*op*/, const Application& a) {
  return a.takes_floats() ? abs(a[0]) < infinity : full(a.shape, true, a.dtype);
}
inline Array spell(const ops::IsInf& /*op*/, const Application& a) {
  return a.takes_floats() ? abs(a[0]) == infinity : full(a.shape, false, a.dtype);
}
inline Array spell(const ops::IsClose& op, const Application& a) {
  return ((abs(a[0] - a[1]) <= op.atol + op.rtol * abs(a[1])) & isfinite(a[1])) | (a[0] == a[1]);
}

inline Array spell(const ops::Where& /*op*/, const Application& a) {
  return a.dtype == DType::boolean ? (a[0] & a[1]) | (~a[0] & a[2]) : a.as("Where");
}

inline Array converted(const Array& x, ElementType type, DType carrier) {
  return standard("Cast", {x}, carrier, x.shape(), {{"to", static_cast<Index>(type)}});
}

/// The standard leaves open what becomes of a float that an integer cannot hold.
template <class To>
Array spell(const ops::Cast<To>& /*op*/, const Application& a) {
  const Array& x = a[0];
  if (!a.takes_floats() || !Integer<To>) return converted(x, native_type(a.dtype), a.dtype);
  // Few runtimes choose among narrow integers.
  const Array least = cast(extreme_of(a.dtype, false), computed_type(a.dtype));
  const Array greatest = cast(extreme_of(a.dtype, true), computed_type(a.dtype));
  const Array fits = (x > least) & (x < greatest);
  const Array inside = converted(where(fits, x, 0), native_type(least.dtype()), least.dtype());
  return cast(where(x >= greatest, greatest, where(x <= least, least, inside)), a.dtype);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
