#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <weft/graph/build.hpp>
#include <weft/graph/rewriting/standard.hpp>
#include <weft/ops/product_chain.hpp>

// rules::reorder_chain for graphs. A chain has no fixed length, so no pattern table describes it.
namespace weft::detail::inline WEFT_ABI::graph {

/// Longer chains are reordered in parts.
inline constexpr std::size_t longest_chain = 12;
using Chain = ops::ProductChain<longest_chain>;

/// A reordered chain of floats, whose inputs are its factors.
inline Value emit_chain(const void* op, Schedule& schedule, const Node& node,
                        std::span<const Value> inputs) {
  const Chain& chain = *static_cast<const Chain*>(op);
  return node.dtype == DType::float32 ? chain.plan_list<float>(schedule, inputs)
                                      : chain.plan_list<double>(schedule, inputs);
}

class ChainFinder {
 public:
  ChainFinder(const NodePtr& root, const UseCounts& uses) : uses_(uses) {
    if (is_link(*root)) collect(*root);
  }

  /// The chain in a cheaper order, or null.
  NodePtr reordered(const NodePtr& root) const {
    if (factors_.size() < 3 || !costs_.has_cheaper_order()) return nullptr;
    const Chain chain{costs_.written};
    if (is_floating(root->dtype))
      return make_node(emitted_by<Chain, &emit_chain, true>(&chain), factors_, root->dtype,
                       root->shape());
    // Integers wrap alike in every order.
    return costs_.cheapest().first.product(
        0, factors_.size() - 1, [&](std::size_t i) { return factors_[i]; },
        [&](const NodePtr& a, const NodePtr& b) {
          return make_node(root->op, {a, b}, root->dtype, ops::Dot::shape(a->shape(), b->shape()));
        });
  }

 private:
  using Part = ChainCosts<longest_chain>::Part;

  static bool is_link(const Node& node) {
    const auto is_matrix_or_vector = [&](std::size_t side) {
      return node.inputs[side]->shape().size() - 1 < 2;
    };
    return (node.is<ops::Dot>() || node.is<ops::Matmul>()) && is_matrix_or_vector(0) &&
           is_matrix_or_vector(1);
  }

  /// Whether a link's operand on that side is a product whose factors can join the chain.
  bool continues(const Node& operand, std::size_t side) const {
    return (is_link(operand) || operand.is<Chain>()) &&
           (side == 0 ? operand.inputs.back() : operand.inputs.front())->shape().size() == 2 &&
           links_ + operand.inputs.size() <= longest_chain && uses_.value_or(&operand, 1) == 1;
  }

  Part collect(const Node& product) {
    links_ += product.inputs.size() - 1;
    const bool is_reordered = product.is<Chain>();
    const auto operand = [&](std::size_t i) {
      const NodePtr& input = product.inputs[i];
      if (!is_reordered && continues(*input, i)) return collect(*input);
      factors_.push_back(input);
      return costs_.add_factor(input->shape());
    };
    // A plain product is a chain of two, whose only cut is the default.
    return (is_reordered ? product.op->as<Chain>() : Chain{})
        .written.product(0, product.inputs.size() - 1, operand,
                         [&](Part left, Part right) { return costs_.add_product(left, right); });
  }

  const UseCounts& uses_;
  std::vector<NodePtr> factors_;
  std::size_t links_ = 0;
  ChainCosts<longest_chain> costs_;
};

WEFT_COMPILED void register_chain_rule() {
  const auto reorder = [](const NodePtr& node, const UseCounts& uses) {
    return ChainFinder(node, uses).reordered(node);
  };
  [[maybe_unused]] static const bool done =
      register_rule({std::string(rules::reorder_chain.name),
                     {&type_key<ops::Dot>, &type_key<ops::Matmul>},
                     reorder},
                    true);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
