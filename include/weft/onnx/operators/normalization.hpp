#pragma once

#include <cmath>
#include <cstddef>

#include <weft/onnx/operators/standardize.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline void check_has_channels(const OnnxValue& x) {
  if (x.rank() < 2) fail("shape ", x.shape(), " has no axis of channels");
}

/// Values for each channel, ready to broadcast against the stored Array of `x`.
inline Array per_channel(const Array& values, const OnnxValue& x) {
  const Dims shape = x.shape();
  if (values.rank() == 0 || values.rank() >= x.rank() ||
      values.shape() != shape.part(1, values.rank() + 1)) {
    fail("shape ", values.shape(), " does not match the channels of shape ", shape);
  }
  return with_axes(placed_at(cast(values, x.dtype()), 1, x.rank()), x.order());
}

inline Values import_batch_norm(const Call& call) {
  if (call[0].rank() == 1) {  // It stands for one channel.
    Call column = call;
    column.inputs[0] = call[0].moved(expand_dims(call[0].array(), 1));
    Values results = import_batch_norm(column);
    results[0] = call[0].moved(squeeze(results[0].array(), 1));
    return results;
  }
  const OnnxValue& x = call[0];
  check_has_channels(x);
  Array centre = call[3].array();
  Array variance = call[4].array();
  Values results{x};
  if (uses_batch_statistics(call.node)) {
    if (!call.attributes.flag("spatial", true)) unsupported("training with spatial = 0");
    const Dims axes = axes_between(0, x.rank()).without(1);
    const double momentum = call.attributes.real("momentum", 0.9F);
    centre = mean(x.array(), axes);
    variance = var(x.array(), axes);
    results.push_back(call[3].computed(momentum * call[3].array() + (1 - momentum) * centre));
    results.push_back(call[4].computed(momentum * call[4].array() + (1 - momentum) * variance));
  }
  for (std::size_t k = results.size(); k < call.node.outputs.size(); ++k) {
    if (call.wants(k)) unsupported("the statistics of training mode before opset 14");
  }
  const Array scale = call[1].array() / sqrt(variance + call.attributes.real("epsilon", 1e-5F));
  results[0] = x.computed_in_order((x.stored() - per_channel(centre, x)) * per_channel(scale, x) +
                                   per_channel(call[2].array(), x));
  return results;
}

inline OnnxValue import_instance_norm(const Call& call) {
  const OnnxValue& x = call[0];
  check_has_channels(x);
  const auto factor = [&](std::size_t k) {
    return x.moved_in_order(per_channel(call[k].array(), x));
  };
  return standardized(x, axes_between(2, x.rank()), call.attributes.real("epsilon", 1e-5F),
                      factor(1), factor(2));
}

inline OnnxValue import_group_norm(const Call& call) {
  const OnnxValue& x = call[0];
  check_has_channels(x);
  const Dims shape = x.shape();
  const Index groups = call.attributes.integer("num_groups");
  if (groups < 1 || shape[1] % groups != 0)
    fail("shape ", shape, " does not have ", groups, " groups of channels");
  // Scale and bias were one for each group before opset 21.
  const Dims factors{groups, call.node.opset < 21 ? 1 : shape[1] / groups, 1};
  const auto factor = [&](std::size_t k) { return x.moved(reshape(call[k].array(), factors)); };
  const Dims grouped{shape[0], groups, shape[1] / groups, shape.part(2, shape.size()).product()};
  const OnnxValue y = standardized(x.moved(reshape(x.array(), grouped)), {2, 3},
                                   call.attributes.real("epsilon", 1e-5F), factor(1), factor(2));
  return x.moved(reshape(y.array(), shape));
}

/// Statistics are taken in float32 or the operand's wider type, whatever is asked for.
inline ElementType stash_type(const Call& call) {
  return element_type(call.attributes.integer("stash_type", 1));
}

