#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/onnx/arrays.hpp>
#include <weft/onnx/narrowing.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

class OnnxValue;
using Values = std::vector<OnnxValue>;

/// What flows between a model's nodes: a tensor, a sequence of tensors, or nothing.
///
/// A tensor's Array may be *stored* with its axes in another order than the model's. Operators
/// that work in any order keep it, so images stay NHWC from one convolution to the next.
class OnnxValue {
 public:
  OnnxValue() = default;
  explicit OnnxValue(const Array& array) : OnnxValue(array, native_type(array.dtype())) {}

  /// Axis i of `stored` is the model's axis `order[i]`. No order stands for the model's own.
  OnnxValue(const Array& stored, ElementType type, const Dims& order = {})
      : stored_(stored),
        type_(type),
        order_(order.empty() ? axes_between(0, stored.rank()) : order) {}

  static OnnxValue sequence(Values items) {
    OnnxValue value;
    value.items_ = std::make_shared<const Values>(std::move(items));
    return value;
  }

  bool is_tensor() const { return stored_.has_value(); }
  bool is_absent() const { return !stored_ && !items_; }

  const Values& items() const {
    if (!items_) fail("it expects a sequence");
    return *items_;
  }

  const Array& stored() const {
    if (!stored_) fail("it expects a tensor");
    return *stored_;
  }
  const Dims& order() const { return order_; }
  bool is_reordered() const { return order_ != axes_between(0, order_.size()); }

  ElementType type() const { return type_; }
  DType dtype() const { return stored().dtype(); }
  std::size_t rank() const { return stored().rank(); }
  Index size() const { return stored().size(); }

  Dims shape() const {
    const Dims held = stored().shape();
    Dims shape = held;
    for (std::size_t i = 0; i < held.size(); ++i)
      shape[static_cast<std::size_t>(order_[i])] = held[i];
    return shape;
  }

  /// With the axes in the model's order.
  Array array() const { return in_order(axes_between(0, rank())); }

  Array in_order(Dims wanted) const {
    for (Index& axis : wanted) axis = position_in(order_, axis);
    return with_axes(stored(), wanted);
  }

  /// Checks one of the model's axes, which may count from the end.
  std::size_t axis(Index given) const { return checked_axis("axis", given, shape()); }
  /// Where it is in the stored Array.
  Index stored_axis(Index given) const {
    return position_in(order_, static_cast<Index>(axis(given)));
  }

  /// A tensor of this type, of values that were only moved: in the model's order, or in this one.
  OnnxValue moved(const Array& array) const { return {array, type_}; }
  OnnxValue moved_in_order(const Array& array) const { return {array, type_, order_}; }
  /// The same for new values, which are narrowed to this type.
  OnnxValue computed(const Array& array) const { return moved(narrowed(array, type_)); }
  OnnxValue computed_in_order(const Array& array) const {
    return moved_in_order(narrowed(array, type_));
  }

  /// The only element, as a 0-d Array.
  Array scalar() const {
    if (size() != 1) fail("it expects one element, not shape ", shape());
    return with_shape(stored(), {});
  }

  /// These read the values, and so may throw ValuesNeeded.
  Integers integers() const {
    if (is_floating(dtype()) && size() > 0) fail("it expects integers, not ", info(type_).name);
    return values_of<Index>(array());
  }
  Dims dims() const { return to_shape(integers()); }
  Index integer() const { return moved(scalar()).integers()[0]; }
  Reals reals() const { return values_of<double>(array()); }
  double real() const { return values_of<double>(scalar())[0]; }

 private:
  std::optional<Array> stored_;
  std::shared_ptr<const Values> items_;
  ElementType type_ = ElementType::float32;
  Dims order_;
};

inline void check_same_type(const OnnxValue& a, const OnnxValue& b) {
  if (a.dtype() != b.dtype() || a.type() != b.type())
    fail("its operands are ", info(a.type()).name, " and ", info(b.type()).name);
}

/// The node that holds or computes a tensor's values, below any views.
inline graph::NodePtr origin_of(const OnnxValue& value) {
  graph::NodePtr node = graph::Handle::node(value.stored());
  while (node->data() == nullptr && node->is(graph::Operator::Kind::view)) node = node->inputs[0];
  return node;
}

/// The operand whose stored order a result takes, so that the others are read with strides: of the
/// largest, the one computed last. A map can then be the epilogue of the kernel before it.
inline const OnnxValue& leader_of(const Values& operands) {
  const auto weight = [](const OnnxValue& operand) {
    const graph::NodePtr origin = origin_of(operand);
    return std::tuple(operand.size(), operand.rank(), origin->traced, origin->serial);
  };
  return *std::max_element(
      operands.begin(), operands.end(),
      [&](const OnnxValue& a, const OnnxValue& b) { return weight(a) < weight(b); });
}

/// Evaluates the tensors among `wanted` that are not traced. Those of `kept` that are computed on
/// the way keep their values too.
inline void compute(const Values& wanted, const Values& kept) {
  const auto pending_among = [](const Values& values) {
    std::vector<graph::NodePtr> nodes;
    for (const OnnxValue& value : values) {
      if (!value.is_tensor() || is_traced(value.stored())) continue;
      const graph::NodePtr node = origin_of(value);
      if (node->data() == nullptr && !node->is(graph::Operator::Kind::constant))
        nodes.push_back(node);
    }
    return nodes;
  };
  std::vector<graph::NodePtr> roots = pending_among(wanted);
  if (roots.empty()) return;
  AddressSet involved;
  for (const graph::NodePtr& node : graph::pending_nodes(roots)) involved.insert(node.get());
  for (const graph::NodePtr& node : pending_among(kept)) {
    if (involved.contains(node.get())) roots.push_back(node);
  }
  graph::evaluate(roots);
}

/// The order of images in weft: batch, space, channels.
inline Dims channels_last(std::size_t rank) {
  return joined(joined({0}, axes_between(2, rank)), {1});
}

/// The order of filters in weft: space, input channels, output channels.
inline Dims filter_order(std::size_t rank) { return joined(axes_between(2, rank), {1, 0}); }

}  // namespace weft::detail::inline WEFT_ABI::onnx
