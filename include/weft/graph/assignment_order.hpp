#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/assignment.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// On tensors, running an assignment again assigns again. Here it is a value, which is made once.
inline void refuse_repeated_assignments(std::span<const NodePtr> statements) {
  const auto assigns = [](const NodePtr& node) { return node->is(Operator::Kind::assignment); };
  for (auto statement = statements.begin(); statement != statements.end(); ++statement) {
    const bool is_repeated = (*statement)->data() != nullptr ||
                             std::find(statements.begin(), statement, *statement) != statement;
    if (is_repeated && std::ranges::any_of(inputs_first({statement, 1}), assigns)) {
      fail(
          "run: a deferred assignment to an Array takes effect once, and this one has been run or "
          "read already; to assign again, write the defer again");
    }
  }
}

/// Settles how the deferred assignments of one evaluation follow each other, and whatever happened
/// to their variables since they were built.
class Assignments {
 public:
  /// First of all. `order` must be the evaluation's only list of its nodes.
  void count_other_holders(const std::vector<NodePtr>& order) {
    for (const NodePtr& node : order) {
      other_holders_[node.get()] += node.use_count() - 1;
      for (const NodePtr& input : node->inputs) --other_holders_[input.get()];
    }
  }

  /// The value that takes the place of an assignment, in a `transform` of its evaluation's graph.
  NodePtr replace(const Node& original, const Node& rebuilt) {
    const bool is_outdated = refuse_old_values(original);
    NodePtr value = value_of(rebuilt);
    if (is_outdated && is_to_be_stored(original)) {
      fail(
          "defer: the right side of ", original.op->name,
          " reads an Array that has been assigned since. For the new value, write the defer again; "
          "for the old, read a copy");
    }
    return value;
  }

  /// Finds out which assignments an evaluation of `roots` would apply anew.
  void foresee(std::span<const NodePtr> roots) {
    for (const NodePtr& node : pending_nodes(roots)) {
      if (node->data() == nullptr && node->is(Operator::Kind::assignment)) value_of(*node);
    }
  }

  /// False if the variable has since been given a value that is computed from this assignment.
  bool is_to_be_stored(const Node& node) const { return !absorbed_.contains(node.op.get()); }

 private:
  struct Target {
    NodePtr present;
    AddressSet pending_effects;    // Of `present`.
    NodePtr latest = {};           // Of this evaluation,
    NodePtr latest_absorbed = {};  // and the same among those in `present`.
    std::size_t rebinds_when_absorbed = 0;
  };

  Target& target_for(const Variable& variable) {
    Target& target = targets_[&variable];
    if (target.present) return target;
    target.present = variable.get();
    for (const NodePtr& node : pending_nodes({&target.present, 1})) {
      if (node->data() == nullptr && node->op->has_effects)
        target.pending_effects.insert(node->op.get());
    }
    return target;
  }

  /// A compound assignment applies to what the variable holds when it runs.
  NodePtr value_of(const Node& node) {
    const AssignOperator& assignment = assignment_of(node);
    const std::shared_ptr<Variable> variable = assignment.variable.lock();
    if (!variable) return node.inputs[0];
    Target& target = target_for(*variable);
    if (target.pending_effects.contains(&assignment)) {
      absorbed_.insert(&assignment);
      const std::size_t rebinds = assignment.when_built.rebinds;
      const bool follows = std::exchange(target.rebinds_when_absorbed, rebinds) == rebinds;
      return target.latest_absorbed = applied(node, follows ? target.latest_absorbed : nullptr);
    }
    overwritten_[target.present.get()].push_back(assignment.address);
    if (target.latest || variable->history() == assignment.when_built)
      return target.latest = applied(node, target.latest);
    if (assignment.combine != nullptr && !target.pending_effects.empty()) {
      fail(assignment.name,
           ": since it was deferred, the destination was given a value that waits for another "
           "assignment or a stateful operator; evaluate the destination first");
    }
    return target.latest = applied(node, target.present);
  }

  /// The value as it was built, unless it must be made from `old` instead.
  static NodePtr applied(const Node& node, const NodePtr& old) {
    const AssignOperator& assignment = assignment_of(node);
    if (!old || assignment.combine == nullptr) return node.inputs[0];
    if (old->shape() != node.shape() || old->dtype != node.dtype) {
      fail(assignment.name, ": the destination went from ", name_of(node.dtype), " ", node.shape(),
           " to ", name_of(old->dtype), " ", old->shape(), " after the assignment was deferred");
    }
    assignment.is_reapplied = true;
    return Handle::node(assignment.combine(Handle::array(old), Handle::array(node.inputs[1])));
  }

  /// On tensors, a right side sees what earlier statements wrote. Here it holds the old value, and
  /// nothing tells whether that was meant. Values that an earlier statement used too, and
  /// gradients, can only be meant as they were. Returns whether it reads a variable that was
  /// replaced before this evaluation.
  bool refuse_old_values(const Node& assignment) {
    bool is_outdated = false;
    const auto check = [&](const Node& reader, const NodePtr& read) {
      is_outdated |= read->replaced_at > assignment.serial &&
                     std::ranges::count(reader.operand_variables, read->replaced_in.load()) > 0;
      if (!is_overwritten(reader, *read)) return;
      fail(
          "defer: the right side of ", assignment.op->name,
          " reads an Array that an earlier assignment of the same evaluation replaces. For the new "
          "value, use the Array that the earlier assignment returns; for the old, a copy");
    };
    const std::span<const NodePtr> right(&assignment.inputs[1], 1);
    const auto is_settled = [&](const Node& node) {
      return node.data() != nullptr || node.has_kept_value || node.is(Operator::Kind::assignment) ||
             seen_.contains(&node);
    };
    const auto is_value = [&](const Node& node) { return is_settled(node) || node.is_gradient; };
    check(assignment, right[0]);
    for (const NodePtr& node : inputs_first(right, is_value)) {
      if (is_value(*node)) continue;
      for (const NodePtr& input : node->inputs) {
        check(*node, input);
        // An operand may have been cast on its way in.
        if (input->inputs.size() == 1 && input->dtype != input->inputs[0]->dtype &&
            !is_value(*input))
          check(*node, input->inputs[0]);
      }
    }
    for (const NodePtr& node : inputs_first(right, is_settled)) seen_.insert(node.get());
    return is_outdated;
  }

  /// A copy of a variable has the same node, and may well be read: it keeps its value.
  bool is_overwritten(const Node& reader, const Node& read) {
    const std::vector<const void*>* const variables = overwritten_.find(&read);
    if (variables == nullptr) return false;
    const bool may_be_copy = other_holders_[&read] > 1;
    return !may_be_copy ||
           std::ranges::find_first_of(*variables, reader.operand_variables) != variables->end();
  }

  AddressMap<Target> targets_;
  AddressMap<long> other_holders_;
  AddressSet absorbed_;
  AddressMap<std::vector<const void*>> overwritten_;  // The variables that held each node.
  AddressSet seen_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
