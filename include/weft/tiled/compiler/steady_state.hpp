#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/machine/counting.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// One layer's loads of one constant.
struct ConstantLoads {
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
      const Index copies = step.repeats;  // Each has a tile of its own, the steps of a scan too.
      for (const auto* const list : {&step.exchange, &step.background}) {
        for (const Transfer& transfer : *list) {
          if (transfer.lookup || !constants.contains(transfer.source.block)) continue;
          ConstantLoads& loads = own[transfer.source.block];
          const Index bytes = code.bytes(code.blocks[transfer.target.block]);
          loads.dram_bytes += real(bytes) * real(step.repeats);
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

/// Makes it the code for every run but the first. The tiles of constants get places of their own,
/// in the SRAM that no layer uses, and are not loaded again. Returns their bytes.
inline Index keep_constants(Code& code) {
  Index resident_bytes = 0;
  Index top = 0;
  for (const Block& block : code.blocks) {
    if (block.core != dram) top = std::max(top, block.offset + code.bytes(block));
  }
  std::vector<Index> ends(code.chip.cores(), round_up(top, sram_alignment));
  std::set<const Transfer*> dropped;
  for (auto& [price, loads] : constant_loads(code)) {
    const auto fits = [&](const auto& entry) {
      return real(ends[entry.first]) + entry.second <= real(code.chip.sram_bytes);
    };
    if (!std::ranges::all_of(loads.sram_bytes, fits)) continue;
    for (const auto& [id, copies] : loads.blocks) {
      Block& block = code.blocks[id];
      block.offset = ends[block.core];
      block.first_phase = 0;
      block.last_phase = compute_phase(std::ssize(code.steps) - 1);
      ends[block.core] += round_up(code.bytes(block), sram_alignment) * copies;
      code.residents.push_back(id);
      resident_bytes += code.bytes(block) * copies;
    }
    dropped.merge(loads.transfers);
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
  return resident_bytes;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
