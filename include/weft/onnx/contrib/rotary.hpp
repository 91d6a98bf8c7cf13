#pragma once

#include <weft/onnx/contrib/expansion.hpp>
#include <weft/onnx/operators/heads.hpp>
#include <weft/onnx/operators/parts.hpp>

// ONNX Runtime's rotary embedding, as the standard one.
namespace weft::detail::inline WEFT_ABI::onnx {

/// How many features of a head are turned by a table of cosines.
inline Index turned_by(const OnnxValue& cosines) {
  if (cosines.rank() != 2 || cosines.size() == 0)
    fail("a cache of shape ", cosines.shape(), " is not (positions, pairs)");
  return 2 * cosines.shape()[1];
}

struct RotaryOptions {
  ValueId cosines;
  ValueId sines;
  ValueId places;  // (batch, tokens).
  bool is_interleaved;
};

/// Heads may have more features than are turned. The standard operator has their number as an
/// attribute, but here only the tables tell it, so the others are set aside.
inline ValueId rotated(Expansion& e, ValueId heads, const RotaryOptions& by) {
  const ValueId first = e.computed({heads, by.cosines}, [](const Call& call) {
    const Index turned = turned_by(call[1]), features = call[0].shape()[3];
    if (turned > features) fail("it cannot rotate ", turned, " of ", features, " features");
    return turned == features ? call[0] : split_into(call[0], 3, {turned, features - turned})[0];
  });
  const ValueId result = e("RotaryEmbedding", {first, by.cosines, by.sines, by.places},
                           {{"interleaved", Index{by.is_interleaved}}});
  return e.computed({result, heads}, [](const Call& call) {
    const Index turned = call[0].shape()[3], rest = call[1].shape()[3] - turned;
    if (rest == 0) return call[0];
    return concatenated({call[0], split_into(call[1], 3, {turned, rest})[1]}, 3);
  });
}

/// Of the input and the cosines. Unless an attribute says otherwise, whole heads are turned.
inline OnnxValue heads_to_rotate(const Call& call) {
  const Index turned = turned_by(call[1]);
  const Index declared = call.attributes.integer("rotary_embedding_dim", 0);
  if (declared != 0 && declared != turned)
    unsupported("a cache of shape ", call[1].shape(), " for ", declared, " features");
  OnnxValue heads = call[0];
  if (heads.rank() != 4) {
    const Index count = call.attributes.integer("num_heads", 0);
    heads = with_heads_apart(
        heads, count == 0 && declared == 0 ? extent_along(heads.array(), -1) / turned : count);
  }
  if (declared == 0 && heads.shape()[3] != turned)
    fail("a cache of shape ", call[1].shape(), " does not suit heads of shape ", heads.shape());
  return heads;
}

/// Of the heads and the given positions, where a single number is that of the first token.
inline OnnxValue places_of_tokens(const Call& call) {
  if (call[1].rank() > 1) return call[1];
  return OnnxValue(expand_dims(call[1].scalar() + positions(call[0].shape()[2]), 0));
}

inline void expand_rotary_embedding(Expansion& e) {
  if (e.attributes.flag("is_packed_batching")) unsupported("is_packed_batching = 1");
  if (e.attributes.real("scale", 1) != 1) unsupported("a scale other than 1");
  const ValueId heads = e.computed({e[0], e[2]}, heads_to_rotate);
  const ValueId places = e.computed({heads, e[1]}, places_of_tokens);
  const ValueId turned = rotated(e, heads, {e[2], e[3], places, e.attributes.flag("interleaved")});
  e.give({e.computed({e[0], turned}, [](const Call& call) {
    return call[0].rank() == 4 ? call[1] : with_heads_joined(call[1]);
  })});
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
