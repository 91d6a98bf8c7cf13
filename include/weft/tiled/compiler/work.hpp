#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include <weft/tiled/compiler/layer.hpp>
#include <weft/tiled/compiler/rates.hpp>
#include <weft/tiled/machine/counting.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// The product of entries `first` to `last`, which cannot overflow.
inline double volume(const Dims& extents, std::size_t first, std::size_t last) {
  double product = 1;
  for (std::size_t axis = first; axis < last; ++axis) product *= real(extents[axis]);
  return product;
}

/// What the tiles of a layer cost a core.
class Work {
 public:
  Work(const Layer& layer, const Model& model, const Chip& chip)
      : Work(layer, model, chip, layer.avoids_matrix_unit) {}

  Work(const Layer& layer, const Model& model, const Chip& chip, bool avoids_matrix_unit)
      : layer_(layer), chip_(chip), head_bytes_(model.element_bytes(layer.head_result)) {
    double operand_bytes = 0;
    for (std::size_t k = 0; k < layer.head_sources; ++k)
      operand_bytes = std::max(operand_bytes, model.element_bytes(layer.sources[k].tensor));
    double map_bytes = std::max(head_bytes_, model.element_bytes(layer.result));
    for (std::size_t k = layer.head_sources; k < layer.sources.size(); ++k)
      map_bytes = std::max(map_bytes, model.element_bytes(layer.sources[k].tensor));
    head_rate_ = vector_rate(chip, operand_bytes);
    map_rate_ = vector_rate(chip, map_bytes);
    count_maps();
    if (chip.pads_groups && layer.is_product && layer.group_loop)
      padded_groups_ = real(layer.extents[*layer.group_loop]);
    for (const Layer& stage : layer.stages)
      stages_.emplace_back(stage, model, chip, avoids_matrix_unit || stage.avoids_matrix_unit);
    matrix_peak_ = layer.is_product ? matrix_rate(chip, operand_bytes) : 0;
    on_matrix_unit_ = matrix_peak_ > 0 && !avoids_matrix_unit;
    if (on_matrix_unit_) assign_roles();
  }

  bool uses_matrix_unit() const {
    return on_matrix_unit_ || std::ranges::any_of(stages_, &Work::uses_matrix_unit);
  }

  /// Tiles along this loop waste nothing if they are multiples of the result.
  Index granule(std::size_t loop) const {
    if (!stages_.empty()) return stages_.back().granule(loop);
    if (roles_[loop] == batch || (roles_[loop] == depth && layer_.taps > 1)) return 1;
    for (std::size_t other = 0; other < layer_.extents.size(); ++other) {
      if (other != loop && roles_[other] == roles_[loop] && layer_.extents[other] > 1) return 1;
    }
    return chip_.matrix_tile;
  }

  /// How many of the head's operations must follow each other, if terms combine in pairs.
  double head_depth(const Dims& extents) const {
    if (layer_.flops == 0) return 0;
    const double terms = volume(extents, layer_.parallel, extents.size()) * real(layer_.taps);
    return 1 + std::ceil(std::log2(terms));
  }

  double head_cycles(const Dims& tile) const {
    if (!stages_.empty()) {
      double cycles = 0;
      for (const Work& stage : stages_) {
        const Dims own = stage_extents(stage.layer_, tile);
        cycles += stage.head_cycles(own) + stage.map_cycles(own);
      }
      return cycles;
    }
    if (!layer_.head) return 0;
    if (layer_.flops == 0)
      return std::ceil(volume(tile, 0, layer_.parallel) * head_bytes_ / chip_.sram_bytes_per_cycle);
    double cycles = head_flops(tile) * padded_groups_ / head_rate_;
    if (on_matrix_unit_) {
      std::array<double, 4> sides{1, 1, 1, real(layer_.taps) * padded_groups_};
      for (std::size_t loop = 0; loop < tile.size(); ++loop)
        sides[roles_[loop]] *= real(tile[loop]);
      cycles = layer_.flops * sides[batch] / sustained_rate();
      for (const Role side : {rows, columns, depth})
        cycles *= std::ceil(sides[side] / real(chip_.matrix_tile)) * real(chip_.matrix_tile);
    }
    return std::max(std::ceil(cycles), head_depth(tile));
  }

