#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Reduces over `axes`, and keeps them.
using Reducer = Array (*)(const Array&, const Dims&);

/// Works in the stored order, so that a mean over space leaves the channels of images last.
inline OnnxValue reduced(const OnnxValue& x, Dims axes, bool keeps, Reducer reducer) {
  const AxisSet dropped = checked_axes("axes", axes, x.shape());
  for (Index& axis : axes) axis = x.stored_axis(axis);
  const Array result = reducer(x.stored(), axes);
  if (keeps) return OnnxValue(result, native_type(result.dtype()), x.order());
  Dims order;
  for (const Index axis : x.order()) {
    const auto position = static_cast<std::size_t>(axis);
    if (dropped.contains(position)) continue;
    order.push_back(axis - std::popcount(dropped.bits & AxisSet::first(position).bits));
  }
  return OnnxValue(squeeze(result, axes), native_type(result.dtype()), order);
}

inline Importer reduction(Reducer reducer) {
  return [reducer](const Call& call) {
    const OnnxValue& x = call[0];
    Dims axes = to_shape(call.integers("axes", 1));
    if (axes.empty() && !call.attributes.flag("noop_with_empty_axes"))
      axes = axes_between(0, x.rank());
    const OnnxValue y = reduced(x, axes, call.attributes.flag("keepdims", true), reducer);
    return Values{OnnxValue(narrowed(y.stored(), x.type()), x.type(), y.order())};
  };
}

/// Over no values, the largest is the least of the type, and the smallest its greatest.
inline Array extreme(const Array& x, const Dims& axes, bool is_largest) {
  if (x.size() > 0) return is_largest ? max(x, axes, keepdims) : min(x, axes, keepdims);
  return broadcast_to(extreme_of(x.dtype(), !is_largest), sum(x, axes, keepdims).shape());
}

inline Importer extreme_reduction(bool is_largest) {
  using In = const Array&;
  const Importer import =
      is_largest ? reduction([](In x, const Dims& axes) { return extreme(x, axes, true); })
                 : reduction([](In x, const Dims& axes) { return extreme(x, axes, false); });
  return [import, is_largest](const Call& call) {
    const TypeInfo& type = info(call[0].type());
    Values results = import(call);
    if (call[0].size() > 0 || !type.is_integer() || !type.is_widened()) return results;
    // The extreme of a narrow type is not that of its carrier.
    const Array none_seen = cast(Array(is_largest ? type.lowest() : type.highest()), type.carrier);
    return Values{call[0].moved(broadcast_to(none_seen, results[0].shape()))};
  };
}

inline Importer position_of_extreme(Reducer find) {
  return [find](const Call& call) {
    const OnnxValue& x = call[0];
    const Index axis = call.attributes.integer("axis", 0);
    const bool keeps = call.attributes.flag("keepdims", true);
    if (!call.attributes.flag("select_last_index")) return Values{reduced(x, {axis}, keeps, find)};
    const OnnxValue turned = x.moved_in_order(flip(x.stored(), x.stored_axis(axis)));
    const OnnxValue from_end = reduced(turned, {axis}, keeps, find);
    return Values{from_end.moved_in_order(x.shape()[x.axis(axis)] - 1 - from_end.stored())};
  };
}

/// Each entry is combined with all before it, in about log2(extent) steps.
inline Array running_logsumexp(Array x, Index axis) {
  for (Index step = 1; step < extent_along(x, axis); step *= 2) {
    const Array later =
        logaddexp(slice_along(x, axis, range(0, -step)), slice_along(x, axis, range(step, none)));
    x = concatenate(Arrays{slice_along(x, axis, range(0, step)), later}, axis);
  }
  return x;
}

/// `identity` is what an exclusive total starts with.
inline Importer cumulative(Array (*totals)(const Array&, Index), int identity) {
  return [=](const Call& call) {
    const Index axis = call[0].stored_axis(call[1].integer());
    const bool reverses = call.attributes.flag("reverse");
    Array x = reverses ? flip(call[0].stored(), axis) : call[0].stored();
    if (call.attributes.flag("exclusive") && x.size() > 0)
      x = padded_along(x, axis, 1, -1, Array(identity != 0));
    x = totals(x, axis);
    return Values{call[0].computed_in_order(reverses ? flip(x, axis) : x)};
  };
}

