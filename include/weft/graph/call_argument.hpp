#pragma once

#include <optional>
#include <utility>

#include <weft/graph/node.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// An evaluated Array's node, or else a typed operand's values.
struct CallArgument {
  CallArgument(NodePtr evaluated, bool is_donated)
      : node(std::move(evaluated)), dtype(node->dtype), donated(is_donated) {}
  CallArgument(DType own_dtype, Data own, bool is_donated)
      : dtype(own_dtype), donated(is_donated), own_(std::move(own)) {}

  const Data& data() const { return own_ ? *own_ : node->evaluation()->data; }

  NodePtr node;
  DType dtype;
  bool donated;

 private:
  std::optional<Data> own_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
