#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/machine/network.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Moves a layer's first loads of inputs and constants, for which it would wait, behind the tasks
/// of earlier layers. They land at the top of the SRAM, where the layers between leave room.
class Prefetcher {
 public:
  explicit Prefetcher(Code& code)
      : code_(code),
        network_(code.chip),
        given_(code.inputs.begin(), code.inputs.end()),
        layer_of_(code.steps.size()),
        layers_(code.layers.size()) {
    for (const ConstantBlock& constant : code.constants) given_.insert(constant.block);
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      for (Index step = code.layers[layer].first_step; step < code.end_step(layer); ++step) {
        layer_of_[step] = layer;
      }
      add_hosts(layer);
    }
    for (const MemoryBlock& block : code.blocks) {
      if (block.core == dram) continue;
      const std::size_t last = layer_of_[step_of(block.last_phase)];
      for (std::size_t layer = layer_of_[step_of(block.first_phase)]; layer <= last; ++layer)
        layers_[layer].top = std::max(layers_[layer].top, block.offset + code.bytes(block));
    }
  }

  void run() && {
    for (std::size_t layer = 1; layer < layers_.size(); ++layer) {
      Index step = code_.layers[layer].first_step;
      while (code_.steps[step].tasks.empty()) ++step;
      std::set<Id> sources;
      for (const Transfer& transfer : code_.steps[step].exchange) {
        if (is_movable(transfer)) sources.insert(transfer.source.block);
      }
      for (const Id source : sources) prefetch(step, source);
    }
  }

 private:
  /// How many layers ahead a load may start.
  static constexpr std::size_t farthest = 64;
  static constexpr Index slices = 32;

  /// A step with tasks.
  struct Host {
    Index step;
    Index slack;
  };

  struct Occupancy {
    Index top = 0;                   // Of the layer's own blocks, on any core.
    std::map<Index, Index> fetched;  // The starts and ends of what was placed above that.
    std::vector<Host> hosts;
  };

  /// Of a layer with many steps only the last, since code for timing may lack the others.
  void add_hosts(std::size_t layer) {
    constexpr Index most_steps = 4;
    std::vector<Index> working;
    Index count = 0;
    for (Index step = code_.layers[layer].first_step; step < code_.end_step(layer); ++step) {
      if (code_.steps[step].tasks.empty()) continue;
      working.push_back(step);
      count += code_.steps[step].repeats / code_.layers[layer].repeats;
    }
    if (count > most_steps) working = {working.back()};
    for (const Index step : working)
      layers_[layer].hosts.push_back({step, slack_of(code_.steps[step])});
  }

  bool is_movable(const Transfer& transfer) const {
    return given_.contains(transfer.source.block) && !transfer.lookup;
  }

  Index cycles_of(const std::vector<Transfer>& transfers) {
    return network_.carry(code_, transfers, 0).cycles;
  }

  /// For how long the step's tasks go on after its background transfers.
  Index slack_of(const Superstep& step) {
    std::map<Core, Index> busy;
    Index slowest = 0;
    for (const Task& task : step.tasks) slowest = std::max(slowest, busy[task.core] += task.cycles);
    return slowest - cycles_of(step.background);
  }

  /// The highest place that is free in all these layers.
  std::optional<Index> place(Index bytes, std::span<const std::size_t> layers) const {
    Index end = code_.chip.sram_bytes / sram_alignment * sram_alignment;
    for (std::size_t k = 0; k < layers.size();) {
      const Occupancy& taken = layers_[layers[k++]];
      if (end - bytes < taken.top) return std::nullopt;
      for (const auto& [from, to] : taken.fetched) {
        if (from >= end || to <= end - bytes) continue;
        end = from;
        k = 0;
        break;
      }
    }
    return end - bytes;
  }

  /// Each target's offset, if those of a core lie side by side, and the bytes of the fullest core.
  std::pair<std::map<Id, Index>, Index> packed(const std::vector<Transfer>& loads) const {
    std::map<Id, Index> offsets;
    std::map<Core, Index> filled;
    Index bytes = 0;
    for (const Transfer& load : loads) {
      std::vector<Id> targets = load.also;
      targets.push_back(load.target.block);
      for (const Id id : targets) {
        const MemoryBlock& block = code_.blocks[id];
        offsets[id] = filled[block.core];
        bytes = std::max(bytes, filled[block.core] += round_up(code_.bytes(block), sram_alignment));
      }
    }
    return {std::move(offsets), bytes};
  }

  Id scan_step_of(std::size_t layer) const {
    return code_.steps[code_.end_step(layer) - 1].scan_step;
  }

  /// The first and the last of the neighbours that stand for as many steps of a scan as this layer.
  std::pair<std::size_t, std::size_t> round_of(std::size_t layer) const {
    const auto is_alike = [&](std::size_t other) {
      return code_.layers[other].repeats == code_.layers[layer].repeats;
    };
    std::pair ends(layer, layer);
    while (ends.first > 0 && is_alike(ends.first - 1)) --ends.first;
    while (ends.second + 1 < layers_.size() && is_alike(ends.second + 1)) ++ends.second;
    return ends;
  }

  /// The reader, then the layers behind which its loads may start, the nearest first. Steps that
  /// stand for many go round, so the last of their layers comes before the first.
  std::vector<std::size_t> way_back(std::size_t reader) const {
    const bool goes_round = code_.layers[reader].repeats > 1;
    const auto [first, last] = goes_round ? round_of(reader) : std::pair(std::size_t{0}, reader);
    std::vector<std::size_t> layers{reader};
    // It leaves a step of a long scan only for the one before.
    for (int steps_back = 0; layers.size() <= farthest;) {
      const std::size_t layer = layers.back() == first ? last : layers.back() - 1;
      steps_back += scan_step_of(layer) != scan_step_of(layers.back()) ? 1 : 0;
      if (layer == reader || steps_back > 1) break;
      layers.push_back(layer);
    }
    return layers;
  }

  /// Each with the number of layers from the reader to its own.
  std::vector<std::pair<Host*, std::size_t>> hosts_on(std::span<const std::size_t> way) {
    std::vector<std::pair<Host*, std::size_t>> hosts;
    for (std::size_t k = 1; k < way.size(); ++k) {
      for (Host& host : layers_[way[k]].hosts | std::views::reverse)
        hosts.emplace_back(&host, k + 1);
    }
    return hosts;
  }

  /// What a round of steps fetches for the next round has blocks of its own.
  void send_to_next_round(std::span<Transfer> loads, std::map<Id, Id>& next_blocks) {
    const auto redirect = [&](Id& id) {
      const auto [entry, is_new] =
          next_blocks.try_emplace(id, static_cast<Id>(code_.blocks.size()));
      if (is_new) code_.blocks.push_back(MemoryBlock(code_.blocks[id]));
      id = entry->second;
    };
    for (Transfer& load : loads) {
      redirect(load.target.block);
      std::ranges::for_each(load.also, redirect);
    }
  }

  /// The nearest steps with time to spare each take as many slices of the loads as they can hide.
  void prefetch(Index step, Id source) {
    std::vector<Transfer> loads;
    std::vector<Transfer> others;
    for (const Transfer& transfer : code_.steps[step].exchange)
      (is_movable(transfer) && transfer.source.block == source ? loads : others)
          .push_back(transfer);
    if (cycles_of(others) >= cycles_of(code_.steps[step].exchange)) return;
    const Passage whole_load = network_.carry(code_, loads, 0);
    const double slice_cycles =
        std::max(real(whole_load.cycles) - whole_load.latency, 1.0) / slices;
    const auto [offsets, bytes] = packed(loads);

    const std::size_t reader = layer_of_[step];
    const std::vector<std::size_t> way = way_back(reader);
    std::span<const std::size_t> held;  // The layers that keep room for it.
    std::map<Id, Id> next_blocks;
    Index earliest = step;
    Index start = 0;
    Index done = 0;
    for (const auto& [host, distance] : hosts_on(way)) {
      if (done == slices) break;
      Superstep& working = code_.steps[host->step];
      if (working.repeats != code_.steps[step].repeats) break;
      const double spare = real(host->slack) - whole_load.latency;
      const auto count =
          static_cast<Index>(std::clamp(spare / slice_cycles, 0.0, real(slices - done)));
      if (count == 0) continue;
      const std::optional<Index> offset = place(bytes, std::span(way).first(distance));
      if (!offset) break;
      const std::size_t before = working.background.size();
      append_slices(loads, done, done + count, working.background);
      // Slices are whole rows, so they may be longer than their share.
      if (const Index slack = slack_of(working); slack >= 0) {
        const auto added = std::span(working.background).subspan(before);
        working.prefetches.push_back({reader, network_.carry(code_, added, 0).read});
        host->slack = slack;
        if (host->step > step) send_to_next_round(added, next_blocks);
        held = std::span(way).first(distance);
        earliest = host->step;
        start = *offset;
        done += count;
      } else {
        working.background.resize(before);
      }
    }
    if (done == 0) return;

    for (const auto& [id, offset] : offsets) {
      MemoryBlock& block = code_.blocks[id];
      block.offset = start + offset;
      block.first_phase = compute_phase(earliest);
      if (earliest < step) continue;
      const auto [first, last] = std::ranges::minmax(held);
      if (const auto next = next_blocks.find(id); next != next_blocks.end()) {
        code_.blocks[next->second] = block;
        code_.blocks[next->second].last_phase = compute_phase(code_.end_step(last) - 1);
      }
      block.first_phase = exchange_phase(code_.layers[first].first_step);
    }
    for (const std::size_t layer : held) layers_[layer].fetched[start] = start + bytes;
    append_slices(loads, done, slices, others);
    code_.steps[step].exchange = std::move(others);
  }

  /// A load fills its block in order, so it can be cut along its source's first axis.
  static void append_slices(const std::vector<Transfer>& loads, Index first, Index end,
                            std::vector<Transfer>& list) {
    for (Transfer load : loads) {
      if (load.source.axes.empty()) load.source.axes.push_back({1, 1});
      Stride& rows = load.source.axes.front();
      const Index row_elements = load.source.elements() / rows.extent;
      const Index skipped = rows.extent * first / slices;
      rows.extent = rows.extent * end / slices - skipped;
      load.source.offset += skipped * rows.step;
      load.target = {load.target.block, skipped * row_elements, {{rows.extent * row_elements, 1}}};
      if (rows.extent > 0) list.push_back(std::move(load));
    }
  }

  Code& code_;
  Network network_;
  std::set<Id> given_;
  std::vector<std::size_t> layer_of_;  // By step.
  std::vector<Occupancy> layers_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
