#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <unordered_map>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/core/process_wide.hpp>
#include <weft/graph/lent.hpp>

// Finds an earlier copy of a tensor, so that a graph which uses the tensor at each step holds it
// once. A tensor can be written in ways that nothing sees, so the values are compared.
namespace weft::detail::inline WEFT_ABI::graph {

/// A new leaf with the values of `source`. `copy` makes a leaf in memory of its own.
WEFT_COMPILED NodePtr shared_copy(const Lent& source, DType dtype, FunctionRef<NodePtr()> copy);

/// Call this before asking whether anything else holds a node. Afterwards `shared_copy` cannot hand
/// it to another thread. Returns whether it was listed.
WEFT_COMPILED bool withdraw_copy(const Node& node);

#ifdef WEFT_DEFINE_PLANNER

/// It keeps no copy alive.
class TensorCopies {
 public:
  NodePtr find(const Lent& source, DType dtype) {
    const Entry* const entry = entry_for(source, dtype);
    if (entry == nullptr) return nullptr;
    for (const auto* copy : {&entry->oldest, &entry->newest}) {
      if (NodePtr node = copy->lock(); node && node->is_listed_copy) return node;
    }
    return nullptr;
  }

  void add(const Lent& source, const NodePtr& newest, const NodePtr& oldest) {
    newest->is_listed_copy = true;
    Entry entry{source.layout, newest->dtype, oldest, newest};
    if (Entry* const present = entry_for(source, newest->dtype)) {
      *present = std::move(entry);
      return;
    }
    if (entries_.size() >= next_sweep_) {
      std::erase_if(entries_, [](const auto& each) {
        return each.second.oldest.expired() && each.second.newest.expired();
      });
      next_sweep_ = 2 * entries_.size() + 8;
    }
    entries_.emplace(source.address, std::move(entry));
  }

 private:
  struct Entry {
    Layout layout;
    DType dtype;
    /// A growing graph keeps the first alive, and a sliding window the second.
    std::weak_ptr<const Node> oldest;
    std::weak_ptr<const Node> newest;
  };

  Entry* entry_for(const Lent& source, DType dtype) {
    for (auto [entry, end] = entries_.equal_range(source.address); entry != end; ++entry) {
      if (entry->second.layout == source.layout && entry->second.dtype == dtype)
        return &entry->second;
    }
    return nullptr;
  }

  std::unordered_multimap<const void*, Entry> entries_;
  std::size_t next_sweep_ = 0;
};

WEFT_COMPILED NodePtr shared_copy(const Lent& source, DType dtype, FunctionRef<NodePtr()> copy) {
  constexpr Index least_shared_bytes = 1024;  // Below this, the node is larger than its values.
  if (source.bytes() < least_shared_bytes) return copy();
  const NodePtr earlier = ProcessWide<TensorCopies>()->find(source, dtype);
  // Copying gathers strided values far faster than comparing them one by one would.
  NodePtr made = earlier && is_row_major(source.layout) ? nullptr : copy();
  const Lent values =
      made ? Lent{made->data()->address, made->data()->layout, source.element_bytes, {}} : source;
  const bool is_same = earlier && values.equals(*earlier->data());
  if (is_same) made = make_leaf(dtype, *earlier->data());
  if (!made) made = copy();
  ProcessWide<TensorCopies>()->add(source, made, is_same ? earlier : made);
  return made;
}

WEFT_COMPILED bool withdraw_copy(const Node& node) {
  if (!node.is_listed_copy.load(std::memory_order_relaxed)) return false;
  const ProcessWide<TensorCopies> lock;
  node.is_listed_copy = false;
  return true;
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::graph
