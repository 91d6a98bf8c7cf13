#pragma once

#include <cstddef>
#include <optional>

#include <weft/onnx/export/standard.hpp>

// Views, and operations that change no value.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

inline Array spell(const ops::Copy& /*op*/, const Application& a) { return a[0]; }
inline Array spell(const ops::After& /*op*/, const Application& a) { return a[0]; }
inline Array spell(const ops::Materialize& /*op*/, const Application& a) { return a[0]; }
inline Array spell(const ops::StopGradient& /*op*/, const Application& a) { return a[0]; }

inline Array spell(const ops::Transpose& op, const Application& a) {
  const Dims order = op.order(a[0].shape());
  if (order == axes_between(0, order.size())) return a[0];
  return a.as("Transpose", {{"perm", list_of(order)}});
}

inline Array spell(const ops::BroadcastTo& /*op*/, const Application& a) {
  return a[0].shape() == a.shape ? a[0] : a.from("Expand", {a[0], literal(a.shape)});
}

/// The Slice of `x` that reads what `view` does, in the same order, if there is one.
inline std::optional<Array> as_slice(const Array& x, const Layout& view) {
  const Layout whole = row_major(x.shape());
  const std::size_t rank = whole.rank();
  Dims starts;
  Dims ends;
  Dims steps;
  Dims counts;
  std::size_t next = 0;  // The first axis of the view that has no axis of `x` yet.
  const auto skip_unit_axes = [&] {
    while (next < view.rank() && view.shape[next] == 1) ++next;
  };
  skip_unit_axes();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Index extent = whole.shape[axis];
    const Index start = view.offset / whole.strides[axis] % extent;
    Index step = 1;
    Index count = 1;
    if (next < view.rank() && view.strides[next] % whole.strides[axis] == 0) {
      const Index by = view.strides[next] / whole.strides[axis];
      const Index last = start + (view.shape[next] - 1) * by;
      if (by != 0 && last >= 0 && last < extent) {
        step = by;
        count = view.shape[next++];
        skip_unit_axes();
      }
    }
    const Index end = start + (count - 1) * step + (step > 0 ? 1 : -1);
    starts.push_back(start);
    ends.push_back(end < 0 ? -extent - 1 : end);  // A negative end counts from the back.
    steps.push_back(step);
    counts.push_back(count);
  }
  if (next < view.rank()) return std::nullopt;
  return standard(
      "Slice", {x, literal(starts), literal(ends), literal(axes_between(0, rank)), literal(steps)},
      x.dtype(), counts);
}

/// Any other view is known by what it does to a layout.
inline Array spell_view(const graph::Operator& op, const Application& a) {
  const Array& x = a[0];
  Layout view = row_major(x.shape());
  op.restride(view);
  if (is_row_major(view) && view.size() == x.size())
    return x.shape() == a.shape ? x : a.from("Reshape", {x, literal(a.shape)});
  if (const std::optional<Array> sliced = as_slice(x, view)) return with_shape(*sliced, a.shape);
  return as_strided_on(x, view);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
