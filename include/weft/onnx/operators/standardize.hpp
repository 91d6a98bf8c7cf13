#pragma once

#include <cstddef>

#include <weft/onnx/operators/elementwise.hpp>

// What the normalizing operators share with the passes that fuse them.
namespace weft::detail::inline WEFT_ABI::onnx {

/// (x - mean(x)) / sqrt(var(x) + epsilon) * gain + bias over `axes`. Gain and bias may be absent.
inline OnnxValue standardized(const OnnxValue& x, Dims axes, double epsilon, const OnnxValue& gain,
                              const OnnxValue& bias) {
  const Dims shape = x.shape();
  const AxisSet reduced = checked_axes("axes", axes, shape);
  const std::size_t kept = shape.size() - axes.size();
  const Dims row = shape.part(kept, shape.size());
  const auto is_row = [&](const OnnxValue& factor) {
    return factor.is_absent() || factor.shape() == row;
  };
  if ((reduced.bits & AxisSet::first(kept).bits) == 0 && is_row(gain) && is_row(bias)) {
    const Dims length{row.product()};
    const auto flat = [&](const OnnxValue& factor, int fallback) {
      return factor.is_absent() ? full(length, fallback, x.dtype())
                                : with_shape(factor.array(), length);
    };
    const Array rows = with_shape(x.array(), joined(shape.part(0, kept), length));
    return x.computed(
        with_shape(weft::layer_norm(rows, flat(gain, 1), flat(bias, 0), epsilon), shape));
  }

  for (Index& axis : axes) axis = x.stored_axis(axis);
  const Array centred = x.stored() - mean(x.stored(), axes, keepdims);
  const Array scale = ops::reciprocal_spread(stddev(x.stored(), axes, keepdims), epsilon);
  Values terms{x.moved_in_order(centred * scale)};
  for (const OnnxValue* factor : {&gain, &bias}) {
    if (!factor->is_absent()) terms.push_back(*factor);
  }
  const Aligned operands(terms);
  const Array scaled = gain.is_absent() ? operands[0] : operands[0] * operands[1];
  return operands.result(bias.is_absent() ? scaled : scaled + operands.arrays.back(), x.type());
}

/// Whether a BatchNormalization is in training mode.
inline bool uses_batch_statistics(const ModelNode& node) {
  if (node.opset < 7) return !node.attributes.flag("is_test");
  return node.attributes.flag("training_mode");
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
