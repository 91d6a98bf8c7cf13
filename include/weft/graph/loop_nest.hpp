#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <weft/graph/array.hpp>

// An operation as loops, with the way from those to each operand's elements. Any box in the loops,
// a *tile*, can then be computed alone, from parts of the operands.
namespace weft::detail::inline WEFT_ABI::graph {

/// How one axis of an operand follows the loops. Position p of the loop reads `taps` elements,
/// `dilation` apart, from p * stride - shift on, as far as they exist.
struct AxisAccess {
  static constexpr std::size_t whole = max_rank;

  bool follows() const { return loop != whole; }
  bool is_plain() const { return stride == 1 && taps == 1 && shift == 0; }
  /// From the first element to the last that `count` positions read.
  Index span(Index count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }

  std::size_t loop = whole;  // Or `whole`: every tile reads all of the axis.
  Index stride = 1;
  Index shift = 0;
  Index taps = 1;
  Index dilation = 1;
};

/// How the loops read an operand.
struct AccessMap {
  explicit AccessMap(const Layout& operand) : view(operand), axes(operand.rank()) {}

  AxisSet loops() const {
    AxisSet set;
    for (const AxisAccess& access : axes) {
      if (access.follows()) set.insert(access.loop);
    }
    return set;
  }

  Layout view;
  std::vector<AxisAccess> axes;
};

struct Tile {
  Dims begin;
  Dims extent;
};

/// What a tile reads of an operand, and how much of that is missing at either end of each axis.
struct TilePart {
  TilePart(const AccessMap& map, const Tile& tile) : layout(map.view) {
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      const AxisAccess& access = map.axes[axis];
      const Index length = layout.shape[axis];
      const Index first =
          access.follows() ? tile.begin[access.loop] * access.stride - access.shift : 0;
      const Index wanted = access.follows() ? access.span(tile.extent[access.loop]) : length;
      const Index begin = std::clamp<Index>(first, 0, length);
      layout.shape[axis] = std::clamp<Index>(first + wanted, 0, length) - begin;
      layout.offset += begin * layout.strides[axis];
      before.push_back(std::clamp<Index>(-first, 0, wanted));
      after.push_back(wanted - before.back() - layout.shape[axis]);
    }
  }

  Layout layout;
  Dims before;
  Dims after;
};

/// Builds the operation for one tile. It may look at the tile's extents and at the parts, all but
/// their offsets, and at the tile's position only if the nest says so.
using Head = std::function<Array(const Tile&, std::span<const TilePart>, const Arrays& operands)>;

/// Of one operand, only the rows that another holds the indices of are read.
struct IndexedRows {
  AxisSet index_loops;
  Index rows;
  Index step;
};

struct LoopNest {
  bool reduces(std::size_t loop) const { return loop >= parallel; }
  Dims result_shape() const { return extents.part(0, parallel); }

  /// Loops that reduce must come last.
  std::size_t add_loop(Index extent, bool can_split, bool is_reduction = false) {
    if (extents.size() == max_rank)
      fail("tiled::compile: ", name, " needs more than ", max_rank, " nested loops");
    if (can_split) splittable.insert(extents.size());
    extents.push_back(extent);
    if (!is_reduction) ++parallel;
    return extents.size() - 1;
  }

  std::string name;
  Dims extents;
  std::size_t parallel = 0;  // These first loops run over the result, in row-major order.
  AxisSet splittable;

  Head head;
  bool head_uses_position = false;
  Combiner fold = Combiner::none;
  std::optional<Index> divisor;  // Turns the head's sum into a mean.
  std::optional<IndexedRows> gather;
  std::optional<std::size_t> put_axis;  // Along it, rows of the first operand are replaced.
  /// For each point of the loops, the head goes through `taps` terms of `flops` operations each.
  /// With no flops it only moves data.
  double flops = 0;
  Index taps = 1;
  bool is_product = false;
  std::optional<std::size_t> group_loop;  // Over a convolution's groups.
  /// A row of the result, along its last axis, needs only that row of the first operand.
  bool is_rowwise = false;
  bool is_softmax = false;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
