#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/origin_set.hpp>
#include <weft/ops/arithmetic.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The graph behind some roots, down to the nodes whose origins are known already.
///
/// Only a node that something outside this graph holds can be named later, so only such nodes are
/// origins. An update, such as `w - rate * gradient` for a `w` that has been differentiated, counts
/// as coming from `w` alone: else each of two networks that are trained in turn would count as
/// computed from the other.
class Ancestry {
 public:
  /// Where the walk ends, as well as at evaluated nodes.
  using Known = FunctionRef<const Origins*(const Node&)>;

  explicit Ancestry(std::span<const NodePtr> roots, Known known = {},
                    std::size_t expected_nodes = 0) {
    items_.reserve(expected_nodes);
    edges_.reserve(2 * expected_nodes);
    path_.reserve(expected_nodes);
    for (const NodePtr& root : roots) roots_.push_back(walk(root, known));
  }

  bool is_from_gradient(std::size_t root) const { return items_[roots_[root]].is_from_gradient; }

  /// For each root, what is behind it: a set over its entry of `made`.
  std::vector<OriginSet> origins(std::span<Origins> made) const {
    std::vector<OriginSet> sets(made.begin(), made.end());
    for (std::size_t first = 0; first < sets.size(); first += batch)
      gather(first, std::span(sets).subspan(first, std::min(batch, sets.size() - first)));
    return sets;
  }

 private:
  static constexpr std::size_t batch = 64;

  struct Item {
    const NodePtr* node;
    const Origins* known;
    bool is_shared;
    bool passes_gradients = false;
    bool is_from_gradient = false;
    bool is_parameter = false;  // It has been differentiated, or is a map of such a value.
    int uses = 0;
    std::size_t first_edge = 0;
    std::size_t end_edge = 0;
  };

  struct Visit {
    Item item;
    std::uint32_t entered;
    std::uint32_t input_count;
  };

  /// Adds the items that `root` needs, each after its inputs, and returns its own position.
  std::size_t walk(const NodePtr& root, Known also_known) {
    std::vector<std::size_t> done;
    const auto enter = [&](const NodePtr& node) {
      // Most nodes have one holder, and so cannot come up again.
      const bool is_shared = node.use_count() > 1;
      if (const std::size_t* const found = is_shared ? shared_.find(node.get()) : nullptr)
        return done.push_back(*found);
      const Origins* const known = known_origins(*node, also_known);
      // The second input of an assignment is part of the first.
      const auto count = static_cast<std::uint32_t>(
          node->is(Operator::Kind::assignment) ? 1 : node->inputs.size());
      path_.push_back({{&node, known, is_shared}, 0, known != nullptr ? 0 : count});
    };
    for (enter(root); !path_.empty();) {
      Visit& visit = path_.back();
      if (visit.entered < visit.input_count) {
        enter((*visit.item.node)->inputs[visit.entered++]);
        continue;
      }
      link(visit.item, std::span(done).last(visit.input_count));
      done.resize(done.size() - visit.input_count);
      done.push_back(items_.size());
      if (visit.item.is_shared) shared_[visit.item.node->get()] = items_.size();
      items_.push_back(visit.item);
      path_.pop_back();
    }
    return done.back();
  }

  static const Origins* known_origins(const Node& node, Known also_known) {
    const KnownValue* const evaluation = node.evaluation();
    if (evaluation != nullptr && evaluation->origins.is_known) return &evaluation->origins;
    return also_known ? also_known(node) : nullptr;
  }

  void link(Item& item, std::span<const std::size_t> inputs) {
    const Node& node = **item.node;
    item.is_parameter = node.is_differentiated.load(std::memory_order_relaxed);
    for (const std::size_t input : inputs) {
      ++items_[input].uses;
      item.is_parameter |=
          items_[input].is_parameter && (node.is(Operator::Kind::map) || node.is<ops::Alias>());
      item.is_from_gradient |= items_[input].is_from_gradient;
    }
    if (item.is_from_gradient && !node.is_gradient) {
      const auto targets = inputs.first(node.is<ops::Add>() || node.is<ops::Subtract>() ? 2
                                        : node.op->updates_first                        ? 1
                                                                                        : 0);
      const auto updated = std::find_if(targets.begin(), targets.end(), [&](std::size_t input) {
        const Item& target = items_[input];
        return target.is_parameter && !target.is_from_gradient &&
               (*target.node)->shape() == node.shape();
      });
      if (updated != targets.end()) {
        inputs = {updated, 1};
        item.is_from_gradient = false;
      }
    }
    item.is_from_gradient |=
        node.is_gradient || (item.known != nullptr && item.known->is_from_gradient);
    item.passes_gradients = carries_gradient(node) && !(node.op && node.op->is_flat);
    item.first_edge = edges_.size();
    edges_.insert(edges_.end(), inputs.begin(), inputs.end());
    item.end_edge = edges_.size();
  }

  /// One bit for each root says what it reaches, and another what its gradient would.
  void gather(std::size_t first, std::span<OriginSet> sets) const {
    struct Reach {
      std::uint64_t values = 0;
      std::uint64_t gradients = 0;
    };
    std::vector<Reach> reach(items_.size());
    for (std::size_t k = 0; k < sets.size(); ++k) {
      Reach& own = reach[roots_[first + k]];
      own.gradients = own.values |= std::uint64_t{1} << k;
    }
    for (std::size_t i = items_.size(); i-- > 0;) {
      const Item& item = items_[i];
      const bool passes = item.passes_gradients;
      for (std::size_t edge = item.first_edge; edge < item.end_edge; ++edge) {
        reach[edges_[edge]].values |= reach[i].values;
        if (passes) reach[edges_[edge]].gradients |= reach[i].gradients;
      }
      if (!item.is_shared && item.known == nullptr) continue;
      const NodePtr& node = *item.node;
      const bool is_held = node.use_count() > item.uses;
      for (std::size_t k = 0; k < sets.size(); ++k) {
        if ((reach[i].values >> k & 1U) == 0) continue;
        const bool takes_gradient = (reach[i].gradients >> k & 1U) != 0;
        if (is_held && i != roots_[first + k]) sets[k].add(node, node->serial, takes_gradient);
        if (item.known != nullptr) sets[k].inherit(*item.known, takes_gradient && passes);
      }
    }
  }

  std::vector<Visit> path_;
  std::vector<Item> items_;
  std::vector<std::size_t> edges_;
  std::vector<std::size_t> roots_;
  AddressMap<std::size_t> shared_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
