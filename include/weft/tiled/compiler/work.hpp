#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>

#include <weft/tiled/compiler/layer.hpp>
#include <weft/tiled/machine/counting.hpp>

namespace weft::detail::inline WEFT_ISA::manycore::tiling {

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
      : layer_(layer),
        chip_(chip),
        head_bytes_(model.bytes_of(layer.head_dtype)),
        on_matrix_unit_(layer.is_product && is_floating(layer.head_dtype) && head_bytes_ <= 2 &&
                        chip.flops_per_cycle_16bit > 0),
        map_count_(std::ranges::count_if(layer.maps,
                                         [](const MapStep& map) { return !map.inputs.empty(); }) +
                   (layer.divisor ? 1 : 0)) {
    if (!on_matrix_unit_) return;
    const AxisSet left = layer.sources[0].loops();
    const AxisSet right = layer.sources[1].loops();
    for (std::size_t loop = 0; loop < layer.extents.size(); ++loop) {
      if (layer.reduces(loop)) {
        roles_[loop] = depth;
      } else if (left.contains(loop) != right.contains(loop)) {
        roles_[loop] = left.contains(loop) ? rows : columns;
      }
    }
  }

  /// Tiles along this loop waste nothing if they are multiples of the result.
  Index granule(std::size_t loop) const {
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
    if (!layer_.head) return 0;
    if (layer_.flops == 0)
      return std::ceil(volume(tile, 0, layer_.parallel) * real(head_bytes_) /
                       chip_.sram_bytes_per_cycle);
    double cycles = head_flops(tile) / chip_.flops_per_cycle;
    if (on_matrix_unit_) {
      std::array<double, 4> sides{1, 1, 1, real(layer_.taps)};
      for (std::size_t loop = 0; loop < tile.size(); ++loop)
        sides[roles_[loop]] *= real(tile[loop]);
      cycles =
          layer_.flops * sides[batch] / (chip_.flops_per_cycle_16bit * chip_.matrix_efficiency);
      for (const Role side : {rows, columns, depth})
        cycles *= std::ceil(sides[side] / real(chip_.matrix_tile)) * real(chip_.matrix_tile);
    }
    return std::max(std::ceil(cycles), head_depth(tile));
  }

  double map_cycles(const Dims& tile) const {
    return real(map_count_) * std::ceil(volume(tile, 0, layer_.parallel) / chip_.flops_per_cycle);
  }

  /// The whole layer on all cores at their peak.
  double ideal_cycles() const {
    const double head = head_flops(layer_.extents) /
                        (on_matrix_unit_ ? chip_.flops_per_cycle_16bit : chip_.flops_per_cycle);
    const double maps = real(map_count_) * volume(layer_.extents, 0, layer_.parallel);
    return (head + maps / chip_.flops_per_cycle) / real(chip_.cores());
  }

 private:
  enum Role : unsigned char { batch, rows, columns, depth };

  double head_flops(const Dims& tile) const {
    return volume(tile, 0, tile.size()) * real(layer_.taps) * layer_.flops;
  }

  const Layer& layer_;
  const Chip& chip_;
  Index head_bytes_;
  bool on_matrix_unit_;
  Index map_count_;
  std::array<Role, max_rank> roles_{};
};

}  // namespace weft::detail::inline WEFT_ISA::manycore::tiling
