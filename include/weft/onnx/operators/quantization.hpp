#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/onnx/operators/quantized_products.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// A scale or zero point for the whole of the first input, for each position along an axis, or for
/// each block along it; ready to broadcast. A missing one is zero.
inline OnnxValue granular(const Call& call, std::size_t k) {
  if (!call.has(k)) return OnnxValue(Array(false));
  const OnnxValue& given = call[k];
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

/// The type that an attribute names, where zero stands for none.
inline ElementType type_or(const Call& call, const char* attribute, ElementType fallback) {
  const Index number = call.attributes.integer(attribute, 0);
  return number == 0 ? fallback : element_type(number);
}

inline OnnxValue import_quantize(const Call& call) {
  const ElementType type =
      type_or(call, "output_dtype", call.has(2) ? call[2].type() : ElementType::uint8);
  const ElementType precision = type_or(call, "precision", call[1].type());
  if (!info(precision).is_floating()) unsupported("a division in ", info(precision).name);
  const Aligned operands({call[0], granular(call, 1), granular(call, 2)});
  const Array x = admitted(operands[0], precision), scale = admitted(operands[1], precision);
  const bool is_direct = !info(precision).is_widened() && (!call.has(2) || call[2].type() == type);
  return {is_direct ? quantize(x, scale, operands[2], type)
                    : as_levels(admitted(x / scale, precision), operands[2], type),
          type, operands.order};
}

inline OnnxValue import_dequantize(const Call& call) {
  const ElementType type = type_or(call, "output_dtype", call[1].type());
  const Aligned operands({call[0], granular(call, 1), granular(call, 2)});
  return operands.result(dequantize(operands[0], call[0].type(), operands[1], operands[2]), type);
}

inline Values import_dynamic_quantize(const Call& call) {
  const Array& x = call[0].stored();
  // The range always includes zero, which is all that an empty tensor's holds.
  const Array seen = x.size() > 0 ? x : full({}, 0, x.dtype());
  const Array lowest = minimum(min(seen), 0);
  const Array width = maximum(max(seen), 0) - lowest;
  const Array scale = where(width == 0, 1, width / 255);
  const Array zero_point = as_levels(-lowest / scale, Array(false), ElementType::uint8);
  return {{quantize(x, scale, zero_point, ElementType::uint8), ElementType::uint8, call[0].order()},
          OnnxValue(scale),
          OnnxValue(zero_point)};
}

WEFT_COMPILED void add_quantization(Table& table) {
  table.add("QuantizeLinear", 3, "axis block_size output_dtype precision saturate",
            import_quantize);
  table.add("DequantizeLinear", 3, "axis block_size output_dtype", import_dequantize);
  table.add("DynamicQuantizeLinear", 1, "", import_dynamic_quantize);
  table.add("MatMulInteger", 4, "", quantized_product(false, false));
  table.add("QLinearMatMul", 8, "", quantized_product(false, true));
  constexpr const char* windows = "auto_pad dilations group kernel_shape pads strides";
  table.add("ConvInteger", 4, windows, quantized_product(true, false));
  table.add("QLinearConv", 9, windows, quantized_product(true, true));
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
