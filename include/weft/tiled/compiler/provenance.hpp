#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <ranges>
#include <span>
#include <unordered_map>
#include <vector>

#include <weft/tiled/compiler/body_copy.hpp>
#include <weft/tiled/labels.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// What a node stands for in the graph that the user built.
struct Lineage {
  const tiled::Label* label = nullptr;
  BodyCopy step = {};
  std::uint64_t origin = 0;  // In and after the steps that stand for many: the node in the body.
  bool is_stack = false;     // It joins the results of a long scan's steps.
};

using Lineages = std::unordered_map<const graph::Node*, Lineage>;

/// Follows labels through the passes over a graph. A rebuilt node keeps its serial, and a new one
/// takes over from the node whose place it has.
class Provenance {
 public:
  Provenance(const tiled::Labels* labels, std::span<const graph::NodePtr> roots) : labels_(labels) {
    for (const graph::NodePtr& root : roots) roots_.push_back(root->serial);
    remember(roots);
  }

  /// Notes what each node reads, before a pass replaces some of that.
  void remember(std::span<const graph::NodePtr> roots) {
    if (labels_ == nullptr && repeated_.empty()) return;
    for (const graph::NodePtr& node : graph::pending_nodes(roots)) {
      const auto [entry, is_new] = inputs_.try_emplace(node->serial);
      if (!is_new) continue;
      for (const graph::NodePtr& input : node->inputs) entry->second.push_back(input->serial);
    }
  }

  /// A copy of the node for that step. Those with one origin are copies of each other.
  graph::NodePtr repeated(const graph::Node& node, BodyCopy step, std::uint64_t origin = 0) {
    return copy_of(node, {own(node.serial).label, step, origin});
  }

  /// Likewise, of the join of that scan's results.
  graph::NodePtr stacked(const graph::Node& node, const graph::Node& scan, BodyCopy step) {
    return copy_of(node, {own(scan.serial).label, step, 0, true});
  }
  bool is_stack(const graph::Node& node) const { return own(node.serial).is_stack; }

  /// What was built since then is another spelling of this node.
  void inherit(tiled::Labels::Moment since, const graph::Node& node) {
    if (is_known(node.serial)) spellings_[since] = {tiled::Labels::now(), own(node.serial)};
  }

  Lineages lineages(std::span<const graph::NodePtr> roots) const {
    Lineages found;
    const auto offer = [&](const graph::Node& node, std::uint64_t former, const Lineage& reader) {
      found.try_emplace(&node, is_known(node.serial) ? own(node.serial)
                               : is_known(former)    ? own(former)
                                                     : Lineage{reader.label});
    };
    for (std::size_t k = 0; k < roots.size(); ++k) offer(*roots[k], roots_[k], {});
    const std::vector<graph::NodePtr> order = graph::inputs_first(roots);
    for (const graph::NodePtr& node : order | std::views::reverse) {
      const Lineage reader = found.at(node.get());
      const auto former = inputs_.find(node->serial);
      for (std::size_t k = 0; k < node->inputs.size(); ++k) {
        const graph::Node& input = *node->inputs[k];
        if (former != inputs_.end()) {
          offer(input, former->second[k], inputs_.contains(input.serial) ? Lineage{} : reader);
        } else if (inputs_.contains(input.serial) || is_known(input.serial)) {
          found.try_emplace(&input, own(input.serial));
        } else {
          found.try_emplace(&input, reader);  // Both are parts of one replacement.
        }
      }
    }
    return found;
  }

 private:
  struct Spelling {
    tiled::Labels::Moment end;
    Lineage lineage;
  };

  graph::NodePtr copy_of(const graph::Node& node, const Lineage& lineage) {
    graph::NodePtr copy = graph::rebuilt_on(node, node.inputs);
    repeated_[copy->serial] = lineage;
    return copy;
  }

  /// Null unless a pass has said what the node stands for.
  const Lineage* noted(std::uint64_t serial) const {
    if (const auto found = repeated_.find(serial); found != repeated_.end()) return &found->second;
    const auto next = spellings_.upper_bound(serial);
    if (next == spellings_.begin() || std::prev(next)->second.end <= serial) return nullptr;
    return &std::prev(next)->second.lineage;
  }
  Lineage own(std::uint64_t serial) const {
    if (const Lineage* const lineage = noted(serial)) return *lineage;
    return {labels_ != nullptr ? labels_->at(serial) : nullptr};
  }
  bool is_known(std::uint64_t serial) const {
    return own(serial).label != nullptr || noted(serial) != nullptr;
  }

  const tiled::Labels* labels_;
  std::vector<std::uint64_t> roots_;
  std::unordered_map<std::uint64_t, std::vector<std::uint64_t>> inputs_;
  std::unordered_map<std::uint64_t, Lineage> repeated_;
  std::map<tiled::Labels::Moment, Spelling> spellings_;  // By their starts.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
