#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>

#include <weft/graph/node.hpp>

// What lets others follow an Array variable: deferred assignments, and traces that captured it.
namespace weft::detail::inline WEFT_ABI::graph {

/// An Array variable that a deferred assignment will give a new value, perhaps on another thread.
class Variable {
 public:
  Variable(NodePtr node, const void* address) : node_(std::move(node)), address_(address) {}

  NodePtr get() const {
    const std::lock_guard lock(mutex_);
    return node_;
  }
  /// Plain assignment.
  void set(NodePtr node) {
    const std::lock_guard lock(mutex_);
    replace(node);
    ++history_.rebinds;
  }
  /// What a deferred assignment does.
  void store(NodePtr leaf) {
    const std::lock_guard lock(mutex_);
    replace(leaf);
    ++history_.stores;
  }

  struct History {
    std::size_t rebinds = 0;
    std::size_t stores = 0;

    friend bool operator==(const History&, const History&) = default;
  };
  History history() const {
    const std::lock_guard lock(mutex_);
    return history_;
  }

 private:
  /// Leaves the old node in `next`, to be freed outside the lock.
  void replace(NodePtr& next) {
    node_.swap(next);
    if (!next || next == node_) return;
    next->replaced_in = address_;
    next->replaced_at = next_serial.fetch_add(1, std::memory_order_relaxed);
  }

  mutable std::mutex mutex_;
  NodePtr node_;
  const void* address_;  // Of the Array. Only ever compared.
  History history_;
};

/// What has become of one Array object, for traces that may outlive it.
struct Fate {
  std::atomic<std::size_t> changes{0};
  std::atomic<bool> is_gone{false};
};

/// The part of an Array that reports its Fate. It has none until a trace reads it.
class FateReporter {
 public:
  FateReporter() = default;
  FateReporter(const FateReporter&) = delete;
  FateReporter& operator=(const FateReporter&) = delete;
  ~FateReporter() {
    if (const Held* const held = held_.load(std::memory_order_acquire)) report_end(held);
  }

  /// Several threads may trace with one Array.
  const std::shared_ptr<Fate>& fate() const {
    const Held* held = held_.load(std::memory_order_acquire);
    if (held != nullptr) return *held;
    auto fresh = std::make_unique<const Held>(std::make_shared<Fate>());
    return held_.compare_exchange_strong(held, fresh.get()) ? *fresh.release() : *held;
  }

  void report_change() const noexcept {
    if (const Held* const held = held_.load(std::memory_order_acquire)) ++(*held)->changes;
  }

 private:
  using Held = std::shared_ptr<Fate>;

  [[gnu::noinline]] static void report_end(const Held* held) noexcept {
    (*held)->is_gone = true;
    delete held;
  }

  mutable std::atomic<const Held*> held_{nullptr};
};

}  // namespace weft::detail::inline WEFT_ABI::graph
