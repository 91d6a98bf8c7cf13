#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/layer.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Appends to Code, and stretches each block's lifetime over its uses.
class CodeWriter {
 public:
  /// Together they keep a program within a few gigabytes.
  static constexpr Index most_tasks = Index{1} << 22;
  static constexpr Index most_transfers = Index{1} << 24;

  CodeWriter(const Model& model, const Chip& chip, bool timing_only) : model_(model) {
    code.chip = chip;
    code.timing_only = timing_only;
  }

  /// Returns its index.
  Index add_step(const std::string& name, Index repeats = 1) {
    code.steps.push_back({name, {}, {}, {}, repeats});
    return std::ssize(code.steps) - 1;
  }

  Id add_block(Id tensor, Core core, Index elements, Index offset, Index phase) {
    code.blocks.push_back({tensor, core, elements, offset, phase, phase});
    return static_cast<Id>(code.blocks.size() - 1);
  }

  /// The tensor's block in DRAM, which starts to live in `phase` if it is new.
  Id in_dram(Id tensor, Index phase) {
    const auto [entry, is_new] = dram_blocks_.try_emplace(tensor);
    if (is_new)
      entry->second =
          add_block(tensor, dram, model_.tensors[tensor].info.shape.product(), 0, phase);
    return entry->second;
  }

  /// In the compute phase it is a background transfer.
  void add_transfer(Index phase, Transfer transfer) {
    Superstep& step = code.steps[step_of(phase)];
    if (++transfers_ > most_transfers) refuse_size(step.name, most_transfers, "transfers");
    use(transfer.source.block, phase);
    if (transfer.lookup) use(transfer.lookup->indices, phase);
    use(transfer.target.block, phase);
    for (const Id block : transfer.also) use(block, phase);
    (phase == exchange_phase(step_of(phase)) ? step.exchange : step.background)
        .push_back(std::move(transfer));
  }

  void add_task(Index step, Task task) {
    for (const Id block : task.reads) use(block, compute_phase(step));
    for (const Id block : task.writes) use(block, compute_phase(step));
    code.steps[step].tasks.push_back(std::move(task));
  }

  /// Refuses a program that is too large before it is written.
  void reserve_tasks(const std::string& name, double count) {
    tasks_ += count;
    if (tasks_ > most_tasks) refuse_size(name, most_tasks, "tasks");
  }

  Code finish() && {
    const Index last_phase = std::max<Index>(2 * std::ssize(code.steps) - 1, 0);
    const auto for_whole_run = [&](Id tensor) {
      const Id id = in_dram(tensor, 0);
      code.blocks[id].first_phase = 0;
      code.blocks[id].last_phase = last_phase;
      return id;
    };
    for (const Id tensor : model_.inputs) code.inputs.push_back(for_whole_run(tensor));
    for (const Id tensor : model_.outputs) code.outputs.push_back(for_whole_run(tensor));
    for (Id id = 0; id < model_.tensors.size(); ++id) {
      const ModelTensor& tensor = model_.tensors[id];
      code.tensors.push_back(tensor.info);
      if (tensor.replaces)
        code.updates.push_back({for_whole_run(id), in_dram(*tensor.replaces, 0)});
      if (tensor.constant) code.constants.push_back({for_whole_run(id), *tensor.constant});
    }
    // Nothing hands over to the first operation.
    const auto first = std::ranges::find(code.steps, true, &Superstep::starts_operation);
    if (first != code.steps.end()) --first->handovers;
    return std::move(code);
  }

  Code code;

 private:
  void use(Id block, Index phase) {
    code.blocks[block].last_phase = std::max(code.blocks[block].last_phase, phase);
  }

  [[noreturn]] void refuse_size(const std::string& name, Index limit, std::string_view what) const {
    fail("tiled::compile: at ", name, " the program exceeds the limit of ", limit, " ", what,
         ". What would help: ", code.timing_only ? "" : "timing_only, ",
         "smaller shapes, fewer steps of a scan, or fewer cores with more SRAM each");
  }

  const Model& model_;
  std::unordered_map<Id, Id> dram_blocks_;
  double tasks_ = 0;
  Index transfers_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
