#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include <weft/tiled/compiler/shards.hpp>
#include <weft/tiled/compiler/work.hpp>
#include <weft/tiled/machine/free_list.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Which transfers run beside the tasks. Each that does needs a second buffer.
enum class Overlap : unsigned char { none, loads, loads_and_stores };

/// How a layer runs. Along each loop, tiles are dealt in turn to `grid` positions, and the grid's
/// positions are the cores in row-major order. In one *round* each core finishes one tile of the
/// result, which takes a superstep for each *chunk* of the reduction.
struct Mapping {
  Index tiles(const Layer& layer, std::size_t loop) const {
    return ceil_div(layer.extents[loop], tile[loop]);
  }
  Index turns(const Layer& layer, std::size_t loop) const {
    return ceil_div(tiles(layer, loop), grid[loop]);
  }
  /// Above 1, cores share reductions, and another layer must combine what they leave.
  Index parts(const Layer& layer) const { return grid.part(layer.parallel, grid.size()).product(); }

  /// The loop that is `depth` from the outermost. Those that reduce are innermost.
  std::size_t loop_at(const Layer& layer, std::size_t depth) const {
    return is_reversed && depth < layer.parallel ? layer.parallel - 1 - depth : depth;
  }

  bool has_layout_of(const Mapping& other) const {
    return grid == other.grid && keeps_result == other.keeps_result;
  }

  Dims tile;
  Dims grid;
  Overlap overlap = Overlap::none;
  bool is_reversed = false;  // The order of the rounds decides which operand can stay put.
  bool keeps_result = false;
};

/// Places in SRAM for `count` tiles. Every core uses the same offsets.
struct Slots {
  double total() const { return bytes * count; }
  Index at(Index slot) const { return offset + slot * static_cast<Index>(bytes); }

  double bytes = 0;
  double count = 0;
  Index offset = 0;
};

/// All the SRAM that a layer takes.
struct SramUse {
  double total() const {
    double sum = result.total() + accumulator.total() + scratch.total();
    for (const Slots& slots : sources) sum += slots.total();
    return sum;
  }

  /// Sets the offsets, if there is room.
  bool place(FreeList& free) {
    const auto take = [&](Slots& slots) {
      const std::optional<Index> offset = free.take(static_cast<Index>(slots.total()));
      slots.offset = offset.value_or(0);
      return offset.has_value();
    };
    return total() <= real(free.free_bytes()) && take(result) && take(accumulator) &&
           take(scratch) && std::all_of(sources.begin(), sources.end(), take);
  }

  Slots result;
  Slots accumulator;           // Only if its type differs from the result's.
  Slots scratch;               // Between the stages of a chain.
  std::vector<Slots> sources;  // None for a source whose tiles are the core's own shards.
};

/// What a layer finds on the chip.
struct Surroundings {
  FreeList free;
  std::vector<const Shards*> shards;  // For each source, or null if it is in DRAM.
  Index staying_bytes = 0;            // Taken by tensors that outlive the layer.
  bool can_prefetch = false;          // Earlier layers have tasks to hide its first loads behind.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
