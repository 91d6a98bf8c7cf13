#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/assignment.hpp>
#include <weft/graph/outputs.hpp>
#include <weft/graph/planning/executable.hpp>
#include <weft/graph/tracing.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

/// One evaluation: the nodes that will get their values, and the pure graph that gives them.
/// Besides those asked for, these are the assignments involved, and every output of an operator
/// that must not run again.
class Request {
 public:
  explicit Request(std::span<const NodePtr> roots) {
    for (const NodePtr& root : roots) {
      if (root->traced) refuse_traced_value();
    }
    std::vector<NodePtr> order = pending_nodes(roots);
    const auto has_effects = [](const NodePtr& node) {
      return node->data() == nullptr && node->op->has_effects;
    };
    if (std::any_of(order.begin(), order.end(), has_effects)) {
      // Another thread may be about to run the same effects; afterwards they are no longer pending.
      static std::recursive_mutex effects;
      lock_ = std::unique_lock(effects);
      order = pending_nodes(roots);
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
    assignments_ = targets_.size();
    for (const std::span<const NodePtr> more : {roots, std::span<const NodePtr>(siblings_)}) {
      for (const NodePtr& node : more) {
        if (node->data() == nullptr && !node->is(Operator::Kind::assignment))
          targets_.push_back(node);
      }
    }
    values = assignments_ == 0 ? targets_ : chain_assignments(targets_, pending_nodes(targets_));
  }

  /// If anything throws, no node and no variable has changed.
  void run(Executable& executable, Plan* profile = nullptr) {
    std::vector<Data> results;
    executable.run({}, [&](DType, Data data) { results.push_back(std::move(data)); }, profile);
    for (std::size_t k = 0; k < targets_.size(); ++k) {
      if (k < assignments_) {
        const std::shared_ptr<Variable> variable = assignment_of(*targets_[k]).variable.lock();
        if (variable) variable->store(make_leaf(targets_[k]->dtype, results[k]));
      }
      targets_[k]->set_data(std::move(results[k]));
    }
    for (const NodePtr& node : once_)
      static_cast<const MultiOperator&>(*node->op).keep_outputs(node);
  }

  std::vector<NodePtr> values;

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  std::vector<NodePtr> once_;  // Operators with effects.
  std::vector<NodePtr> siblings_;
  std::vector<NodePtr> targets_;  // Assignments first, in the order they take effect.
  std::size_t assignments_ = 0;
};

/// On the heap, since a schedule is large and callers may be deep in their own stacks.
inline std::unique_ptr<Executable> plan(const Request& request, const RuleChoice& choice) {
  return std::make_unique<Executable>(request.values, std::span<const Parameter>{}, choice);
}

inline void evaluate(std::span<const NodePtr> roots, const RuleChoice& choice = standard_choice()) {
  if (std::all_of(roots.begin(), roots.end(), [](const NodePtr& root) { return root->data(); }))
    return;
  Request request(roots);
  request.run(*plan(request, choice));
}

inline const Data& evaluated(const NodePtr& node) {
  if (node->data() == nullptr) evaluate({&node, 1});
  return *node->data();
}

}  // namespace weft::detail::inline WEFT_ISA::graph
