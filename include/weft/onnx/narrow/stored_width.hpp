#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <weft/core/process_wide.hpp>
#include <weft/graph/fused.hpp>
#include <weft/graph/gradients/recompute.hpp>
#include <weft/graph/views.hpp>
#include <weft/onnx/value.hpp>

// A narrow tensor's Array has its carrier's type, but is a cast of narrow memory that nothing has
// evaluated. Operators that can read that memory look under the cast, and so it stays narrow.
namespace weft::detail::inline WEFT_ABI::onnx {

inline bool is_byte(ElementType type) {
  return type == ElementType::int8 || type == ElementType::uint8;
}

/// `x` without such a cast under its views, if it has one.
inline std::optional<Array> before_widening(const Array& x) {
  const graph::NodePtr narrow = graph::before_widening(graph::Handle::node(x));
  return narrow ? std::optional(graph::Handle::array(narrow)) : std::nullopt;
}

/// The same as an operand of a FusedOperator, which may also read row-major memory under a marker.
/// Its gradient then goes to `x`.
inline std::optional<Array> stored_form(const Array& x) {
  if (std::optional<Array> unmarked = before_widening(x)) return unmarked;
  const graph::Viewed viewed(graph::Handle::node(x), graph::Viewed::Markers::pass);
  if (!viewed.is_widened()) return std::nullopt;
  const graph::Node& narrow = *viewed.source->inputs[0];
  if (narrow.data() == nullptr || narrow.data()->borrowed) return std::nullopt;
  graph::Data data = *narrow.data();
  if (!viewed.restride(data.layout) || !is_row_major(data.layout) ||
      x.size() != narrow.shape().product())
    return std::nullopt;
  data.layout = row_major(x.shape());
  const DType dtype = narrow.dtype;
  const graph::NodePtr node =
      graph::make_node(graph::alias_maker<ops::StoredForm>(nullptr),
                       {graph::make_leaf(dtype, data), graph::operand_node(x)}, dtype, x.shape());
  node->set_data(data);  // So that no plan computes `x`.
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
inline OnnxValue rearranged(const OnnxValue& constant, const Dims& order) {
  const Array moved = constant.in_order(order);
  return {cast(eval(before_widening(moved).value_or(moved)), moved.dtype()), constant.type(),
          order};
}

/// For a kernel that takes only wide weights: narrow ones are widened each time that `reader` has
/// been computed, and not once and for all.
inline Array widened_for(const Array& reader, const Array& weights) {
  const std::optional<Array> narrow = before_widening(weights);
  if (!narrow || is_traced(weights) || !is_traced(reader)) return weights;
  const graph::NodePtr late =
      graph::after_node(graph::operand_node(*narrow), graph::operand_node(reader));
  return cast(graph::Handle::array(late), weights.dtype());
}

/// The first `count` fields of each row of a matrix of bytes, the low bits of a byte first.
inline Array bit_fields(const Array& bytes, Index count, Index bits) {
  const Index rows = bytes.shape()[0], width = bytes.shape()[1], per_byte = 8 / bits;
  const Array shifts = cast<std::uint8_t>(positions(per_byte) * bits);
  const Array fields = right_shift(reshape(bytes, {rows, width, 1}), shifts) & ((1 << bits) - 1);
  return slice_along(reshape(fields, {rows, width * per_byte}), 1, range(0, count));
}

/// A tensor of a type narrower than a byte, from one row of bytes.
inline Array unpacked_fields(const Array& bytes, const Dims& shape, ElementType type) {
  return narrowed(reshape(bit_fields(bytes, shape.product(), info(type).bits), shape), type);
}

/// Such a tensor that keeps its bytes at hand, as its first input.
class PackedFields final : public graph::PrecomputedOperator {
 public:
  static const std::shared_ptr<const PackedFields>& shared() {
    static const auto& op = lasting(std::make_shared<const PackedFields>());
    return op;
  }

  PackedFields() : PrecomputedOperator("packed_fields") {}

  Array plain(const Arrays& inputs, const Dims& /*shape*/) const override { return inputs.back(); }
};

inline OnnxValue from_bit_fields(const Array& bytes, const Dims& shape, ElementType type) {
  const Array fields = unpacked_fields(bytes, shape, type);
  return {graph::apply_fused(PackedFields::shared(), {bytes, fields}, fields.dtype(), shape), type};
}

/// `take` from a table's stored form, which is its first input. The indices are its second.
class NarrowTake final : public graph::PrecomputedOperator {
 public:
  static Array apply(const OnnxValue& table, const Array& stored, const Array& indices,
                     Index axis) {
    const auto op = std::make_shared<const NarrowTake>(table, axis);
    const Array memory = graph::Handle::array(graph::Handle::node(stored)->inputs[0]);
    const Array rows = cast(op->take_from(memory, indices), table.dtype());
    return graph::apply_fused(op, {stored, indices, rows}, rows.dtype(), rows.shape());
  }

  NarrowTake(const OnnxValue& table, Index axis)
      : PrecomputedOperator("narrow_take"),
        type_(table.type()),
        order_(table.order()),
        axis_(axis) {}

  Array plain(const Arrays& inputs, const Dims& /*shape*/) const override {
    return cast(take_from(inputs[0], inputs[1]), inputs.back().dtype());
  }

 private:
  Array take_from(const Array& stored, const Array& indices) const {
    return take(OnnxValue(stored, type_, order_).array(), indices, axis_);
  }

  ElementType type_;
  Dims order_;
  Index axis_;
};

/// `take`, which widens only what it takes.
inline Array taken(const OnnxValue& table, const Array& indices, Index axis) {
  const Array all = table.array();
  const graph::NodePtr node = graph::Handle::node(all);
  if (node->op == PackedFields::shared() && table.axis(axis) == 0 && all.size() > 0) {
    const Dims row = all.shape().without(0);
    if (row.product() * info(table.type()).bits % 8 == 0) {
      const Array bytes = reshape(graph::Handle::array(node->inputs[0]), {all.shape()[0], -1});
      const Array rows = take(bytes, indices, 0);
      return unpacked_fields(reshape(rows, {1, rows.size()}), joined(indices.shape(), row),
                             table.type());
    }
  }
  if (const std::optional<Array> narrow = before_widening(all))
    return cast(take(*narrow, indices, axis), all.dtype());
  const std::optional<Array> stored = stored_form(table.stored());
  return stored ? NarrowTake::apply(table, *stored, indices, axis) : take(all, indices, axis);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
