#pragma once

#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/onnx/interpreter.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Puts each node after those that it reads, moving as few as it can. Refuses a cycle.
inline void sort_nodes(std::vector<ModelNode>& nodes) {
  std::unordered_map<ValueId, std::size_t> producers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueId id : nodes[i].outputs) producers.emplace(id, i);
  }

  enum class State : unsigned char { waiting, on_path, placed };
  std::vector<State> states(nodes.size(), State::waiting);
  std::vector<std::pair<std::size_t, std::vector<ValueId>>>
      path;  // A node, and its unvisited reads.
  const auto enter = [&](std::size_t i) {
    if (states[i] == State::on_path) fail("the graph has a cycle through ", describe(nodes[i]));
    if (states[i] == State::placed) return;
    states[i] = State::on_path;
    path.emplace_back(i, reads_of(nodes[i]));
  };

  std::vector<ModelNode> sorted;
  for (std::size_t first = 0; first < nodes.size(); ++first) {
    for (enter(first); !path.empty();) {
      auto& [i, reads] = path.back();
      if (reads.empty()) {
        states[i] = State::placed;
        sorted.push_back(std::move(nodes[i]));
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(reads.back());
      reads.pop_back();
      if (producer != producers.end()) enter(producer->second);
    }
  }
  nodes = std::move(sorted);
}

/// What a graph reads from outside, given that its own values are numbered from `first` on.
inline std::vector<ValueId> captures_of(const Graph& graph, ValueId first) {
  std::vector<ValueId> ids = graph.outputs;
  for (const ModelNode& node : graph.nodes) {
    for (const ValueId id : reads_of(node)) ids.push_back(id);
  }
  std::erase_if(ids, [&](ValueId id) { return id >= first; });
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
