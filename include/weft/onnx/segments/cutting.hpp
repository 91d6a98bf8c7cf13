#pragma once

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <weft/onnx/segments/segment.hpp>

// Cuts a model before each product with a weight, which reads its operand from memory anyway, and
// before each join with a cache, which parts what follows the cache's length from what does not.
// The most of these *barriers* on any path to a node is its *level*, and each level is a segment.
// So the cuts do not depend on the order of the nodes in the file.
namespace weft::detail::inline WEFT_ABI::onnx {

inline bool has_open_extent(const OnnxPort& port) {
  return !port.shape ||
         std::ranges::any_of(*port.shape, [](const OnnxExtent& extent) { return !extent.value; });
}

class Cutting {
 public:
  /// `outputs` has the ValueId of each of the document's. Optional inputs count as their defaults.
  Cutting(const Document& document, std::span<const ModelNode* const> nodes,
          std::span<const ValueId> outputs)
      : facts_(document.constants.size()) {
    for (ValueId id = 0; id < facts_.size(); ++id)
      facts_[id].is_fixed = facts_[id].is_constant = document.constants[id].is_tensor();
    for (const ModelPort& input : document.inputs)
      facts_[input.id].may_grow = has_open_extent(input.declared);
    for (const ValueId id : outputs) facts_[id].is_output = true;
    for (const ModelNode* const node : nodes | std::views::reverse) {
      if (node->is("Identity") && node->input(0) != omitted && gives_output(*node))
        facts_[node->inputs[0]].is_output = true;
    }

    for (const ModelNode* const node : nodes) place_early(*node);
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      Facts& output = facts_[outputs[port]];
      output.read_at.insert(output.level);
      segments[output.level].outputs.push_back({outputs[port], port});
    }
    for (const ModelNode* const node : nodes | std::views::reverse) place_late(*node);
    for (Segment& segment : segments) std::ranges::reverse(segment.nodes);
    std::erase_if(segments, [](const Segment& s) { return s.nodes.empty() && s.outputs.empty(); });
    connect();
  }

  Segments segments{1};
  bool has_cache = false;

 private:
  struct Facts {
    bool is_constant = false;
    bool is_fixed = false;  // It is computed from constants alone.
    bool may_grow = false;
    bool is_output = false;
    bool follows_barrier = false;  // By its values, and not only by their shape.
    bool is_pinned = false;        // Its node stays at the earliest level.
    std::size_t level = 0;
    std::set<std::size_t> read_at;
  };

  static std::vector<ValueId> given(std::vector<ValueId> ids) {
    std::erase(ids, omitted);
    return ids;
  }

  bool gives_output(const ModelNode& node) const {
    return std::ranges::any_of(given(node.outputs),
                               [&](ValueId id) { return facts_[id].is_output; });
  }

  bool is_product_with_weight(const ModelNode& node) const {
    const auto names = [&](const char* word) { return node.op.find(word) != std::string::npos; };
    const ValueId weight = node.input(node.is("QLinearMatMul") ? 3 : 1);
    return (names("MatMul") || names("Gemm")) && weight != omitted && facts_[weight].is_fixed;
  }

  bool joins_cache(const ModelNode& node) const {
    const ValueId past = node.is("Concat")      ? node.input(0)
                         : node.is("Attention") ? node.input(4)
                                                : omitted;
    return past != omitted && facts_[past].may_grow && gives_output(node);
  }

  void place_early(const ModelNode& node) {
    Facts made{.is_fixed = is_pure(node), .read_at = {}};
    for (const ValueId id : reads_of(node)) {
      made.is_fixed &= facts_[id].is_fixed;
      made.is_pinned |= facts_[id].follows_barrier;
      made.level = std::max(made.level, facts_[id].level);
    }
    const bool is_cache = joins_cache(node) && made.is_pinned;
    has_cache |= is_cache;
    if (!made.is_fixed && (is_cache || is_product_with_weight(node))) {
      made.is_pinned = true;
      segments.resize(std::max(segments.size(), ++made.level + 1));
    }
    made.follows_barrier = made.is_pinned && !node.is("Shape") && !node.is("Size");
    for (const ValueId id : given(node.outputs)) {
      made.is_output = facts_[id].is_output;
      facts_[id] = made;
    }
  }

  /// Shape arithmetic and the like moves to its readers, if those are in one segment. Each reader
  /// repeats what all plans share anyway, and broadcasts, which must not reach memory.
  void place_late(const ModelNode& node) {
    std::set<std::size_t> levels;
    const Facts* made = nullptr;
    for (const ValueId id : given(node.outputs)) {
      made = &facts_[id];
      levels.insert(made->read_at.begin(), made->read_at.end());
    }
    if (made == nullptr || levels.empty()) return;
    if (!made->is_fixed && !node.is("Expand") && (made->is_pinned || levels.size() > 1))
      levels = {made->level};
    for (const std::size_t level : levels) segments[level].nodes.push_back(&node);
    for (const ValueId id : reads_of(node)) facts_[id].read_at.insert(levels.begin(), levels.end());
  }

  void connect() {
    std::set<ValueId> read_later;
    for (Segment& segment : segments | std::views::reverse) {
      std::set<ValueId> seen;
      std::vector<ValueId> reads;
      const auto read = [&](ValueId id) {
        if (!facts_[id].is_constant && seen.insert(id).second) reads.push_back(id);
      };
      for (const ModelNode* const node : segment.nodes) {
        std::ranges::for_each(reads_of(*node), read);
        for (const ValueId id : given(node->outputs)) {
          seen.insert(id);
          if (read_later.contains(id)) segment.passed_on.push_back(id);
        }
      }
      for (const Segment::Output& output : segment.outputs) read(output.id);
      for (const ValueId id : reads) segment.inputs.push_back({id, read_later.insert(id).second});
    }
  }

  std::vector<Facts> facts_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
