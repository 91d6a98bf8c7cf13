#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/onnx/document.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Nodes that are imported and planned together.
struct Segment {
  struct Input {
    ValueId id;
    bool is_last_read = false;
  };

  /// One of the model's, which leaves in its declared type and order.
  struct Output {
    ValueId id;
    std::size_t port;
  };

  std::vector<const ModelNode*> nodes;
  /// From the caller, or from earlier segments.
  std::vector<Input> inputs;
  /// The constants in which it differs from the segments that share its plans.
  std::vector<ValueId> weights;
  std::vector<Output> outputs;
  /// For later segments, as they are stored.
  std::vector<ValueId> passed_on;
  /// Segments of one family share their plans.
  std::size_t family = 0;
};
using Segments = std::vector<Segment>;

/// The node of a constant, or of the narrow memory that it is a cast of.
inline graph::NodePtr memory_of(const OnnxValue& constant) {
  const graph::NodePtr node = graph::Handle::node(constant.stored());
  const bool is_cast = node->is<ops::Cast<float>>() || node->is<ops::Cast<std::int32_t>>();
  return is_cast ? node->inputs[0] : node;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
