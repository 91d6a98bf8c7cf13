#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <weft/tiled/machine/counting.hpp>
#include <weft/tiled/machine/lifetimes.hpp>
#include <weft/tiled/machine/machine.hpp>
#include <weft/tiled/machine/network.hpp>

namespace weft::detail::inline WEFT_ISA::manycore {

inline Index transfer_cycles(const Code& code, std::span<const Transfer> transfers, Index repeats,
                             Network& network) {
  std::vector<Core> targets;
  for (const Transfer& transfer : transfers) {
    const Block& target = code.blocks[transfer.target.block];
    const Index bytes = transfer.target.elements() * code.tensors[target.tensor].element_bytes;
    if (bytes == 0) continue;
    targets.assign(1, target.core);
    for (const Id other : transfer.also) targets.push_back(code.blocks[other].core);
    network.send(code.blocks[transfer.source.block].core, targets, real(bytes));
  }
  return whole(network.finish(repeats));
}

inline void measure_memory(const Code& code, tiled::Results& results) {
  const Lifetimes lifetimes(code);
  std::vector<Index> live(results.cores.size());
  Index total = 0;
  const auto count = [&](std::span<const Id> ids, Index sign) {
    for (const Id id : ids) {
      const Block& block = code.blocks[id];
      if (block.core == dram) continue;
      total += sign * code.bytes(block);
      live[block.core] += sign * code.bytes(block);
      Index& peak = results.cores[block.core].peak_sram_bytes;
      peak = std::max(peak, live[block.core]);
    }
  };
  for (Index phase = 0; phase < std::ssize(lifetimes.born); ++phase) {
    count(lifetimes.born[phase], 1);
    tiled::StepResult& step = results.steps[step_of(phase)];
    step.peak_sram_bytes =
        std::max(step.peak_sram_bytes, *std::max_element(live.begin(), live.end()));
    step.total_sram_bytes = std::max(step.total_sram_bytes, total);
    results.peak_sram_bytes = std::max(results.peak_sram_bytes, step.peak_sram_bytes);
    count(lifetimes.dying[phase], -1);
  }
}

WEFT_COMPILED tiled::Results measure(const Code& code, const tiled::LowerBound& bound) {
  const Chip& chip = code.chip;
  tiled::Results results;
  results.lower_bound = bound;
  results.cores.resize(chip.cores());
  results.cycles = chip.launch_cycles;
  Network network(chip);
  std::vector<double> busy(chip.cores());
  std::vector<double> busy_in_step;
  for (const Superstep& step : code.steps) {
    const auto repeats = real(step.repeats);
    busy_in_step.assign(chip.cores(), 0);
    for (const Task& task : step.tasks) {
      busy_in_step[task.core] += real(task.cycles);
      busy[task.core] += real(task.cycles) * repeats;
    }
    const Index exchange = transfer_cycles(code, step.exchange, step.repeats, network);
    const Index compute = whole(*std::max_element(busy_in_step.begin(), busy_in_step.end()));
    const Index background = transfer_cycles(code, step.background, step.repeats, network);
    const Index cycles =
        exchange +
        (chip.overlaps_transfers ? std::max(compute, background) : compute + background) +
        chip.sync_cycles;
    results.steps.push_back(
        {step.name, results.cycles, step.repeats, cycles, exchange, compute, background});
    whole(real(results.cycles) + real(cycles) * repeats);
    results.cycles += cycles * step.repeats;
  }

  const auto cycles = real(results.cycles);
  results.seconds = cycles / chip.clock_hz;
  for (Index core = 0; core < chip.cores(); ++core) {
    results.cores[core].busy_cycles = whole(busy[core]);
    if (cycles > 0) results.utilisation += busy[core] / cycles / real(chip.cores());
  }
  results.dram_read_bytes = whole(network.total_read);
  results.dram_write_bytes = whole(network.total_written);
  network.for_each_link([&](Index from, Index to, double bytes) {
    results.links.push_back({from, to, whole(bytes)});
  });
  measure_memory(code, results);
  return results;
}

}  // namespace weft::detail::inline WEFT_ISA::manycore
