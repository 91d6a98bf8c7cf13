#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/tiled/files/results_json.hpp>
#include <weft/tiled/files/step_groups.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::reports {

/// For use between the quotes of a label, where Graphviz reads both escapes and HTML entities.
inline std::string dot_escaped(std::string_view name) {
  constexpr std::size_t longest = 200;
  const auto utf8 = Json::parse(dumped(name.substr(0, longest))).get<std::string>();
  std::string text;
  for (const char letter : utf8) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += static_cast<unsigned char>(letter) < 0x20 || letter == 0x7F ? ' ' : letter;
    if (letter == '&') text += "amp;";
  }
  return name.size() > longest ? text + "..." : text;
}

/// Tasks and the tensors in DRAM, with an edge wherever one uses what another holds or made.
class TileGraph {
 public:
  static constexpr std::size_t most_tiles = 1000;
  static constexpr std::size_t most_edges = 5000;

  /// A node stands for all the tasks of one operation on `width` cores, or at 0 for one task.
  /// Unless that is the whole chip, it stops once it is no longer legible.
  TileGraph(const Code& code, Index width)
      : code_(code), width_(width), origins_(code.blocks.size()) {
    for (const StepGroup& operation : operations_of(code)) {
      merged_.clear();
      for (std::size_t step = operation.first_step; step < operation.end_step; ++step) {
        if (!is_legible()) return;
        for (const Transfer& transfer : code.steps[step].exchange) follow(transfer);
        for (const Task& task : code.steps[step].tasks) follow(task, code.steps[step]);
        for (const Transfer& transfer : code.steps[step].background) follow(transfer);
      }
    }
  }

  bool is_legible() const {
    return width_ >= code_.chip.cores() ||
           (nodes_.size() - in_dram_.size() <= most_tiles && edges_.size() <= most_edges);
  }

  std::string text() const {
    std::string text =
        join("digraph tiles {\n  label=\"", dot_escaped(code_.chip.name),
             width_ == 0 ? ": a box is a task" : ": a box merges an operation's tasks",
             "\";\n  labelloc=t;\n  edge [color=gray40];\n"
             "  node [shape=box, style=filled, fontname=Helvetica];\n");
    for (std::size_t id = 0; id < nodes_.size(); ++id)
      text += join("  n", id, " [", attributes_of(nodes_[id]), "];\n");
    for (const auto& [from, to] : edges_) text += join("  n", from, " -> n", to, ";\n");
    return text + "}\n";
  }

 private:
  struct Node {
    std::string_view name;
    Core first_core;
    Core last_core;
    Index tasks = 0;
  };

  static std::string attributes_of(const Node& node) {
    const std::string label = "label=\"" + dot_escaped(node.name);
    if (node.first_core == dram) return label + "\", shape=cylinder, fillcolor=gray92";
    // Hues a golden angle apart, in thousandths, so that neighbours differ most.
    const std::string hue = join(1000 + (node.first_core * 382 + 580) % 997).substr(1);
    return join(label, "\\n",
                node.first_core == node.last_core
                    ? join("core ", node.first_core)
                    : join("cores ", node.first_core, "-", node.last_core),
                node.tasks > 1 ? join(", ", node.tasks, " tasks") : "", "\", fillcolor=\"0.", hue,
                " 0.4 1\"");
  }

  Id node_in(std::map<Index, Id>& known, Index key, const Node& node) {
    const auto [entry, is_new] = known.try_emplace(key, static_cast<Id>(nodes_.size()));
    if (is_new) nodes_.push_back(node);
    return entry->second;
  }

  Id tensor_node(const MemoryBlock& block) {
    return node_in(in_dram_, block.tensor, {code_.tensors[block.tensor].name, dram, dram});
  }

  void connect(const std::vector<Id>& origins, Id node) {
    for (const Id origin : origins) {
      if (origin != node) edges_.emplace(origin, node);
    }
  }

  void follow(const Transfer& transfer) {
    const MemoryBlock& source = code_.blocks[transfer.source.block];
    std::vector<Id> carried = origins_[transfer.source.block];
    if (source.core == dram) carried = {tensor_node(source)};
    const auto deliver = [&](Id block) {
      if (code_.blocks[block].core == dram)
        return connect(carried, tensor_node(code_.blocks[block]));
      std::vector<Id>& origins = origins_[block];
      for (const Id origin : carried) {
        const auto place = std::ranges::lower_bound(origins, origin);
        if (place == origins.end() || *place != origin) origins.insert(place, origin);
      }
    };
    deliver(transfer.target.block);
    std::ranges::for_each(transfer.also, deliver);
  }

  void follow(const Task& task, const Superstep& step) {
    if (width_ == 0) merged_.clear();
    const std::string& name = width_ == 0 ? code_.kernels[task.kernel].name : step.name;
    const Id id =
        node_in(merged_, width_ == 0 ? 0 : task.core / width_, {name, task.core, task.core});
    Node& node = nodes_[id];
    node.first_core = std::min(node.first_core, task.core);
    node.last_core = std::max(node.last_core, task.core);
    node.tasks += step.repeats;
    for (const Id block : task.reads) connect(origins_[block], id);
    for (const Id block : task.writes) origins_[block] = {id};
  }

  const Code& code_;
  Index width_;
  std::vector<Node> nodes_;
  std::set<std::pair<Id, Id>> edges_;
  std::vector<std::vector<Id>> origins_;  // The nodes whose data each block in SRAM holds, sorted.
  std::map<Index, Id> in_dram_;           // By tensor.
  std::map<Index, Id> merged_;            // The current operation's nodes, by group of cores.
};

/// The most detailed graph that Graphviz can lay out and a person can read.
inline TileGraph legible_tile_graph(const Code& code) {
  for (Index width = 0;; width = std::max<Index>(1, 2 * width)) {
    if (TileGraph graph(code, width); graph.is_legible()) return graph;
  }
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::reports
