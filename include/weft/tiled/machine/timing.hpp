#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include <weft/tiled/machine/counting.hpp>
#include <weft/tiled/machine/lifetimes.hpp>
#include <weft/tiled/machine/machine.hpp>
#include <weft/tiled/machine/step_cost.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

inline std::vector<tiled::LayerResult> layers_of(const Code& code) {
  if (!code.layers.empty()) return code.layers;
  std::vector<tiled::LayerResult> layers;
  for (Index step = 0; step < std::ssize(code.steps); ++step) {
    if (layers.empty() || layers.back().name != code.steps[step].name)
      layers.push_back({.name = code.steps[step].name, .first_step = step});
  }
  return layers;
}

/// Appends a step of that layer to the results.
inline void add_step(const Superstep& step, const StepCost& cost, tiled::LayerResult& layer,
                     tiled::Results& results) {
  const double repeats = real(step.repeats);
  const auto add = [&](Index& total, Index each) {
    whole(real(total) + real(each) * repeats);
    total += each * step.repeats;
  };
  const Index read = whole(cost.exchange.read + cost.background.read);
  const Index written = whole(cost.exchange.written + cost.background.written);
  if (std::ssize(results.steps) == layer.first_step) layer.start = results.cycles;
  results.steps.push_back({step.name, results.cycles, step.repeats, cost.cycles,
                           cost.exchange.cycles, cost.compute, cost.background.cycles, 0, 0,
                           cost.fixed, read, written});
  const auto add_to = [&](auto& totals) {
    add(totals.cycles, cost.cycles);
    add(totals.dram_read_bytes, read);
    add(totals.dram_write_bytes, written);
    totals.flops += step.effort.flops * repeats;
    for (std::size_t k = 0; k < tiled::limit_names.size(); ++k)
      totals.limits.cycles[k] += cost.limits.cycles[k] * repeats;
  };
  add_to(layer);
  add_to(results);
  layer.joules += cost.energy.total() * repeats;
  using tiled::Energy;
  for (const auto part :
       {&Energy::compute, &Energy::sram, &Energy::links, &Energy::dram, &Energy::standing})
    results.energy.*part += cost.energy.*part * repeats;
}

inline void measure_memory(const Code& code, tiled::Results& results) {
  const Lifetimes lifetimes(code);
  std::vector<Index> live(results.cores.size());
  Index total = 0;
  const auto count = [&](std::span<const Id> ids, Index sign) {
    for (const Id id : ids) {
      const MemoryBlock& block = code.blocks[id];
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
  results.limits[tiled::Limit::fixed] = real(chip.launch_cycles);
  results.energy.standing = standing_joules(chip, real(chip.launch_cycles));
  results.layers = layers_of(code);
  Network network(chip);
  std::vector<double> busy(chip.cores());
  std::size_t layer = 0;
  for (const Superstep& step : code.steps) {
    if (layer + 1 < results.layers.size() &&
        results.layers[layer + 1].first_step == std::ssize(results.steps))
      ++layer;
    const StepCost cost(code, step, network);
    for (Index core = 0; core < chip.cores(); ++core)
      busy[core] += cost.busy[core] * real(step.repeats);
    add_step(step, cost, results.layers[layer], results);
    for (const Prefetch& prefetch : step.prefetches) {
      const Index bytes = whole(prefetch.bytes * real(step.repeats));
      const double joules = dram_joules(chip, real(bytes));
      results.layers[layer].dram_read_bytes -= bytes;
      results.layers[layer].joules -= joules;
      tiled::LayerResult& reader = results.layers[prefetch.layer];
      reader.dram_read_bytes += bytes;
      reader.prefetched_bytes += bytes;
      reader.joules += joules;
    }
  }

  const auto cycles = real(results.cycles);
  results.seconds = cycles / chip.clock_hz;
  for (Index core = 0; core < chip.cores(); ++core) {
    results.cores[core].busy_cycles = whole(busy[core]);
    if (cycles > 0) results.utilisation += busy[core] / cycles / real(chip.cores());
  }
  network.for_each_link([&](Index from, Index to, double bytes) {
    results.links.push_back({from, to, whole(bytes)});
  });
  measure_memory(code, results);
  results.steady = {results.cycles, results.seconds, results.energy.total(),
                    results.dram_read_bytes, 0};
  return results;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore
