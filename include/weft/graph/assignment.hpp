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
        stores_before(target->last_store().first),
        combine(how) {
    has_effects = true;
  }

  std::weak_ptr<Variable> variable;  // Weak, since the variable may come to hold this very node.
  std::size_t stores_before;
  Combine combine;
};

inline const AssignOperator& assignment_of(const Node& node) {
  return static_cast<const AssignOperator&>(*node.op);
}

/// A compound assignment must not undo another deferred one that took effect after it was built,
/// in this evaluation or an earlier one. Such assignments are built again on that one's value.
inline std::vector<NodePtr> chain_assignments(std::span<const NodePtr> roots,
                                              const std::vector<NodePtr>& order) {
  std::unordered_map<const Variable*, NodePtr> latest;
  return transform(roots, order, [&](const NodePtr&, NodePtr node) {
    if (!node->is(Operator::Kind::assignment)) return node;
    const AssignOperator& assignment = assignment_of(*node);
    const std::shared_ptr<Variable> variable = assignment.variable.lock();
    if (!variable) return node;
    NodePtr& old = latest[variable.get()];
    if (const auto [stores, stored] = variable->last_store();
        !old && stores != assignment.stores_before) {
      old = stored;
    }
    NodePtr value = node->inputs[0];
    if (old && assignment.combine != nullptr) {
      if (old->shape() != node->shape() || old->dtype != node->dtype) {
        fail(assignment.name, ": the destination went from ", name_of(node->dtype), " ",
             node->shape(), " to ", name_of(old->dtype), " ", old->shape(),
             " after the assignment was deferred");
      }
      value = Handle::node(assignment.combine(Handle::array(old), Handle::array(node->inputs[1])));
    }
    return old = value;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::graph
