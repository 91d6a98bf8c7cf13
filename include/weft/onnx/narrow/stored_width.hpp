#pragma once

#include <cstdint>
#include <optional>
#include <ranges>
#include <vector>

#include <weft/onnx/value.hpp>

// A narrow tensor's Array has its carrier's type, but is a cast of narrow memory that nothing has
// evaluated. Operators that can read that memory look under the cast, and so it stays narrow.
namespace weft::detail::inline WEFT_ABI::onnx {

inline bool is_byte(ElementType type) {
  return type == ElementType::int8 || type == ElementType::uint8;
}

/// `x` without such a cast under its views, if it has one.
inline std::optional<Array> before_widening(const Array& x) {
  std::vector<graph::NodePtr> views;
  graph::NodePtr node = graph::Handle::node(x);
  for (; node->op && node->data() == nullptr && node->op->is_plain_view; node = node->inputs[0]) {
    if (node->is<ops::Alias>() || node->is<ops::StopGradient>()) return std::nullopt;
    views.push_back(node);
  }
  const bool is_cast = node->is<ops::Cast<float>>() || node->is<ops::Cast<std::int32_t>>();
  if (!is_cast || node->data() != nullptr || computed_type(node->inputs[0]->dtype) != node->dtype)
    return std::nullopt;
  node = node->inputs[0];
  for (const graph::NodePtr& view : views | std::views::reverse)
    node = graph::make_node(view->op, {node}, node->dtype, view->shape());
  return graph::Handle::array(node);
}

/// `x`, which holds values of `type`, in the narrowest Array that can.
inline Array at_own_width(const Array& x, ElementType type) {
  return cast(before_widening(x).value_or(x), outer_type(info(type)));
}

/// Whether the views on top of `x` leave it row-major.
inline bool is_in_memory_order(const Array& x) {
  return is_row_major(graph::placement_of(graph::Handle::node(x)).layout);
}

/// A constant, held anew with its axes in `order`.
inline Value rearranged(const Value& constant, const Dims& order) {
  const Array moved = constant.in_order(order);
  return {cast(eval(before_widening(moved).value_or(moved)), moved.dtype()), constant.type(),
          order};
}

/// The values of `x`, on a node that also has `earlier` as an input.
inline Array after(const Array& x, const Array& earlier) {
  return graph::Handle::array(graph::make_node(
      graph::make_operator<graph::AliasOperator<ops::After>>(ops::After{}),
      {graph::operand_node(x), graph::operand_node(earlier)}, x.dtype(), x.shape()));
}

/// For a kernel that takes only wide weights: narrow ones are widened each time that `reader` has
/// been computed, and not once and for all.
inline Array widened_for(const Array& reader, const Array& weights) {
  const std::optional<Array> narrow = before_widening(weights);
  if (!narrow || is_traced(weights) || !is_traced(reader)) return weights;
  return cast(after(*narrow, reader), weights.dtype());
}

/// The first `count` fields of each row of a matrix of bytes, the low bits of a byte first.
inline Array bit_fields(const Array& bytes, Index count, Index bits) {
  const Index rows = bytes.shape()[0], width = bytes.shape()[1], per_byte = 8 / bits;
  const Array shifts = cast<std::uint8_t>(positions(per_byte) * bits);
  const Array fields = right_shift(reshape(bytes, {rows, width, 1}), shifts) & ((1 << bits) - 1);
  return slice_along(reshape(fields, {rows, width * per_byte}), 1, range(0, count));
}

/// A tensor of a type narrower than a byte, from one row of bytes. It keeps those at hand.
inline Value from_bit_fields(const Array& bytes, const Dims& shape, ElementType type) {
  const Array fields = reshape(bit_fields(bytes, shape.product(), info(type).bits), shape);
  return {after(narrowed(fields, type), bytes), type};
}

/// `take`, which widens only what it takes.
inline Array taken(const Value& table, const Array& indices, Index axis) {
  const Array all = table.array();
  const graph::NodePtr node = graph::Handle::node(all);
  const Index bits = info(table.type()).bits;
  if (bits < 8 && node->is<ops::After>() && table.axis(axis) == 0 && all.size() > 0) {
    const Dims row = all.shape().without(0);
    if (row.product() * bits % 8 == 0) {
      const Array bytes = reshape(graph::Handle::array(node->inputs[1]), {all.shape()[0], -1});
      const Array rows = take(bytes, indices, 0);
      return from_bit_fields(reshape(rows, {1, rows.size()}), joined(indices.shape(), row),
                             table.type())
          .stored();
    }
  }
  return cast(take(before_widening(all).value_or(all), indices, axis), all.dtype());
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
