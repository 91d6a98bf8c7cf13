#pragma once

#include <bit>
#include <cstddef>
#include <vector>

#include <weft/tiled/machine/code.hpp>

// Extents are mostly multiples of powers of two. On other grids the cores that share a tile
// straddle rows, and using fewer of them can be faster.
namespace weft::detail::inline WEFT_ISA::manycore::tiling {

/// The largest corner of a mesh or torus whose sides are powers of two, unless that is all of it.
inline std::vector<Chip> corners_of(const Chip& chip) {
  Chip corner = chip;
  for (Index& side : corner.grid)
    side = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(side)));
  if (chip.fabric == tiled::Fabric::all_to_all || corner.grid == chip.grid) return {};
  return {corner};
}

/// Makes the code for a corner of the chip code for all of it.
inline Code embedded(Code code, const Chip& chip) {
  const auto move = [&](Core& core) {
    const Index columns = code.chip.grid[1];
    if (core != dram) core = static_cast<Core>(core / columns * chip.grid[1] + core % columns);
  };
  for (Block& block : code.blocks) move(block.core);
  for (Superstep& step : code.steps) {
    for (Task& task : step.tasks) move(task.core);
  }
  code.chip = chip;
  return code;
}

}  // namespace weft::detail::inline WEFT_ISA::manycore::tiling
