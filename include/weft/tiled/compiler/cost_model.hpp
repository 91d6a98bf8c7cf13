#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include <weft/tiled/compiler/mapping.hpp>
#include <weft/tiled/compiler/traffic.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

struct Estimate {
  double cycles = 0;
  double compute_cycles = 0;
  double tile_bytes = 0;  // One tile of each operand and of the result.
  double aftermath = 0;   // The part of the cycles that later layers pay.
};

/// Predicts a mapping's cycles in closed form, to choose among thousands. The cycles that are
/// reported come from routing the chosen one.
class CostModel {
 public:
  CostModel(const Layer& layer, const Model& model, const Chip& chip, const Surroundings& around)
      : layer_(layer), model_(model), chip_(chip), around_(around), work_(layer, model, chip) {
    footprint_.sources.resize(layer.sources.size());
    for (std::size_t k = 0; k < layer.sources.size(); ++k) {
      loops_.push_back(layer.sources[k].loops());
      localities_.emplace_back(layer.sources[k], around.shards[k]);
    }
  }

  const Work& work() const { return work_; }
  const Locality& locality(std::size_t source) const { return localities_[source]; }
  /// That of the last estimate.
  const SramUse& footprint() const { return footprint_; }

  /// Half of the SRAM stays free for the layers to come.
  bool has_room_to_keep() const {
    return 2 * (footprint_.result.total() + real(around_.staying_bytes)) <= real(chip_.sram_bytes);
  }

  bool fits(const Mapping& mapping) const {
    if (mapping.keeps_result && !has_room_to_keep()) return false;
    const double total = footprint_.total();
    if (total <= largest_gap_ || total > free_bytes_) return total <= largest_gap_;
    FreeList free = around_.free;
    return SramUse(footprint_).place(free);
  }

  Estimate estimate(const Mapping& mapping) {
    const std::size_t loops = layer_.extents.size();
    for (std::size_t loop = 0; loop < loops; ++loop) turns_[loop] = mapping.turns(layer_, loop);
    const double rounds = volume(turns_, 0, layer_.parallel);
    const double chunks = volume(turns_, layer_.parallel, loops);
    const double steps = rounds * chunks;
    const double parts = volume(mapping.grid, layer_.parallel, loops);
    const LinkEstimate fabric(chip_, volume(mapping.grid, 0, loops));
    Estimate estimate;

    flows_.clear();
    for (std::size_t k = 0; k < layer_.sources.size(); ++k) {
      // With shared reductions the extras belong to the layer that combines them.
      const bool is_read = parts == 1 || !layer_.is_extra(k);
      footprint_.sources[k] = is_read ? add_source(mapping, k, chunks, fabric) : Slots{};
      estimate.tile_bytes += footprint_.sources[k].bytes;
    }
    const Id result = parts > 1 ? layer_.head_result : layer_.result;
    const double elements = volume(mapping.tile, 0, layer_.parallel);
    const double bytes = elements * model_.element_bytes(result);
    const bool hides_stores = mapping.overlap == Overlap::loads_and_stores && rounds > 1;
    footprint_.result = {aligned(bytes), mapping.keeps_result ? rounds : hides_stores ? 2 : 1};
    footprint_.accumulator = {aligned(elements * model_.element_bytes(layer_.head_result)),
                              chunks > 1 && result != layer_.head_result ? 1.0 : 0.0};
    footprint_.scratch = {model_.scratch_bytes(layer_, mapping.tile), 1};
    estimate.tile_bytes += bytes + footprint_.scratch.bytes;
    const Traffic store = mapping.keeps_result ? Traffic{} : fabric.store(bytes);

    const double maps = parts > 1 ? 0 : work_.map_cycles(mapping.tile);
    const double compute = head_cycles(mapping) + maps / chunks;
    estimate.compute_cycles = steps * compute;
    Traffic first;
    double moving = rounds * store.cycles();
    for (const Flow& flow : flows_) {
      first += flow.traffic * flow.waited_share;
      moving += flow.count * flow.traffic.cycles();
    }
    // Unless only the loads run in the background, a store travels with those of the next round.
    const bool joins_loads = mapping.overlap != Overlap::loads && rounds > 1;
    double cycles = first.cycles() + compute + (joins_loads ? 1 : rounds) * store.cycles();
    for (Flow& flow : flows_) flow.count -= 1;
    if (joins_loads) flows_.push_back({store, rounds - 1});
    cycles += later_steps(steps - 1, compute, mapping.overlap != Overlap::none);
    cycles +=
        (steps * (layer_.gather ? 2 : 1) + (mapping.keeps_result ? 0 : 1)) * fabric.step_cycles();
    // Among mappings that take about as long, prefer less traffic, more cores and a short program.
    constexpr double tie_weight = 0.02;
    estimate.aftermath = aftermath(mapping, parts);
    estimate.cycles =
        cycles + tie_weight * (moving + estimate.compute_cycles) + steps + estimate.aftermath;
    return estimate;
  }

 private:
  /// Traffic that recurs in `count` of the supersteps.
  struct Flow {
    Traffic traffic;
    double count;
    double waited_share = 1;  // Of the first.
  };

  /// Where keys are skipped: the mean of the last tiles in some of the turns along the queries.
  double head_cycles(const Mapping& mapping) const {
    if (!layer_.skips_keys()) return work_.head_cycles(mapping.tile);
    const std::size_t rows = layer_.parallel - 2;
    const Index samples = std::min<Index>(turns_[rows], 4);
    double cycles = 0;
    for (Index k = 0; k < samples; ++k) {
      const Index turn = (2 * k + 1) * turns_[rows] / (2 * samples);
      Tile tile{Dims::filled(turns_.size(), 0), mapping.tile};
      tile.begin[rows] =
          std::min((turn + 1) * mapping.grid[rows] * tile.extent[rows], layer_.extents[rows]) -
          tile.extent[rows];
      cycles += work_.head_cycles(layer_.without_hidden_keys(tile).extent);
    }
    return cycles / real(samples);
  }

