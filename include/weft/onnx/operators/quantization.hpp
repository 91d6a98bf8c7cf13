#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/onnx/operators/convolve.hpp>
#include <weft/onnx/operators/elementwise.hpp>

// Products of quantized values are taken in float64, which is exact for them and, unlike int64,
// has SIMD multiplication on every processor.
namespace weft::detail::inline WEFT_ISA::onnx {

/// A scale or zero point for the whole of the first input, for each position along an axis, or for
/// each block along it; ready to broadcast. A missing one is zero.
inline Value granular(const Call& call, std::size_t k) {
  if (!call.has(k)) return Value(Array(false));
  const Value& given = call[k];
  if (given.size() == 1) return given.moved(given.scalar());
  const Dims shape = call[0].shape();
  const std::size_t axis = call[0].axis(call.attributes.integer("axis", 1));
  const Index block = call.attributes.integer("block_size", 0);
  Dims needed{shape[axis]};
  if (block > 0) {
    needed = shape;
    needed[axis] = shape[axis] == 0 ? 0 : (shape[axis] - 1) / block + 1;
  }
  if (given.shape() != needed)
    fail("input ", k + 1, " must have shape ", needed, ", not ", given.shape());
  if (block <= 0) return given.moved(placed_at(given.array(), axis, shape.size()));
  const Array blocks = floor_divide(positions(shape[axis]), block);
  return given.moved(take(given.array(), blocks, static_cast<Index>(axis)));
}

/// Rounds ties to even, shifts and saturates. NaN becomes the least value, as in ONNX's reference.
inline Array quantized(const Array& steps, const Array& zero_point, ElementType type) {
  const TypeInfo& target = info(type);
  if (!target.is_integer()) fail("it cannot quantize to ", target.name);
  const Array level = round(steps) + zero_point;
  return cast(where(level > target.lowest(), minimum(level, target.highest()), target.lowest()),
              target.carrier);
}

/// The type that an attribute names, where zero stands for none.
inline ElementType type_or(const Call& call, const char* attribute, ElementType fallback) {
  const Index number = call.attributes.integer(attribute, 0);
  return number == 0 ? fallback : element_type(number);
}

inline Value import_quantize(const Call& call) {
  const ElementType type =
      type_or(call, "output_dtype", call.has(2) ? call[2].type() : ElementType::uint8);
  const ElementType precision = type_or(call, "precision", call[1].type());
  if (!info(precision).is_floating()) unsupported("a division in ", info(precision).name);
  const Aligned operands({call[0], granular(call, 1), granular(call, 2)});
  const Array steps = admitted(operands[0], precision) / admitted(operands[1], precision);
  return {quantized(admitted(steps, precision), operands[2], type), type, operands.order};
}

inline Value import_dequantize(const Call& call) {
  const ElementType type = type_or(call, "output_dtype", call[1].type());
  const Aligned operands({call[0], granular(call, 1), granular(call, 2)});
  return operands.result((cast<std::int32_t>(operands[0]) - operands[2]) * operands[1], type);
}

inline Values import_dynamic_quantize(const Call& call) {
  const Array& x = call[0].stored();
  // The range always includes zero, which is all that an empty tensor's holds.
  const Array seen = x.size() > 0 ? x : full({}, 0, x.dtype());
  const Array lowest = minimum(min(seen), 0);
  const Array width = maximum(max(seen), 0) - lowest;
  const Array scale = where(width == 0, 1, width / 255);
  const Array zero_point = quantized(-lowest / scale, Array(false), ElementType::uint8);
  return {
      {quantized(x / scale, zero_point, ElementType::uint8), ElementType::uint8, call[0].order()},
      Value(scale),
      Value(zero_point)};
}

/// A scale or zero point in float64. A vector gets `trailing` axes, to lie along rows or filters.
inline Array factor(const Call& call, std::size_t k, std::size_t trailing = 0) {
  if (!call.has(k)) return Array(0.0);
  const Array given = cast<double>(call[k].size() == 1 ? call[k].scalar() : call[k].array());
  return given.rank() == 1 ? placed_at(given, 0, 1 + trailing) : given;
}

/// Input `k` less its zero point.
inline Value centred(const Call& call, std::size_t k, const Array& zero_point) {
  const Aligned operands({call[k], Value(zero_point)});
  const Value result = operands.result(operands[0] - operands[1], ElementType::float64);
  if (result.shape() != call[k].shape())
    fail("a zero point of shape ", zero_point.shape(), " does not suit shape ", call[k].shape());
  return result;
}

/// Where a product's second operand and the two zero points are among its inputs.
struct Places {
  std::size_t second;
  std::size_t first_zero;
  std::size_t second_zero;
};
inline constexpr Places integer_places{1, 2, 3};
inline constexpr Places linear_places{3, 2, 5};

inline Array integer_product(const Call& call, const Places& at) {
  const Value weights = call.shared({at.second, at.second_zero}, [&] {
    return centred(call, at.second, factor(call, at.second_zero));
  });
  return matmul(centred(call, 0, factor(call, at.first_zero, 1)).array(), weights.array());
}

inline Array integer_convolution(const Call& call, const Places& at) {
  const std::size_t per_filter = space_of(call[at.second].shape()).size() + 1;
  const Value filters = call.shared({at.second, at.second_zero}, [&] {
    return in_filter_order(centred(call, at.second, factor(call, at.second_zero, per_filter)));
  });
  return convolution(centred(call, 0, factor(call, at.first_zero)), filters, call.attributes);
}

/// Sums wrap, as they would in 32 bits.
inline Value as_int32(const Array& sums, const Dims& order) {
  return {cast<std::int32_t>(cast<std::int64_t>(sums)), ElementType::int32, order};
}

inline Value requantized(const Call& call, const Array& sums, const Dims& order) {
  const ElementType scales = call[1].type();
  const Array scale =
      admitted(admitted(factor(call, 1, 1) * factor(call, 4), scales) / factor(call, 6, 1), scales);
  const Array result = quantized(sums * scale, factor(call, 7, 1), call[7].type());
  if (!order.empty() && result.shape() != sums.shape())
    fail("its scales and zero points do not suit a result of shape ", sums.shape());
  return {result, call[7].type(), order};
}

WEFT_COMPILED void add_quantization(Table& table) {
  table.add("QuantizeLinear", 3, "axis block_size output_dtype precision saturate",
            import_quantize);
  table.add("DequantizeLinear", 3, "axis block_size output_dtype", import_dequantize);
  table.add("DynamicQuantizeLinear", 1, "", import_dynamic_quantize);
  table.add("MatMulInteger", 4, "",
            [](const Call& call) { return as_int32(integer_product(call, integer_places), {}); });
  table.add("QLinearMatMul", 8, "", [](const Call& call) {
    return requantized(call, integer_product(call, linear_places), {});
  });
  constexpr const char* windows = "auto_pad dilations group kernel_shape pads strides";
  table.add("ConvInteger", 4, windows, [](const Call& call) {
    const Array sums = integer_convolution(call, integer_places);
    return as_int32(sums, channels_last(sums.rank()));
  });
  table.add("QLinearConv", 9, windows, [](const Call& call) {
    const Array sums = integer_convolution(call, linear_places);
    return requantized(call, call.has(8) ? with_bias(sums, call[8]) : sums,
                       channels_last(sums.rank()));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::onnx
