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
#include <weft/core/linkage.hpp>
#include <weft/core/read_observer.hpp>
#include <weft/graph/lent.hpp>
#include <weft/graph/variable.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The Arrays and tensors that a function read while it was traced, besides its arguments. Those
/// that outlive the tracing are its captures, and the trace holds as long as they are unchanged.
class Captures {
 public:
  /// The Captures that this thread's reads go to, if any.
  static inline thread_local constinit Captures* recording = nullptr;

  class Recording {
   public:
    explicit Recording(Captures* captures) : outer_(recording) { start(captures); }
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording() { start(outer_); }

   private:
    static void start(Captures* captures) {
      recording = captures;
      read_observer = captures != nullptr ? &observe : nullptr;
    }
    static void observe(const void* data, const Layout& layout, Index element_bytes,
                        const Lease& lease) {
      if (lease.is_tracked()) recording->add_read({data, layout, element_bytes, lease});
    }

    Captures* outer_;
  };

  WEFT_COMPILED void add(const FateReporter& array, const std::shared_ptr<Variable>& variable);

  /// `copy` holds the bytes that the trace saw.
  WEFT_COMPILED void add(const Lent& tensor, NodePtr copy);

  /// Typed code has used a tensor. Its first values count, and the function's own tensors that are
  /// gone are forgotten at once, so that a loop piles up no copies.
  WEFT_COMPILED void add_read(const Lent& tensor);

  /// The values of these nodes have gone into the trace, or steered it.
  WEFT_COMPILED void add_evaluated(std::span<const NodePtr> roots);

  void set_unrepeatable() { is_repeatable_ = false; }

  /// Ends the recording. For each copy of a tensor that only kernels of `graph` read, returns a
  /// leaf over the tensor itself: calls then see its present values, and have nothing to compare.
  WEFT_COMPILED AddressMap<NodePtr> settle(const std::vector<NodePtr>& graph);

  /// Arrays that are gone by the end of tracing were the function's own.
  WEFT_COMPILED void forget_locals();

  void replace_copies(FunctionRef<NodePtr(const NodePtr&)> replace) {
    for (SeenTensor& tensor : tensors_) {
      if (tensor.copy) tensor.copy = replace(tensor.copy);
    }
  }

  WEFT_COMPILED bool are_unchanged() const;

 private:
  struct SeenArray {
    std::shared_ptr<const Fate> fate;
    std::size_t changes;
    std::shared_ptr<const Variable> variable;
    Variable::History history;
  };

  struct SeenTensor {
    /// Whether the memory is still there, and still that tensor's.
    bool is_in_place() const { return !memory.lease.has_ended() && moves_of(memory) == moves; }
    const void* copied_at() const { return copy ? copy->data()->address : nullptr; }

    Lent memory;
    std::uint64_t moves;
    NodePtr copy;  // Null if calls read the tensor itself.
  };

  static std::uint64_t moves_of(const Lent& tensor) {
    return tensor.lease.record->moves.load(std::memory_order_relaxed);
  }

  std::vector<SeenArray> arrays_;
  std::vector<SeenTensor> tensors_;
  std::vector<SeenTensor> read_;  // By typed code, until `settle`.
  AddressSet seen_;
  AddressSet evaluated_;
  bool is_repeatable_ = true;
};

#ifdef WEFT_DEFINE_PLANNER

WEFT_COMPILED void Captures::add(const FateReporter& array,
                                 const std::shared_ptr<Variable>& variable) {
  const std::shared_ptr<Fate>& fate = array.fate();
  if (!seen_.insert(fate.get())) return;
  arrays_.push_back(
      {fate, fate->changes, variable, variable ? variable->history() : Variable::History{}});
}

WEFT_COMPILED void Captures::add(const Lent& tensor, NodePtr copy) {
  // Nothing tells how long the user's own memory lasts, and views of empty tensors are all alike.
  if (tensor.lease.record->memory == nullptr) return set_unrepeatable();
  tensors_.push_back({tensor, moves_of(tensor), std::move(copy)});
}

WEFT_COMPILED void Captures::add_read(const Lent& tensor) {
  std::erase_if(read_, [](const SeenTensor& seen) { return seen.memory.lease.has_ended(); });
  const auto is_it = [&](const SeenTensor& seen) { return seen.memory == tensor; };
  if (std::none_of(read_.begin(), read_.end(), is_it))
    read_.push_back({tensor, moves_of(tensor), tensor.copied_bytes()});
}

WEFT_COMPILED void Captures::add_evaluated(std::span<const NodePtr> roots) {
  if (tensors_.empty()) return;
  for (const NodePtr& node : pending_nodes(roots)) evaluated_.insert(node.get());
}

WEFT_COMPILED AddressMap<NodePtr> Captures::settle(const std::vector<NodePtr>& graph) {
  tensors_.insert(tensors_.end(), read_.begin(), read_.end());
  read_.clear();
  std::erase_if(tensors_, [](const SeenTensor& tensor) { return !tensor.is_in_place(); });
  AddressSet leaves;
  for (const NodePtr& node : graph) {
    if (!node->op && !evaluated_.contains(node.get())) leaves.insert(node.get());
  }
  AddressMap<NodePtr> borrowed;
  std::vector<SeenTensor> distinct;
  for (SeenTensor& tensor : tensors_) {
    const Lent& memory = tensor.memory;
    if (leaves.contains(tensor.copy.get()) && memory.equals(*tensor.copy->data())) {
      borrowed[tensor.copy.get()] =
          make_leaf(tensor.copy->dtype, {memory.address, memory.layout, {}, {}, true});
      tensor.copy = nullptr;
    }
    const auto is_same = [&](const SeenTensor& other) {
      return other.memory == memory && other.copied_at() == tensor.copied_at();
    };
    if (std::none_of(distinct.begin(), distinct.end(), is_same)) distinct.push_back(tensor);
  }
  tensors_ = std::move(distinct);
  seen_ = {};
  evaluated_ = {};
  return borrowed;
}

WEFT_COMPILED void Captures::forget_locals() {
  std::erase_if(arrays_, [](const SeenArray& array) { return array.fate->is_gone.load(); });
}

WEFT_COMPILED bool Captures::are_unchanged() const {
  for (const SeenArray& array : arrays_) {
    if (array.fate->is_gone || array.fate->changes != array.changes ||
        (array.variable && array.variable->history() != array.history)) {
      return false;
    }
  }
  for (const SeenTensor& tensor : tensors_) {
    if (!tensor.is_in_place() || (tensor.copy && !tensor.memory.equals(*tensor.copy->data())))
      return false;
  }
  return is_repeatable_;
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::graph
