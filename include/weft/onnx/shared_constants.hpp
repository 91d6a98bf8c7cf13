#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_set>

#include <weft/onnx/value.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// What is built from a model's constants alone, such as dequantized weights. Every plan gets the
/// same lazy Arrays, so they are computed and held once however many shapes the model meets.
class SharedConstants {
 public:
  explicit SharedConstants(const Values& constants) { learn(constants); }

  /// The result of `make`, which may read nothing but `operands`. `key` tells it from other work.
  Values get(const void* key, const Values& operands, FunctionRef<Values()> make) {
    std::unique_lock lock(mutex_);
    const auto found = entries_.find(key);
    if (found != entries_.end() && std::ranges::equal(found->second.operands, operands, is_same))
      return found->second.results;
    const bool keeps =
        found == entries_.end() && std::ranges::all_of(operands, [&](const OnnxValue& operand) {
          return operand.is_absent() || known_.contains(node_of(operand));
        });
    lock.unlock();
    Values results = make();
    if (!keeps) return results;
    lock.lock();
    const Values& kept = entries_.try_emplace(key, Entry{operands, results}).first->second.results;
    learn(kept);
    return kept;
  }

 private:
  struct Entry {
    Values operands;
    Values results;
  };

  static const graph::Node* node_of(const OnnxValue& value) {
    return value.is_tensor() ? graph::Handle::node(value.stored()).get() : nullptr;
  }

  static bool is_same(const OnnxValue& a, const OnnxValue& b) {
    return a.is_absent() == b.is_absent() && node_of(a) == node_of(b) && a.type() == b.type() &&
           a.order() == b.order();
  }

  void learn(const Values& values) {
    for (const OnnxValue& value : values) {
      if (value.is_tensor()) known_.insert(node_of(value));
    }
  }

  std::mutex mutex_;
  std::unordered_set<const graph::Node*> known_;  // The model or an entry keeps each one alive.
  std::map<const void*, Entry> entries_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
