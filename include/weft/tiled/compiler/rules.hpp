#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include <weft/tiled/compiler/product_rules.hpp>
#include <weft/tiled/compiler/scatter_rules.hpp>

// The loops of all other operations, and the table that picks a node's rule.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// The node's attributes as a Base, if it is one of Ops.
template <class Base, class... Ops>
const Base* attributes_of(const graph::Node& node) {
  const Base* found = nullptr;
  ((node.is<Ops>() ? void(found = &node.op->as<Ops>()) : void()), ...);
  return found;
}

template <class... Ops>
bool is_any(const graph::Node& node) {
  return (node.is<Ops>() || ...);
}

inline const ops::Reduce* reduction_of(const graph::Node& node) {
  using namespace ops;
  return attributes_of<Reduce, Sum, Mean, Prod, Max, Min, Any, All, ArgMax, ArgMin, FiniteMax>(
      node);
}

inline std::optional<Fold> fold_of(const graph::Node& node) {
  using namespace ops;
  if (is_any<Sum, Mean>(node)) return Fold::add;
  if (is_any<Prod>(node)) return Fold::multiply;
  if (is_any<Max, Any>(node)) return Fold::maximum;
  if (is_any<Min, All>(node)) return Fold::minimum;
  return std::nullopt;
}

inline void tile_reduction(const graph::NodePtr& node, const ops::Reduce& op, Layer& layer) {
  Source& x = layer.sources[0];
  const Dims& shape = x.view.shape;
  const AxisSet reduced = op.reduced(shape);
  const std::optional<Fold> fold = fold_of(*node);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!reduced.contains(axis)) x.axes[axis] = {layer.add_loop(shape[axis], true)};
  }
  Index count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!reduced.contains(axis)) continue;
    count *= shape[axis];
    if (fold) x.axes[axis] = reduction_loop(layer, shape[axis]);
  }
  layer.fold = fold.value_or(Fold::add);
  layer.flops = count == 0 ? 0 : 1;
  if (!fold) layer.taps = std::max<Index>(count, 1);
  if (node->is<ops::Mean>()) {
    layer.divisor = count;
    layer.head = [axes = op.resolved_axes(shape)](const Tile&, std::span<const TilePart>,
                                                  const Arrays& operands) {
      return weft::sum(operands[0], axes);
    };
  } else {
    layer.head = [node, op](const Tile&, std::span<const TilePart>, const Arrays& operands) {
      return apply_operator(*node, operands, op.shape(operands[0].shape()));
    };
  }
}

/// Splits every axis of the result but `line`. The first source has the result's rank.
inline void tile_lines(const graph::NodePtr& node, std::size_t line, double flops, Layer& layer) {
  for (std::size_t axis = 0; axis < node->shape().size(); ++axis) {
    layer.add_loop(node->shape()[axis], axis != line);
    if (axis != line) layer.sources[0].axes[axis] = {axis};
  }
  layer.flops = flops;
  layer.is_rowwise = line + 1 == layer.parallel;
  layer.head = same_operator(node);
}

inline void tile_along_axis(const graph::NodePtr& node, const ops::AlongAxis& op, Layer& layer) {
  const Dims& shape = layer.sources[0].view.shape;
  const std::size_t line = checked_axis(node->op->name, op.axis, shape);
  double flops = node->is<ops::CumSum>() ? 1 : 5;  // A softmax's max, -, exp, sum and /.
  if (is_any<ops::Sort, ops::ArgSort, ops::ArgTopK>(*node)) {
    const auto length = static_cast<double>(shape[line]);
    const auto kept = static_cast<double>(std::max<Index>(node->shape()[line], 1));
    flops = length / kept * std::max(1.0, std::log2(kept));
  }
  tile_lines(node, line, flops, layer);
  layer.is_softmax = node->is<ops::Softmax<false>>();
}

