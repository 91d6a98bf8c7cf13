#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/loader.hpp>
#include <weft/tiled/compiler/tile_kernel.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Where shard `index` lies in a row-major tensor of that shape.
inline Layout place_of(const Shards& shards, Index index, const Dims& shape) {
  Layout place = row_major(shape);
  for (std::size_t axis = shards.shape.size(); axis-- > 0;) {
    const Index count = ceil_div(shards.shape[axis], shards.tile[axis]);
    const Index begin = index % count * shards.tile[axis];
    index /= count;
    place.offset += begin * place.strides[axis];
    place.shape[axis] = std::min(shards.tile[axis], shards.shape[axis] - begin);
  }
  return place;
}

/// Writes shard `index`, which is in `block`, to its place in DRAM, or in a row of a stack.
inline void store_shard(CodeWriter& writer, const Shards& shards, Index index, Id block,
                        Index phase, std::optional<StackRow> row = {}) {
  Layout place = place_of(shards, index, shards.shape);
  if (row) place.offset += row->offset;
  const Id target = writer.in_dram(row ? row->tensor : writer.code.blocks[block].tensor, phase);
  writer.add_transfer(phase, {region_of(block, row_major(place.shape)), region_of(target, place)});
}

/// Where a layer leaves its result, but for the blocks.
inline Shards shards_of(const Layer& layer, const Mapping& mapping, const Slots& slots) {
  Shards shards{layer.result_shape(),
                mapping.tile.part(0, layer.parallel),
                mapping.grid.part(0, layer.parallel),
                mapping.grid.product(),
                {},
                slots.offset,
                static_cast<Index>(slots.total())};
  if (const Index parts = mapping.parts(layer); parts > 1) {
    shards.shape.insert(0, parts);
    shards.tile.insert(0, 1);
  }
  return shards;
}

/// Writes the supersteps of one layer. If cores share reductions, the layer has no maps and its
/// result has one more leading axis, for the parts.
class Emitter {
 public:
  Emitter(CodeWriter& writer, const Layer& layer, const Model& model, const Mapping& mapping,
          const SramUse& footprint, const Surroundings& around)
      : writer_(writer),
        layer_(layer),
        model_(model),
        mapping_(mapping),
        footprint_(footprint),
        work_(layer, model, writer.code.chip),
        sums_(mapping.grid.product()),
        result_(shards_of(layer, mapping, footprint.result)) {
    for (std::size_t k = 0; k < layer.sources.size(); ++k)
      loaders_.emplace_back(writer, layer, mapping, layer.sources[k], around.shards[k],
                            footprint.sources[k]);
    std::size_t chunked_loops = 0;
    for (std::size_t loop = 0; loop < layer.extents.size(); ++loop) {
      turns_.push_back(mapping.turns(layer, loop));
      if (!layer.reduces(loop) || turns_[loop] == 1) continue;
      ++chunked_loops;
      for (std::size_t k = 0; k < layer.sources.size(); ++k) {
        if (around.shards[k] != nullptr && layer.sources[k].loops().contains(loop))
          abridges_ = false;
      }
    }
    abridges_ = abridges_ && chunked_loops == 1;
  }

  /// Returns where the result is, if it is kept.
  Shards run() && {
    const double chunk_count = volume(turns_, layer_.parallel, turns_.size());
    abridges_ = abridges_ && chunk_count > 4;
    writer_.reserve_tasks(layer_.name, volume(turns_, 0, layer_.parallel) *
                                           (abridges_ ? 4 : chunk_count) *
                                           real(mapping_.grid.product()));
    if (mapping_.keeps_result) result_.blocks.resize(result_.count());
    const Index first_step = std::ssize(writer_.code.steps);
    const Index rounds = turns_.part(0, layer_.parallel).product();
    const Index chunks = turns_.part(layer_.parallel, turns_.size()).product();
    for (Index round = 0; round < rounds; ++round) {
      for (Index chunk = 0; chunk < chunks; ++chunk) {
        // The first step and the last two differ from the rest in what they store or fetch.
        const Index repeats = abridges_ && chunk == 1 ? chunks - 3 : 1;
        add_step(round, chunk, chunks, repeats);
        chunk += repeats - 1;
      }
    }
    if (!finished_.empty()) store_finished(exchange_phase(writer_.add_step(layer_.name)));
    writer_.code.steps[first_step].starts_operation = layer_.is_operation;
    if (layer_.is_operation)
      writer_.code.steps[first_step].handovers = std::max<Index>(std::ssize(layer_.stages), 1);
    for (Superstep& step : std::span(writer_.code.steps).subspan(first_step)) {
      whole(real(step.repeats) * real(layer_.repeats));
      step.repeats *= layer_.repeats;
      step.scan_step = static_cast<Id>(layer_.scan_step);
    }
    return std::move(result_);
  }

