#pragma once

#include <algorithm>
#include <optional>

#include <weft/graph.hpp>
#include <weft/graph/views.hpp>
#include <weft/tiled/machine/counting.hpp>

// The host computes narrow types in wider ones. These rules find the widths that a chip would use.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// A cast that keeps every value, so that its readers can do it as they read.
inline bool is_widening(const graph::Node& node) {
  if (!is_cast(node) || is_complex(node.dtype)) return false;
  const DType from = node.inputs[0]->dtype;
  return info_of(from).size < info_of(node.dtype).size && promoted(from, node.dtype) == node.dtype;
}

/// If a constant is decoded from narrower values, such as quantized weights with their scales: the
/// bytes of all those for each of its elements.
inline std::optional<double> encoded_bytes(const graph::NodePtr& constant) {
  constexpr double narrowest_code = 0.25;  // Less is a pattern, such as a mask, and no encoding.
  const double elements = real(constant->shape().product());
  double bytes = 0;
  bool is_encoded = false;
  for (const graph::NodePtr& node : graph::pending_nodes({&constant, 1})) {
    if (node->data() == nullptr || elements == 0) continue;
    const Index size = info_of(node->dtype).size;
    const double share = std::min(real(node->shape().product()) / elements, 1.0) * real(size);
    bytes += share;
    is_encoded = is_encoded || (size < info_of(constant->dtype).size && share >= narrowest_code);
  }
  return is_encoded ? std::optional(bytes) : std::nullopt;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
