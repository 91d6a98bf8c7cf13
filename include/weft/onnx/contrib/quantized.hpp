#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/onnx/contrib/fused.hpp>

// What ONNX Runtime's quantizer writes.
namespace weft::detail::inline WEFT_ISA::onnx {

/// Input `k`, which its scale and zero point follow.
inline Id dequantized(Expansion& e, std::size_t k) {
  return e("DequantizeLinear", {e[k], e[k + 1], e.node.input(k + 2)});
}

/// By the scale at input `k` and the zero point after it. Without one, to the type of `like`.
inline void give_quantized(Expansion& e, Id y, std::size_t k, Id like) {
  e.give({e("QuantizeLinear", {y, e[k], e.has(k + 1) ? e[k + 1] : e.number(0, like)})});
}

/// `op` on the real values of `count` quantized operands.
inline Expander on_real_values(const char* op, std::size_t count) {
  return [op, count](Expansion& e) {
    if (e.attributes.flag("channels_last")) unsupported("channels_last = 1");
    if (e.attributes.integer("opset", 13) < 13 && e.attributes.integer("axis", 1) != -1)
      unsupported("a softmax over several axes");
    Expansion::Ids operands;
    for (std::size_t k = 0; k < count; ++k) operands.push_back(dequantized(e, 3 * k));
    give_quantized(e, e(op, operands, e.attributes.all), 3 * count, e[0]);
  };
}

inline void expand_quantized_concat(Expansion& e) {
  Expansion::Ids parts;
  for (std::size_t k = 2; k < e.node.inputs.size(); k += 3) parts.push_back(dequantized(e, k));
  give_quantized(e, e("Concat", parts, e.attributes.all), 0, e[2]);
}

/// The real values of a product's int32 sums.
inline Id rescaled(Expansion& e, Id sums, Id first_scale, Id second_scale) {
  return e("Mul", {e("CastLike", {sums, first_scale}), e("Mul", {first_scale, second_scale})});
}

inline void expand_quantized_gemm(Expansion& e) {
  const auto operand = [&](Id id, const char* flag) {
    return e.attributes.flag(flag) ? e("Transpose", {id}) : id;
  };
  const Id sums = e("MatMulInteger", {operand(e[0], "transA"), operand(e[3], "transB"),
                                      e.node.input(2), e.node.input(5)});
  const Id y = scaled_by_alpha(e, rescaled(e, e.plus_input(sums, 6), e[1], e[4]));
  e.has(7) ? give_quantized(e, y, 7, e[0]) : e.give({y});
}

inline void expand_integer_product(Expansion& e) {
  const Id sums = e("MatMulInteger", {e[0], e[1], e.node.input(4), e.node.input(5)});
  e.give({e.plus_input(rescaled(e, sums, e[2], e[3]), 6)});
}

inline void expand_dynamic_product(Expansion& e) {
  const Expansion::Ids a = e.outputs(3, "DynamicQuantizeLinear", {e[0]});
  const Id sums = e("MatMulInteger", {a[0], e[1], a[2], e.node.input(3)});
  e.give({e.plus_input(rescaled(e, sums, a[1], e[2]), 4)});
}

/// The first `count` fields of each of `rows` rows of bytes, the low bits of a byte first.
inline Array bit_fields(const Value& bytes, Index rows, Index count, Index bits) {
  const Index per_byte = 8 / bits, width = ceil_div(count, per_byte);
  if (bytes.type() != ElementType::uint8 || bytes.size() != Dims{rows, width}.product())
    fail("it needs ", rows, " rows of ", width, " bytes, not shape ", bytes.shape());
  const Array shifts = cast<std::int32_t>(positions(per_byte) * bits);
  const Array whole = cast<std::int32_t>(reshape(bytes.array(), {rows, width, 1}));
  const Array fields = right_shift(whole, shifts) & ((1 << bits) - 1);
  return slice_along(reshape(fields, {rows, width * per_byte}), 1, range(0, count));
}

/// MatMulNBits' second operand, from its bytes, and a scale and a zero point for each block.
inline Value blockwise_weights(const Call& call) {
  const auto extent = [&](const char* name) {
    return static_cast<Index>(table_size(call.attributes.integer(name)));
  };
  const Index depth = extent("K"), columns = extent("N"), block = extent("block_size");
  const Index bits = call.attributes.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("bits = ", bits);
  if (block < 1) fail("block_size must be positive");
  const Index blocks = ceil_div(depth, block);
  const auto per_block = [&](const Array& x) {
    return cast(reshape(x, {columns, blocks, 1}), call[1].dtype());
  };
  Array zero = full({}, 1 << (bits - 1), call[1].dtype());
  if (call.has(2)) {
    zero = per_block(is_floating(call[2].dtype()) ? call[2].array()
                                                  : bit_fields(call[2], columns, blocks, bits));
  }
  const Array levels =
      reshape(bit_fields(call[0], columns, blocks * block, bits), {columns, blocks, block});
  const Array weights = (cast(levels, call[1].dtype()) - zero) * per_block(call[1].array());
  return call[1].computed(
      transpose(slice_along(reshape(weights, {columns, blocks * block}), 1, range(0, depth))));
}

inline void expand_blockwise_product(Expansion& e) {
  if (e.has(4)) unsupported("the input g_idx");
  const Id weights = e.computed({e[1], e[2], e.node.input(3)}, blockwise_weights);
  e.give({e.plus_input(e("MatMul", {e[0], weights}), 5)});
}

WEFT_COMPILED void add_contrib_quantized(Table& table) {
  for (const char* const op : {"QuantizeLinear", "DequantizeLinear"}) {
    table.add(op, 3, "axis",
              [op](Expansion& e) { e.give({e(op, e.node.inputs, e.attributes.all)}); });
  }
  table.add("QLinearAdd", 8, "", on_real_values("Add", 2));
  table.add("QLinearMul", 8, "", on_real_values("Mul", 2));
  table.add("QLinearSigmoid", 5, "", on_real_values("Sigmoid", 1));
  table.add("QLinearLeakyRelu", 5, "alpha", on_real_values("LeakyRelu", 1));
  table.add("QLinearSoftmax", 5, "axis opset", on_real_values("Softmax", 1));
  table.add("QLinearAveragePool", 5,
            "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
            on_real_values("AveragePool", 1));
  table.add("QLinearGlobalAveragePool", 5, "channels_last", on_real_values("GlobalAveragePool", 1));
  table.add("QLinearConcat", any_count, "axis", expand_quantized_concat);
  table.add("QLinearWhere", 9, "", [](Expansion& e) {
    give_quantized(e, e("Where", {e[0], dequantized(e, 1), dequantized(e, 4)}), 7, e[1]);
  });
  table.add("QEmbedLayerNormalization", 18, "epsilon", [](Expansion& e) {
    embed_and_normalize(e, omitted, [&](std::size_t k, Id x) {
      return e("DequantizeLinear", {x, e[k + 6], e[k + 11]});
    });
  });
  table.add("QGemm", 9, "alpha transA transB", expand_quantized_gemm);
  table.add("MatMulIntegerToFloat", 7, "", expand_integer_product);
  table.add("DynamicQuantizeMatMul", 5, "", expand_dynamic_product);
  table.add("MatMulNBits", 6, "K N accuracy_level bits block_size", expand_blockwise_product);
}

}  // namespace weft::detail::inline WEFT_ISA::onnx
