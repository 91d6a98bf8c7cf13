#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string_view>

#include <weft/onnx/operators/heads.hpp>
#include <weft/onnx/operators/parts.hpp>
#include <weft/onnx/table.hpp>

// The operators of transformers. Heads are kept as (batch, heads, tokens, features).
namespace weft::detail::inline WEFT_ABI::onnx {

inline OnnxValue split_heads(const Call& call, std::size_t k, std::string_view count) {
  const OnnxValue& x = call[k];
  if (x.rank() == 4) return x;
  if (x.rank() != 3) fail("shape ", x.shape(), " needs 3 or 4 axes");
  return with_heads_apart(x, call.attributes.integer(count));
}

/// Undoes split_heads for a result that is shaped like the first input.
inline Array merge_heads(const Call& call, const Array& y) {
  return call[0].rank() == 4 ? y : with_heads_joined(OnnxValue(y)).array();
}

/// What is added to the scores of `shape`: minus infinity where a query may not see a key.
inline std::optional<Array> attention_bias(const Call& call, const Dims& shape) {
  const DType dtype = call[0].dtype();
  std::optional<Array> bias;
  const auto allow = [&](const Array& is_seen) {
    bias = where(is_seen, bias ? *bias : full({}, 0, dtype), -infinity);
  };
  if (call.has(3)) {
    const Array mask = call[3].array();
    // From opset 24 on a short mask hides the other keys. Before, it could only broadcast.
    const bool is_padded = call.node.opset >= 24 && mask.rank() > 0;
    const Index missing = is_padded ? std::max<Index>(shape[3] - mask.shape().back(), 0) : 0;
    const auto whole = [&](const Array& part, const Array& fill) {
      return missing == 0 ? part : padded_along(part, -1, 0, missing, fill);
    };
    if (mask.dtype() == DType::boolean) {
      allow(whole(mask, Array(false)));
    } else {
      bias = whole(cast(mask, dtype), extreme_of(dtype, false));
    }
  }

  const Array keys = positions(shape[3]);
  Array queries = positions(shape[2], 1);
  if (call.has(4)) queries = queries + call[4].shape()[2];
  if (call.has(6)) {
    if (call.has(4)) fail("nonpad_kv_seqlen cannot go with past_key");
    const Array lengths = reshape(call[6].array(), {shape[0], 1, 1, 1});
    queries = queries + (lengths - shape[2]);
    allow(keys < lengths);
  }
  const Index left = call.attributes.integer("left_window_size", -1);
  const Index right =
      call.attributes.flag("is_causal") ? 0 : call.attributes.integer("right_window_size", -1);
  if (left >= 0) allow(queries - keys <= left);
  if (right >= 0) allow(keys - queries <= right);
  if (bias && broadcast_shapes("attn_mask", bias->shape(), shape) != shape)
    fail("a mask of shape ", bias->shape(), " does not suit scores of shape ", shape);
  return bias;
}

/// Which queries see a key, unless all are known to. The others get zeros.
inline std::optional<Array> seeing_queries(const std::optional<Array>& bias) {
  if (!bias) return std::nullopt;
  const Array is_seen = *bias != -infinity;
  Array sees_any = is_seen.rank() == 0 ? is_seen : any(is_seen, -1, keepdims);
  if (!is_traced(sees_any) && item<bool>(weft::all(sees_any))) return std::nullopt;
  return sees_any;
}

inline Values import_attention(const Call& call) {
  const OnnxValue queries = split_heads(call, 0, "q_num_heads");
  OnnxValue keys = split_heads(call, 1, "kv_num_heads");
  OnnxValue values = split_heads(call, 2, "kv_num_heads");
  if (call.has(4) || call.has(5)) {
    keys = concatenated({call[4], keys}, 2);
    values = concatenated({call[5], values}, 2);
  }
  check_same_type(queries, keys);
  const auto [batch, heads, tokens, features] = to_shape<4>(queries.shape());
  const Index shared = keys.shape()[1];
  const Index total = keys.shape()[2];
  if (keys.shape() != Dims{batch, shared, total, features} || shared < 1 || heads % shared != 0 ||
      values.shape().part(0, 3) != keys.shape().part(0, 3)) {
    fail("queries ", queries.shape(), ", keys ", keys.shape(), " and values ", values.shape(),
         " do not agree");
  }

  // Heads that share their keys get an axis of their own, so nothing is repeated. From the first
  // product to the second, this is the formula that rules::attention knows.
  const bool has_groups = shared != heads;
  const auto grouped = [&](const Array& x) {
    if (!has_groups || x.rank() < 3) return x;
    const Dims shape = x.shape();
    const std::size_t axis = shape.size() - 3;
    const Index groups = shape[axis] == 1 ? 1 : shared;
    return reshape(x, joined(joined(shape.part(0, axis), {groups, shape[axis] / groups}),
                             shape.part(axis + 1, axis + 3)));
  };
  const auto ungrouped = [&, b = batch, h = heads, t = tokens](const Array& x) {
    return with_shape(x, {b, h, t, x.shape().back()});
  };
  const double scale = call.attributes.real("scale", 1 / std::sqrt(static_cast<double>(features)));
  const Array raw = scale * matmul(grouped(queries.array()), grouped(keys.in_order({0, 1, 3, 2})));
  const double cap = call.attributes.real("softcap", 0);
  const Array capped = cap > 0 ? cap * tanh(raw / cap) : raw;
  std::optional<Array> bias = attention_bias(call, {batch, heads, tokens, total});
  if (bias) bias = grouped(*bias);
  const Array scores = bias ? capped + *bias : capped;
  const std::optional<Array> sees = seeing_queries(bias);
  const auto if_seeing = [&](const Array& x) { return sees ? where(*sees, x, 0) : x; };
  // The softmax stays finite, for the sake of gradients.
  const Array finite = if_seeing(scores);
  const bool is_wide =
      call.attributes.integer("softmax_precision", 0) == static_cast<Index>(ElementType::float64);
  const Array weights =
      cast(weft::softmax(is_wide ? cast<double>(finite) : finite), scores.dtype());
  const Array y = if_seeing(matmul(weights, grouped(values.array())));

  const Index stage = call.attributes.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) unsupported("qk_matmul_output_mode = ", stage);
  const Arrays stages{raw, capped, scores, if_seeing(weights)};
  return {queries.computed(merge_heads(call, ungrouped(y))), keys, values,
          queries.computed(ungrouped(stages[static_cast<std::size_t>(stage)]))};
}

