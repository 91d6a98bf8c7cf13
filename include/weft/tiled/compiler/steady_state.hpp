#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include <weft/core/function_ref.hpp>
#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/machine/counting.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// One layer's loads of one constant.
struct ConstantLoads {
  Index scan_steps = 1;  // That the layer stands for. The bytes are those of one.
  double dram_bytes = 0;
  std::map<Core, double> sram_bytes;
  std::vector<std::pair<Id, Index>> blocks;  // With how many each stands for.
  std::set<const Transfer*> transfers;
};

/// Those that save the most of DRAM for a byte of SRAM come first.
inline std::multimap<double, ConstantLoads> constant_loads(const Code& code) {
  std::set<Id> constants;
  for (const ConstantBlock& constant : code.constants) constants.insert(constant.block);
  std::multimap<double, ConstantLoads> ranked;
  for (std::size_t layer = 0; layer < code.layers.size(); ++layer) {
    std::map<Id, ConstantLoads> own;
    for (Index k = code.layers[layer].first_step; k < code.end_step(layer); ++k) {
      const Superstep& step = code.steps[k];
      const Index scan_steps = code.layers[layer].repeats;
      const Index copies = step.repeats / scan_steps;  // Each has a tile of its own.
      for (const auto* const list : {&step.exchange, &step.background}) {
        for (const Transfer& transfer : *list) {
          if (transfer.lookup || !constants.contains(transfer.source.block)) continue;
          ConstantLoads& loads = own[transfer.source.block];
          const Index bytes = code.bytes(code.blocks[transfer.target.block]);
          loads.scan_steps = scan_steps;
          loads.dram_bytes += real(bytes) * real(copies);
          loads.transfers.insert(&transfer);
          std::vector<Id> targets = transfer.also;
          targets.push_back(transfer.target.block);
          for (const Id id : targets) {
            loads.sram_bytes[code.blocks[id].core] +=
                real(round_up(bytes, sram_alignment)) * real(copies);
            loads.blocks.emplace_back(id, copies);
          }
        }
      }
    }
    for (auto& [constant, loads] : own) {
      double fullest = 0;
      for (const auto& [core, bytes] : loads.sram_bytes) fullest = std::max(fullest, bytes);
      const double price = fullest / loads.dram_bytes;
      ranked.emplace(price, std::move(loads));
    }
  }
  return ranked;
}

struct Residents {
  Index bytes = 0;
  /// For each load that stands for many steps of a scan, the share of those that keep their tiles.
  std::set<double, std::greater<>> shares{1};
};

/// Makes it the code for every run but the first. The tiles of constants get places of their own,
/// in the SRAM that no layer uses, and are not loaded again if at least that share of them stays.
inline Residents keep_constants(Code& code, double least_share = 1) {
  Residents residents;
  Index top = 0;
  for (const MemoryBlock& block : code.blocks) {
    if (block.core != dram) top = std::max(top, block.offset + code.bytes(block));
  }
  std::vector<Index> ends(code.chip.cores(), round_up(top, sram_alignment));
  std::set<const Transfer*> dropped;
  for (auto& [price, loads] : constant_loads(code)) {
    Index kept = loads.scan_steps;
    for (const auto& [core, bytes] : loads.sram_bytes) {
      if (bytes > 0)
        kept = std::min(kept, static_cast<Index>(real(code.chip.sram_bytes - ends[core]) / bytes));
    }
    if (kept <= 0) continue;
    const double share = real(kept) / real(loads.scan_steps);
    residents.shares.insert(share);
    for (const auto& [id, copies] : loads.blocks) {
      MemoryBlock& block = code.blocks[id];
      const Index room = round_up(code.bytes(block), sram_alignment);
      ends[block.core] += room * copies * kept;
      block.offset = ends[block.core] - room;  // That of the last copy.
      block.first_phase = 0;
      block.last_phase = compute_phase(std::ssize(code.steps) - 1);
      if (share >= least_share) code.residents.push_back(id);
      residents.bytes += code.bytes(block) * copies * kept;
    }
    if (share >= least_share) dropped.merge(loads.transfers);
  }
  for (Superstep& step : code.steps) {
    for (std::vector<Transfer>* const list : {&step.exchange, &step.background}) {
      std::vector<Transfer> left;
      for (Transfer& transfer : *list) {
        if (!dropped.contains(&transfer)) left.push_back(std::move(transfer));
      }
      // In place, since a new list could take the address of one that is gone.
      list->resize(left.size());
      std::ranges::move(left, list->begin());
    }
  }
  return residents;
}

/// Where only some steps of a scan keep their tiles, the figures lie between those for none and
/// for all. There is nothing if no tile stays.
inline std::optional<tiled::SteadyState> steady_state(
    const Code& planned, FunctionRef<tiled::SteadyState(Code)> figures_of) {
  Code code = planned;
  const Residents residents = keep_constants(code);
  if (residents.bytes == 0) return std::nullopt;
  tiled::SteadyState steady = figures_of(std::move(code));
  tiled::SteadyState with_fewer = steady;
  for (const double share : residents.shares | std::views::drop(1)) {
    keep_constants(code = planned, share);
    const tiled::SteadyState with_more = figures_of(std::move(code));
    steady.cycles += whole(share * real(with_more.cycles - with_fewer.cycles));
    steady.seconds += share * (with_more.seconds - with_fewer.seconds);
    steady.joules += share * (with_more.joules - with_fewer.joules);
    steady.dram_read_bytes +=
        whole(share * real(with_more.dram_read_bytes - with_fewer.dram_read_bytes));
    with_fewer = with_more;
  }
  steady.resident_bytes = residents.bytes;
  return steady;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
