#pragma once

#include <weft/onnx/value.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// (batch, tokens, heads * features) as (batch, heads, tokens, features).
inline OnnxValue with_heads_apart(const OnnxValue& x, Index heads) {
  const Dims shape = x.shape();
  if (shape.size() != 3 || heads < 1 || shape[2] % heads != 0)
    fail("shape ", shape, " does not hold ", heads, " heads");
  return {
      reshape(x.array(), {shape[0], shape[1], heads, shape[2] / heads}), x.type(), {0, 2, 1, 3}};
}

inline OnnxValue with_heads_joined(const OnnxValue& x) {
  const Dims shape = x.shape();
  return x.moved(reshape(x.in_order({0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]}));
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
