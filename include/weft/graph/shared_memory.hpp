#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/graph/node.hpp>
#include <weft/graph/planning/workspace.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// What all plans of one function or model share, so that many shapes take the memory of one.
class SharedMemory {
 public:
  /// A leaf with the values of `leaf`, in the memory of an equal constant if a trace has one.
  NodePtr constant(const NodePtr& leaf) {
    const Data& data = *leaf->data();
    const Index bytes = data.layout.size() * info_of(leaf->dtype).size;
    if (bytes < least_shared_bytes) return leaf;
    const std::lock_guard lock(mutex_);
    for (auto [entry, end] = constants_.equal_range(bytes); entry != end; ++entry) {
      NodePtr other = entry->second.lock();
      if (other && other->dtype == leaf->dtype && other->shape() == leaf->shape() &&
          (other->data()->address == data.address ||
           std::memcmp(other->data()->address, data.address, static_cast<std::size_t>(bytes)) ==
               0)) {
        return other;
      }
    }
    if (constants_.size() >= next_sweep_) {
      std::erase_if(constants_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * constants_.size() + 8;
    }
    // A node that no Array has, and that therefore keeps its memory from being donated.
    NodePtr own = make_leaf(leaf->dtype, data);
    constants_.emplace(bytes, own);
    return own;
  }

  /// A workspace for the length of one run.
  class Loan {
   public:
    explicit Loan(SharedMemory& lender) : lender_(lender) {
      const std::lock_guard lock(lender.mutex_);
      if (lender.idle_.empty()) {
        lender.idle_.reserve(++lender.workspaces_);
        workspace = std::make_unique<Workspace>();
      } else {
        workspace = std::move(lender.idle_.back());
        lender.idle_.pop_back();
      }
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      const std::lock_guard lock(lender_.mutex_);
      lender_.idle_.push_back(std::move(workspace));  // There is room for it.
    }

    std::unique_ptr<Workspace> workspace;

   private:
    SharedMemory& lender_;
  };

 private:
  static constexpr Index least_shared_bytes = 1024;

  std::mutex mutex_;
  std::unordered_multimap<Index, std::weak_ptr<const Node>> constants_;  // By size.
  std::size_t next_sweep_ = 0;
  std::vector<std::unique_ptr<Workspace>> idle_;
  std::size_t workspaces_ = 0;  // As many as plans have run at once.
};

}  // namespace weft::detail::inline WEFT_ABI::graph