inline Dims trailing_axes(const Call& call) {
  return axes_between(call[0].axis(call.attributes.integer("axis", -1)), call[0].rank());
}

inline Values import_layer_norm(const Call& call) {
  const Dims axes = trailing_axes(call);
  const double epsilon = call.attributes.real("epsilon", 1e-5F);
  const ElementType stash = stash_type(call);
  const Array x = call[0].array();
  return {standardized(call[0], axes, epsilon, call[1], call.has(2) ? call[2] : OnnxValue()),
          {narrowed(mean(x, axes, keepdims), stash), stash},
          {narrowed(rsqrt(var(x, axes, keepdims) + epsilon), stash), stash}};
}

inline OnnxValue import_rms_norm(const Call& call) {
  const Array x = call[0].array();
  const Array length = norm(x, trailing_axes(call), keepdims);
  const Index count = x.size() / std::max<Index>(length.size(), 1);
  const Array scale = ops::reciprocal_spread(length / std::sqrt(static_cast<double>(count)),
                                             call.attributes.real("epsilon", 1e-5F));
  const OnnxValue unit = call[0].computed(x * scale);
  return call[1].computed(unit.array() * call[1].array());
}

inline OnnxValue import_mean_variance_norm(const Call& call) {
  const Array x = call[0].array();
  Dims axes =
      call.attributes.has("axes") ? to_shape(call.attributes.integers("axes")) : Dims{0, 2, 3};
  if (axes.empty()) axes = axes_between(0, x.rank());
  const Array spread = stddev(x, axes, keepdims) + call.attributes.real("epsilon", 1e-9F);
  return call[0].computed((x - mean(x, axes, keepdims)) / spread);
}

inline OnnxValue import_lp_norm(const Call& call) {
  const Index p = call.attributes.integer("p", 2);
  if (p != 1 && p != 2) unsupported("p = ", p);
  const Array& x = call[0].stored();
  const Index axis = call[0].stored_axis(call.attributes.integer("axis", -1));
  const Array length = p == 1 ? sum(abs(x), axis, keepdims) : norm(x, axis, keepdims);
  return call[0].computed_in_order(x / where(length == 0, 1, length));
}

inline OnnxValue import_lrn(const Call& call) {
  check_has_channels(call[0]);
  const Array& x = call[0].stored();
  const Index axis = call[0].stored_axis(1);
  const Index channels = extent_along(x, axis);
  const Index size = call.attributes.integer("size");
  if (size < 1) fail("size ", size, " is not positive");
  const Index before = std::min((size - 1) / 2, channels);
  const Index after = std::min(size / 2, channels);
  if (before + after > 4096) unsupported("a window of more than 4096 channels");
  const Array squares = padded_along(square(x), axis, before, after);
  Array total = slice_along(squares, axis, range(0, channels));
  for (Index k = 1; k <= before + after; ++k)
    total = total + slice_along(squares, axis, range(k, k + channels));
  const double scale = call.attributes.real("alpha", 1e-4F) / static_cast<double>(size);
  return call[0].computed_in_order(x * pow(call.attributes.real("bias", 1) + scale * total,
                                           -call.attributes.real("beta", 0.75)));
}

WEFT_COMPILED void add_normalization(Table& table) {
  table.add("BatchNormalization", 5, "epsilon is_test momentum spatial training_mode",
            import_batch_norm);
  table.add("InstanceNormalization", 3, "epsilon", import_instance_norm);
  table.add("GroupNormalization", 3, "epsilon num_groups stash_type", import_group_norm);
  table.add("LayerNormalization", 3, "axis epsilon stash_type", import_layer_norm);
  table.add("RMSNormalization", 2, "axis epsilon stash_type", import_rms_norm);
  table.add("MeanVarianceNormalization", 1, "axes epsilon", import_mean_variance_norm);
  table.add("LpNormalization", 1, "axis p", import_lp_norm);
  table.add("LRN", 1, "alpha beta bias size", import_lrn);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
