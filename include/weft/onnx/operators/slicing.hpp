#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <weft/onnx/operators/parts.hpp>
#include <weft/onnx/table.hpp>

// Operators that cut, join and pad.
namespace weft::detail::inline WEFT_ABI::onnx {

inline Values import_split(const Call& call) {
  const Index axis = call.attributes.integer("axis", 0);
  const Index count = std::ssize(call.node.outputs);
  if (count == 0 || call.attributes.integer("num_outputs", count) != count)
    fail("num_outputs is not its number of outputs, ", count);
  Integers lengths = call.integers("split", 1);
  if (lengths.empty()) {
    const Index extent = call[0].shape()[call[0].axis(axis)];
    if (call.node.opset < 18 && extent % count != 0)
      fail("axis ", axis, " of shape ", call[0].shape(), " does not divide into ", count, " parts");
    lengths = even_lengths(extent, ceil_div(extent, count), count);
  }
  if (std::ssize(lengths) != count)
    fail("it has ", count, " outputs for ", lengths.size(), " parts");
  return split_into(call[0], axis, lengths);
}

/// The axes that are given, or the first `count`; checked, and as they are stored.
inline Dims stored_axes(const OnnxValue& x, const Integers& given, std::size_t count) {
  Dims axes = given.empty() ? axes_between(0, count) : to_shape(given);
  checked_axes("axes", axes, x.shape());
  for (Index& axis : axes) axis = x.stored_axis(axis);
  return axes;
}

inline OnnxValue import_slice(const Call& call) {
  const Integers starts = call.integers("starts", 1);
  const Integers ends = call.integers("ends", 2);
  const Dims axes = stored_axes(call[0], call.integers("axes", 3), starts.size());
  const Integers steps = call.has(4) ? call[4].integers() : Integers(starts.size(), 1);
  if (!call.has(1) && !call.attributes.has("starts")) fail("its starts are missing");
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    fail("its starts, ends, axes and steps differ in length");
  Array x = call[0].stored();
  for (std::size_t k = 0; k < starts.size(); ++k) {
    // Unlike in Python, a start before the axis is its first entry in either direction.
    const Index start = std::max(starts[k], -extent_along(x, axes[k]));
    x = slice_along(x, axes[k], Range{start, ends[k], steps[k]});
  }
  return call[0].moved_in_order(x);
}

/// Where a position outside an axis reads.
inline Index source_of(Index position, Index extent, std::string_view mode) {
  if (mode == "edge" || extent == 1) return std::clamp<Index>(position, 0, extent - 1);
  const Index period = mode == "wrap" ? extent : 2 * (extent - 1);
  const Index phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase;
}

inline Array extended(Array x, const Dims& before, const Dims& after, std::string_view mode) {
  x = cropped(x, before, after);
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] <= 0 && after[axis] <= 0) continue;
    const Index extent = x.shape()[axis];
    if (extent == 0) fail("an empty axis has no values to pad with");
    const auto width = [](Index given) { return table_size(std::max<Index>(given, 0)); };
    const auto front = static_cast<Index>(width(before[axis]));
    Integers sources(width(front) + width(extent) + width(after[axis]));
    for (std::size_t i = 0; i < sources.size(); ++i)
      sources[i] = source_of(static_cast<Index>(i) - front, extent, mode);
    x = take(x, array_of(sources), static_cast<Index>(axis));
  }
  return x;
}

inline OnnxValue import_pad(const Call& call) {
  const OnnxValue& x = call[0];
  const Integers widths = call.integers("pads", 1);
  const Dims axes = stored_axes(x, call.has(3) ? call[3].integers() : Integers{}, x.rank());
  if (widths.size() != 2 * axes.size())
    fail("it needs ", 2 * axes.size(), " pads, not ", widths.size());
  Dims before = Dims::filled(x.rank(), 0);
  Dims after = before;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    before[static_cast<std::size_t>(axes[k])] = widths[k];
    after[static_cast<std::size_t>(axes[k])] = widths[axes.size() + k];
  }
  const std::string_view mode =
      call.attributes.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant") return x.moved_in_order(extended(x.stored(), before, after, mode));

  if (!call.has(2) || call[2].size() == 0) {
    const double value = call.attributes.real("value", 0);
    const Array fill = value == 0 ? Array(false) : narrowed(Array(value), x.type());
    return x.moved_in_order(padded(x.stored(), before, after, fill));
  }
  // The fill of `pad` has no gradient, and this one may need its own.
  check_same_type(x, call[2]);
  const Array inside = padded(full(x.stored().shape(), true, DType::boolean), before, after);
  return x.moved_in_order(where(inside, padded(x.stored(), before, after), call[2].scalar()));
}

inline OnnxValue import_center_crop_pad(const Call& call) {
  const OnnxValue& x = call[0];
  const Dims extents = call[1].dims();
  checked_count("shape", extents);
  const Dims axes = stored_axes(x, call.attributes.integers("axes"), x.rank());
  if (extents.size() != axes.size())
    fail("shape ", extents, " does not suit ", axes.size(), " axes");
  Array y = x.stored();
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const Index change = extents[k] - extent_along(y, axes[k]);
    y = padded_along(y, axes[k], change / 2, change - change / 2);
  }
  return x.moved_in_order(y);
}

inline OnnxValue import_trilu(const Call& call) {
  const Array x = call[0].array();
  if (x.rank() < 2) fail("shape ", x.shape(), " holds no matrix");
  const Index k = call.has(1) ? call[1].integer() : 0;
  return call[0].moved(call.attributes.flag("upper", true) ? triu(x, k) : tril(x, k));
}

WEFT_COMPILED void add_slicing(Table& table) {
  table.add("Concat", any_count, "axis", [](const Call& call) {
    return concatenated(call.inputs, call.attributes.integer("axis"));
  });
  table.add("Split", 2, "axis num_outputs split", import_split);
  table.add("Slice", 5, "axes ends starts", import_slice);
  table.add("Pad", 4, "mode pads value", import_pad);
  table.add("CenterCropPad", 2, "axes", import_center_crop_pad);
  table.add("Trilu", 2, "upper", import_trilu);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
