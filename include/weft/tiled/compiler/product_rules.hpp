#pragma once

#include <cstddef>
#include <span>

#include <weft/graph.hpp>
#include <weft/tiled/compiler/layer.hpp>

// The loops of products, and of operations that slide a window. Like all rules, each gets a layer
// whose sources are the node's operands, read whole.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// The node's own operator, on operands of a tile's shapes.
inline Array apply_operator(const graph::Node& node, const Arrays& operands, const Dims& shape) {
  return graph::Handle::array(
      graph::make_node(node.op, graph::nodes_of(operands), node.dtype, shape));
}

/// For an operation whose attributes suit any tile, and whose result has the parallel loops' shape.
inline Head same_operator(const graph::NodePtr& node) {
  return [node](const Tile& tile, std::span<const TilePart>, const Arrays& operands) {
    return apply_operator(*node, operands, tile.extent.part(0, node->shape().size()));
  };
}

/// An empty axis stays whole, so that no loop is ever empty.
inline AxisAccess reduction_loop(Layer& layer, Index extent) {
  return extent == 0 ? AxisAccess{} : AxisAccess{layer.add_loop(extent, true, true)};
}

/// The first `count` axes follow the loops that end at `end`, unless they are broadcast.
inline void follow_broadcast(const Layer& layer, Source& source, std::size_t count,
                             std::size_t end) {
  for (std::size_t axis = 0; axis < count; ++axis) {
    const std::size_t loop = end - count + axis;
    if (source.view.shape[axis] == layer.extents[loop]) source.axes[axis] = {loop};
  }
}

inline void add_result_loops(Layer& layer, const Dims& shape) {
  for (const Index extent : shape) layer.add_loop(extent, true);
}

/// Puts a view in row-major order. The layer has no result yet.
inline Layer copy_layer(const Source& value, DType dtype) {
  Layer layer;
  layer.name = "copy";
  add_result_loops(layer, value.view.shape);
  layer.sources = {value};
  layer.head_sources = 1;
  follow_broadcast(layer, layer.sources[0], layer.parallel, layer.parallel);
  layer.head = [](const Tile&, std::span<const TilePart>, const Arrays& operands) {
    return operands[0];
  };
  layer.head_dtype = dtype;
  return layer;
}

inline void mark_product(Layer& layer, Index depth) {
  layer.is_product = true;
  layer.flops = depth == 0 ? 0 : 2;
}

inline void tile_product(const graph::NodePtr& node, Layer& layer) {
  add_result_loops(layer, node->shape());
  layer.head = same_operator(node);
  Source& a = layer.sources[0];
  Source& b = layer.sources[1];
  const std::size_t rank = layer.parallel;
  if (a.axes.empty() || b.axes.empty()) {
    follow_broadcast(layer, a.axes.empty() ? b : a, rank, rank);
    layer.flops = 1;
    return;
  }
  const std::size_t summed = ops::summed_axis(b.view.shape);
  const std::size_t columns = b.axes.size() > 1 ? 1 : 0;
  const std::size_t rows = a.axes.size() > 1 ? 1 : 0;
  const bool is_dot = node->is<ops::Dot>();
  follow_broadcast(layer, a, a.axes.size() - 1, is_dot ? a.axes.size() - 1 : rank - columns);
  follow_broadcast(layer, b, summed, rank - columns - (is_dot ? 0 : rows));
  if (columns > 0) b.axes.back() = {rank - 1};
  a.axes.back() = b.axes[summed] = reduction_loop(layer, a.view.shape.back());
  mark_product(layer, a.view.shape.back());
  layer.is_rowwise = rows > 0 && columns > 0;
}

/// Adds the loops over images, rows and columns, which the first source follows with a halo.
inline void add_window_loops(Layer& layer, const Window& window) {
  Source& images = layer.sources[0];
  images.axes[0] = {layer.add_loop(window.images, true)};
  for (const WindowAxis& slide : {window.y, window.x}) {
    const std::size_t axis = layer.add_loop(slide.output, true);
    images.axes[axis] = {axis, slide.stride, slide.pad_before, slide.taps, slide.dilation};
    if (slide.taps == 1 && slide.pad_before == 0) {
      // The elements in between need not travel at all.
      images.view.shape[axis] = ceil_div(slide.input, slide.stride);
      if (images.view.shape[axis] > 1) images.view.strides[axis] *= slide.stride;
      images.axes[axis].stride = 1;
    }
  }
  layer.taps = window.y.taps * window.x.taps;
}

/// A tile is padded only where its halo leaves the image.
inline auto tile_options(const Layer& layer) {
  return [y = layer.sources[0].axes[1], x = layer.sources[0].axes[2]](const Tile& tile,
                                                                      const TilePart& images) {
    const auto after = [&](const AxisAccess& access) {
      return access.span(tile.extent[access.loop]) - images.before[access.loop] -
             images.layout.shape[access.loop];
    };
    return ConvOptions{.strides = {y.stride, x.stride},
                       .padding = {images.before[1], after(y), images.before[2], after(x)},
                       .dilations = {y.dilation, x.dilation}};
  };
}

/// Sees the last axis of a source as (groups, the rest).
inline void split_groups(Source& source, Index groups) {
  Layout& view = source.view;
  const Index step = view.strides.back();
  const Index members = view.shape.back() / groups;
  view.shape.back() = groups;
  view.strides.back() = step * members;
  view.add_axis(members, step);
  source.axes.emplace_back();
}

inline void tile_convolution(const graph::NodePtr& node, Layer& layer) {
  const auto& op = node->op->as<ops::Conv2d>();
  Source& images = layer.sources[0];
  Source& filters = layer.sources[1];
  add_window_loops(layer, op.window(images.view.shape, filters.view.shape));
  split_groups(images, op.options.groups);
  split_groups(filters, op.options.groups);
  layer.group_loop = layer.add_loop(op.options.groups, true);
  images.axes[3] = filters.axes[3] = {*layer.group_loop};
  filters.axes[4] = {layer.add_loop(filters.view.shape[4], true)};
  images.axes[4] = filters.axes[2] = reduction_loop(layer, images.view.shape[4]);
  mark_product(layer, images.view.shape[4]);
  layer.head = [options_for = tile_options(layer)](
                   const Tile& tile, std::span<const TilePart> parts, const Arrays& operands) {
    const auto merged = [](const Array& operand) {
      const Dims shape = operand.shape();
      return weft::reshape(operand, {shape[0], shape[1], shape[2], shape[3] * shape[4]});
    };
    ConvOptions options = options_for(tile, parts[0]);
    options.groups = tile.extent[3];
    return weft::conv2d(merged(operands[0]), merged(operands[1]), options);
  };
}

/// For pooling and im2col, which treat each channel alone.
template <class Op>
void tile_window(const graph::NodePtr& node, Layer& layer) {
  const auto& op = node->op->as<Op>();
  const Window window = slide_window(Op::name, layer.sources[0].view.shape, op.taps, op.options);
  add_window_loops(layer, window);
  if constexpr (std::same_as<Op, ops::Im2col>) {
    for (const Index taps : op.taps) layer.add_loop(taps, false);
  } else {
    layer.flops = 1;
  }
  layer.sources[0].axes[3] = {layer.add_loop(window.channels, true)};
  layer.head = [taps = op.taps, options_for = tile_options(layer)](
                   const Tile& tile, std::span<const TilePart> parts, const Arrays& operands) {
    return make(Op{taps, options_for(tile, parts[0])}, operands[0]);
  };
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
