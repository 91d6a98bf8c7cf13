#pragma once

#include <weft/onnx/operators/elementwise.hpp>

// Mathematical functions of one operand.
namespace weft::detail::inline WEFT_ABI::onnx {

inline OnnxValue import_is_inf(const Call& call) {
  const Array& x = call[0].stored();
  const Array found = (x == infinity && call.attributes.flag("detect_positive", true)) ||
                      (x == -infinity && call.attributes.flag("detect_negative", true));
  return {found, ElementType::boolean, call[0].order()};
}

WEFT_COMPILED void add_math(Table& table) {
  using In = const Array&;
  table.add("Abs", 1, "", unary([](In x) { return abs(x); }));
  table.add("Neg", 1, "", unary([](In x) { return -x; }));
  table.add("Sign", 1, "", unary([](In x) { return sign(x); }));
  table.add("Floor", 1, "", unary([](In x) { return floor(x); }));
  table.add("Ceil", 1, "", unary([](In x) { return ceil(x); }));
  table.add("Round", 1, "", unary([](In x) { return round(x); }));
  table.add("Reciprocal", 1, "", unary([](In x) { return 1 / x; }));
  table.add("Sqrt", 1, "", unary([](In x) { return sqrt(x); }));
  table.add("Exp", 1, "", unary([](In x) { return exp(x); }));
  table.add("Expm1", 1, "", unary([](In x) { return expm1(x); }));
  table.add("Log", 1, "", unary([](In x) { return log(x); }));
  table.add("Log1p", 1, "", unary([](In x) { return log1p(x); }));
  table.add("Erf", 1, "", unary([](In x) { return erf(x); }));
  table.add("Sin", 1, "", unary([](In x) { return sin(x); }));
  table.add("Cos", 1, "", unary([](In x) { return cos(x); }));
  table.add("Tanh", 1, "", unary([](In x) { return tanh(x); }));
  table.add("Tan", 1, "", unary([](In x) { return tan(x); }));
  table.add("Asin", 1, "", unary([](In x) { return asin(x); }));
  table.add("Acos", 1, "", unary([](In x) { return acos(x); }));
  table.add("Atan", 1, "", unary([](In x) { return atan(x); }));
  table.add("Sinh", 1, "", unary([](In x) { return sinh(x); }));
  table.add("Cosh", 1, "", unary([](In x) { return cosh(x); }));
  table.add("Asinh", 1, "", unary([](In x) { return asinh(x); }));
  table.add("Acosh", 1, "", unary([](In x) { return acosh(x); }));
  table.add("Atanh", 1, "", unary([](In x) { return atanh(x); }));
  table.add("IsInf", 1, "detect_negative detect_positive", import_is_inf);
  table.add("IsNaN", 1, "", [](const Call& call) {
    return OnnxValue(isnan(call[0].stored()), ElementType::boolean, call[0].order());
  });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
