#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/placement.hpp>
#include <weft/tiled/compiler/scheduler.hpp>
#include <weft/tiled/machine/step_cost.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// A schedule as far as it has come.
struct Progress {
  Scheduler scheduler;
  double cycles = 0;
  double aftermath = 0;  // What the last layer leaves for the next to pay.
  double slack = 0;      // Cycles of tasks behind which later loads could still hide.

  double outlook() const { return cycles + aftermath; }
};

/// Finds what a decision costs on the real chip, by writing and routing its supersteps.
class Trial {
 public:
  /// Without `routes`, or for a large layer, it trusts the estimate.
  Trial(const PlacedModel& problem, const Placement& placement, bool routes)
      : problem_(problem),
        placement_(placement),
        chip_(placement.chip),
        network_(chip_),
        routes_(routes) {}

  /// As Scheduler::take, and adds the cycles.
  std::optional<Layer> take(Progress& progress, const Layer& layer, const Decision& decision) {
    const Choice& choice = decision.choice;
    progress.aftermath = choice.aftermath;
    if (!routes_ || tasks_of(layer, choice.mapping) > most_tasks) {
      progress.cycles +=
          choice.cycles - choice.aftermath + real(layer.is_operation ? chip_.operation_cycles : 0);
      return progress.scheduler.take(layer, decision, nullptr);
    }
    CodeWriter writer(problem_.model, problem_.chip, true);
    progress.scheduler.declare_kept(layer, decision, writer);
    std::optional<Layer> rest = progress.scheduler.take(layer, decision, &writer);
    Code code = placement_.embedded(std::move(writer.code));
    while (tensors_.size() < problem_.model.tensors.size())
      tensors_.push_back(problem_.model.tensors[tensors_.size()].info);
    code.tensors = std::move(tensors_);
    bool has_worked = false;
    for (Superstep& step : code.steps) {
      step.handovers = 0;  // No decision changes their number.
      const StepCost cost(code, step, network_);
      const double repeats = real(step.repeats) / real(layer.repeats);
      progress.cycles += real(cost.cycles) * repeats;
      if (step.tasks.empty() || !chip_.overlaps_transfers) continue;
      if (!std::exchange(has_worked, true) && 2 * choice.footprint.total() < real(chip_.sram_bytes))
        hide_loads(code, step, cost.exchange.cycles, progress);
      if (repeats == 1)
        progress.slack += real(std::max<Index>(cost.compute - cost.background.cycles, 0));
    }
    tensors_ = std::move(code.tensors);
    return rest;
  }

 private:
  static constexpr double most_tasks = 8192;

  static double tasks_of(const Layer& layer, const Mapping& mapping) {
    double tasks = 1;
    for (std::size_t loop = 0; loop < layer.extents.size(); ++loop)
      tasks *= real(mapping.tiles(layer, loop));
    return tasks;
  }

  /// Takes off what the Prefetcher is likely to save. It uses up the exchange.
  void hide_loads(const Code& code, Superstep& step, Index waited, Progress& progress) {
    constexpr double hidden_share = 0.75;  // Later layers could have used that time too.
    if (progress.slack == 0) return;
    const auto is_movable = [&](const Transfer& transfer) {
      const MemoryBlock& from = code.blocks[transfer.source.block];
      return problem_.model.tensors[from.tensor].is_given() && !transfer.lookup;
    };
    std::vector<Transfer> loads, others;
    for (Transfer& transfer : std::exchange(step.exchange, {}))
      (is_movable(transfer) ? loads : others).push_back(std::move(transfer));
    if (loads.empty()) return;
    const double needed = real(network_.carry(code, loads, 0).cycles) + 1;
    const double share = std::min(1.0, progress.slack / needed);
    progress.slack -= share * needed;
    progress.cycles -= hidden_share * share * real(waited - network_.carry(code, others, 0).cycles);
  }

  const PlacedModel& problem_;
  const Placement& placement_;
  const Chip& chip_;
  Network network_;
  bool routes_;
  std::vector<TensorInfo> tensors_;  // Lent to each trial's code.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