 private:
  /// A core has no job in a turn for which the tiles have run out.
  std::vector<Job> jobs_in(Index round, Index chunk) const {
    Dims turn = turns_;
    for (std::size_t depth = turns_.size(); depth-- > 0;) {
      const std::size_t loop = mapping_.loop_at(layer_, depth);
      Index& rest = layer_.reduces(loop) ? chunk : round;
      turn[loop] = rest % turns_[loop];
      rest /= turns_[loop];
    }
    std::vector<Job> jobs;
    for (Core core = 0; core < result_.cores; ++core) {
      Job job{core, turn, {turn, turn}};
      bool exists = true;
      Index rest = core;
      for (std::size_t loop = turn.size(); loop-- > 0; rest /= mapping_.grid[loop]) {
        job.position[loop] = turn[loop] * mapping_.grid[loop] + rest % mapping_.grid[loop];
        job.tile.begin[loop] = job.position[loop] * mapping_.tile[loop];
        job.tile.extent[loop] =
            std::min(mapping_.tile[loop], layer_.extents[loop] - job.tile.begin[loop]);
        exists = exists && job.tile.extent[loop] > 0;
      }
      if (!exists) continue;
      job.tile = layer_.without_hidden_keys(job.tile);
      jobs.push_back(job);
    }
    return jobs;
  }

  void add_step(Index round, Index chunk, Index chunks, Index repeats) {
    const std::vector<Job> jobs = jobs_in(round, chunk);
    if (layer_.gather) loaders_[0].load(jobs, exchange_phase(writer_.add_step(layer_.name)));
    const Index step = writer_.add_step(layer_.name, repeats);
    store_finished(mapping_.overlap == Overlap::loads_and_stores ? compute_phase(step)
                                                                 : exchange_phase(step));
    const bool is_fetched_early = mapping_.overlap != Overlap::none && (round > 0 || chunk > 0);
    const Index phase = is_fetched_early ? compute_phase(step - 1) : exchange_phase(step);
    const bool finishes = chunk == chunks - 1;
    const std::size_t sources = finishes ? loaders_.size() : layer_.head_sources;
    for (std::size_t k = 0; k < sources; ++k)
      loaders_[k].load(jobs, phase, layer_.gather && k == 1 ? loaders_.data() : nullptr);

    for (const Job& job : jobs) {
      const Dims& extent = job.tile.extent;
      Task task{job.core,
                kernel_for(job.tile, sources, chunk > 0, finishes),
                whole(work_.head_cycles(extent) + (finishes ? work_.map_cycles(extent) : 0)),
                {},
                {}};
      for (std::size_t k = 0; k < sources; ++k)
        task.reads.push_back(loaders_[k].block_on(job.core));
      Id& sum = sums_[job.core];
      if (chunk > 0) task.reads.push_back(sum);
      const bool has_own_sum = footprint_.accumulator.count > 0;
      if (has_own_sum ? finishes : chunk == 0) {
        sum = add_result_block(job, round, step);
      } else if (chunk == 0) {
        sum = writer_.add_block(layer_.head_result, job.core, result_elements(job),
                                footprint_.accumulator.offset, compute_phase(step));
      }
      task.writes.push_back(sum);
      if (const auto [tensor, elements] = model_.scratch(layer_, extent); elements > 0) {
        task.writes.push_back(writer_.add_block(tensor, job.core, elements,
                                                footprint_.scratch.offset, compute_phase(step)));
      }
      work_.account(extent, finishes, writer_.code.steps[step].effort);
      writer_.add_task(step, std::move(task));
    }
    if (finishes) finished_ = std::exchange(unfinished_, {});
  }

  Index result_elements(const Job& job) const {
    return job.tile.extent.part(0, layer_.parallel).product();
  }