/// Every source follows the result's axes from the first on, except along `line` of the first.
inline void tile_leading_axes(const graph::NodePtr& node, std::size_t line, Layer& layer) {
  add_result_loops(layer, node->shape());
  for (Source& source : layer.sources) {
    const std::size_t count = std::min(source.axes.size(), layer.parallel);
    follow_broadcast(layer, source, count, count);
  }
  if (line < layer.sources[0].axes.size()) layer.sources[0].axes[line] = {};
  layer.head = same_operator(node);
}

/// The table stays in DRAM, and only the rows that are asked for travel.
inline void tile_take(const graph::NodePtr& node, Layer& layer) {
  std::swap(layer.sources[0], layer.sources[1]);
  add_result_loops(layer, node->shape());
  Source& indices = layer.sources[0];
  Layout view = layer.sources[1].view;
  const std::size_t along = checked_axis("take", node->op->as<ops::Take>().axis, view.shape);
  Gather gather{{}, view.shape[along], view.strides[along]};
  view.shape = node->shape();
  view.strides = view.strides.without(along);
  for (std::size_t axis = 0; axis < indices.axes.size(); ++axis) {
    indices.axes[axis] = {along + axis};
    gather.index_loops.insert(along + axis);
    view.strides.insert(along, 0);
  }
  layer.sources[1] = layer.sources[1].seen_as(view);
  follow_broadcast(layer, layer.sources[1], layer.parallel, layer.parallel);
  layer.gather = gather;
  layer.head = [](const Tile&, std::span<const TilePart>, const Arrays& operands) {
    return operands[1];
  };
}

template <bool NewAxis>
void tile_join(const graph::NodePtr& node, Layer& layer) {
  add_result_loops(layer, node->shape());
  const std::size_t along =
      checked_axis(node->op->name, node->op->as<ops::Join<NewAxis>>().axis, node->shape());
  Index start = 0;
  for (Source& source : layer.sources) {
    if constexpr (NewAxis) {
      source.view.shape.insert(along, 1);
      source.view.strides.insert(along, 0);
      source.axes.emplace_back();
    }
    follow_broadcast(layer, source, layer.parallel, layer.parallel);
    source.axes[along] = {.loop = along, .shift = start};
    start += source.view.shape[along];
  }
  layer.head = [along](const Tile&, std::span<const TilePart>, const Arrays& operands) {
    return weft::concatenate(operands, static_cast<Index>(along));
  };
}

inline void tile_pad(const graph::NodePtr& node, Layer& layer) {
  add_result_loops(layer, node->shape());
  for (std::size_t axis = 0; axis < layer.parallel; ++axis) {
    const Index before = ops::Pad::width(node->op->as<ops::Pad>().before, axis);
    layer.sources[0].axes[axis] = {.loop = axis, .shift = before};
  }
  layer.head = [](const Tile& tile, std::span<const TilePart> parts, const Arrays& operands) {
    ops::Pad op{parts[0].before, tile.extent};
    for (std::size_t axis = 0; axis < op.after.size(); ++axis)
      op.after[axis] -= op.before[axis] + parts[0].layout.shape[axis];
    return make(op, operands[0], operands[1]);
  };
}

template <bool Lower>
void tile_triangle(const graph::NodePtr& node, Layer& layer) {
  add_result_loops(layer, node->shape());
  Source& x = layer.sources[0];
  broadcast(node->op->name, x.view, node->shape());
  x = x.seen_as(x.view);
  follow_broadcast(layer, x, layer.parallel, layer.parallel);
  const Index diagonal =
      std::clamp(node->op->as<ops::Triangle<Lower>>().diagonal, -max_elements, max_elements);
  layer.head_uses_position = true;
  layer.head = [diagonal](const Tile& tile, std::span<const TilePart>, const Arrays& operands) {
    const Index own = diagonal + tile.begin[tile.begin.size() - 2] - tile.begin.back();
    return make(ops::Triangle<Lower>{own}, operands[0]);
  };
}

