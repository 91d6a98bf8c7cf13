#pragma once

#include <cmath>
#include <cstddef>
#include <limits>

#include <weft/onnx/operators/elementwise.hpp>

// Elementwise operators of several operands, and conversions.
namespace weft::detail::inline WEFT_ABI::onnx {

/// The remainder that has the sign of the dividend, as in C.
inline Array truncated_remainder(const Array& a, const Array& b) {
  if (is_floating(a.dtype())) return where(a < 0, -mod(-a, abs(b)), mod(a, abs(b)));
  const Array remainder = mod(a, b);
  return where(remainder != 0 && (a < 0) != (b < 0), remainder - b, remainder);
}

/// Integers round toward zero.
inline Array quotient(const Array& a, const Array& b) {
  return is_floating(a.dtype()) ? a / b : floor_divide(a - truncated_remainder(a, b), b);
}

/// Floats to the power of integers. float32 would round an exponent above 2^24, and float64 still
/// makes one above 2^53 even.
inline Array power_by_integers(const Array& base, const Array& exponent) {
  const Array rounded = cast<double>(exponent);
  const Array power = pow(cast<double>(base), rounded);
  return where(base < 0 && (exponent & 1) != 0 && abs(rounded) >= 0x1p53, -power, power);
}

/// Integers to the power of floats: exact where the exponent is whole and the result in range.
inline Array power_of_integers(const Array& base, const Array& exponent, ElementType type) {
  const Array power = pow(cast<double>(base), cast<double>(exponent));
  const Array is_exact = exponent >= 0 && exponent < 64 && exponent == floor(exponent) &&
                         abs(power) < static_cast<double>(info(type).highest());
  return where(is_exact, pow(base, cast(exponent, base.dtype())), narrowed(power, type));
}

inline OnnxValue import_pow(const Call& call) {
  const Aligned operands = two_operands(call);
  const Array& base = operands[0];
  const Array& exponent = operands[1];
  const auto& op = graph::Handle::node(exponent)->op;
  // NaN, which passes none of the tests below, unless the exponent is a plain number.
  const double number = op && op->number ? *op->number : std::numeric_limits<double>::quiet_NaN();
  const auto result = [&](const Array& power) { return operands.result(power, call[0].type()); };
  if (number == 2) return result(square(base));
  if (number == 3) return result(square(base) * base);
  const bool is_real = is_floating(base.dtype());
  // No integer type holds both uint64 and a signed one, but their products wrap alike.
  if (!is_real && !is_floating(exponent.dtype()) &&
      is_floating(promoted(base.dtype(), exponent.dtype())))
    return result(pow(cast<Index>(base), cast<Index>(exponent)));
  if (is_real == is_floating(exponent.dtype())) return result(pow(base, exponent));
  if (!is_real) return result(power_of_integers(base, exponent, call[0].type()));
  if (std::abs(number) <= 0x1p24) return result(pow(base, number));
  return result(power_by_integers(base, exponent));
}

inline OnnxValue import_bit_shift(const Call& call) {
  call.attributes.text("direction");
  if (call.attributes.choice("direction", {"LEFT", "RIGHT"}) == "LEFT")
    return combine(call, [](const Array& a, const Array& b) { return left_shift(a, b); });
  return combine(call, [](const Array& a, const Array& b) { return right_shift(a, b); });
}

inline Importer comparison(BinaryFunction function) {
  return [function](const Call& call) {
    check_same_type(call[0], call[1]);
    const Aligned operands = two_operands(call);
    return Values{operands.result(function(operands[0], operands[1]), ElementType::boolean)};
  };
}

/// Combines any number of operands, and with `averages` divides by that number.
inline Importer variadic(BinaryFunction function, bool averages = false) {
  return [=](const Call& call) {
    for (const OnnxValue& operand : call.inputs) check_same_type(call[0], operand);
    const ElementType type = call[0].type();
    const Aligned operands(call.inputs);
    Array total = operands[0];
    for (std::size_t k = 1; k < call.inputs.size(); ++k) total = function(total, operands[k]);
    return Values{operands.result(averages ? total / call.inputs.size() : total, type)};
  };
}

inline OnnxValue import_where(const Call& call) {
  check_same_type(call[1], call[2]);
  if (call[0].dtype() != DType::boolean) fail("its condition must be bool");
  const Aligned operands({call[0], call[1], call[2]});
  return {where(operands[0], operands[1], operands[2]), call[1].type(), operands.order};
}

inline OnnxValue import_clip(const Call& call) {
  Array x = call[0].stored();
  for (const std::size_t k : {1U, 2U}) {
    const char* const name = k == 1 ? "min" : "max";
    if (!call.has(k) && !call.attributes.has(name)) continue;
    const Array bound =
        cast(call.has(k) ? call[k].scalar() : Array(call.attributes.real(name)), x.dtype());
    x = k == 1 ? maximum(x, bound) : minimum(x, bound);
  }
  return call[0].computed_in_order(x);
}

/// The attributes saturate and round_mode only concern 8-bit floats, which are refused.
inline OnnxValue converted(const OnnxValue& x, ElementType type) {
  if (type == x.type()) return x;
  const auto convert = info(type).is_floating() ? admitted : narrowed;
  return {convert(x.stored(), type), type, x.order()};
}

WEFT_COMPILED void add_arithmetic(Table& table) {
  using In = const Array&;
  constexpr const char* old = "axis broadcast";
  table.add("Add", 2, old, binary([](In a, In b) { return a + b; }));
  table.add("Sub", 2, old, binary([](In a, In b) { return a - b; }));
  table.add("Mul", 2, old, binary([](In a, In b) { return a * b; }));
  table.add("Div", 2, old, binary(quotient));
  table.add("Pow", 2, old, import_pow);
  table.add("Mod", 2, "fmod", [](const Call& call) {
    if (call.attributes.flag("fmod")) return combine(call, truncated_remainder);
    return combine(call, [](In a, In b) { return mod(a, b); });
  });

  table.add("And", 2, old, binary([](In a, In b) { return logical_and(a, b); }));
  table.add("Or", 2, old, binary([](In a, In b) { return logical_or(a, b); }));
  table.add("Xor", 2, old, binary([](In a, In b) { return logical_xor(a, b); }));
  table.add("Not", 1, "", unary([](In x) { return logical_not(x); }));
  table.add("BitwiseAnd", 2, "", binary([](In a, In b) { return a & b; }));
  table.add("BitwiseOr", 2, "", binary([](In a, In b) { return a | b; }));
  table.add("BitwiseXor", 2, "", binary([](In a, In b) { return a ^ b; }));
  table.add("BitwiseNot", 1, "", unary([](In x) { return ~x; }));
  table.add("BitShift", 2, "direction", import_bit_shift);

  table.add("Equal", 2, old, comparison([](In a, In b) { return a == b; }));
  table.add("Less", 2, old, comparison([](In a, In b) { return a < b; }));
  table.add("Greater", 2, old, comparison([](In a, In b) { return a > b; }));
  table.add("LessOrEqual", 2, "", comparison([](In a, In b) { return a <= b; }));
  table.add("GreaterOrEqual", 2, "", comparison([](In a, In b) { return a >= b; }));

  const BinaryFunction add = [](In a, In b) { return a + b; };
  table.add("Sum", any_count, "", variadic(add));
  table.add("Mean", any_count, "", variadic(add, true));
  table.add("Max", any_count, "", variadic([](In a, In b) { return maximum(a, b); }));
  table.add("Min", any_count, "", variadic([](In a, In b) { return minimum(a, b); }));
  table.add("Where", 3, "", import_where);
  table.add("Clip", 3, "min max", import_clip);

  table.add("Cast", 1, "to saturate round_mode", [](const Call& call) {
    return converted(call[0], element_type(call.attributes.integer("to")));
  });
  table.add("CastLike", 2, "saturate round_mode",
            [](const Call& call) { return converted(call[0], call[1].type()); });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