  double map_cycles(const Dims& tile) const {
    return map_count_ * std::ceil(volume(tile, 0, layer_.parallel) / map_rate_);
  }

  /// Adds what a task does. The maps run only in the one that `finishes` its tile.
  void account(const Dims& tile, bool finishes, Effort& effort) const {
    for (const Work& stage : stages_) account_stage(stage, tile, effort);
    if (stages_.empty() && layer_.flops == 0) {
      effort.copy_cycles += head_cycles(tile);
    } else if (stages_.empty()) {
      const double flops = layer_.combines_parts ? 0 : head_flops(tile);
      effort.flops += flops;
      if (on_matrix_unit_) effort.matrix_flops += flops;
      effort.wasted_cycles += head_cycles(tile) - flops / sustained_rate();
    }
    if (!finishes) return;
    effort.flops += map_flops(tile);
    effort.wasted_cycles += map_cycles(tile) - map_flops(tile) / map_rate_;
  }

  /// The whole layer on all cores, at the peak of the fastest unit that it may use.
  double ideal_cycles() const {
    const double head_rate = std::max(head_rate_, on_matrix_unit_ ? matrix_peak_ : 0);
    double cycles =
        (head_flops(layer_.extents) / head_rate + map_flops(layer_.extents) / map_rate_) /
        real(chip_.cores()) * (layer_.mask ? layer_.mask->share : 1);
    for (const Work& stage : stages_) cycles += stage.ideal_cycles();
    return cycles;
  }

 private:
  enum Role : unsigned char { batch, rows, columns, depth };

  /// A cast happens as a value is read or written, so it is free beside other work.
  void count_maps() {
    map_count_ = layer_.divisor ? 1 : 0;
    for (const MapStep& map : layer_.maps) map_count_ += map.computes() ? 1 : 0;
    if (!layer_.head) map_count_ = std::max(map_count_, 1.0);
  }

  /// Neighbouring tiles both compute the halo between them, and once is enough for the graph.
  void account_stage(const Work& stage, const Dims& tile, Effort& effort) const {
    const Layer& own = stage.layer_;
    const Dims extents = stage_extents(own, tile);
    double share = 1;
    for (std::size_t loop = 0; loop < extents.size(); ++loop) {
      const AxisAccess& access = own.follows[loop];
      if (!access.follows() || access.is_plain()) continue;
      const double part = real(tile[access.loop]) / real(layer_.extents[access.loop]);
      share *= std::min(1.0, part * real(own.extents[loop]) / real(extents[loop]));
    }
    Effort all;
    stage.account(extents, true, all);
    const double working = stage.head_cycles(extents) + stage.map_cycles(extents) -
                           all.wasted_cycles - all.copy_cycles;
    effort.flops += share * all.flops;
    effort.matrix_flops += share * all.matrix_flops;
    effort.wasted_cycles += all.wasted_cycles + (1 - share) * working;
    effort.copy_cycles += all.copy_cycles;
  }

  void assign_roles() {
    const AxisSet left = layer_.sources[0].loops();
    const AxisSet right = layer_.sources[1].loops();
    for (std::size_t loop = 0; loop < layer_.extents.size(); ++loop) {
      if (layer_.reduces(loop)) {
        roles_[loop] = depth;
      } else if (left.contains(loop) != right.contains(loop)) {
        roles_[loop] = left.contains(loop) ? rows : columns;
      } else if (padded_groups_ > 1 && loop == layer_.group_loop) {
        roles_[loop] = columns;
      }
    }
  }

  double sustained_rate() const {
    return on_matrix_unit_ ? matrix_peak_ * chip_.matrix_efficiency : head_rate_;
  }
  double head_flops(const Dims& tile) const {
    return volume(tile, 0, tile.size()) * real(layer_.taps) * layer_.flops;
  }
  double map_flops(const Dims& tile) const { return map_count_ * volume(tile, 0, layer_.parallel); }

  const Layer& layer_;
  const Chip& chip_;
  double head_bytes_;
  double head_rate_ = 0;
  double map_rate_ = 0;
  double matrix_peak_ = 0;
  double map_count_ = 0;
  double padded_groups_ = 1;  // That each sum runs over, though all but its own have zero weights.
  bool on_matrix_unit_ = false;
  std::array<Role, max_rank> roles_{};
  std::vector<Work> stages_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
