#pragma once

#include <bit>
#include <cstddef>
#include <vector>

#include <weft/tiled/machine/code.hpp>

// Extents are mostly multiples of powers of two. On other grids the cores that share a tile
// straddle rows, and using fewer of them can be faster.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// The cores that a schedule is made for, and where on the chip they are.
struct Placement {
  /// Makes code for those cores code for the whole chip.
  Code embedded(Code code) const {
    const auto along = [&](std::size_t axis, Index position) {
      return is_spread ? position * chip.grid[axis] / cores.grid[axis] : position;
    };
    const auto move = [&](Core& core) {
      if (core == dram) return;
      core = static_cast<Core>(along(0, core / cores.grid[1]) * chip.grid[1] +
                               along(1, core % cores.grid[1]));
    };
    for (MemoryBlock& block : code.blocks) move(block.core);
    for (Superstep& step : code.steps) {
      for (Task& task : step.tasks) move(task.core);
    }
    code.chip = chip;
    return code;
  }

  Chip cores;
  Chip chip;
  bool is_spread = false;  // As the ports are, or else in a corner.
};

/// The largest grids within a mesh or torus whose sides are powers of two, or may be three times
/// those, unless that is all of it.
inline std::vector<Placement> lesser_placements(const Chip& chip) {
  std::vector<Placement> placements;
  if (chip.fabric == tiled::Fabric::all_to_all) return placements;
  for (const bool with_threes : {false, true}) {
    Chip cores = chip;
    for (Index& side : cores.grid) {
      const auto even = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(side)));
      side = with_threes && even + even / 2 <= side ? even + even / 2 : even;
    }
    if (cores.grid == chip.grid || (!placements.empty() && placements[0].cores == cores)) continue;
    placements.push_back({cores, chip});
    if (chip.dram_ports > 0) placements.push_back({cores, chip, true});
  }
  return placements;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
