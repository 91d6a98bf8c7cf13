#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/assignment_order.hpp>
#include <weft/graph/origin_set.hpp>

// The inputs for which a gradient would be a silent mistake.
namespace weft::detail::inline WEFT_ABI::graph {

inline void refuse_reapplied_assignments(std::span<const NodePtr> results,
                                         std::span<const NodePtr> reached) {
  const auto assigns = [](const NodePtr& node) {
    return node->is(Operator::Kind::assignment) && carries_gradient(*node);
  };
  if (std::ranges::none_of(reached, assigns)) return;
  Assignments().foresee(results);
  for (const NodePtr& node : reached) {
    if (!assigns(node) || !assignment_of(*node).is_reapplied) continue;
    fail("grad: the destination of a deferred ", node->op->name,
         " is assigned between that defer and its running, so no gradient passes through it. Write "
         "the new value as an expression, and defer an assignment of that");
  }
}

inline void check_gradient_inputs(std::span<const NodePtr> results,
                                  std::span<const NodePtr> sources, bool allow_unused) {
  std::uint64_t oldest = std::numeric_limits<std::uint64_t>::max();
  AddressSet is_source;
  for (const NodePtr& source : sources) {
    oldest = std::min(oldest, source->serial);
    is_source.insert(source.get());
  }
  const auto is_old = [&](const Node& node) { return node.serial <= oldest; };
  const auto blocks = [](const Node& node) {
    return !carries_gradient(node) || (node.op && node.op->is_flat);
  };

  AddressSet used;
  std::vector<const Node*> leaves;
  std::uint64_t newest_gradient = 0;
  const auto survey = [&](const std::vector<NodePtr>& nodes) {
    for (const NodePtr& node : nodes) {
      if (is_source.contains(node.get())) used.insert(node.get());
      if (node->is_gradient) newest_gradient = std::max(newest_gradient, node->serial);
    }
  };
  const std::vector<NodePtr> reached =
      inputs_first(results, [&](const Node& node) { return is_old(node) || blocks(node); });
  refuse_reapplied_assignments(results, reached);
  survey(reached);
  for (const NodePtr& node : reached) {
    if (!node->op && !is_old(*node) && !blocks(*node) && !is_source.contains(node.get()))
      leaves.push_back(node.get());
  }
  if (used.size() < is_source.size()) survey(inputs_first(results, is_old));

  for (std::size_t k = 0; k < sources.size(); ++k) {
    const Node& source = *sources[k];
    const bool is_used = used.contains(&source);
    if (!is_used && allow_unused) continue;
    const auto hides_it = [&](const Node* leaf) {
      return is_cut_from(*leaf, source, Origins::Through::gradients);
    };
    if (std::ranges::any_of(leaves, hides_it)) {
      fail(
          "grad: input ", k + 1,
          " went into eval, a deferred assignment, a compiled call or a model's call, through "
          "which no gradient passes. Leave out the eval, call grad inside the compiled function or "
          "use the model's graph(); if that value is meant as a constant, wrap it in "
          "stop_gradient");
    }
    // A derivative may rightly have lost its input, as that of a linear function does.
    if (!is_used && !(source.is_differentiated && newest_gradient > source.serial)) {
      fail(
          "grad: the loss was not built from input ", k + 1,
          ". Pass the very Array that it used, not a Tensor or a variable that was assigned since; "
          "or give {.allow_unused = true} to get zeros");
    }
  }
  for (const NodePtr& source : sources) {
    const Node* node = source.get();
    for (; node->is<ops::Alias>(); node = node->inputs[0].get()) node->is_differentiated = true;
    node->is_differentiated = true;
  }
}

}  // namespace weft::detail::inline WEFT_ABI::graph
