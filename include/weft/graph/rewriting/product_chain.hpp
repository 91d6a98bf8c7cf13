#pragma once

#include <cstddef>
#include <vector>

#include <weft/graph/build.hpp>
#include <weft/graph/rewriting/matcher.hpp>
#include <weft/ops/product_chain.hpp>

// rules::reorder_chain for graphs. A chain has no fixed length, so no pattern table describes it.
namespace weft::detail::inline WEFT_ISA::graph {

class ChainFinder {
 public:
  static constexpr std::size_t longest = 12;

  ChainFinder(const NodePtr& root, const UseCounts& uses) : uses_(uses) {
    if (is_link(*root)) collect(*root);
  }

  /// The chain in a cheaper order, or null.
  NodePtr reordered(const NodePtr& root) const {
    if (factors_.size() < 3) return nullptr;
    std::vector<Dims> shapes;
    for (const NodePtr& factor : factors_) {
      if (factor->shape().product() == 0) return nullptr;
      shapes.push_back(factor->shape());
    }
    const ChainOrder<longest> order(shapes);
    if (order.cost() >= written_cost_) return nullptr;
    return order.product([&](std::size_t i) { return factors_[i]; },
                         [&](const NodePtr& a, const NodePtr& b) {
                           return make_node(root->op, {a, b}, root->dtype,
                                            ops::Dot::shape(a->shape(), b->shape()));
                         });
  }

 private:
  static bool is_link(const Node& node) {
    const auto is_matrix_or_vector = [&](std::size_t side) {
      return node.inputs[side]->shape().size() - 1 < 2;
    };
    return (node.is<ops::Dot>() || node.is<ops::Matmul>()) && is_matrix_or_vector(0) &&
           is_matrix_or_vector(1);
  }

  void collect(const Node& link) {
    ++links_;
    written_cost_ += static_cast<double>(link.shape().product()) *
                     static_cast<double>(link.inputs[0]->shape().back());
    for (const std::size_t side : {0U, 1U}) {
      const NodePtr& operand = link.inputs[side];
      const auto counted = uses_.find(operand.get());
      if (links_ + 1 < longest && is_link(*operand) &&
          operand->inputs[1 - side]->shape().size() == 2 &&
          (counted == uses_.end() || counted->second == 1)) {
        collect(*operand);
      } else {
        factors_.push_back(operand);
      }
    }
  }

  const UseCounts& uses_;
  std::vector<NodePtr> factors_;
  std::size_t links_ = 0;
  double written_cost_ = 0;
};

inline GraphRule chain_rule() {
  return {"reorder_chain",
          {&type_key<ops::Dot>, &type_key<ops::Matmul>},
          [](const NodePtr& node, const UseCounts& uses) {
            return ChainFinder(node, uses).reordered(node);
          }};
}

}  // namespace weft::detail::inline WEFT_ISA::graph
