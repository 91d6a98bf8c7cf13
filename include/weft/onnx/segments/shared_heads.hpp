#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <weft/onnx/arrays.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Where heads share keys and values, exporters repeat those by a broadcast and a reshape, which
/// would copy the whole cache at each step. With the axis of heads *split* into the groups and
/// their members, products read the broadcast itself. Maps and a softmax between two products are
/// split too, so that the formula of attention stays in one piece.
class SharedHeads {
 public:
  static std::vector<graph::NodePtr> read_in_place(const std::vector<graph::NodePtr>& roots) {
    const std::vector<graph::NodePtr> order = graph::inputs_first(roots);
    if (std::ranges::none_of(order, repeats_heads)) return roots;
    SharedHeads heads;
    return graph::transform(roots, order, [&](const graph::NodePtr&, graph::NodePtr node) {
      return heads.rewritten(std::move(node));
    });
  }

 private:
  using NodePtr = graph::NodePtr;

  struct Split {
    NodePtr original;  // Keeps its address from being reused.
    NodePtr node;      // While its members are alike, it has only one.
    Index groups = 1;
  };

  /// Of the three axes that end a stack of heads.
  static std::size_t head_axis(const Dims& shape) { return shape.size() - 3; }

  static Dims split_shape(Dims shape, Index groups) {
    const std::size_t axis = head_axis(shape);
    if (shape[axis] == 1) groups = 1;
    shape[axis] /= groups;
    shape.insert(axis, groups);
    return shape;
  }

  static NodePtr reshaped(const NodePtr& node, const Dims& shape) {
    return graph::view_node(ops::Reshape{{}, shape}, node);
  }

  static bool repeats_heads(const NodePtr& node) {
    if (!node->is<ops::Reshape>() || !node->inputs[0]->is<ops::BroadcastTo>()) return false;
    const Dims& shape = node->shape();
    const Dims& spread = node->inputs[0]->shape();
    if (shape.size() < 3 || spread.size() != shape.size() + 1 || shape.product() == 0) return false;
    const std::size_t axis = head_axis(shape);
    Dims once = spread;
    once[axis + 1] = 1;
    return spread[axis + 1] > 1 && node->inputs[0]->inputs[0]->shape() == once &&
           split_shape(shape, spread[axis]) == spread;
  }

  NodePtr rewritten(NodePtr node) {
    Split split = split_of(node);
    if (!split.node) return node;
    if (split.node->shape().product() == node->shape().product())
      node = reshaped(split.node, node->shape());
    split.original = node;
    splits_[node.get()] = std::move(split);
    return node;
  }

  /// Without a node if it has none.
  Split split_of(const NodePtr& node) const {
    if (repeats_heads(node)) {
      const NodePtr& once = node->inputs[0]->inputs[0];
      return {nullptr, once, once->shape()[head_axis(node->shape())]};
    }
    const Dims& shape = node->shape();
    // A product is split for the sake of its second operand.
    for (std::size_t k = node->is<ops::Matmul>() ? 1 : 0; k < node->inputs.size(); ++k) {
      const Split* const lead = splits_.find(node->inputs[k].get());
      if (lead == nullptr) continue;
      const Dims& given = node->inputs[k]->shape();
      if (given.size() != shape.size() || given[head_axis(given)] != shape[head_axis(shape)]) break;
      return {nullptr, following(*node, *lead), lead->groups};
    }
    return {};
  }

  NodePtr following(const graph::Node& node, const Split& lead) const {
    const std::size_t rank = node.shape().size();
    if (node.is<ops::Transpose>()) {
      if (node.op->as<ops::Transpose>().order(node.shape()) != last_two_swapped(rank))
        return nullptr;
      return graph::view_node(ops::Transpose{{}, false, last_two_swapped(rank + 1)}, lead.node);
    }
    if (node.is<ops::Softmax<false>>()) {
      if (checked_axis("axis", node.op->as<ops::Softmax<false>>().axis, node.shape()) != rank - 1)
        return nullptr;
      return graph::Handle::node(weft::softmax(graph::Handle::array(lead.node), -1));
    }
    if (!node.is<ops::Matmul>() && !node.is(graph::Operator::Kind::map)) return nullptr;
    std::vector<NodePtr> operands;
    Dims shape = split_shape(node.shape(), lead.groups);
    Index& members = shape[rank - 2] = 1;
    for (const NodePtr& input : node.inputs) {
      operands.push_back(operand(input, lead.groups));
      const Dims& own = operands.back()->shape();
      if (own.size() >= 3) members = std::max(members, own[head_axis(own)]);
    }
    return graph::make_node(node.op, std::move(operands), node.dtype, shape);
  }

  NodePtr operand(const NodePtr& node, Index groups) const {
    const Split* const split = splits_.find(node.get());
    if (split != nullptr && split->groups == groups) return split->node;
    return node->shape().size() < 3 ? node : reshaped(node, split_shape(node->shape(), groups));
  }

  static Dims last_two_swapped(std::size_t rank) {
    Dims order = axes_between(0, rank);
    std::swap(order[rank - 2], order[rank - 1]);
    return order;
  }

  AddressMap<Split> splits_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