/// The positions of the `k` smallest values. NaN counts as the largest, as it does for top_k.
inline Array smallest_positions(const Array& x, Index k, Index axis) {
  if (!is_floating(x.dtype())) return top_k(~x, k, axis).indices;
  const auto [keys, by_value] = top_k(where(isnan(x), -infinity, -x), k, axis);
  // Infinity and NaN tie there. Both orders put them last, and this one tells them apart.
  const Array kinds = cast<std::int32_t>(x < infinity) + cast<std::int32_t>(x <= infinity);
  return where(keys > -infinity, by_value, top_k(kinds, k, axis).indices);
}

inline Values import_top_k(const Call& call) {
  const Array x = call[0].array();
  const Index k = call.has(1) ? call[1].integer() : call.attributes.integer("k");
  const Index axis = call.attributes.integer("axis", -1);
  call.attributes.flag("sorted");  // Unsorted results may be in any order, so also in this one.
  const Array indices = call.attributes.flag("largest", true) ? top_k(x, k, axis).indices
                                                              : smallest_positions(x, k, axis);
  return {call[0].moved(take_along_axis(x, indices, axis)), OnnxValue(indices)};
}

/// That of integers is exact, and rounds toward zero.
inline Array reduce_mean(const Array& x, const Dims& axes) {
  if (is_floating(x.dtype()) || x.size() == 0) return mean(x, axes, keepdims);
  Index count = 1;
  for (const Index axis : axes) count *= extent_along(x, axis);
  // Quotients and remainders are summed apart, since the sum of the values may overflow.
  const Array whole = x.dtype() == DType::uint64 ? x : cast<std::int64_t>(x);
  const Array rest = sum(mod(whole, count), axes, keepdims);
  const Array below = sum(floor_divide(whole, count), axes, keepdims) + floor_divide(rest, count);
  return where(below < 0 && mod(rest, count) != 0, below + 1, below);
}

WEFT_COMPILED void add_reductions(Table& table) {
  using In = const Array&;
  using Axes = const Dims&;
  const auto add = [&](const char* name, const Importer& import) {
    table.add(name, 2, "axes keepdims noop_with_empty_axes", import);
  };
  add("ReduceSum", reduction([](In x, Axes axes) { return sum(x, axes, keepdims); }));
  add("ReduceMean", reduction(reduce_mean));
  add("ReduceProd", reduction([](In x, Axes axes) { return prod(x, axes, keepdims); }));
  add("ReduceL1", reduction([](In x, Axes axes) { return sum(abs(x), axes, keepdims); }));
  add("ReduceL2", reduction([](In x, Axes axes) { return norm(as_inexact(x), axes, keepdims); }));
  add("ReduceSumSquare", reduction([](In x, Axes axes) { return sum(square(x), axes, keepdims); }));
  add("ReduceLogSum",
      reduction([](In x, Axes axes) { return log(sum(as_inexact(x), axes, keepdims)); }));
  add("ReduceLogSumExp",
      reduction([](In x, Axes axes) { return logsumexp(as_inexact(x), axes, keepdims); }));
  add("ReduceMax", extreme_reduction(true));
  add("ReduceMin", extreme_reduction(false));

  constexpr const char* finding = "axis keepdims select_last_index";
  table.add("ArgMax", 1, finding,
            position_of_extreme([](In x, Axes axes) { return argmax(x, axes, keepdims); }));
  table.add("ArgMin", 1, finding,
            position_of_extreme([](In x, Axes axes) { return argmin(x, axes, keepdims); }));
  table.add("TopK", 2, "axis k largest sorted", import_top_k);

  const auto sums = [](In x, Index axis) { return cumsum(x, axis); };
  const auto products = [](In x, Index axis) { return cumprod(x, axis); };
  table.add("CumSum", 2, "exclusive reverse", cumulative(sums, 0));
  table.add("CumProd", 2, "exclusive reverse", cumulative(products, 1));
  table.add("LogCumSumExp", 1, "axis", [](const Call& call) {
    const Index axis = call[0].stored_axis(call.attributes.integer("axis", 0));
    return call[0].computed_in_order(running_logsumexp(call[0].stored(), axis));
  });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
