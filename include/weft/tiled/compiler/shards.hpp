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
inline void append_axis(BlockPart& region, Stride axis) {
  if (axis.extent == 1) return;
  if (!region.axes.empty() && region.axes.back().step == axis.extent * axis.step) {
    region.axes.back() = {region.axes.back().extent * axis.extent, axis.step};
  } else {
    region.axes.push_back(axis);
  }
}

inline BlockPart region_of(Id block, const Layout& layout) {
  BlockPart region{block, layout.offset, {}};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis)
    append_axis(region, {layout.shape[axis], layout.strides[axis]});
  return region;
}

/// Cuts any strided view of a tensor into pieces that each lie in one shard. The work depends on
/// the number of pieces, not on the number of shards.
class ShardCutter {
 public:
  /// Gets where a piece is in its shard, and where it belongs in the view's row-major order.
  using Visit = FunctionRef<void(BlockPart&& in_shard, BlockPart&& in_view)>;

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
    start_.resize(axes_.size());
  }

  void cut(const Layout& view, Visit visit) {
    const Dims packed = row_major_strides(view.shape);
    runs_.clear();
    for (std::size_t k = 0; k < view.rank(); ++k) {
      if (view.shape[k] > 1) runs_.push_back(run_of(view.shape[k], view.strides[k], packed[k]));
    }
    cut(view.offset, 0, visit);
  }

 private:
  struct Axis {
    Index extent;
    Index tile;
    Index step;
  };
  struct Run {
    Index extent;
    Index step;
    Index view_step;
    Dims moves;  // Along each axis, in one step.
  };
  /// The first `count` steps of a run can be taken together.
  struct Cut {
    std::size_t run;
    Index count;
    Index period;  // In elements, of the axis whose boundary it meets.
  };
  /// Where an element lies along an axis.
  struct Position {
    Index shard;
    Index inside;
    Index shard_extent;
  };

  Run run_of(Index extent, Index step, Index view_step) const {
    Run run{extent, step, view_step, {}};
    for (const Axis& axis : axes_) run.moves.push_back(step / axis.step % axis.extent);
    return run;
  }

  void locate(Index offset) {
    for (std::size_t k = axes_.size(); k-- > 0;) {
      const Axis& axis = axes_[k];
      const Index position = offset % axis.extent;
      offset /= axis.extent;
      const Index shard = position / axis.tile;
      const Index begin = shard * axis.tile;
      start_[k] = {shard, position - begin, std::min(axis.tile, axis.extent - begin)};
    }
  }

  /// Sees each run as a move along every axis, and looks for a boundary that they cross together.
  std::optional<Cut> find_cut() const {
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      const Position& start = start_[axis];
      for (Index sign = 1; sign >= -1; sign -= 2) {
        Index room = sign > 0 ? start.shard_extent - 1 - start.inside : start.inside;
        const Run* widest = nullptr;
        for (const Run& run : runs_) {
          const Index move = sign * run.moves[axis];
          if (move <= 0 || run.extent == 1) continue;
          room -= (run.extent - 1) * move;
          if (widest == nullptr || move > sign * widest->moves[axis]) widest = &run;
        }
        if (room >= 0 || widest == nullptr) continue;
        const Index count = widest->extent - ceil_div(-room, sign * widest->moves[axis]);
        return Cut{static_cast<std::size_t>(widest - runs_.data()), std::max<Index>(count, 1),
                   axes_[axis].step * axes_[axis].extent};
      }
    }
    return std::nullopt;
  }

  /// Cuts the runs from that element on, and leaves them as they were.
  void cut(Index offset, Index view_offset, Visit visit) {
    locate(offset);
    std::optional<Cut> found = find_cut();
    if (!found) return deliver(view_offset, visit);
    const std::size_t at = found->run;
    const Index extent = runs_[at].extent;
    const Index step = runs_[at].step;
    const Index view_step = runs_[at].view_step;
    Index left = extent;
    while (found && found->run == at) {
      Index count = runs_[at].extent = found->count;
      // A run that goes round an axis again and again meets the same boundaries each time.
      const Index lap = found->period / magnitude(step);
      const bool laps = lap > 1 && left >= 2 * lap && found->period % step == 0;
      if (laps) {
        count = left / lap * lap;
        runs_[at].extent = lap;
        runs_.insert(runs_.begin() + static_cast<Index>(at),
                     run_of(count / lap, lap * step, lap * view_step));
      }
      cut(offset, view_offset, visit);
      if (laps) runs_.erase(runs_.begin() + static_cast<Index>(at));
      offset += count * step;
      view_offset += count * view_step;
      runs_[at].extent = left -= count;
      if (left == 0) break;
      locate(offset);
      found = find_cut();
    }
    if (left > 0) cut(offset, view_offset, visit);
    runs_[at].extent = extent;
  }

  void deliver(Index view_offset, Visit visit) const {
    Index shard = 0;
    BlockPart in_shard;
    for (std::size_t k = 0; k < axes_.size(); ++k) {
      shard = shard * ceil_div(axes_[k].extent, axes_[k].tile) + start_[k].shard;
      in_shard.offset = in_shard.offset * start_[k].shard_extent + start_[k].inside;
    }
    in_shard.block = shards_.blocks[shard];
    BlockPart in_view{0, view_offset, {}};
    in_shard.axes.reserve(runs_.size());
    in_view.axes.reserve(runs_.size());
    for (const Run& run : runs_) {
      Index step = 0;
      for (std::size_t k = 0; k < axes_.size(); ++k)
        step = step * start_[k].shard_extent + run.moves[k];
      append_axis(in_shard, {run.extent, step});
      append_axis(in_view, {run.extent, run.view_step});
    }
    visit(std::move(in_shard), std::move(in_view));
  }

  const Shards& shards_;
  std::vector<Axis> axes_;
  std::vector<Run> runs_;        // Of the piece at hand,
  std::vector<Position> start_;  // and its first element, by axis.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
