#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include <weft/tiled/compiler/mapping.hpp>
#include <weft/tiled/machine/dram.hpp>

// The cost model's view of moving data.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// The cycles for which transfers occupy each resource. Loads and stores cross links and ports in
/// opposite directions, so they do not wait for each other there.
struct Traffic {
  double cycles() const {
    const double links = between + (inward > outward ? inward : outward);
    const double others = dram > copy ? dram : copy;
    return links > others ? links : others;
  }
  Traffic operator*(double factor) const {
    return {dram * factor, inward * factor, outward * factor, between * factor, copy * factor};
  }
  void operator+=(const Traffic& more) {
    dram += more.dram;
    inward += more.inward;
    outward += more.outward;
    between += more.between;
    copy += more.copy;
  }

  double dram = 0;
  double inward = 0;  // On the way from DRAM to the cores.
  double outward = 0;
  double between = 0;  // From core to core.
  double copy = 0;
};

/// Estimates the busiest link when each of the first `cores` cores moves `bytes`, of which there
/// are `distinct` different ones.
class LinkEstimate {
 public:
  LinkEstimate(const Chip& chip, double cores)
      : chip_(chip),
        ports_(chip),
        cores_(cores),
        rows_(std::ceil(cores / real(chip.grid[1]))),
        is_switched_(chip.fabric == tiled::Fabric::all_to_all),
        ways_(chip.fabric == tiled::Fabric::torus ? 2 : 1) {}

  /// A sync, and the latency of a typical route.
  double step_cycles() const {
    const double hops =
        is_switched_ ? 1 : (rows_ + std::min(cores_, real(chip_.grid[1])) - 2) / ways_;
    return real(chip_.sync_cycles) + hops * chip_.hop_cycles / 2;
  }

  /// The cores that share a message lie across `width` columns.
  Traffic load(double bytes, double distinct, double width = 1) const {
    const double count = messages(distinct);
    return {.dram = dram_cycles(chip_, bytes * count, 0),
            .inward = through_ports(bytes, count, chip_.multicast ? width : 1)};
  }

  Traffic store(double bytes) const {
    return {.dram = dram_cycles(chip_, 0, bytes * cores_),
            .outward = through_ports(bytes, cores_, 1)};
  }

  /// From the SRAM of `holders` cores, where each reader has `own_share` of its bytes itself.
  Traffic relayout(double bytes, double distinct, double own_share, double holders) const {
    const double sent = messages(distinct);
    // Half of what a row sends, and of what a column receives, crosses its middle.
    const double holder_rows = std::ceil(holders / real(chip_.grid[1]));
    const double busiest = is_switched_ ? sent / holders
                           : own_share > 0
                               ? 1
                               : std::max(sent / holder_rows, std::min(sent, rows_)) / (2 * ways_);
    return {
        .between = (1 - own_share) * bytes * std::max(1.0, busiest) / chip_.link_bytes_per_cycle,
        .copy = own_share * bytes / chip_.sram_bytes_per_cycle};
  }

 private:
  double messages(double distinct) const { return chip_.multicast ? distinct : cores_; }

  /// How many links a port can spread its messages over. A wide multicast takes both ways along the
  /// row. A shared port has its column too, but only for the cores in it.
  double exits(double width) const {
    const double columns = real(chip_.grid[1]);
    const double ways = ports_.are_shared() ? 1 + ways_ / 2 : ways_;
    const double breadth = columns > 1 ? (std::min(width, columns) - 1) / (columns - 1) : 0;
    const double in_column =
        ports_.are_shared() ? (1 - breadth) * std::min(0.5, real(ports_.count()) / columns) : 0;
    return ways / (1 + (ways - 1) * breadth) / (1 - in_column);
  }

  /// For `count` messages between DRAM and the cores. A row's own port serves no others.
  double through_ports(double bytes, double count, double width) const {
    const double share = is_switched_ || ports_.are_shared() ? 1 : rows_ / real(chip_.grid[0]);
    const double each = count / std::max(1.0, real(ports_.count()) * share);
    // Shared ports can reach a core from two sides.
    const double least = ports_.are_shared() ? 0.5 : 1;
    const double busiest = is_switched_ ? 1 : std::max(least, each / exits(width));
    return std::max(ports_.cycles(bytes * each), bytes * busiest / chip_.link_bytes_per_cycle);
  }

  const Chip& chip_;
  DramPorts ports_;
  double cores_;
  double rows_;
  bool is_switched_;
  double ways_;
};

/// Tells whether a mapping puts the tiles of a source on the cores that hold its shards.
class Locality {
 public:
  Locality(const Source& source, const Shards* shards) {
    if (shards == nullptr || shards->grid.size() != shards->shape.size() ||
        !is_row_major(source.view) || source.view.size() != shards->shape.product())
      return;
    std::size_t next = 0;
    for (std::size_t axis = 0; axis < source.axes.size(); ++axis) {
      const Index length = source.view.shape[axis];
      if (length == 1) continue;
      while (shards->shape[next] == 1) ++next;
      if (shards->shape[next] != length) return;
      axes_.push_back({source.axes[axis], length, shards->tile[next], shards->grid[next]});
      ++next;
    }
    cores_ = shards->cores;
  }

  /// The mapping that continues the shards' layout, if the source's shape allows one.
  std::optional<Mapping> continuation(const Layer& layer) const {
    if (cores_ == 0) return std::nullopt;
    Mapping mapping{layer.extents, Dims::filled(layer.extents.size(), 1)};
    for (const Axis& axis : axes_) {
      const std::size_t loop = axis.access.loop;
      if (!axis.access.follows() || !layer.splittable.contains(loop)) continue;
      mapping.tile[loop] = std::min(ceil_div(axis.tile, axis.access.stride), layer.extents[loop]);
      mapping.grid[loop] = std::min(axis.grid, mapping.tiles(layer, loop));
    }
    return mapping;
  }

  /// How much of a tile is on its core already: all but the halo, or else nothing to count on.
  double own_share(const Mapping& mapping) const {
    if (cores_ != mapping.grid.product()) return 0;
    double share = 1;
    std::size_t lowest_loop = 0;
    for (const Axis& axis : axes_) {
      if (axis.grid == 1) continue;
      const AxisAccess& access = axis.access;
      if (!access.follows() || access.loop < lowest_loop ||
          mapping.grid[access.loop] != axis.grid ||
          mapping.tile[access.loop] * access.stride != axis.tile || access.shift >= access.span(1))
        return 0;
      lowest_loop = access.loop;
      share *= std::min(1.0, real(axis.tile) / real(access.span(mapping.tile[access.loop])));
    }
    return share;
  }

  /// If so, and they are the core's own, tasks read them where they are.
  bool tiles_are_shards(const Mapping& mapping) const {
    return std::all_of(axes_.begin(), axes_.end(), [&](const Axis& axis) {
      if (!axis.access.follows()) return axis.tile == axis.length;
      return axis.access.is_plain() && mapping.tile[axis.access.loop] == axis.tile;
    });
  }

 private:
  struct Axis {
    AxisAccess access;
    Index length;
    Index tile;
    Index grid;
  };

  std::vector<Axis> axes_;  // Those longer than one element.
  Index cores_ = 0;         // Or 0 if the view is not the producer's.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
