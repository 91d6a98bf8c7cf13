#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include <weft/graph/captures.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Finds an earlier copy of a tensor, so that a graph which uses the tensor at each step holds it
/// once. A tensor can be written in ways that nothing sees, so the values are compared. The list
/// keeps no copy alive.
class TensorCopies {
 public:
  /// A new leaf with the values of `source`. `copy` makes a leaf in memory of its own.
  static NodePtr leaf(const Lent& source, DType dtype, FunctionRef<NodePtr()> copy) {
    if (source.bytes() < least_shared_bytes) return copy();
    const NodePtr earlier = all().find(source, dtype);
    // Copying gathers strided values far faster than comparing them one by one would.
    NodePtr made = earlier && is_row_major(source.layout) ? nullptr : copy();
    const Lent values =
        made ? Lent{made->data()->address, made->data()->layout, source.element_bytes, {}} : source;
    const bool is_same = earlier && values.equals(*earlier->data());
    if (is_same) made = make_leaf(dtype, *earlier->data());
    if (!made) made = copy();
    all().add(source, made, is_same ? earlier : made);
    return made;
  }

  /// Call this before asking whether anything else holds a node. Afterwards the list cannot hand it
  /// to another thread. Returns whether it was listed.
  static bool withdraw(const Node& node) {
    if (!node.is_listed_copy.load(std::memory_order_relaxed)) return false;
    const std::lock_guard lock(all().mutex_);
    node.is_listed_copy = false;
    return true;
  }

 private:
  /// Below this, the node is larger than its values.
  static constexpr Index least_shared_bytes = 1024;

  struct Entry {
    Layout layout;
    DType dtype;
    /// A growing graph keeps the first alive, and a sliding window the second.
    std::weak_ptr<const Node> oldest;
    std::weak_ptr<const Node> newest;
  };

  static TensorCopies& all() {
    // Never destroyed, since a static object's destructor may make an Array.
    static auto* const instance = new TensorCopies;
    [[maybe_unused]] static const bool survives_forks = lock_during_forks<mutex>();
    return *instance;
  }
  static std::mutex& mutex() { return all().mutex_; }

  Entry* entry_for(const Lent& source, DType dtype) {
    for (auto [entry, end] = entries_.equal_range(source.address); entry != end; ++entry) {
      if (entry->second.layout == source.layout && entry->second.dtype == dtype)
        return &entry->second;
    }
    return nullptr;
  }

  NodePtr find(const Lent& source, DType dtype) {
    const std::lock_guard lock(mutex_);
    const Entry* const entry = entry_for(source, dtype);
    if (entry == nullptr) return nullptr;
    for (const auto* copy : {&entry->oldest, &entry->newest}) {
      if (NodePtr node = copy->lock(); node && node->is_listed_copy) return node;
    }
    return nullptr;
  }

  void add(const Lent& source, const NodePtr& newest, const NodePtr& oldest) {
    const std::lock_guard lock(mutex_);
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

  std::mutex mutex_;
  std::unordered_multimap<const void*, Entry> entries_;
  std::size_t next_sweep_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
