#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/core/process_wide.hpp>
#include <weft/graph/node.hpp>
#include <weft/ops/markers.hpp>

// A loop that reads only a loss never evaluates its state, so each turn would compute all earlier
// turns again. Once evaluations repeat each other's work like that, they keep the values in between
// that something still waits for. Unlike a node's data, those go again when nothing does.
namespace weft::detail::inline WEFT_ABI::graph {

class KeptValues {
 public:
  static std::shared_ptr<const KnownValue> of(const Node& node) {
    if (!node.has_kept_value.load(std::memory_order_relaxed)) return nullptr;
    const ProcessWide<List> lock;
    return node.kept_value;
  }

  static void add(const NodePtr& node, KnownValue value) {
    auto kept = std::make_shared<const KnownValue>(std::move(value));
    const ProcessWide<List> list;
    list->nodes.emplace_back(node);
    list->added_bytes += bytes_of(*node);
    node->kept_value.swap(kept);
    node->has_kept_value = true;
  }

  static void drop(const Node& node) {
    if (!node.has_kept_value.exchange(false)) return;
    std::shared_ptr<const KnownValue> dropped;
    const ProcessWide<List> lock;
    node.kept_value.swap(dropped);
  }

  /// Drops what nothing waits for. It looks only when there is half as much again as it left.
  static void sweep() {
    std::vector<std::weak_ptr<const Node>> nodes;
    {
      const ProcessWide<List> list;
      if (2 * list->added_bytes < list->left_bytes) return;
      nodes.swap(list->nodes);
      list->added_bytes = list->left_bytes = 0;
    }
    Index bytes = 0;
    std::erase_if(nodes, [&](const std::weak_ptr<const Node>& entry) {
      const NodePtr node = entry.lock();
      if (!node) return true;
      if (waiting_for(node) <= 0) drop(*node);
      if (node->has_kept_value) bytes += bytes_of(*node);
      return !node->has_kept_value;
    });
    const ProcessWide<List> list;
    list->nodes.insert(list->nodes.end(), nodes.begin(), nodes.end());
    list->left_bytes += bytes;
  }

  /// How many Arrays, and readers that were never computed, hold it besides the caller.
  static long waiting_for(const NodePtr& node) {
    return node.use_count() - 1 - node->computed_readers.load(std::memory_order_relaxed);
  }

 private:
  struct List {
    std::vector<std::weak_ptr<const Node>> nodes;
    Index added_bytes = 0;
    Index left_bytes = 0;
  };

  static Index bytes_of(const Node& node) {
    return node.shape().product() * info_of(node.dtype).size + Index{sizeof(KnownValue)};
  }
};

/// What one evaluation takes from earlier ones, and leaves to later ones.
class Reuse {
 public:
  /// The nodes that evaluating `roots` involves, down to those that have data or a kept value.
  std::vector<NodePtr> pending_nodes(std::span<const NodePtr> roots) {
    return inputs_first(roots, [&](const Node& node) {
      if (node.data() != nullptr || found_.contains(&node)) return true;
      std::shared_ptr<const KnownValue> kept = KeptValues::of(node);
      return kept && (found_[&node] = std::move(kept));
    });
  }

  bool found_any() const { return !found_.empty(); }

  const KnownValue* found(const Node& node) const { return found_.value_or(&node, nullptr).get(); }

  /// The nodes of `order` to keep, besides the `targets` that get data.
  std::vector<NodePtr> choose(const std::vector<NodePtr>& order, std::span<const NodePtr> targets) {
    std::vector<std::uint64_t> earlier;
    Index largest_repeated = 0;
    bool insists_in_place = false;
    for (const NodePtr& node : order) {
      if (node->data() != nullptr) continue;
      const std::uint64_t first = node->first_evaluation.load(std::memory_order_relaxed);
      if (first == 0) {
        new_.push_back(node.get());
      } else {
        if (earlier.size() < evaluations_of_a_loop &&
            std::count(earlier.begin(), earlier.end(), first) == 0)
          earlier.push_back(first);
        largest_repeated = std::max(largest_repeated, node->shape().product());
      }
      insists_in_place |= node->is<ops::InPlace>();  // A kept value cannot be overwritten.
    }
    if (insists_in_place || (!found_any() && earlier.size() < evaluations_of_a_loop)) return {};

    AddressMap<long> readers;
    for (const Node* node : new_) {
      for (const NodePtr& input : node->inputs) ++readers[input.get()];
    }
    std::vector<NodePtr> chosen;
    for (const NodePtr& node : order) {
      // What is far larger than the loop's state may be a map that was never to be stored.
      if (can_be_kept(*node) && node->shape().product() <= 2 * largest_repeated &&
          KeptValues::waiting_for(node) > readers[node.get()] &&
          std::find(targets.begin(), targets.end(), node) == targets.end()) {
        chosen.push_back(node);
      }
    }
    return chosen;
  }

  /// After the run.
  void mark_computed() const {
    static constinit std::atomic<std::uint64_t> evaluations{0};
    const std::uint64_t number = ++evaluations;
    for (const Node* node : new_) {
      std::uint64_t never = 0;
      if (!node->first_evaluation.compare_exchange_strong(never, number)) continue;
      for (const NodePtr& input : node->inputs)
        input->computed_readers.fetch_add(1, std::memory_order_relaxed);
    }
  }

 private:
  /// Work that stems from this many evaluations is a chain, not one value that is read again.
  static constexpr std::size_t evaluations_of_a_loop = 3;

  bool can_be_kept(const Node& node) const {
    using Kind = Operator::Kind;
    if (node.data() != nullptr || found_.contains(&node) || !node.shape_known) return false;
    if (node.is(Kind::view)) return node.shape().product() <= node.inputs[0]->shape().product();
    return !node.is(Kind::constant) && !node.is(Kind::custom) && !node.is(Kind::assignment);
  }

  AddressMap<std::shared_ptr<const KnownValue>> found_;
  std::vector<const Node*> new_;  // Never computed before. The evaluation's targets hold them.
};

}  // namespace weft::detail::inline WEFT_ABI::graph
