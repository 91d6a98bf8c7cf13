#pragma once

#include <algorithm>
#include <cstddef>

#include <weft/onnx/contrib/quantized.hpp>

// ONNX Runtime's attention operators, as the standard one.
namespace weft::detail::inline WEFT_ABI::onnx {

/// What is added to the scores, given a mask, the keys and any earlier keys. The mask holds each
/// example's length, or its length and start, or a flag for each key, or for each query and key.
inline OnnxValue bias_of_mask(const Call& call) {
  const Array mask = call[0].array();
  const Index batch = extent_along(call[1].array(), 0);
  const Array keys = positions(extent_along(call[1].array(), -2) +
                               (call.has(2) ? extent_along(call[2].array(), 2) : 0));
  const auto bound = [&](Index k) {
    return reshape(slice_along(mask, 0, range(k * batch, (k + 1) * batch)), {batch, 1, 1, 1});
  };
  const auto is_seen = [&] {
    if (mask.shape() == Dims{batch}) return keys < bound(0);
    if (mask.shape() == Dims{2 * batch}) return keys < bound(0) && keys >= bound(1);
    if (mask.rank() != 2 && mask.rank() != 3) unsupported("a mask of shape ", mask.shape());
    return expand_dims(mask.rank() == 2 ? expand_dims(mask, 1) : mask, 1) > 0;
  };
  return call[1].computed(where(is_seen(), 0, call.attributes.real("mask_filter_value", -10000)));
}

struct Attended {
  Expansion::Ids operands;  // Queries, keys and values.
  ValueId mask = omitted;
  ValueId bias = omitted;
  ValueId past_keys = omitted;
  ValueId past_values = omitted;
};

/// The result, and all keys and values so far.
inline Expansion::Ids attend(Expansion& e, Attended given) {
  if (e.attributes.flag("do_rotary") || e.attributes.flag("past_present_share_buffer"))
    unsupported("do_rotary and past_present_share_buffer");
  if (given.mask != omitted) {
    const ValueId hiding =
        e.computed({given.mask, given.operands[1], given.past_keys}, bias_of_mask);
    given.bias = given.bias == omitted ? hiding : e("Add", {hiding, given.bias});
  }
  if (e.attributes.integer("unidirectional", 0) != 0) {
    given.operands[1] = e.computed({given.operands[1], given.operands[0]}, [](const Call& call) {
      if (extent_along(call[0].array(), -2) != extent_along(call[1].array(), -2))
        unsupported("unidirectional attention with another number of new keys than queries");
      return call[0];
    });
  }
  const Index heads = e.attributes.integer("num_heads");
  Expansion::Settings settings{{"q_num_heads", heads},
                               {"kv_num_heads", heads},
                               {"is_causal", e.attributes.integer("unidirectional", 0)}};
  if (e.attributes.real("scale", 0) != 0) settings["scale"] = e.attributes.real("scale");
  given.operands.insert(given.operands.end(), {given.bias, given.past_keys, given.past_values});
  return e.outputs(3, "Attention", given.operands, settings);
}

/// One of the three parts along the last axis of what holds the queries', keys' and values'.
inline ValueId third_of(Expansion& e, ValueId whole, Index k) {
  return e.computed({whole}, [k](const Call& call) {
    const Index width = extent_along(call[0].array(), -1);
    const Dims sizes = call.attributes.has("qkv_hidden_sizes")
                           ? to_shape(call.attributes.integers("qkv_hidden_sizes"))
                           : Dims::filled(3, width / 3);
    const auto fits = [&](Index size) { return size >= 0 && size <= width; };
    if (sizes.size() != 3 || !std::ranges::all_of(sizes, fits) ||
        sizes[0] + sizes[1] + sizes[2] != width)
      fail("shape ", call[0].shape(), " does not hold parts of ", sizes);
    const Dims starts{0, sizes[0], sizes[0] + sizes[1], width};
    const auto at = static_cast<std::size_t>(k);
    return call[0].moved(slice_along(call[0].array(), -1, range(starts[at], starts[at + 1])));
  });
}

/// Here the past and the present hold keys and values along their first axis.
inline void attend_to_projection(Expansion& e, ValueId mixed, ValueId mask, ValueId past,
                                 ValueId bias) {
  const auto of_past = [&](Index k) {
    if (past == omitted) return omitted;
    return e.computed({past},
                      [k](const Call& call) { return call[0].moved(pick(call[0].array(), 0, k)); });
  };
  const Expansion::Ids y =
      attend(e, {{third_of(e, mixed, 0), third_of(e, mixed, 1), third_of(e, mixed, 2)},
                 mask,
                 bias,
                 of_past(0),
                 of_past(1)});
  e.give({y[0], e.computed({y[1], y[2]}, [](const Call& call) {
            return call[0].moved(stack(Arrays{call[0].array(), call[1].array()}));
          })});
}

inline void expand_attention(Expansion& e) {
  attend_to_projection(e, e.plus_input(e("MatMul", {e[0], e[1]}), 2), e.node.input(3),
                       e.node.input(4), e.node.input(5));
}

inline void expand_quantized_attention(Expansion& e) {
  const ValueId sums = e("MatMulInteger", {e[0], e[1], e.node.input(6), e.node.input(7)});
  attend_to_projection(e, e.plus_input(rescaled(e, sums, e[3], e[4]), 2), e.node.input(5),
                       e.node.input(8), omitted);
}

/// Operand `k` of queries, keys and values, plus its part of the fourth input. Keys and values that
/// are already split into heads have had theirs.
inline OnnxValue with_part_of_bias(const Call& call, std::size_t k) {
  if (call[k].rank() != 3) return call[k];
  const Index start = static_cast<Index>(k) * extent_along(call[0].array(), -1);
  const Array part = slice_along(call[3].array(), 0, range(start, start + call[k].shape()[2]));
  return call[k].computed(call[k].array() + part);
}

inline void expand_multi_head_attention(Expansion& e) {
  if (!e.has(1) || !e.has(2)) unsupported("packed queries, keys and values");
  Expansion::Ids operands{e[0], e[1], e[2]};
  for (std::size_t k = 0; k < 3 && e.has(3); ++k) {
    operands[k] = e.computed({e[0], e[1], e[2], e[3]},
                             [k](const Call& call) { return with_part_of_bias(call, k); });
  }
  e.give(attend(e, {operands, e.node.input(4), e.node.input(5), e.node.input(6), e.node.input(7)}));
}

WEFT_COMPILED void add_contrib_attention(Table& table) {
  constexpr const char* projecting =
      "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes scale "
      "unidirectional";
  table.add("Attention", 6, projecting, expand_attention);
  table.add("QAttention", 9, projecting, expand_quantized_attention);
  table.add("MultiHeadAttention", 8, "mask_filter_value num_heads scale unidirectional",
            expand_multi_head_attention);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
