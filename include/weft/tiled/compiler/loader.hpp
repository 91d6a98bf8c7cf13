#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/code_writer.hpp>
#include <weft/tiled/compiler/mapping.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// A core's work in one superstep.
struct Job {
  Core core;
  Dims position;  // Of its tile among the layer's tiles.
  Tile tile;
};

/// Brings the tiles of one source to the cores. A core keeps a tile for as long as it needs the
/// same one, and cores that need the same one share a multicast.
class Loader {
 public:
  Loader(CodeWriter& writer, const Layer& layer, const Mapping& mapping, const Source& source,
         const Shards* shards, const Slots& slots)
      : writer_(writer),
        layer_(layer),
        mapping_(mapping),
        source_(source),
        slots_(slots),
        held_(mapping.grid.product()) {
    if (shards != nullptr) cutter_.emplace(*shards);
  }

  Id block_on(Core core) const { return held_[core].block; }

  /// With `indices`, this source is the layer's gather.
  void load(std::span<const Job> jobs, Index phase, const Loader* indices = nullptr) {
    std::map<Index, std::vector<const Job*>> readers;
    for (const Job& job : jobs) {
      const Index tile = tile_number(job);
      if (std::exchange(held_[job.core].tile, tile) != tile) readers[tile].push_back(&job);
    }
    for (const auto& [tile, group] : readers) {
      const Layout part = TilePart(source_, group[0]->tile).layout;
      if (cutter_ && slots_.count == 0 && part.size() > 0) {
        cutter_->cut(part, [&](const BlockPart& shard, const BlockPart&) {
          held_[group[0]->core].block = shard.block;
        });
        continue;
      }
      std::vector<Id> blocks;
      for (const Job* job : group) blocks.push_back(next_block(job->core, part.size(), phase));
      if (part.size() == 0) continue;
      if (indices != nullptr && layer_.gather) {
        gather(*layer_.gather, part, blocks[0], indices->block_on(group[0]->core), phase);
      } else {
        send(part, blocks, phase);
      }
    }
  }

 private:
  struct Held {
    Index tile = -1;
    Id block = 0;
    Index loads = 0;
  };

  Index tile_number(const Job& job) const {
    Index number = 0;
    for (const AxisAccess& access : source_.axes) {
      if (access.follows())
        number = number * mapping_.tiles(layer_, access.loop) + job.position[access.loop];
    }
    return number;
  }

  Id next_block(Core core, Index elements, Index phase) {
    Held& held = held_[core];
    const Index offset =
        elements == 0 ? 0 : slots_.at(held.loads++ % static_cast<Index>(slots_.count));
    return held.block = writer_.add_block(source_.tensor, core, elements, offset, phase);
  }

  void send(const Layout& part, const std::vector<Id>& blocks, Index phase) {
    const auto add = [&](BlockPart source, BlockPart target) {
      target.block = blocks[0];
      writer_.add_transfer(
          phase, {std::move(source), std::move(target), {blocks.begin() + 1, blocks.end()}});
    };
    if (cutter_) return cutter_->cut(part, add);
    add(region_of(writer_.in_dram(source_.tensor, phase), part),
        region_of(0, row_major(part.shape)));
  }

  /// The rows arrive one after the other, so the target goes through the index axes first.
  void gather(const graph::IndexedRows& rows, const Layout& part, Id block, Id indices,
              Index phase) {
    const Dims packed = row_major_strides(part.shape);
    BlockPart source{writer_.in_dram(source_.tensor, phase), part.offset, {}};
    BlockPart target{block, 0, {}};
    for (const bool of_indices : {true, false}) {
      for (std::size_t axis = 0; axis < part.rank(); ++axis) {
        if (rows.index_loops.contains(axis) != of_indices) continue;
        append_axis(target, {part.shape[axis], packed[axis]});
        if (!of_indices) append_axis(source, {part.shape[axis], part.strides[axis]});
      }
    }
    writer_.add_transfer(
        phase, {std::move(source), std::move(target), {}, Lookup{indices, rows.rows, rows.step}});
  }

  CodeWriter& writer_;
  const Layer& layer_;
  const Mapping& mapping_;
  const Source& source_;
  Slots slots_;
  std::optional<ShardCutter> cutter_;
  std::vector<Held> held_;  // By core.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
