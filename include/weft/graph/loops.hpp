#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/loop_nest.hpp>
#include <weft/kernels/window.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// What an operation's `describe_loops` is given. At first there is a loop for each axis of the
/// result, every operand is read whole, and each element of the largest costs a flop. A loop can be
/// split once an operand follows it. Without a `head`, the operation suits any tile as it is.
class Loops : public LoopNest {
 public:
  Loops(std::string_view operation, const Dims& result, std::vector<AccessMap> operand_maps)
      : operands(std::move(operand_maps)) {
    name = operation;
    for (const Index extent : result) add_loop(extent, false);
    Index most = 1;
    for (const AccessMap& operand : operands) most = std::max(most, operand.view.size());
    cost(static_cast<double>(most));
  }

  Dims shape(std::size_t operand) const { return operands.at(operand).view.shape; }

  /// The flops of the whole operation, which are at least one for each result.
  void cost(double total) {
    const auto results = static_cast<double>(std::max<Index>(result_shape().product(), 1));
    flops = std::max(1.0, total / results);
  }

  /// Reads the operand through another view of it, and whole again.
  void restride(std::size_t operand, const Layout& view) { operands[operand] = AccessMap(view); }

  void insert_axis(std::size_t operand, std::size_t axis) {
    Layout view = operands[operand].view;
    view.shape.insert(axis, 1);
    view.strides.insert(axis, 0);
    restride(operand, view);
  }

  /// Returns the operand's view, as broadcast to that shape.
  Layout spread(std::size_t operand, const Dims& target) const {
    Layout view = operands[operand].view;
    broadcast(name, view, target);
    return view;
  }

  void follow(std::size_t operand, std::size_t axis, const AxisAccess& access) {
    operands[operand].axes[axis] = access;
    splittable.insert(access.loop);
  }

  /// Position by position, unless the axis is broadcast.
  void match(std::size_t operand, std::size_t axis, std::size_t loop) {
    if (shape(operand)[axis] == extents[loop]) follow(operand, axis, {loop});
  }

  /// The first `count` axes match the loops from `first` on.
  void match_axes(std::size_t operand, std::size_t count, std::size_t first = 0) {
    for (std::size_t axis = 0; axis < count; ++axis) match(operand, axis, first + axis);
  }

  void match_all_but(std::size_t operand, std::size_t line) {
    for (std::size_t axis = 0; axis < shape(operand).size(); ++axis) {
      if (axis != line) match(operand, axis, axis);
    }
  }

  /// The first `count` axes of the result and of every operand are a batch of separate problems.
  void batch(std::size_t count) {
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
      const Dims own = shape(operand);
      if (count > std::min(own.size(), parallel) || own.part(0, count) != extents.part(0, count))
        fail(name, ": shapes ", own, " and ", extents, " share no batch of ", count, " axes");
      match_axes(operand, count);
    }
  }

  /// Each line of the result along this axis needs only that line of the first operand.
  void lines(Index axis) {
    const Dims own = shape(0);
    const std::size_t line = checked_axis(name, axis, extents);
    if (own.size() != parallel || own.without(line) != extents.without(line))
      fail(name, ": shapes ", own, " and ", extents, " differ off axis ", axis);
    match_all_but(0, line);
    is_rowwise = line + 1 == parallel;
  }

  /// The axis follows the loop of the same number with a halo.
  AxisAccess slide(std::size_t operand, std::size_t axis, const WindowAxis& window) {
    AxisAccess access{axis, window.stride, window.pad_before, window.taps, window.dilation};
    if (window.taps == 1 && window.pad_before == 0) {
      // The elements in between need not be read at all.
      Layout& view = operands[operand].view;
      view.shape[axis] = ceil_div(window.input, window.stride);
      if (view.shape[axis] > 1) view.strides[axis] *= window.stride;
      access.stride = 1;
    }
    follow(operand, axis, access);
    taps *= window.taps;
    has_window = true;
    return access;
  }

  /// Sees the last axis of the result and of each operand as (groups, the rest).
  void group(Index groups) {
    group_loop = parallel - 1;
    add_loop(std::exchange(extents.back(), groups) / groups, false);
    for (AccessMap& operand : operands) {
      Layout& view = operand.view;
      const Index members = std::exchange(view.shape.back(), groups) / groups;
      view.add_axis(members, std::exchange(view.strides.back(), view.strides.back() * members));
      operand.axes.emplace_back();
      follow(&operand - operands.data(), view.rank() - 2, {parallel - 2});
    }
  }

  /// Sums the products of the two operands along these axes.
  void contract(std::size_t left, std::size_t right) {
    const Index depth = shape(0)[left];
    operands[0].axes[left] = operands[1].axes[right] = reduction_loop(depth);
    fold = Combiner::add;
    is_product = true;
    flops = depth == 0 ? 0 : 2;
  }

  /// Reduces these axes of the first operand. Without a combiner, each tile reads all of them.
  void reduce(AxisSet axes, Combiner combiner) {
    const Dims own = shape(0);
    extents = {};
    parallel = 0;
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (!axes.contains(axis)) follow(0, axis, {add_loop(own[axis], true)});
    }
    flops = own.product() == 0 ? 0 : 1;
    fold = combiner;
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (!axes.contains(axis)) continue;
      if (fold != Combiner::none) {
        operands[0].axes[axis] = reduction_loop(own[axis]);
      } else {
        taps *= std::max<Index>(own[axis], 1);
      }
    }
  }

  /// The second operand holds indices into this axis of the first, whose place its own axes take.
  void index(std::size_t along) {
    Layout table = operands[0].view;
    IndexedRows& rows = gather.emplace(IndexedRows{{}, table.shape[along], table.strides[along]});
    table.shape = extents;
    table.strides = table.strides.without(along);
    for (std::size_t axis = 0; axis < shape(1).size(); ++axis) {
      match(1, axis, along + axis);
      rows.index_loops.insert(along + axis);
      table.strides.insert(along, 0);
    }
    restride(0, table);
    match_axes(0, parallel);
  }

  std::vector<AccessMap> operands;
  bool has_window = false;

 private:
  /// An empty axis stays whole, so that no loop is ever empty.
  AxisAccess reduction_loop(Index extent) {
    return extent == 0 ? AxisAccess{} : AxisAccess{add_loop(extent, true, true)};
  }
};

}  // namespace weft::detail::inline WEFT_ABI::graph
