#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <weft/tiled/compiler/product_rules.hpp>
#include <weft/tiled/machine/counting.hpp>

// The loops of operations that write to scattered places. A tile holds all the places that one
// element can go to, so only the other axes split.
namespace weft::detail::inline WEFT_ISA::manycore::tiling {

/// For an operation that handles `count` elements in all, and at least each of its result's.
inline double flops_per_result(const graph::Node& node, double count) {
  return std::max(1.0, count / real(std::max<Index>(node.shape().product(), 1)));
}

/// put and scatter_add.
template <bool Adds>
void tile_row_update(const graph::NodePtr& node, Layer& layer) {
  const auto& op = node->op->as<ops::UpdateRows<Adds>>();
  const Dims& shape = node->shape();
  const std::size_t along = checked_axis(node->op->name, op.axis, shape);
  const Dims taken = op.taken_shape(node->op->name, shape, layer.sources[1].view.shape);
  Source& rows = layer.sources[2];
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    layer.add_loop(shape[axis], axis != along);
    if (axis == along) continue;
    layer.sources[0].axes[axis] = {axis};
    // The rows broadcast to `taken`, so their axes count from the end.
    const std::size_t from_end = (axis < along ? taken.size() : shape.size()) - axis;
    const std::size_t rank = rows.axes.size();
    if (from_end <= rank && rows.view.shape[rank - from_end] == shape[axis])
      rows.axes[rank - from_end] = {axis};
  }
  layer.flops = flops_per_result(*node, real(taken.product()));
  layer.head = same_operator(node);
}

/// The gradients of pooling and im2col, which treat each channel of each image alone.
template <class Op>
void tile_planes(const graph::NodePtr& node, Layer& layer) {
  const auto& op = node->op->as<Op>();
  for (std::size_t axis = 0; axis < 4; ++axis)
    layer.add_loop(node->shape()[axis], axis == 0 || axis == 3);
  for (Source& source : layer.sources) {
    source.axes.front() = {0};
    source.axes.back() = {3};
  }
  Window window;
  if constexpr (requires { op.images; }) {
    window = slide_window(Op::name, op.images, op.forward.taps, op.forward.options);
    layer.head = [op](const Tile& tile, std::span<const Part>, const Arrays& operands) {
      return make(Op{op.forward, tile.extent}, operands[0]);
    };
  } else {
    window = slide_window(Op::name, layer.sources[0].view.shape, op.taps, op.options);
    layer.head = same_operator(node);
  }
  double terms = real(window.images) * real(window.channels);
  for (const WindowAxis& slide : {window.y, window.x})
    terms *= real(slide.output) * real(slide.taps);
  layer.flops = flops_per_result(*node, terms);
}

}  // namespace weft::detail::inline WEFT_ISA::manycore::tiling