/// An operation without a rule runs as one tile, and is charged one flop per element it touches.
inline void tile_whole(const graph::NodePtr& node, Layer& layer) {
  for (const Index extent : node->shape()) layer.add_loop(extent, false);
  Index most = 1;
  for (const Source& source : layer.sources) most = std::max(most, source.view.size());
  layer.flops = flops_per_result(*node, real(most));
  layer.head = same_operator(node);
  if (!node->is(graph::Operator::Kind::output)) return;
  layer.head = [node](const Tile&, std::span<const TilePart>, const Arrays& operands) {
    const graph::NodePtr call = graph::rebuilt_on(*node->inputs[0], graph::nodes_of(operands));
    return graph::Handle::array(graph::rebuilt_on(*node, {call}));
  };
}

/// Whether maps join the node's layer. They do only where tiles can shrink to make room for them.
inline bool takes_maps(const graph::Node& node) {
  using namespace ops;
  return fold_of(node) || is_any<Dot, Matmul, Conv2d, Pool<true>, Pool<false>, Take>(node);
}

inline void apply_rule(const graph::NodePtr& node, Layer& layer) {
  using namespace ops;
  const std::size_t rank = node->shape().size();
  if (is_any<Dot, Matmul>(*node)) return tile_product(node, layer);
  if (node->is<Conv2d>()) return tile_convolution(node, layer);
  if (node->is<Pool<true>>()) return tile_window<Pool<true>>(node, layer);
  if (node->is<Pool<false>>()) return tile_window<Pool<false>>(node, layer);
  if (node->is<Im2col>()) return tile_window<Im2col>(node, layer);
  if (const Reduce* op = reduction_of(*node)) return tile_reduction(node, *op, layer);
  if (const auto* op =
          attributes_of<AlongAxis, Softmax<true>, Softmax<false>, CumSum, Sort, ArgSort, ArgTopK>(
              *node))
    return tile_along_axis(node, *op, layer);
  if (node->is<LayerNorm>()) return tile_lines(node, rank - 1, 7, layer);
  if (node->is<Take>()) return tile_take(node, layer);
  if (node->is<TakeAlongAxis>()) {
    const Index axis = node->op->as<TakeAlongAxis>().axis;
    return tile_leading_axes(node, checked_axis(node->op->name, axis, node->shape()), layer);
  }
  if (node->is<PickLabels>()) return tile_leading_axes(node, rank, layer);
  if (node->op->name == OneHot<bool>::name && node->is(graph::Operator::Kind::heavy))
    return tile_lines(node, rank - 1, 0, layer);
  if (node->is<Join<false>>()) return tile_join<false>(node, layer);
  if (node->is<Join<true>>()) return tile_join<true>(node, layer);
  if (node->is<Pad>()) return tile_pad(node, layer);
  if (node->is<Triangle<true>>()) return tile_triangle<true>(node, layer);
  if (node->is<Triangle<false>>()) return tile_triangle<false>(node, layer);
  if (node->is<UpdatePart<true>>() && tile_slice_update<true>(node, layer)) return;
  if (node->is<UpdatePart<false>>() && tile_slice_update<false>(node, layer)) return;
  if (node->is<UpdateRows<true>>()) return tile_row_update<true>(node, layer);
  if (node->is<UpdateRows<false>>()) return tile_row_update<false>(node, layer);
  if (node->is<Col2im<Im2col>>()) return tile_planes<Col2im<Im2col>>(node, layer);
  if (node->is<AveragePoolGradient<Pool<true>>>())
    return tile_planes<AveragePoolGradient<Pool<true>>>(node, layer);
  if (node->is<MaxPoolRoute<true>>()) return tile_planes<MaxPoolRoute<true>>(node, layer);
  if (node->is<MaxPoolRoute<false>>()) return tile_planes<MaxPoolRoute<false>>(node, layer);
  tile_whole(node, layer);
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
