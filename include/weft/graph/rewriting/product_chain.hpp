#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <weft/graph/build.hpp>
#include <weft/graph/rewriting/matcher.hpp>
#include <weft/ops/product_chain.hpp>

// rules::reorder_chain for graphs. A chain has no fixed length, so no pattern table describes it.
namespace weft::detail::inline WEFT_ISA::graph {

/// Longer chains are reordered in parts.
inline constexpr std::size_t longest_chain = 12;
using Chain = ops::ProductChain<longest_chain>;

/// A reordered chain of floats, whose inputs are its factors.
class ChainOperator final : public Wrapper<Chain> {
 public:
  explicit ChainOperator(const Chain& op) : Wrapper(Kind::heavy, op) { is_product = true; }

  Value emit(Schedule& schedule, const Node& node, std::span<const Value> inputs) const override {
    return node.dtype == DType::float32 ? op_.plan_list<float>(schedule, inputs)
                                        : op_.plan_list<double>(schedule, inputs);
  }
};

class ChainFinder {
 public:
  ChainFinder(const NodePtr& root, const UseCounts& uses) : uses_(uses) {
    if (is_link(*root)) collect(*root);
  }

  /// The chain in a cheaper order, or null.
  NodePtr reordered(const NodePtr& root) const {
    if (factors_.size() < 3) return nullptr;
    std::vector<IndexSpan> shapes;
    for (const NodePtr& factor : factors_) {
      if (factor->shape().product() == 0) return nullptr;
      shapes.emplace_back(factor->shape());
    }
    const ChainOrder<longest_chain> order(shapes);
    if (order.cost >= chain_.written.cost) return nullptr;
    if (category(root->dtype) == 2)
      return make_node(make_operator<ChainOperator>(chain_), factors_, root->dtype, root->shape());
    // Integers wrap alike in every order.
    return order.product(
        0, factors_.size() - 1, [&](std::size_t i) { return factors_[i]; },
        [&](const NodePtr& a, const NodePtr& b) {
          return make_node(root->op, {a, b}, root->dtype, ops::Dot::shape(a->shape(), b->shape()));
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

  /// Whether a link's operand on that side is a product whose factors can join the chain.
  bool continues(const Node& operand, std::size_t side) const {
    const auto counted = uses_.find(&operand);
    return (is_link(operand) || operand.is<Chain>()) &&
           (side == 0 ? operand.inputs.back() : operand.inputs.front())->shape().size() == 2 &&
           links_ + operand.inputs.size() <= longest_chain &&
           (counted == uses_.end() || counted->second == 1);
  }

  void collect(const Node& product) {
    const std::size_t first = factors_.size();
    links_ += product.inputs.size() - 1;
    if (product.is<Chain>()) {
      chain_.written.adopt(product.op->as<Chain>().written, product.inputs.size(), first);
      factors_.insert(factors_.end(), product.inputs.begin(), product.inputs.end());
      return;
    }
    chain_.written.cost += static_cast<double>(product.shape().product()) *
                           static_cast<double>(product.inputs[0]->shape().back());
    std::size_t middle = 0;
    for (const std::size_t side : {0U, 1U}) {
      middle = factors_.size();
      const NodePtr& operand = product.inputs[side];
      continues(*operand, side) ? collect(*operand) : factors_.push_back(operand);
    }
    chain_.written.cut(first, factors_.size() - 1, middle - 1);
  }

  const UseCounts& uses_;
  std::vector<NodePtr> factors_;
  std::size_t links_ = 0;
  Chain chain_;
};

inline GraphRule chain_rule() {
  return {"reorder_chain",
          {&type_key<ops::Dot>, &type_key<ops::Matmul>},
          [](const NodePtr& node, const UseCounts& uses) {
            return ChainFinder(node, uses).reordered(node);
          }};
}

}  // namespace weft::detail::inline WEFT_ISA::graph
