#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <weft/tiled/machine/code.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// A tensor that stays in SRAM, as the tiles that computed it.
struct Shards {
  Index count() const {
    Index product = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      product *= ceil_div(shape[axis], tile[axis]);
    return product;
  }

  Core core_of(Index shard) const {
    const std::size_t first = shape.size() - grid.size();
    Index core = 0;
    Index step = first > 0 ? shape[0] : 1;
    for (std::size_t axis = shape.size(); axis-- > first; step *= grid[axis - first]) {
      const Index tiles = ceil_div(shape[axis], tile[axis]);
      core += shard % tiles % grid[axis - first] * step;
      shard /= tiles;
    }
    return static_cast<Core>(core + shard);
  }

  Dims shape;  // The producer's loops, which cover the tensor in row-major order.
  Dims tile;
  Dims grid;  // If cores shared reductions, it lacks the first axis, which is for their parts.
  Index cores = 1;         // How many hold any.
  std::vector<Id> blocks;  // In row-major order.
  Index offset = 0;        // What is set aside for them on every core.
  Index bytes = 0;
};

/// Leaves out axes of one element, and joins those that continue each other.
inline void append_axis(Region& region, Stride axis) {
  if (axis.extent == 1) return;
  if (!region.axes.empty() && region.axes.back().step == axis.extent * axis.step) {
    region.axes.back() = {region.axes.back().extent * axis.extent, axis.step};
  } else {
    region.axes.push_back(axis);
  }
}

inline Region region_of(Id block, const Layout& layout) {
  Region region{block, layout.offset, {}};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis)
    append_axis(region, {layout.shape[axis], layout.strides[axis]});
  return region;
}

/// Cuts any strided view of a tensor into pieces that each lie in one shard. The work depends on
/// the number of pieces, not on the number of shards.
class ShardCutter {
 public:
  /// Gets where a piece is in its shard, and where it belongs in the view's row-major order.
  using Visit = FunctionRef<void(Region&& in_shard, Region&& in_view)>;

  explicit ShardCutter(const Shards& shards) : shards_(shards) {
    // An axis that is not split is no boundary, so it joins the one before.
    for (std::size_t k = 0; k < shards.shape.size(); ++k) {
      if (axes_.empty() || shards.tile[k] < shards.shape[k]) {
        axes_.push_back({shards.shape[k], shards.tile[k], 1});
      } else {
        axes_.back().extent *= shards.shape[k];
        axes_.back().tile *= shards.shape[k];
      }
    }
    for (std::size_t k = axes_.size(); k-- > 1;)
      axes_[k - 1].step = axes_[k].step * axes_[k].extent;
  }

  void cut(const Layout& view, Visit visit) const {
    Walk walk{view.offset, 0, {}};
    const Dims packed = row_major_strides(view.shape);
    for (std::size_t k = 0; k < view.rank(); ++k) {
      if (view.shape[k] > 1) walk.runs.push_back({view.shape[k], view.strides[k], packed[k]});
    }
    cut(std::move(walk), visit);
  }

 private:
  struct Axis {
    Index position(Index offset) const { return offset / step % extent; }

    Index extent;
    Index tile;
    Index step;
  };
  struct Run {
    Index extent;
    Index step;
    Index view_step;
  };
  struct Walk {
    Index offset;
    Index view_offset;
    std::vector<Run> runs;
  };
  /// The first `count` steps of a run can be taken together.
  struct Cut {
    std::size_t run;
    Index count;
    Index period;  // In elements, of the axis whose boundary it meets.
  };

  /// Sees each run as a move along every axis, and looks for a boundary that they cross together.
  std::optional<Cut> find_cut(const Walk& walk) const {
    for (const Axis& axis : axes_) {
      const Index position = axis.position(walk.offset);
      const Index begin = position / axis.tile * axis.tile;
      for (const Index sign : {1, -1}) {
        Index room =
            sign > 0 ? std::min(begin + axis.tile, axis.extent) - 1 - position : position - begin;
        std::size_t widest = 0;
        Index widest_move = 0;
        for (std::size_t k = 0; k < walk.runs.size(); ++k) {
          const Index move = sign * axis.position(walk.runs[k].step);
          if (move <= 0 || walk.runs[k].extent == 1) continue;
          room -= (walk.runs[k].extent - 1) * move;
          if (move > widest_move) {
            widest = k;
            widest_move = move;
          }
        }
        if (room >= 0) continue;
        const Index count = walk.runs[widest].extent - ceil_div(-room, widest_move);
        return Cut{widest, std::max<Index>(count, 1), axis.step * axis.extent};
      }
    }
    return std::nullopt;
  }

  void cut(Walk walk, Visit visit) const {
    while (const std::optional<Cut> found = find_cut(walk)) {
      Run& run = walk.runs[found->run];
      Walk first = walk;
      Index count = found->count;
      first.runs[found->run].extent = count;
      // A run that goes round an axis again and again meets the same boundaries each time.
      const Index lap = found->period / magnitude(run.step);
      if (lap > 1 && found->period % run.step == 0 && run.extent >= 2 * lap) {
        count = run.extent / lap * lap;
        first.runs[found->run].extent = lap;
        first.runs.insert(first.runs.begin() + static_cast<Index>(found->run),
                          {count / lap, lap * run.step, lap * run.view_step});
      }
      cut(std::move(first), visit);
      walk.offset += count * run.step;
      walk.view_offset += count * run.view_step;
      run.extent -= count;
      if (run.extent == 0) return;
    }
    deliver(walk, visit);
  }

  void deliver(const Walk& walk, Visit visit) const {
    Index shard = 0;
    Dims extents;
    Region in_shard;
    for (const Axis& axis : axes_) {
      const Index position = axis.position(walk.offset);
      shard = shard * ceil_div(axis.extent, axis.tile) + position / axis.tile;
      extents.push_back(std::min(axis.tile, axis.extent - position / axis.tile * axis.tile));
      in_shard.offset = in_shard.offset * extents.back() + position % axis.tile;
    }
    in_shard.block = shards_.blocks[shard];
    Region in_view{0, walk.view_offset, {}};
    for (const Run& run : walk.runs) {
      Index step = 0;
      for (std::size_t k = 0; k < axes_.size(); ++k)
        step = step * extents[k] + axes_[k].position(run.step);
      append_axis(in_shard, {run.extent, step});
      append_axis(in_view, {run.extent, run.view_step});
    }
    visit(std::move(in_shard), std::move(in_view));
  }

  const Shards& shards_;
  std::vector<Axis> axes_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
