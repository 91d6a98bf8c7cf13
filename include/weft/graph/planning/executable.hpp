#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/core/linkage.hpp>
#include <weft/graph/call_argument.hpp>
#include <weft/graph/planning/memory_plan.hpp>
#include <weft/graph/rewriting/rule_choice.hpp>
#include <weft/graph/shared_memory.hpp>
#include <weft/graph/tracing.hpp>
#include <weft/plan/describe.hpp>
#include <weft/plan/execute.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// How an argument will arrive, which a plan depends on.
struct Parameter {
  NodePtr node;
  Dims strides;
  bool donated = false;
};

/// A graph planned down to kernels and memory. It can run many times, but on one thread at a time.
class Executable {
 public:
  WEFT_COMPILED Executable(std::span<const NodePtr> roots, std::span<const Parameter> parameters,
                           const RuleChoice& choice);

  WEFT_COMPILED Plan describe() const;

  /// Hands each result to `deliver`. With `profile`, which must come from describe(), also times
  /// the kernels. Large temporaries are borrowed from `shared`, or else the plan keeps their
  /// memory.
  void run(std::span<const CallArgument> arguments, FunctionRef<void(DType, Data&&)> deliver,
           Plan* profile = nullptr, SharedMemory* shared = nullptr) {
    std::optional<SharedMemory::Loan> loan;
    if (shared != nullptr && wants_workspace_) loan.emplace(*shared);
    Workspace* const workspace = loan ? loan->workspace.get() : nullptr;
    const Release release{*this};
    const Workspace::Entered entered(workspace);
    if (workspace != nullptr) move_into(*workspace, false);
    for (MemoryPlan::Slot& slot : memory_.slots) {
      if (slot.donor != MemoryPlan::no_argument)
        slot.storage = arguments[slot.donor].data().storage;
    }
    run_at([&](std::size_t k) { return arguments[k].data().address; }, profile);
    for (std::size_t k = 0; k < results_.size(); ++k) {
      const std::size_t argument = results_[k].argument;
      deliver(roots_[k]->dtype, argument == MemoryPlan::no_argument
                                    ? data_of(results_[k])
                                    : Data(arguments[argument].data()));
    }
  }

  /// Runs with argument k at `address_of(k)`, and keeps the memory of the results for the next run.
  void run_at(FunctionRef<const void*(std::size_t)> address_of, Plan* profile = nullptr) {
    bind(address_of);
    std::size_t kernel = 0;
    for (std::size_t next = 0; next < schedule_.stages.size(); ++kernel) {
      const std::span<Stage* const> stages = kernel_at(schedule_, next);
      next += stages.size();
      if (profile == nullptr) {
        run_named(stages);
        continue;
      }
      const auto start = std::chrono::steady_clock::now();
      run_named(stages);
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      profile->kernels[kernel].seconds = elapsed.count();
    }
  }

  /// Puts the temporaries there, and the results too if the caller copies those out. Once a plan
  /// has been in a workspace, it must be given one before each run.
  void move_into(Workspace& workspace, bool with_results) {
    const auto is_moved = [&](const MemoryPlan::Slot& slot) {
      return slot.donor == MemoryPlan::no_argument && (with_results || !slot.is_returned);
    };
    const auto padded = [](Index bytes) {
      constexpr Index line = storage_alignment;
      return (bytes + line - 1) / line * line;
    };
    Index bytes = 0;
    for (const MemoryPlan::Slot& slot : memory_.slots)
      bytes += is_moved(slot) ? padded(slot.bytes) : 0;
    std::byte* next = workspace.memory(bytes);
    for (MemoryPlan::Slot& slot : memory_.slots) {
      if (!is_moved(slot)) continue;
      slot.is_placed = true;
      for (Buffer* tenant : slot.tenants) tenant->memory = next;
      next += padded(slot.bytes);
    }
  }

  /// Has run_at write result k at `address` from now on, unless its place is already given.
  void place_result(std::size_t k, std::byte* address) {
    MemoryPlan::Slot* const slot = results_[k].slot;
    if (slot == nullptr || slot->donor != MemoryPlan::no_argument) return;
    slot->is_placed = true;
    for (Buffer* tenant : slot->tenants) tenant->memory = address;
  }

  /// Where run_at left a row-major result. That may be in the memory of any donated argument.
  const std::byte* result_address(std::size_t k) const { return results_[k].value.address(); }

 private:
  struct Result {
    Value value;
    const Data* given = nullptr;  // A constant's, or what an operator produced.
    bool keeps_own_shape = false;
    std::size_t argument = MemoryPlan::no_argument;  // If it is one that was appended to.
    MemoryPlan::Slot* slot = nullptr;
    Layout layout = row_major(value.shape());
    bool is_last_in_slot = false;
  };

  /// However a run ends, the plan keeps no hold on results or on what callers brought.
  struct Release {
    ~Release() {
      for (MemoryPlan::Slot& slot : self.memory_.slots) {
        if (slot.is_returned || slot.donor != MemoryPlan::no_argument) slot.storage = {};
      }
      for (Data* data : self.produced_) *data = {};
    }
    Executable& self;
  };

  Value input_value(const Node& node, const Dims& strides) {
    const Value value = schedule_.restrided(
        schedule_.temporary(info_of(node.dtype), node.shape(), {}), {node.shape(), strides});
    value.buffer->is_temporary = false;
    value.buffer->pinned = true;
    return value;
  }

  WEFT_COMPILED void lower(std::span<const Parameter> parameters, const RuleChoice& choice);

  void bind(FunctionRef<const void*(std::size_t)> address_of) {
    for (std::size_t k = 0; k < argument_buffers_.size(); ++k) {
      argument_buffers_[k]->memory = static_cast<std::byte*>(const_cast<void*>(address_of(k)));
    }
    for (MemoryPlan::Slot& slot : memory_.slots) {
      const bool is_donated = slot.donor != MemoryPlan::no_argument;
      if (slot.is_placed || (!is_donated && slot.storage.memory() != nullptr)) continue;
      if (!is_donated) slot.storage = Storage(slot.bytes);
      std::byte* const memory = is_donated ? argument_buffers_[slot.donor]->memory
                                           : static_cast<std::byte*>(slot.storage.memory());
      for (Buffer* tenant : slot.tenants) tenant->memory = memory;
    }
  }

  /// What a user's operation throws comes back as an Error that names it.
  WEFT_COMPILED static void run_named(std::span<Stage* const> stages);

  static Data data_of(const Result& result) {
    if (result.given == nullptr) {
      Storage& storage = result.slot->storage;
      return {result.value.address(),
              result.layout,
              result.is_last_in_slot ? Storage(std::move(storage)) : Storage(storage),
              {}};
    }
    Data data = *result.given;
    if (!result.keeps_own_shape) data.layout = result.layout;
    return data;
  }

  std::vector<std::string> fired_;
  std::vector<NodePtr> roots_;  // They own the operators that the stages point into.
  Schedule schedule_;
  MemoryPlan memory_;
  AddressSet foreign_;
  std::vector<Buffer*> argument_buffers_;
  std::vector<Data*> produced_;
  std::vector<Result> results_;
  bool wants_workspace_ = false;  // It may need so much memory that it should share that.
};

}  // namespace weft::detail::inline WEFT_ABI::graph

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/planning/linking.hpp>
#endif
