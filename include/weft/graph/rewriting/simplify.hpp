#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/build.hpp>
#include <weft/graph/rewriting/registry.hpp>
#include <weft/graph/rewriting/rule_choice.hpp>

// The passes over pure values. Each walks only what its roots need, which is all that removing
// dead code takes, and builds a new graph that shares the untouched parts of the old.
namespace weft::detail::inline WEFT_ABI::graph {

/// The graph with each node, its inputs already replaced, put through `replace(original, rebuilt)`.
/// A node that has been evaluated is rebuilt as a bare leaf.
inline std::vector<NodePtr> transform(std::span<const NodePtr> roots,
                                      const std::vector<NodePtr>& order,
                                      FunctionRef<NodePtr(const NodePtr&, NodePtr)> replace) {
  AddressMap<NodePtr> replaced;  // Only those that changed.
  const auto current = [&](const NodePtr& node) { return replaced.value_or(node.get(), node); };
  for (const NodePtr& node : order) {
    NodePtr rebuilt = node;
    if (node->op && node->data() != nullptr) {
      rebuilt = make_leaf(node->dtype, *node->data());
    } else if (std::any_of(node->inputs.begin(), node->inputs.end(),
                           [&](const NodePtr& input) { return replaced.contains(input.get()); })) {
      const std::shared_ptr<Node> fresh = rebuilt_through(*node, current);
      fresh->serial = node->serial;
      rebuilt = fresh;
    }
    rebuilt = replace(node, std::move(rebuilt));
    if (rebuilt != node) replaced[node.get()] = std::move(rebuilt);
  }
  std::vector<NodePtr> results;
  results.reserve(roots.size());
  for (const NodePtr& root : roots) results.push_back(current(root));
  return results;
}

/// A root counts as a use.
inline UseCounts count_uses(std::span<const NodePtr> roots, const std::vector<NodePtr>& order) {
  UseCounts uses;
  uses.reserve(order.size());
  for (const NodePtr& node : order) {
    for (const NodePtr& input : node->inputs) ++uses[input.get()];
  }
  for (const NodePtr& root : roots) ++uses[root.get()];
  return uses;
}

/// Copies each small view of a value that is updated. The view would keep all of the old value
/// alive, so that the update had to copy all of it instead.
inline std::vector<NodePtr> detach_parts_of_targets(std::vector<NodePtr> roots,
                                                    const std::vector<NodePtr>& order) {
  const auto base_of = [](const Node* node) {
    while (node->is(Operator::Kind::view)) node = node->inputs[0].get();
    return node;
  };
  AddressSet targets;
  for (const NodePtr& node : order) {
    if (node->op && node->op->updates_first) targets.insert(base_of(node->inputs[0].get()));
  }
  if (targets.empty()) return roots;
  return transform(roots, order, [&](const NodePtr& original, NodePtr node) {
    if (!original->is(Operator::Kind::view) ||
        original->shape().product() >= original->inputs[0]->shape().product()) {
      return node;
    }
    const Node* const base = base_of(original.get());
    const bool is_small = 2 * original->shape().product() <= base->shape().product();
    return is_small && base->op && targets.contains(base) ? copy_node(node) : node;
  });
}

struct SameWork {
  std::size_t operator()(const NodePtr& node) const {
    std::size_t hash = mix(reinterpret_cast<std::size_t>(node->op->type), node->op->hash());
    for (const NodePtr& input : node->inputs)
      hash = mix(hash, reinterpret_cast<std::size_t>(input.get()));
    return mix(hash, static_cast<std::size_t>(node->shape().product()));
  }
  bool operator()(const NodePtr& a, const NodePtr& b) const {
    return a->op->type == b->op->type && a->dtype == b->dtype && a->inputs == b->inputs &&
           a->op->equals(*b->op);
  }
};

class Simplifier {
 public:
  Simplifier(const RuleChoice& choice, std::vector<std::string>& fired)
      : choice_(choice), fired_(fired) {}

  std::vector<NodePtr> run(std::span<const NodePtr> roots) {
    std::vector<NodePtr> results = share_duplicates(roots);
    if (choice_.names.empty() && registered_->implementations.empty()) return results;
    std::vector<NodePtr> order = inputs_first(results);
    if (std::vector<NodePtr> detached = detach_parts_of_targets(results, order);
        detached != results) {
      results = std::move(detached);
      order = inputs_first(results);
    }
    uses_ = count_uses(results, order);
    results = transform(results, order, [&](const NodePtr& original, NodePtr node) {
      node = rewritten(std::move(node));
      // Whoever read the original reads its replacement, which may have readers of its own.
      if (node != original) uses_[node.get()] += uses_.value_or(original.get(), 0);
      return node;
    });
    // A rule may have made the first use of an operation that a pass needs.
    const std::shared_ptr<const Registered> latest = registered();
    for (const auto& [name, pass] : latest->passes) {
      if (!choice_.allows(name)) continue;
      if (std::vector<NodePtr> changed = pass(results); changed != results) {
        report(name);
        results = std::move(changed);
      }
    }
    if (registered_->implementations.empty()) return results;
    return transform(results, inputs_first(results),
                     [&](const NodePtr&, NodePtr node) { return implemented(std::move(node)); });
  }

 private:
  void report(std::string_view rule) {
    if (std::find(fired_.begin(), fired_.end(), rule) == fired_.end()) fired_.emplace_back(rule);
  }

  /// Also turns what is evaluated into leaves, and drops aliases, which would keep maps apart.
  std::vector<NodePtr> share_duplicates(std::span<const NodePtr> roots) {
    const bool shares = choice_.allows(rules::share_duplicates.name);
    const std::vector<NodePtr> order = pending_nodes(roots);
    std::unordered_set<NodePtr, SameWork, SameWork> seen(2 * order.size());
    return transform(roots, order, [&](const NodePtr&, NodePtr node) {
      if (node->is<ops::Alias>()) return node->inputs[0];
      if (!node->op || node->op->has_effects || !shares) return node;
      const auto [kept, is_new] = seen.insert(node);
      if (!is_new && !node->is(Operator::Kind::constant)) report(rules::share_duplicates.name);
      return *kept;
    });
  }

  NodePtr apply(const GraphRule& rule, const NodePtr& node) {
    NodePtr built = rule.apply(node, uses_);
    if (!built) return nullptr;
    if (built->dtype != node->dtype || built->shape() != node->shape()) {
      fail("rule ", rule.name, ": it turned ", name_of(node->dtype), " ", node->shape(), " into ",
           name_of(built->dtype), " ", built->shape());
    }
    report(rule.name);
    kept_alive_.push_back(node);
    return built;
  }

  NodePtr rewritten_once(const NodePtr& node) {
    if (!node->op || choice_.names.empty()) return nullptr;
    for (const GraphRule& rule : choice_.own) {
      if (NodePtr built = apply(rule, node)) return built;
    }
    for (const auto& [root, rule, is_standard] : registered_->rules) {
      if (root != node->op->type || (is_standard && !choice_.allows(rule.name))) continue;
      if (NodePtr built = apply(rule, node)) return built;
    }
    return nullptr;
  }

  NodePtr rewritten(NodePtr node) {
    constexpr int most_rounds = 64;
    for (int round = 0; round < most_rounds; ++round) {
      NodePtr built = rewritten_once(node);
      if (!built) return node;
      node = std::move(built);
    }
    fail("rule ", fired_.back(), ": rules rewrite one node more than ", most_rounds, " times");
  }

  NodePtr implemented(NodePtr node) {
    if (!node->op || node->is(Operator::Kind::custom)) return node;
    for (const auto& replace : registered_->implementations) {
      if (NodePtr built = replace(node)) return built;
    }
    return node;
  }

  const RuleChoice& choice_;
  std::vector<std::string>& fired_;
  std::shared_ptr<const Registered> registered_ = registered();
  UseCounts uses_;
  std::vector<NodePtr> kept_alive_;  // So that no new node takes an address that uses_ knows.
};

}  // namespace weft::detail::inline WEFT_ABI::graph
