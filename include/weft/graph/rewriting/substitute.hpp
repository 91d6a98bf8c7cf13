#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/node.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The graph with some nodes replaced. A substitute may read any node of the graph, even one that
/// the original does not depend on; if that leads back to the original, it is kept for that use.
[[gnu::cold]] inline std::vector<NodePtr> substituted(std::span<const NodePtr> roots,
                                                      const AddressMap<NodePtr>& substitutes) {
  struct Visit {
    NodePtr node;
    NodePtr substitute;  // If there is one, it is visited in place of the inputs.
    std::size_t next_input;
  };
  AddressMap<NodePtr> done;
  std::vector<Visit> path;
  const auto enter = [&](const NodePtr& node) {
    if (done.contains(node.get())) return;
    done[node.get()] = node;
    path.push_back({node, substitutes.value_or(node.get(), nullptr), 0});
  };
  const auto current = [&](const NodePtr& node) { return done[node.get()]; };
  std::vector<NodePtr> results;
  for (const NodePtr& root : roots) {
    for (enter(root); !path.empty();) {
      const auto [node, substitute, next] = path.back();
      if (next < (substitute ? 1 : node->inputs.size())) {
        ++path.back().next_input;
        enter(substitute ? substitute : node->inputs[next]);
        continue;
      }
      if (substitute) {
        done[node.get()] = current(substitute);
      } else if (std::ranges::any_of(node->inputs,
                                     [&](const NodePtr& x) { return current(x) != x; })) {
        const std::shared_ptr<Node> fresh = rebuilt_through(*node, current);
        fresh->serial = node->serial;
        done[node.get()] = fresh;
      }
      path.pop_back();
    }
    results.push_back(current(root));
  }
  return results;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
