#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/graph/rewriting/simplify.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

/// A deferred assignment to an Array variable. Its inputs are the new value and the right side.
class AssignOperator final : public Operator {
 public:
  /// Makes the new value from the old one and the right side; null for plain `=`.
  using Combine = Array (*)(const Array& old, const Array& right);

  AssignOperator(std::string_view symbol, const std::shared_ptr<Variable>& target, Combine how)
      : Operator(Kind::assignment, symbol, &type_key<AssignOperator>),
        variable(target),
        when_built(target->history()),
        combine(how) {
    has_effects = true;
  }

  std::weak_ptr<Variable> variable;  // Weak, since the variable may come to hold this very node.
  Variable::History when_built;
  Combine combine;
};

inline const AssignOperator& assignment_of(const Node& node) {
  return static_cast<const AssignOperator&>(*node.op);
}

/// The variable's value, or null if that itself waits for effects, which could include the asker.
inline NodePtr settled_value(const Variable& variable) {
  NodePtr value = variable.get();
  for (const NodePtr& node : pending_nodes({&value, 1})) {
    if (node->data() == nullptr && node->op->has_effects) return nullptr;
  }
  return value;
}

/// A compound assignment must not undo another deferred one that took effect after it was built,
/// in this evaluation or an earlier one. Such assignments are built again on that one's value.
inline std::vector<NodePtr> chain_assignments(std::span<const NodePtr> roots,
                                              const std::vector<NodePtr>& order) {
  struct Latest {
    NodePtr value;
    std::size_t rebinds = 0;
  };
  std::unordered_map<const Variable*, Latest> latest;
  return transform(roots, order, [&](const NodePtr&, NodePtr node) {
    if (!node->is(Operator::Kind::assignment)) return node;
    const AssignOperator& assignment = assignment_of(*node);
    const std::shared_ptr<Variable> variable = assignment.variable.lock();
    NodePtr value = node->inputs[0];
    if (!variable) return value;

    // One that was built before the variable was rebound is either in its value, or superseded.
    Latest& earlier = latest[variable.get()];
    NodePtr old = earlier.rebinds >= assignment.when_built.rebinds ? earlier.value : nullptr;
    if (!old && variable->history().stores != assignment.when_built.stores)
      old = settled_value(*variable);
    if (old && assignment.combine != nullptr) {
      if (old->shape() != node->shape() || old->dtype != node->dtype) {
        fail(assignment.name, ": the destination went from ", name_of(node->dtype), " ",
             node->shape(), " to ", name_of(old->dtype), " ", old->shape(),
             " after the assignment was deferred");
      }
      value = Handle::node(assignment.combine(Handle::array(old), Handle::array(node->inputs[1])));
    }
    earlier = {value, assignment.when_built.rebinds};
    return value;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::graph
