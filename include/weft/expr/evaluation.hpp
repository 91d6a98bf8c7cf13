#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include <weft/core/read_observer.hpp>
#include <weft/plan/execute.hpp>

namespace weft::detail::inline WEFT_ISA {

/// One evaluation of typed statements: its schedule, and the bookkeeping of planning that does
/// not depend on the expressions' types.
class Evaluation {
 public:
  /// A pass, with the rule it carries out. Planning switches each on when it meets a node that the
  /// rule matches, so a program compiles only the passes it can use.
  struct Pass {
    std::string_view rule;
    bool (*run)(Schedule&) = nullptr;
  };

  /// An assignment inside the current statement's right side.
  struct NestedWrite {
    std::uint64_t id;
    Value destination;
    bool started = false;
    std::optional<Value> written = {};
  };

  /// A tensor that takes a new shape. It gets its new storage when all kernels have run.
  struct Resize {
    const void* tensor;
    Lease old_storage;
    void* pending;
    void (*commit)(void* pending);
  };

  [[gnu::noinline]] Evaluation() = default;
  [[gnu::noinline]] ~Evaluation() = default;
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;

  /// Memory that a statement is about to use. If a tensor lent it whole, `tensor` is `data` again.
  [[gnu::noinline]] Value memory(const ElementInfo& dtype, const void* data, const Dims& shape,
                                 const Dims& strides, const Lease& lease,
                                 const void* tensor) const {
    lease.check();
    if (read_observer != nullptr) read_observer(data, {shape, strides}, dtype.size, lease);
    for (const Resize& resize : resizes) {
      if (resize.tensor == tensor ||
          (lease.is_tracked() && lease.record == resize.old_storage.record)) {
        fail("run: a tensor of shape ", shape, " is used after an earlier assignment resizes it; ",
             "give it its final shape first, or run the assignments separately");
      }
    }
    return {&dtype, nullptr, static_cast<std::byte*>(const_cast<void*>(data)), {shape, strides}};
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
  [[gnu::noinline]] Value kept_from_other_writes(const Value& value, const NestedWrite& write) {
    for (const NestedWrite& other : nested_writes) {
      if (&other != &write && !other.written && may_overlap(value, other.destination)) {
        return schedule.copied(value, {"a later assignment overwrites it"});
      }
    }
    return value;
  }

  NestedWrite* nested_write(std::uint64_t id) {
    for (NestedWrite& write : nested_writes) {
      if (write.id == id) return &write;
    }
    return nullptr;
  }

  /// The value of an earlier node of the same `type` that `same` finds equal to `node`.
  using Same = bool (*)(const void*, const void*);
  [[gnu::noinline]] const Value* known(const void* node, Same same, const void* type) const {
    for (const Known* entry = known_; entry != nullptr; entry = entry->earlier) {
      if (entry->type == type && same(entry->node, node)) return &entry->value;
    }
    return nullptr;
  }
  [[gnu::noinline]] void remember(const void* node, const void* type, const Value& value) {
    known_ = &schedule.keep<Known>(Known{node, type, value, known_});
  }
  /// After a write, an equal expression may have another value.
  void forget() { known_ = nullptr; }

  [[gnu::noinline]] void optimise() {
    for (const Pass& pass : {fold_sums, gather_products, merge, epilogues, share}) {
      if (pass.run != nullptr && pass.run(schedule) && !pass.rule.empty())
        schedule.fired(pass.rule);
    }
  }

  [[gnu::noinline]] void run() {
    optimise();
    execute(schedule, run_shared);
    for (const Resize& resize : resizes) resize.commit(resize.pending);
  }

  Schedule schedule;
  Pass fold_sums, gather_products, merge, epilogues, share;
  SharedPassRunner run_shared = nullptr;
  std::pmr::vector<NestedWrite> nested_writes{schedule.stages.get_allocator()};
  std::pmr::vector<Resize> resizes{schedule.stages.get_allocator()};

 private:
  struct Known {
    const void* node;
    const void* type;
    Value value;
    const Known* earlier;
  };

  const Known* known_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA
