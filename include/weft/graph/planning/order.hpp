#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/node.hpp>

// The order in which nodes run. It is the order they were written in, which frees memory when the
// user would have, except that an update waits for the other readers of its target.
namespace weft::detail::inline WEFT_ABI::graph {

/// Nodes by position, inputs first, with their edges as positions too.
struct NumberedGraph {
  explicit NumberedGraph(std::vector<NodePtr> ordered) : nodes(std::move(ordered)) {
    position.reserve(nodes.size());
    for (const NodePtr& node : nodes) {
      position.insert(node.get());
      first_edge.push_back(edges.size());
      for (const NodePtr& input : node->inputs) edges.push_back(position.find(input.get()));
    }
  }

  std::span<const std::size_t> inputs(std::size_t i) const {
    return {edges.data() + first_edge[i], nodes[i]->inputs.size()};
  }

  /// For each node, the nearest at or below it that is no view.
  std::vector<std::size_t> bases() const {
    std::vector<std::size_t> base(nodes.size());
    for (std::size_t i = 0; i < nodes.size(); ++i)
      base[i] = nodes[i]->is(Operator::Kind::view) ? base[inputs(i)[0]] : i;
    return base;
  }

  bool is_update(std::size_t i) const { return nodes[i]->op && nodes[i]->op->updates_first; }

  /// Moves node `order[k]` to position k.
  void reorder(const std::vector<std::size_t>& order) {
    if (std::is_sorted(order.begin(), order.end())) return;
    std::vector<NodePtr> moved;
    moved.reserve(order.size());
    for (const std::size_t i : order) moved.push_back(std::move(nodes[i]));
    *this = NumberedGraph(std::move(moved));
  }

  std::vector<NodePtr> nodes;
  std::vector<std::size_t> first_edge;
  std::vector<std::size_t> edges;
  AddressSet position;
};

/// A node that a rule made counts as being as old as its oldest reader.
inline std::vector<std::size_t> written_order(const NumberedGraph& graph) {
  std::vector<std::uint64_t> age;
  age.reserve(graph.nodes.size());
  for (const NodePtr& node : graph.nodes) age.push_back(node->serial);
  for (std::size_t i = age.size(); i-- > 0;) {
    for (const std::size_t input : graph.inputs(i)) age[input] = std::min(age[input], age[i]);
  }
  std::vector<std::size_t> order(age.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return std::pair(age[a], a) < std::pair(age[b], b);
  });
  return order;
}

/// Adds the ordering edges from each reader of a value to the update that would overwrite it. An
/// edge that would close a cycle is dropped, and that update copies.
inline std::vector<std::size_t> readers_before_updates(const NumberedGraph& graph) {
  const std::size_t count = graph.nodes.size();
  const std::vector<std::size_t> base = graph.bases();
  std::vector<std::vector<std::size_t>> readers(count);
  std::vector<std::size_t> missing_inputs(count);
  std::vector<std::size_t> reads_left(count);
  std::set<std::size_t> ready;
  for (std::size_t i = 0; i < count; ++i) {
    missing_inputs[i] = graph.inputs(i).size();
    if (missing_inputs[i] == 0) ready.insert(i);
    for (const std::size_t input : graph.inputs(i)) {
      readers[input].push_back(i);
      if (base[i] == i) ++reads_left[base[input]];
    }
  }

  std::set<std::size_t> held;
  std::vector<std::vector<std::size_t>> held_for(count);  // By the target's base.
  std::vector<std::size_t> order;
  while (order.size() < count) {
    const bool forced = ready.empty();
    std::set<std::size_t>& choices = forced ? held : ready;
    const std::size_t i = choices.extract(choices.begin()).value();
    if (!forced && graph.is_update(i) && reads_left[base[graph.inputs(i)[0]]] > 1) {
      held.insert(i);
      held_for[base[graph.inputs(i)[0]]].push_back(i);
      continue;
    }
    order.push_back(i);
    for (const std::size_t reader : readers[i]) {
      if (--missing_inputs[reader] == 0) ready.insert(reader);
    }
    for (const std::size_t input : graph.inputs(i)) {
      if (base[i] != i || --reads_left[base[input]] != 1) continue;
      for (const std::size_t waiting : held_for[base[input]]) {
        if (held.erase(waiting) > 0) ready.insert(waiting);
      }
    }
  }
  return order;
}

inline NumberedGraph execution_order(std::span<const NodePtr> roots) {
  NumberedGraph graph(inputs_first(roots));
  graph.reorder(written_order(graph));
  const auto updates = [](const NodePtr& node) { return node->op && node->op->updates_first; };
  if (std::any_of(graph.nodes.begin(), graph.nodes.end(), updates))
    graph.reorder(readers_before_updates(graph));
  return graph;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
