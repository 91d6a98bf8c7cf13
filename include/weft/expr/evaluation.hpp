#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/core/read_observer.hpp>
#include <weft/expr/leaves.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/plan/execute.hpp>
#include <weft/rules/pattern.hpp>

namespace weft::detail::inline WEFT_ABI {

/// One evaluation of typed statements: its schedule, and the bookkeeping of planning that does
/// not depend on the expressions' types. An ordinary one never touches the heap.
class Evaluation {
  OffStack<std::array<std::byte, 4 * Temporaries::heap_threshold>> first_block_;

 public:
  /// An assignment inside the current statement's right side.
  struct NestedWrite {
    std::uint64_t id;
    Value destination;
    bool started = false;
    const Value* written = nullptr;
  };

  /// A tensor that takes a new shape. It gets its new storage when all kernels have run.
  struct Resize {
    const void* tensor;
    Lease old_storage;
    void* pending;
    void (*commit)(void* pending);
  };

  /// A node that the current statement may hold more than once.
  struct Repeat {
    const void* node;
    const void* type;
    Index uses = 0;
    const Value* value = nullptr;
  };

  [[gnu::always_inline]] Evaluation() = default;
  [[gnu::always_inline]] ~Evaluation() = default;
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;

  /// The memory of a leaf, a tensor or a view, which a statement is about to use.
  template <class X>
  [[gnu::noinline]] Value memory(const X& leaf) {
    using T = typename X::value_type;
    constexpr std::size_t rank = X::rank;
    if constexpr (NumberLeaf<X>) {
      return Value::scalar(leaf.value);
    } else {
      if (is_watched) [[unlikely]]
        report(leaf);
      auto* const axes = schedule.arena.room_for<Index>(2 * rank);
      const Shape<rank> shape = leaf.shape(), strides = leaf.strides();
#pragma GCC unroll 16
      for (std::size_t axis = 0; axis != rank; ++axis) {
        axes[axis] = shape[axis];
        axes[rank + axis] = strides[axis];
      }
      const auto origin = reinterpret_cast<Index>(leaf.data());
      const Index count = element_count(shape);
      if constexpr (AnyView<X>) {
        const auto low = reinterpret_cast<Index>(Access::backing(leaf).begin);
        const Index high = low + Access::backing(leaf).size * size_of<T>;
        return {&dtype_of<T>, nullptr, origin,
                low,          high,    axes,
                count,        rank,    is_row_major(shape, strides)};
      } else {
        if constexpr (BorrowedLeaf<X>) leaf.lease.check();
        return {&dtype_of<T>, nullptr, origin, origin, origin + count * size_of<T>,
                axes,         count,   rank,   true};
      }
    }
  }

  /// Operands are read from left to right, so one that a later assignment overwrites is copied.
  [[gnu::noinline]] Value as_of_now(const Value& value) {
    for (const NestedWrite& write : nested_writes) {
      if (!write.started && may_overlap(value, write.destination)) {
        return schedule.copied(value, {"a later assignment overwrites it"});
      }
    }
    return value;
  }

  /// What `write` wrote must also outlast an assignment around it, since it may be used again.
  [[gnu::noinline]] void finish(NestedWrite& write, Value value) {
    for (const NestedWrite& other : nested_writes) {
      if (&other != &write && other.written == nullptr && may_overlap(value, other.destination))
        value = schedule.copied(value, {"a later assignment overwrites it"});
    }
    write.written = &kept_for_reuse(value);
  }

  [[gnu::noinline]] void add_resize(const Resize& resize) {
    resizes.push_back(schedule.arena, resize);
    is_watched = true;
  }

  NestedWrite* nested_write(std::uint64_t id) const {
    for (NestedWrite& write : nested_writes) {
      if (write.id == id) return &write;
    }
    return nullptr;
  }

  /// The entry for the nodes of this `type` that `same` finds equal to `node`.
  using Same = bool (*)(const void*, const void*);
  [[gnu::noinline]] Repeat& repeat(const void* node, const void* type, Same same) {
    for (Repeat* entry : repeats) {
      if (entry->type == type && same(entry->node, node)) return *entry;
    }
    return *repeats.push_back(schedule.arena, &schedule.keep<Repeat>(Repeat{node, type}));
  }
  [[gnu::noinline]] const Value& kept_for_reuse(const Value& value) {
    if (value.buffer != nullptr) value.buffer->unplanned_reads = 1;
    return schedule.keep<Value>(value);
  }
  /// After a write, an equal expression may have another value.
  void forget_values() const {
    for (Repeat* entry : repeats) entry->value = nullptr;
  }

  [[gnu::always_inline]] void optimise() {
    if (pick_first != nullptr) pick_first(schedule);
    if (read_pieces != nullptr) read_pieces(schedule);
    if (merge != nullptr && schedule.stages.size() > 1) merge(schedule);
    if (is_small_work(schedule) && !schedule.will_be_described) return;
    if (attach_epilogues != nullptr) attach_epilogues(schedule);
    if (share_passes != nullptr && share_passes(schedule)) schedule.fired(*sharing_rule);
  }

  [[gnu::noinline]] void run() {
    optimise();
    execute(schedule);
    for (const Resize& resize : resizes) resize.commit(resize.pending);
  }

  Schedule schedule{*first_block_};
  ArenaList<NestedWrite> nested_writes;
  ArenaList<Resize> resizes;
  ArenaList<Repeat*> repeats;
  Index result_size = 0;  // Of the current statement, if anything in it may repeat.
  bool is_watched = read_observer != nullptr;  // Or there are resizes.

  // Planning switches each pass on when it meets a node that can use it, so a program compiles only
  // the passes that it needs.
  void (*pick_first)(Schedule&) = nullptr;
  void (*read_pieces)(Schedule&) = nullptr;
  void (*merge)(Schedule&) = nullptr;
  void (*attach_epilogues)(Schedule&) = nullptr;
  bool (*share_passes)(Schedule&) = nullptr;
  const std::string_view* sharing_rule = nullptr;  // The last that asked for shared passes.

 private:
  template <class X>
  [[gnu::cold, gnu::noinline]] void report(const X& leaf) const {
    [[maybe_unused]] constexpr Index size = size_of<typename X::value_type>;
    if constexpr (AnyTensor<X>) {
      report(held(leaf));
    } else if constexpr (AnyView<X>) {
      report(leaf.data(), {leaf.shape(), leaf.strides()}, size, Access::backing(leaf).lease,
             nullptr);
    } else if constexpr (BorrowedLeaf<X>) {
      report(leaf.data(), {leaf.shape(), leaf.strides()}, size, leaf.lease, leaf.data());
    }
  }

  /// If a tensor lent the memory whole, `tensor` is `data` again.
  [[gnu::cold, gnu::noinline]] void report(const void* data, const Layout& layout, Index size,
                                           const Lease& lease, const void* tensor) const {
    lease.check();
    if (read_observer != nullptr) read_observer(data, layout, size, lease);
    for (const Resize& resize : resizes) {
      if (resize.tensor == tensor ||
          (lease.is_tracked() && lease.record == resize.old_storage.record)) {
        fail("run: a tensor of shape ", layout.shape, " is used after an earlier assignment ",
             "resizes it; give it its final shape first, or run the assignments separately");
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ABI
