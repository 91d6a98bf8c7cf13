#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/ancestry.hpp>
#include <weft/graph/assignment_order.hpp>
#include <weft/graph/evaluate.hpp>
#include <weft/graph/kept_values.hpp>
#include <weft/graph/outputs.hpp>
#include <weft/graph/planning/executable.hpp>
#include <weft/graph/rewriting/simplify.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// One evaluation: the nodes that will get their values, and the pure graph that gives them.
/// Besides those asked for, these are the assignments involved, every output of an operator that
/// must not run again, and the state of a loop.
class Request {
 public:
  explicit Request(std::span<const NodePtr> roots) {
    for (const NodePtr& root : roots) {
      if (root->traced) refuse_traced_value();
    }
    std::vector<NodePtr> order = reuse_.pending_nodes(roots);
    const auto has_effects = [](const NodePtr& node) {
      return node->data() == nullptr && node->op->has_effects;
    };
    if (std::any_of(order.begin(), order.end(), has_effects)) {
      // Another thread may be about to run the same effects; afterwards they are no longer pending.
      static std::recursive_mutex effects;
      lock_ = std::unique_lock(effects);
      order = reuse_.pending_nodes(roots);
    }
    for (const NodePtr& node : order) {
      if (!has_effects(node)) continue;
      if (node->is(Operator::Kind::assignment)) {
        targets_.push_back(node);
        continue;
      }
      once_.push_back(node);
      const auto& op = static_cast<const MultiOperator&>(*node->op);
      for (std::size_t k = 0; k < op.output_count(); ++k) siblings_.push_back(output_of(node, k));
    }
    assignment_count_ = targets_.size();
    if (assignment_count_ > 1) assignments_.count_other_holders(order);
    for (const std::span<const NodePtr> more : {roots, std::span<const NodePtr>(siblings_)}) {
      for (const NodePtr& node : more) {
        if (node->data() == nullptr && !node->is(Operator::Kind::assignment))
          targets_.push_back(node);
      }
    }
    first_kept_ = targets_.size();
    for (NodePtr& node : reuse_.choose(order, targets_)) targets_.push_back(std::move(node));
    const std::size_t node_count = order.size();
    order.clear();  // Ancestry must not take it for a holder.
    find_origins(node_count);

    values = reuse_.found_any() || assignment_count_ > 0 ? pure_graph() : targets_;
  }

  /// If anything throws, no node and no variable has changed.
  void run(Executable& executable, Plan* profile = nullptr) {
    std::vector<Data> results;
    executable.run({}, [&](DType, Data&& data) { results.push_back(std::move(data)); }, profile);
    reuse_.mark_computed();
    for (std::size_t k = first_kept_; k < targets_.size(); ++k)
      KeptValues::add(targets_[k], {std::move(results[k]), std::move(origins_[k])});
    if (first_kept_ < targets_.size() || reuse_.found_any()) KeptValues::sweep();
    for (std::size_t k = 0; k < first_kept_; ++k) {
      if (k < assignment_count_) store(*targets_[k], results[k], origins_[k]);
      targets_[k]->set_data(std::move(results[k]), std::move(origins_[k]));
      KeptValues::drop(*targets_[k]);
    }
    for (const NodePtr& node : once_)
      static_cast<const MultiOperator&>(*node->op).keep_outputs(node);
  }

  std::vector<NodePtr> values;

 private:
  void find_origins(std::size_t node_count) {
    const auto of_kept = [&](const Node& node) {
      const KnownValue* const kept = reuse_.found(node);
      return kept != nullptr ? &kept->origins : nullptr;
    };
    const Ancestry ancestry(targets_, of_kept, node_count);
    origins_.resize(targets_.size());
    std::size_t root = 0;
    for (OriginSet& set : ancestry.origins(origins_)) set.finish(ancestry.is_from_gradient(root++));
  }

  std::vector<NodePtr> pure_graph() {
    const auto replace = [&](const NodePtr& original, NodePtr node) {
      if (const KnownValue* const kept = reuse_.found(*original))
        return make_leaf(node->dtype, kept->data);
      if (node->is(Operator::Kind::assignment)) return assignments_.replace(*original, *node);
      return node;
    };
    return transform(targets_, reuse_.pending_nodes(targets_), replace);
  }

  void store(const Node& assignment, const Data& data, const Origins& origins) const {
    const std::shared_ptr<Variable> variable = assignment_of(assignment).variable.lock();
    if (!variable || !assignments_.is_to_be_stored(assignment)) return;
    auto leaf = std::make_shared<Leaf>(assignment.dtype, Data(data));
    leaf->own.origins = origins;
    variable->store(std::move(leaf));
  }

  std::unique_lock<std::recursive_mutex> lock_;
  std::vector<NodePtr> once_;  // Operators with effects.
  std::vector<NodePtr> siblings_;
  std::vector<NodePtr> targets_;  // Assignments first, in the order they take effect.
  std::vector<Origins> origins_;
  std::size_t assignment_count_ = 0;
  std::size_t first_kept_ = 0;
  Reuse reuse_;
  Assignments assignments_;
};

/// On the heap, since a schedule is large and callers may be deep in their own stacks.
inline std::unique_ptr<Executable> plan(const Request& request, const RuleChoice& choice) {
  return std::make_unique<Executable>(request.values, std::span<const Parameter>{}, choice);
}

WEFT_COMPILED void evaluate(std::span<const NodePtr> roots, const RuleChoice& choice) {
  if (Captures::recording != nullptr) Captures::recording->add_evaluated(roots);
  if (std::all_of(roots.begin(), roots.end(), [](const NodePtr& root) { return root->data(); }))
    return;
  Request request(roots);
  request.run(*plan(request, choice));
}

WEFT_COMPILED Arrays evaluate_all(const Arrays& arrays, const RuleChoice& choice) {
  const std::vector<NodePtr> nodes = nodes_of(arrays);
  evaluate(nodes, choice);
  Arrays values;
  for (const NodePtr& node : nodes) values.push_back(Handle::array(cut_from_history(node)));
  return values;
}

WEFT_COMPILED void run_all(const Arrays& statements, const RuleChoice& choice) {
  const std::vector<NodePtr> nodes = nodes_of(statements);
  refuse_repeated_assignments(nodes);
  evaluate(nodes, choice);
}

WEFT_COMPILED Plan explain_all(const Arrays& arrays, const RuleChoice& choice) {
  const Request request(nodes_of(arrays));
  return plan(request, choice)->describe();
}

WEFT_COMPILED Plan profile_all(const Arrays& arrays) {
  Request request(nodes_of(arrays));
  const auto executable = plan(request, standard_choice());
  Plan timed = executable->describe();
  request.run(*executable, &timed);
  return timed;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
