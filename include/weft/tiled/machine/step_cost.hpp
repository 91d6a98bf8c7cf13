#pragma once

#include <algorithm>
#include <vector>

#include <weft/tiled/machine/counting.hpp>
#include <weft/tiled/machine/network.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

inline constexpr double pico = 1e-12;

inline double dram_joules(const Chip& chip, double bytes) {
  return pico * chip.dram_picojoules_per_byte * bytes;
}

inline double standing_joules(const Chip& chip, double cycles) {
  return chip.watts_per_core * real(chip.cores()) * cycles / chip.clock_hz;
}

/// What one repeat of a superstep takes: cycles, the reasons for them, and energy.
struct StepCost {
  /// The network's totals grow by all the repeats.
  StepCost(const Code& code, const Superstep& step, Network& network)
      : exchange(network.carry(code, step.exchange, step.repeats)),
        background(network.carry(code, step.background, step.repeats)),
        busy(code.chip.cores()),
        fixed((step.starts_operation ? code.chip.operation_cycles : 0) +
              step.handovers * code.chip.handover_cycles) {
    for (const Task& task : step.tasks) busy[task.core] += real(task.cycles);
    compute = whole(*std::max_element(busy.begin(), busy.end()));
    const Chip& chip = code.chip;
    const bool hides_tasks = chip.overlaps_transfers && background.cycles > compute;
    charge(exchange);
    if (hides_tasks || !chip.overlaps_transfers) charge(background);
    if (!hides_tasks) charge_tasks(step.effort);
    limits[tiled::Limit::sync] += real(chip.sync_cycles);
    limits[tiled::Limit::fixed] += real(fixed);
    cycles += chip.sync_cycles + fixed;
    count_energy(code, step);
  }

  Passage exchange;
  Passage background;
  std::vector<double> busy;  // By core.
  Index fixed;
  Index compute = 0;
  Index cycles = 0;
  tiled::Limits limits;
  tiled::Energy energy;

 private:
  void charge(const Passage& passage) {
    limits[passage.limit] += real(passage.cycles) - passage.latency;
    limits[tiled::Limit::sync] += passage.latency;
    cycles += passage.cycles;
  }

  /// The slowest core's cycles are divided as the mean core spends them.
  void charge_tasks(const Effort& effort) {
    const double cores = real(std::ssize(busy));
    double total = 0;
    for (const double own : busy) total += own;
    limits[tiled::Limit::idle_cores] += real(compute) - total / cores;
    limits[tiled::Limit::padding] += effort.wasted_cycles / cores;
    limits[tiled::Limit::sram] += effort.copy_cycles / cores;
    limits[tiled::Limit::compute] +=
        std::max(0.0, total - effort.wasted_cycles - effort.copy_cycles) / cores;
    cycles += compute;
  }

  void count_energy(const Code& code, const Superstep& step) {
    const Chip& chip = code.chip;
    double sram_bytes = exchange.sram_bytes + background.sram_bytes;
    for (const Task& task : step.tasks) {
      for (const Id id : task.reads) sram_bytes += real(code.bytes(code.blocks[id]));
      for (const Id id : task.writes) sram_bytes += real(code.bytes(code.blocks[id]));
    }
    const Effort& effort = step.effort;
    energy.compute = pico * ((effort.flops - effort.matrix_flops) * chip.picojoules_per_flop +
                             effort.matrix_flops * chip.matrix_picojoules_per_flop);
    energy.sram = pico * sram_bytes * chip.sram_picojoules_per_byte;
    energy.links =
        pico * (exchange.link_bytes + background.link_bytes) * chip.link_picojoules_per_byte;
    energy.dram =
        dram_joules(chip, exchange.read + exchange.written + background.read + background.written);
    energy.standing = standing_joules(chip, real(cycles));
  }
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