inline OnnxValue import_rotary_embedding(const Call& call) {
  const Array x = split_heads(call, 0, "num_heads").array();
  const Dims shape = x.shape();
  Index turned = call.attributes.integer("rotary_embedding_dim", 0);
  if (turned == 0) turned = shape[3];
  if (turned < 0 || turned > shape[3] || turned % 2 != 0)
    fail("it cannot rotate ", turned, " of ", shape[3], " features in pairs");
  const Index pairs = turned / 2;
  const auto table = [&](std::size_t k) {
    check_same_type(call[0], call[k]);
    const Array rows = call.has(3) ? take(call[k].array(), call[3].array(), 0) : call[k].array();
    if (rows.rank() != 3 || rows.shape()[2] != pairs)
      fail("a cache of shape ", call[k].shape(), " does not suit ", pairs, " pairs");
    return expand_dims(spread_to(rows, {shape[0], shape[2], pairs}), 1);
  };
  const Array cosines = table(1);
  const Array sines = table(2);
  const bool alternates = call.attributes.flag("interleaved");
  const Array a = slice_along(x, 3, alternates ? range(0, turned, 2) : range(0, pairs));
  const Array b = slice_along(x, 3, alternates ? range(1, turned, 2) : range(pairs, turned));
  const Arrays halves{cosines * a - sines * b, sines * a + cosines * b};
  Array y = reshape(stack(halves, alternates ? 4 : 3), joined(shape.part(0, 3), {turned}));
  if (turned < shape[3]) y = concatenate(Arrays{y, slice_along(x, 3, range(turned, none))}, 3);
  return call[0].computed(merge_heads(call, y));
}

/// Writes new tokens into a cache, at a position of its own for each example.
inline OnnxValue import_tensor_scatter(const Call& call) {
  check_same_type(call[0], call[1]);
  const Dims shape = call[0].shape();
  const Dims update = call[1].shape();
  const std::size_t axis = call[0].axis(call.attributes.integer("axis", -2));
  if (axis == 0 || update.size() != shape.size() || update.without(axis) != shape.without(axis) ||
      update[axis] > shape[axis]) {
    fail("an update of shape ", update, " does not suit axis ", axis, " of shape ", shape);
  }
  Array slots = positions(update[axis]);
  if (call.has(2)) slots = slots + reshape(call[2].array(), {shape[0], 1, 1});
  if (call.attributes.choice("mode", {"linear", "circular"}) == "circular")
    slots = mod(slots, shape[axis]);
  const Dims lines{shape[0], shape.part(1, axis).product(), 1};
  const Array rows =
      reshape(positions(lines.product()), lines) * shape[axis] + resolved(slots, shape[axis]);
  const Array cache = put(as_matrix(call[0].array(), axis + 1), reshape(rows, {rows.size()}),
                          as_matrix(call[1].array(), axis + 1));
  return call[0].moved(reshape(cache, shape));
}

WEFT_COMPILED void add_attention(Table& table) {
  table.add("Attention", 7,
            "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
            "right_window_size scale softcap softmax_precision",
            import_attention);
  table.add("RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim",
            import_rotary_embedding);
  table.add("TensorScatter", 3, "axis mode", import_tensor_scatter);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
