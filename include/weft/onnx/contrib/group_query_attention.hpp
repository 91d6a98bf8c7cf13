#pragma once

#include <algorithm>
#include <cstddef>

#include <weft/onnx/contrib/rotary.hpp>
#include <weft/onnx/segments/key.hpp>

// GroupQueryAttention, as the standard Attention. Each example has a length of its own, and its new
// tokens follow its earlier ones in a cache that may be longer than both.
namespace weft::detail::inline WEFT_ABI::onnx::grouped {

/// The inputs of the steps below. The first six are in the order of the standard operator's.
enum Input : unsigned char { query, key, value, bias, past_key, past_value, lengths, total_length };

/// What is known of a call before it is planned.
struct KnownExtents {
  explicit KnownExtents(const Call& call)
      : batch(call[query].shape()[0]),
        tokens(call[query].shape()[2]),
        past(call.has(past_key) ? extent_along(call[past_key].array(), 2) : 0),
        total(call[total_length].integer()) {
    if (total < tokens || total > past + tokens) {
      fail("total_sequence_length is ", total, ", but there are ", tokens,
           " new tokens and a past of ", past);
    }
  }

  Index present() const { return std::max(past, total); }

  Index batch;
  Index tokens;
  Index past;
  Index total;
};

/// Whether the new tokens follow the whole past in every example, so that the cache only grows.
inline bool appends(const Call& call, const KnownExtents& extents) {
  if (extents.total != extents.past + extents.tokens || !call.may_specialize() ||
      extents.batch > Key::most_elements) {
    return false;
  }
  const Integers lasts = call[lengths].integers();
  if (std::ranges::any_of(lasts, [&](Index last) { return last >= extents.total; }))
    fail("seqlens_k + 1 exceeds total_sequence_length");
  return extents.past == 0 || std::ranges::count(lasts, extents.total - 1) == extents.batch;
}

/// Queries, keys and values with their heads apart. The first input may hold all three.
inline Values heads_of(const Call& call) {
  const Index heads = call.attributes.integer("num_heads");
  const Index shared = call.attributes.integer("kv_num_heads");
  if (!call.has(key) && !call.has(value)) {
    const Integers counts{heads, shared, shared};
    const auto all = static_cast<Index>(table_size(heads) + 2 * table_size(shared));
    return split_into(with_heads_apart(call[query], all), 1, counts);
  }
  Values apart{with_heads_apart(call[query], heads), with_heads_apart(call[key], shared),
               with_heads_apart(call[value], shared)};
  if (apart[key].shape()[2] != apart[query].shape()[2])
    unsupported("keys of shape ", call[key].shape(), " for queries of shape ", call[query].shape());
  return apart;
}

/// Where each example's new tokens start, as (batch, 1). A padded prompt is shorter than they are.
inline Array starts_of(const OnnxValue& queries, const OnnxValue& seqlens_k) {
  const Index batch = queries.shape()[0], tokens = queries.shape()[2];
  if (seqlens_k.size() != batch)
    fail("seqlens_k has shape ", seqlens_k.shape(), " for a batch of ", batch);
  return maximum(cast<Index>(reshape(seqlens_k.array(), {batch, 1})) + (1 - tokens), 0);
}

/// The positions for the rotation, from the queries and seqlens_k.
inline OnnxValue counted_places(const Call& call) {
  return OnnxValue(starts_of(call[0], call[1]) + positions(call[0].shape()[2]));
}

/// From the queries, position_ids and the total length. In a first prompt only the first counts.
inline OnnxValue given_places(const Call& call) {
  const Index tokens = call[0].shape()[2];
  if (call[2].integer() != tokens) return call[1];
  return OnnxValue(slice_along(reshape(call[1].array(), {1, -1}), 1, range(0, 1)) +
                   positions(tokens));
}

/// The present: each example's past, its new tokens, and zeros.
inline OnnxValue cache_with(const OnnxValue& past, const OnnxValue& added, const Array& starts,
                            Index length) {
  check_same_type(past, added);
  const auto [batch, heads, tokens, features] = to_shape<4>(added.shape());
  if (past.rank() != 4 || past.shape().without(2) != added.shape().without(2))
    fail("a past of shape ", past.shape(), " does not suit heads of shape ", added.shape());
  // What lies beyond an example's length may be anything, and zero times NaN would be NaN.
  const Array kept = where(positions(length, 1) < reshape(starts, {batch, 1, 1, 1}),
                           padded_along(past.array(), 2, 0, length - past.shape()[2]), 0);
  const Array slots = resolved(expand_dims(starts + positions(tokens), 1), length);
  const Array rows = reshape(positions(batch * heads), {batch, heads, 1}) * length + slots;
  const Array cache =
      put(as_matrix(kept, 3), reshape(rows, {rows.size()}), as_matrix(added.array(), 3));
  return added.moved(reshape(cache, {batch, heads, length, features}));
}

/// The inputs of the standard operator: queries, keys, values, a bias, and either the past or the
/// lengths in a cache that has been written already.
inline Values operands_of(const Call& call) {
  const KnownExtents extents(call);
  const Array starts = starts_of(call[query], call[lengths]);
  OnnxValue padded_bias;
  if (call.has(bias)) {
    const Array given = call[bias].array();
    if (extent_along(given, -1) < extents.total)
      fail("a bias of shape ", given.shape(), " does not cover ", extents.total, " keys");
    padded_bias =
        call[bias].moved(padded_along(given, -1, 0, extents.present() - extent_along(given, -1)));
  }
  if (appends(call, extents)) {
    return {call[query],
            call[key],
            call[value],
            padded_bias,
            call.inputs[past_key],
            call.inputs[past_value],
            {}};
  }
  const auto present = [&](Input past, Input added) {
    const OnnxValue& rows = call[added];
    const OnnxValue empty = rows.moved(slice_along(rows.array(), 2, range(0, 0)));
    return cache_with(call.has(past) ? call[past] : empty, rows, starts, extents.present());
  };
  return {call[query],
          present(past_key, key),
          present(past_value, value),
          padded_bias,
          {},
          {},
          OnnxValue(squeeze(starts, 1) + extents.tokens)};
}

inline void refuse_variants(const Expansion& e) {
  constexpr std::size_t known_inputs = 11;
  for (std::size_t k = known_inputs; k < e.node.inputs.size(); ++k) {
    if (e.has(k)) unsupported("its input ", k + 1);
  }
  // Some writers spell the default -1.
  if (e.attributes.integer("smooth_softmax", 0) == 1) unsupported("smooth_softmax = 1");
  if (!e.attributes.flag("causal", true)) unsupported("causal = 0");
  if (e.attributes.flag("sliding_window_cache")) unsupported("sliding_window_cache = 1");
  for (const char* const name : {"k_quant_type", "v_quant_type"})
    e.attributes.choice(name, {"NONE"});
}

inline Expansion::Settings settings_of(const Attributes& attributes) {
  Expansion::Settings settings{{"is_causal", Index{1}}, {"softcap", attributes.real("softcap", 0)}};
  if (attributes.real("scale", 0) != 0) settings["scale"] = attributes.real("scale");
  // This window counts the query's own token.
  const Index window = attributes.integer("local_window_size", -1);
  if (window == 0) fail("local_window_size must not be 0");
  if (window > 0) settings["left_window_size"] = window - 1;
  return settings;
}

inline void expand(Expansion& e) {
  refuse_variants(e);
  const ValueId seqlens_k = e[5], total = e[6], position_ids = e.node.input(9);
  Expansion::Ids given = e.computed(3, {e[0], e.node.input(1), e.node.input(2)}, heads_of);
  if (e.attributes.flag("do_rotary")) {
    const ValueId places = position_ids == omitted
                               ? e.computed({given[query], seqlens_k}, counted_places)
                               : e.computed({given[query], position_ids, total}, given_places);
    const RotaryOptions rotation{e[7], e[8], places, e.attributes.flag("rotary_interleaved")};
    for (const Input k : {query, key}) given[k] = rotated(e, given[k], rotation);
  }
  // Only this node reads the past, and in its usual place, so that it is known for a cache.
  given.insert(given.end(), {e.node.input(10), e.node.input(3), e.node.input(4), seqlens_k, total});
  const Expansion::Ids y = e.adapted(3, "Attention", given, settings_of(e.attributes), operands_of);
  e.give({e.computed({y[0]}, [](const Call& call) { return with_heads_joined(call[0]); }), y[1],
          y[2]});
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::grouped