  /// A tile stays until a loop that it follows moves on.
  double load_count(const Mapping& mapping, std::size_t source) const {
    double count = 1;
    double outer_turns = 1;
    for (std::size_t depth = 0; depth < layer_.extents.size(); ++depth) {
      const std::size_t loop = mapping.loop_at(layer_, depth);
      outer_turns *= real(turns_[loop]);
      if (turns_[loop] > 1 && loops_[source].contains(loop)) count = outer_turns;
    }
    return count;
  }

  /// Earlier layers usually find time and room for half of a first tile of weights, up to a limit.
  /// A jump at that limit would draw tiles to just below it, wherever the SRAM's size puts it.
  double waited_share(const Source& source, double bytes) const {
    constexpr double largest_share_of_sram = 1.0 / 64;
    if (!around_.can_prefetch || !model_.tensors[source.tensor].is_given()) return 1;
    const double most = largest_share_of_sram * real(chip_.sram_bytes);
    return bytes <= 2 * most ? 0.5 : 1 - most / bytes;
  }

  /// Across how many columns of the chip the cores lie that share a tile of the source.
  double width_of(const Mapping& mapping, std::size_t source) const {
    Index width = 1;
    Index stride = 1;
    for (std::size_t loop = mapping.grid.size(); loop-- > 0; stride *= mapping.grid[loop]) {
      if (mapping.grid[loop] > 1 && !loops_[source].contains(loop))
        width += (mapping.grid[loop] - 1) * (stride % chip_.grid[1]);
    }
    return real(width);
  }

  Slots add_source(const Mapping& mapping, std::size_t k, double chunks,
                   const LinkEstimate& fabric) {
    const Source& source = layer_.sources[k];
    double elements = 1;
    double distinct = 1;  // Cores that differ only in other loops share one multicast.
    for (std::size_t axis = 0; axis < source.axes.size(); ++axis) {
      const AxisAccess& access = source.axes[axis];
      const Index length = source.view.shape[axis];
      elements *= real(access.follows() ? std::min(length, access.span(mapping.tile[access.loop]))
                                        : length);
      if (access.follows()) distinct *= real(mapping.grid[access.loop]);
    }
    const double bytes = elements * model_.element_bytes(source.tensor);
    const double count = load_count(mapping, k);
    if (around_.shards[k] == nullptr) {
      flows_.push_back(
          {fabric.load(bytes, distinct, width_of(mapping, k)), count, waited_share(source, bytes)});
    } else {
      const double own_share = localities_[k].own_share(mapping);
      if (own_share == 1 && !layer_.skips_keys() && localities_[k].tiles_are_shards(mapping))
        return {aligned(bytes), 0};
      flows_.push_back(
          {fabric.relayout(bytes, distinct, own_share, real(around_.shards[k]->cores)), count});
    }
    // An extra is read only with the last chunk, so the next can arrive during an earlier one.
    const bool alternates =
        mapping.overlap != Overlap::none && count > 1 && (chunks == 1 || !layer_.is_extra(k));
    return {aligned(bytes), alternates ? 2.0 : 1.0};
  }

  /// The supersteps after the first. The rarer flows stall a step only by what it cannot hide.
  double later_steps(double steps, double compute, bool overlaps) const {
    Traffic steady;
    for (const Flow& flow : flows_) {
      if (flow.count == steps) steady += flow.traffic;
    }
    const auto step_with = [&](const Traffic& traffic) {
      return overlaps ? std::max(compute, traffic.cycles()) : compute + traffic.cycles();
    };
    double cycles = steps * step_with(steady);
    for (const Flow& flow : flows_) {
      if (flow.count == steps) continue;
      Traffic both = steady;
      both += flow.traffic;
      cycles += flow.count * (step_with(both) - step_with(steady));
    }
    return cycles;
  }

  /// What the mapping leaves for later layers to pay: reading the result back, and combining parts.
  double aftermath(const Mapping& mapping, double parts) const {
    const bool needs_dram = model_.tensors[layer_.result].needs_dram();
    const double elements = volume(layer_.extents, 0, layer_.parallel);
    const double cores = std::min(elements, real(chip_.cores()));
    const LinkEstimate fabric(chip_, cores);
    const double share = std::ceil(elements / cores);
    const double bytes = share * model_.element_bytes(layer_.result);
    if (parts == 1)
      return mapping.keeps_result || needs_dram ? 0 : fabric.load(bytes, cores).cycles();
    const double part_bytes = parts * share * model_.element_bytes(layer_.head_result);
    const Traffic collect =
        mapping.keeps_result
            ? fabric.relayout(part_bytes, cores, 0, volume(mapping.grid, 0, mapping.grid.size()))
            : fabric.load(part_bytes, cores);
    const double compute = std::ceil(parts * share / chip_.flops_per_cycle) + std::log2(parts) +
                           work_.map_cycles(layer_.extents) / cores;
    return collect.cycles() + compute + fabric.step_cycles() +
           (needs_dram ? fabric.store(bytes).cycles() + fabric.step_cycles() : 0);
  }

  const Layer& layer_;
  const Model& model_;
  const Chip& chip_;
  const Surroundings& around_;
  Work work_;
  double largest_gap_ = real(around_.free.largest_gap());
  double free_bytes_ = real(around_.free.free_bytes());
  std::vector<AxisSet> loops_;
  std::vector<Locality> localities_;
  // Of the current estimate, kept to spare allocations.
  Dims turns_ = layer_.extents;
  std::vector<Flow> flows_;
  SramUse footprint_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
