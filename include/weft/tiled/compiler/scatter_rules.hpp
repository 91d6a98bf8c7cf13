#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

#include <weft/tiled/compiler/product_rules.hpp>
#include <weft/tiled/machine/counting.hpp>

// The loops of operations that write to scattered places. A tile holds all the places that one
// element can go to, so only the other axes split.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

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
  if (!Adds) layer.put_axis = along;
  layer.flops = flops_per_result(*node, real(taken.product()));
  layer.head = same_operator(node);
}

/// Along each axis of a tensor, some positions that are `step` apart from `begin` on.
struct SteppedBox {
  Dims begin;
  Dims step;
  Layout values;  // What goes there, with an axis for each of the tensor's.
};

/// Sees `part`, a layout over a row-major tensor of that shape, as a box. `values` has the part's
/// shape. It fails if an axis of the part does not run along an axis of its own.
inline std::optional<SteppedBox> as_box(const Dims& shape, const Layout& part,
                                        const Layout& values) {
  if (part.size() == 0) return std::nullopt;
  const Dims packed = row_major_strides(shape);
  const Dims ones = Dims::filled(shape.size(), 1);
  SteppedBox box{{}, ones, {ones, Dims::filled(shape.size(), 0), values.offset}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    box.begin.push_back(part.offset / packed[axis] % shape[axis]);
  for (std::size_t k = 0; k < part.rank(); ++k) {
    if (part.shape[k] == 1) continue;
    std::size_t axis = 0;
    while (axis < shape.size() && packed[axis] > magnitude(part.strides[k])) ++axis;
    if (axis == shape.size() || part.strides[k] % packed[axis] != 0 || box.values.shape[axis] > 1)
      return std::nullopt;
    box.step[axis] = part.strides[k] / packed[axis];
    const Index last = box.begin[axis] + (part.shape[k] - 1) * box.step[axis];
    if (last < 0 || last >= shape[axis]) return std::nullopt;
    box.values.shape[axis] = part.shape[k];
    box.values.strides[axis] = values.strides[k];
  }
  return box;
}

/// set_slice and add_to_slice split along the axes of step 1. Returns false if the part is no box.
template <bool Adds>
bool tile_slice_update(const graph::NodePtr& node, Layer& layer) {
  const Layout& part = node->op->as<ops::UpdatePart<Adds>>().part;
  Source& values = layer.sources[1];
  Layout spread = values.view;
  broadcast(node->op->name, spread, part.shape);
  const std::optional<SteppedBox> box = as_box(node->shape(), part, spread);
  if (!box) return false;
  values = values.seen_as(box->values);
  for (std::size_t axis = 0; axis < node->shape().size(); ++axis) {
    layer.add_loop(node->shape()[axis], box->step[axis] == 1);
    if (box->step[axis] != 1) continue;
    layer.sources[0].axes[axis] = {axis};
    values.axes[axis] = {.loop = axis, .shift = box->begin[axis]};
  }
  layer.flops = Adds ? 1 : 0;
  layer.head = [begin = box->begin, step = box->step](
                   const Tile& tile, std::span<const TilePart> parts, const Arrays& operands) {
    Layout own{parts[1].layout.shape, row_major_strides(tile.extent), 0};
    for (std::size_t axis = 0; axis < own.rank(); ++axis) {
      own.offset += (step[axis] == 1 ? parts[1].before[axis] : begin[axis]) * own.strides[axis];
      own.strides[axis] *= step[axis];
    }
    return make(ops::UpdatePart<Adds>{own}, operands[0], operands[1]);
  };
  return true;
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
    layer.head = [op](const Tile& tile, std::span<const TilePart>, const Arrays& operands) {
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

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