  Id add_result_block(const Job& job, Index round, Index step) {
    const Slots& slots = footprint_.result;
    const Id block =
        writer_.add_block(layer_.result, job.core, result_elements(job),
                          slots.at(round % static_cast<Index>(slots.count)), compute_phase(step));
    Index shard = job.core % mapping_.parts(layer_);
    for (std::size_t loop = 0; loop < layer_.parallel; ++loop)
      shard = shard * mapping_.tiles(layer_, loop) + job.position[loop];
    if (mapping_.keeps_result) result_.blocks[shard] = block;
    if (!mapping_.keeps_result || layer_.stack_row) unfinished_.emplace_back(shard, block);
    return block;
  }

  void store_finished(Index phase) {
    for (const auto& [shard, block] : std::exchange(finished_, {})) {
      if (layer_.scatter) {
        scatter_shard(*layer_.scatter, shard, block, phase);
      } else if (!mapping_.keeps_result) {
        store_shard(writer_, result_, shard, block, phase);
      }
      if (layer_.stack_row) store_shard(writer_, result_, shard, block, phase, layer_.stack_row);
    }
  }

  /// The rows leave one after the other, so the source goes through their axis first.
  void scatter_shard(const Scatter& scatter, Index shard, Id block, Index phase) {
    const Layout place = place_of(result_, shard, scatter.shape);
    const Dims packed = row_major_strides(place.shape);
    BlockPart source{block, 0, {{place.shape[scatter.axis], packed[scatter.axis]}}};
    BlockPart target{writer_.in_dram(scatter.tensor, phase), place.offset, {}};
    for (std::size_t axis = 0; axis < place.rank(); ++axis) {
      if (axis == scatter.axis) continue;
      append_axis(source, {place.shape[axis], packed[axis]});
      append_axis(target, {place.shape[axis], place.strides[axis]});
    }
    const Lookup rows{loaders_[0].block_on(writer_.code.blocks[block].core),
                      scatter.shape[scatter.axis], place.strides[scatter.axis]};
    writer_.add_transfer(phase, {std::move(source), std::move(target), {}, rows});
  }

  /// Tiles that look alike share a kernel.
  Id kernel_for(const Tile& tile, std::size_t sources, bool accumulates, bool finishes) {
    std::vector<Index> key;
    std::vector<TilePart> parts;
    const auto add_to_key = [&](const Dims& dims) {
      key.insert(key.end(), dims.begin(), dims.end());
    };
    if (!writer_.code.timing_only) {
      add_to_key({accumulates ? 1 : 0, finishes ? 1 : 0});
      add_to_key(tile.extent);
      if (layer_.head_uses_position) add_to_key(tile.begin);
      for (const Layer& stage : layer_.stages) {
        const Tile own = stage_tile(stage, tile);
        add_to_key(own.extent);
        add_to_key(TilePart(stage.sources[0], own).before);
      }
      for (std::size_t k = 0; k < sources; ++k) {
        add_to_key(parts.emplace_back(layer_.sources[k], tile).layout.shape);
        add_to_key(parts.back().before);
        // Its kernel holds what the core has not loaded of those rows.
        if (layer_.skips_keys() && layer_.sources[k].loops().contains(layer_.parallel))
          add_to_key({tile.begin.back(), parts.back().layout.offset});
      }
    }
    std::vector<Kernel>& kernels = writer_.code.kernels;
    const auto [entry, is_new] =
        kernels_.try_emplace(std::move(key), static_cast<Id>(kernels.size()));
    if (is_new) {
      kernels.push_back({layer_.name, {}});
      if (!writer_.code.timing_only)
        kernels.back().run = tile_function(layer_, model_, tile, parts, accumulates, finishes);
    }
    return entry->second;
  }

  CodeWriter& writer_;
  const Layer& layer_;
  const Model& model_;
  const Mapping& mapping_;
  const SramUse& footprint_;
  Work work_;
  Dims turns_;
  /// Whether one superstep stands for all the middle chunks, which read DRAM in the same way.
  bool abridges_ = writer_.code.timing_only;
  std::vector<Loader> loaders_;
  std::vector<Id> sums_;  // The block that each core accumulates in.
  Shards result_;
  // Shards on their way to DRAM, with their blocks.
  std::vector<std::pair<Index, Id>> unfinished_;
  std::vector<std::pair<Index, Id>> finished_;
  std::map<std::vector<Index>, Id> kernels_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
