#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/onnx/contrib/fused.hpp>
#include <weft/onnx/narrow/narrow_product.hpp>

// What ONNX Runtime's quantizer writes.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Input `k`, which its scale and zero point follow.
inline ValueId dequantized(Expansion& e, std::size_t k) {
  return e("DequantizeLinear", {e[k], e[k + 1], e.node.input(k + 2)});
}

/// By the scale at input `k` and the zero point after it. Without one, to the type of `like`.
inline void give_quantized(Expansion& e, ValueId y, std::size_t k, ValueId like) {
  e.give({e("QuantizeLinear", {y, e[k], e.has(k + 1) ? e[k + 1] : e.number(0, like)})});
}

/// `op` on the real values of `count` quantized operands.
inline Expander on_real_values(const char* op, std::size_t count) {
  return [op, count](Expansion& e) {
    if (e.attributes.flag("channels_last")) unsupported("channels_last = 1");
    if (e.attributes.flag("ceil_mode") && e.attributes.flag("count_include_pad"))
      unsupported("ceil_mode with count_include_pad");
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
inline ValueId rescaled(Expansion& e, ValueId sums, ValueId first_scale, ValueId second_scale) {
  return e("Mul", {e("CastLike", {sums, first_scale}), e("Mul", {first_scale, second_scale})});
}

inline void expand_quantized_gemm(Expansion& e) {
  const auto operand = [&](ValueId id, const char* flag) {
    return e.attributes.flag(flag) ? e("Transpose", {id}) : id;
  };
  const ValueId sums = e("MatMulInteger", {operand(e[0], "transA"), operand(e[3], "transB"),
                                           e.node.input(2), e.node.input(5)});
  const ValueId y = scaled_by_alpha(e, rescaled(e, e.plus_input(sums, 6), e[1], e[4]));
  e.has(7) ? give_quantized(e, y, 7, e[0]) : e.give({y});
}

inline void expand_integer_product(Expansion& e) {
  const ValueId sums = e("MatMulInteger", {e[0], e[1], e.node.input(4), e.node.input(5)});
  e.give({e.plus_input(rescaled(e, sums, e[2], e[3]), 6)});
}

inline void expand_dynamic_product(Expansion& e) {
  const Expansion::Ids a = e.outputs(3, "DynamicQuantizeLinear", {e[0]});
  const ValueId sums = e("MatMulInteger", {a[0], e[1], a[2], e.node.input(3)});
  e.give({e.plus_input(rescaled(e, sums, a[1], e[2]), 4)});
}

/// MatMulNBits without its bias.
inline OnnxValue import_blockwise_product(const Call& call) {
  const auto extent = [&](const char* name) {
    return static_cast<Index>(table_size(call.attributes.integer(name)));
  };
  const Index depth = extent("K"), columns = extent("N"), block = extent("block_size");
  const Index bits = call.attributes.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("bits = ", bits);
  if (block < 1 || block * bits % 8 != 0) fail("a block of ", block, " does not fill whole bytes");
  const Index blocks = ceil_div(depth, block);
  const auto bytes = [&](std::size_t k, const Dims& shape) {
    if (call[k].type() != ElementType::uint8 || call[k].size() != checked_count("weights", shape))
      fail("input ", k + 1, " must be bytes of shape ", shape, ", not of ", call[k].shape());
    return with_shape(call[k].array(), shape);
  };
  const auto per_block = [&](const OnnxValue& given) {
    return given.rank() == 0 ? given.array() : with_shape(given.array(), {columns, blocks});
  };
  const OnnxValue zeros = call.shared({3}, [&] {
    if (!call.has(3)) return OnnxValue(Array(static_cast<float>(1 << (bits - 1))));
    if (is_floating(call[3].dtype())) return OnnxValue(per_block(call[3]));
    return OnnxValue(cast<float>(
        bit_fields(bytes(3, {columns, ceil_div(blocks * bits, Index{8})}), blocks, bits)));
  });
  return blockwise_product(call[0], depth, bytes(1, {columns, blocks, block * bits / 8}), bits,
                           per_block(call[2]), zeros.stored());
}

inline void expand_blockwise_product(Expansion& e) {
  if (e.has(4)) unsupported("the input g_idx");
  e.give(
      {e.plus_input(e.computed({e[0], e[1], e[2], e.node.input(3)}, import_blockwise_product), 5)});
}

/// An LSTM's weights, from levels of shape (directions, inputs, gates), their scales and zero
/// points.
inline OnnxValue recurrent_weights(const Call& call) {
  if (call[0].rank() != 3) fail("weights of shape ", call[0].shape(), " must have 3 axes");
  const auto per_gate = [&](std::size_t k) {
    return reshape(call[k].array(), {call[0].shape()[0], 1, -1});
  };
  return call[1].computed(
      move_axis((cast<std::int32_t>(call[0].array()) - per_gate(2)) * per_gate(1), 1, 2));
}

/// Only its weights are quantized here, which is the more exact.
inline void expand_quantized_lstm(Expansion& e) {
  Expansion::Ids inputs{e[0], e.computed({e[1], e[8], e[9]}, recurrent_weights),
                        e.computed({e[2], e[10], e[11]}, recurrent_weights)};
  for (std::size_t k = 3; k < 8; ++k) inputs.push_back(e.node.input(k));
  e.give(e.outputs(3, "LSTM", inputs, e.attributes.all));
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
    embed_and_normalize(e, omitted, [&](std::size_t k, ValueId x) {
      return e("DequantizeLinear", {x, e[k + 6], e[k + 11]});
    });
  });
  table.add("QGemm", 9, "alpha transA transB", expand_quantized_gemm);
  table.add("MatMulIntegerToFloat", 7, "", expand_integer_product);
  table.add("DynamicQuantizeMatMul", 5, "", expand_dynamic_product);
  table.add("DynamicQuantizeLSTM", 12,
            "activation_alpha activation_beta activations clip direction hidden_size input_forget",
            expand_quantized_lstm);
  table.add("MatMulNBits", 6, "K N accuracy_level bits block_size", expand_blockwise_product);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
