#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/core/read_observer.hpp>
#include <weft/graph/variable.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The memory of a typed operand.
struct Lent {
  const void* address;
  Layout layout;
  Index element_bytes;
  Lease lease;

  Index bytes() const { return layout.size() * element_bytes; }

  /// Calls `visit(piece, position, bytes)` on the contiguous pieces, in row-major order, until it
  /// returns false.
  bool all_pieces(FunctionRef<bool(const std::byte*, Index, std::size_t)> visit) const {
    std::size_t axes = layout.rank();
    Index run = 1;
    for (; axes > 0 && (layout.shape[axes - 1] == 1 || layout.strides[axes - 1] == run); --axes)
      run *= layout.shape[axes - 1];
    Dims index = Dims::filled(axes, 0);
    Index offset = 0;
    for (Index done = 0, size = layout.size(); done < size; done += run) {
      if (!visit(static_cast<const std::byte*>(address) + offset * element_bytes,
                 done * element_bytes, static_cast<std::size_t>(run * element_bytes))) {
        return false;
      }
      for (std::size_t axis = axes; axis-- > 0;) {
        offset += layout.strides[axis];
        if (++index[axis] < layout.shape[axis]) break;
        offset -= layout.strides[axis] * std::exchange(index[axis], 0);
      }
    }
    return true;
  }

  bool equals(const Data& copy) const {
    return all_pieces([&](const std::byte* piece, Index position, std::size_t count) {
      return std::memcmp(piece, static_cast<const std::byte*>(copy.address) + position, count) == 0;
    });
  }

  NodePtr copied_bytes() const {
    const Storage storage(bytes());
    all_pieces([&](const std::byte* piece, Index position, std::size_t count) {
      std::memcpy(static_cast<std::byte*>(storage.memory()) + position, piece, count);
      return true;
    });
    return make_leaf(DType::uint8, {storage.memory(), row_major({bytes()}), storage, {}});
  }

  friend bool operator==(const Lent& a, const Lent& b) {
    return a.address == b.address && a.layout == b.layout && a.element_bytes == b.element_bytes;
  }
};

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

  [[gnu::noinline]] void add(const FateReporter& array, const std::shared_ptr<Variable>& variable) {
    const std::shared_ptr<Fate>& fate = array.fate();
    if (!seen_.insert(fate.get())) return;
    arrays_.push_back(
        {fate, fate->changes, variable, variable ? variable->history() : Variable::History{}});
  }

  /// `copy` holds the bytes that the trace saw.
  void add(const Lent& tensor, NodePtr copy) {
    // Nothing tells how long the user's own memory lasts, or when an empty tensor is filled.
    if (!tensor.lease.is_tracked()) return set_unrepeatable();
    tensors_.push_back({tensor, moves_of(tensor), std::move(copy)});
  }

  /// Typed code has used a tensor. Its first values count, and the function's own tensors that are
  /// gone are forgotten at once, so that a loop piles up no copies.
  void add_read(const Lent& tensor) {
    std::erase_if(read_, [](const SeenTensor& seen) { return seen.memory.lease.has_ended(); });
    const auto is_it = [&](const SeenTensor& seen) { return seen.memory == tensor; };
    if (std::none_of(read_.begin(), read_.end(), is_it))
      read_.push_back({tensor, moves_of(tensor), tensor.copied_bytes()});
  }

  /// The values of these nodes have gone into the trace, or steered it.
  void add_evaluated(std::span<const NodePtr> roots) {
    if (tensors_.empty()) return;
    for (const NodePtr& node : pending_nodes(roots)) evaluated_.insert(node.get());
  }

  void set_unrepeatable() { is_repeatable_ = false; }

  /// Ends the recording. For each copy of a tensor that only kernels of `graph` read, returns a
  /// leaf over the tensor itself: calls then see its present values, and have nothing to compare.
  AddressMap<NodePtr> settle(const std::vector<NodePtr>& graph) {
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

  /// Arrays that are gone by the end of tracing were the function's own.
  void forget_locals() {
    std::erase_if(arrays_, [](const SeenArray& array) { return array.fate->is_gone.load(); });
  }

  void replace_copies(FunctionRef<NodePtr(const NodePtr&)> replace) {
    for (SeenTensor& tensor : tensors_) {
      if (tensor.copy) tensor.copy = replace(tensor.copy);
    }
  }

  bool are_unchanged() const {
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

}  // namespace weft::detail::inline WEFT_ABI::graph
