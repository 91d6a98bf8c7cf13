#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/onnx/document.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Calls `visit` on a graph and on all its subgraphs, the innermost first.
inline void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> visit) {
  for (const ModelNode& node : graph.nodes) {
    for (Graph* inner : subgraphs_of(node)) for_each_graph(*inner, visit);
  }
  visit(graph);
}

/// Who makes and who reads each value of a model, as of now. Nodes may be changed, but not moved.
class ValueUses {
 public:
  explicit ValueUses(Document& document)
      : constants_(document.constants), entries_(document.constants.size()) {
    for (const ModelPort& input : document.inputs) entries_[input.id].is_input = true;
    for_each_graph(document.main, [&](Graph& graph) {
      for (ModelNode& node : graph.nodes | std::views::reverse) {
        nodes.push_back(&node);
        for (const ValueId id : reads_of(node)) ++entries_[id].uses;
        if (node.output(0) != omitted) entries_[node.output(0)].producer = &node;
      }
      for (const ValueId id : graph.outputs) ++entries_[id].uses;
    });
    std::ranges::reverse(nodes);
  }

  std::size_t uses(ValueId id) const { return id == omitted ? 0 : entries_[id].uses; }

  /// The node whose first output this is, if it applies `op`.
  ModelNode* producer(ValueId id, std::string_view op) const {
    ModelNode* const node = id == omitted ? nullptr : entries_[id].producer;
    return node != nullptr && node->is(op) ? node : nullptr;
  }

  /// An initializer that is also an input is only a default.
  OnnxValue* constant(ValueId id) const {
    const bool is_fixed = id != omitted && constants_[id].is_tensor() && !entries_[id].is_input;
    return is_fixed ? &constants_[id] : nullptr;
  }

  /// The value of a floating 0-d constant.
  std::optional<double> number(ValueId id) const {
    const OnnxValue* const value = constant(id);
    if (value == nullptr || value->rank() != 0 || !is_floating(value->dtype())) return {};
    return value->real();
  }

  /// Each after those that it reads.
  std::vector<ModelNode*> nodes;

 private:
  struct Entry {
    ModelNode* producer = nullptr;
    std::size_t uses = 0;
    bool is_input = false;
  };

  Values& constants_;
  std::vector<Entry> entries_;
};

/// Drops the nodes and the constants that no output depends on.
inline void remove_dead_code(Document& document) {
  std::vector<bool> is_live(document.constants.size());
  for (const ModelPort& input : document.inputs) is_live[input.id] = true;
  for_each_graph(document.main, [&](Graph& graph) {
    for (const ValueId id : graph.outputs) is_live[id] = true;
    std::vector<ModelNode> kept;
    for (; !graph.nodes.empty(); graph.nodes.pop_back()) {
      ModelNode& node = graph.nodes.back();
      if (std::ranges::none_of(node.outputs,
                               [&](ValueId id) { return id != omitted && is_live[id]; }))
        continue;
      for (const ValueId id : reads_of(node)) is_live[id] = true;
      kept.push_back(std::move(node));
    }
    graph.nodes.assign(std::move_iterator(kept.rbegin()), std::move_iterator(kept.rend()));
    std::erase_if(graph.captures, [&](ValueId id) { return !is_live[id]; });
  });
  for (ValueId id = 0; id < is_live.size(); ++id) {
    if (!is_live[id]) document.constants[id] = {};
  }
  std::erase_if(document.initializers, [&](const auto& entry) { return !is_live[entry.second]; });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
