#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include <weft/onnx/export/standard.hpp>

// Reading and writing at positions, joining and padding. All scattering is by ScatterElements,
// since ONNX Runtime's ScatterND lets threads race on repeated indices.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

inline Array scattered(const Array& target, const Array& indices, const Array& values, Index axis,
                       const std::string& reduction) {
  return standard("ScatterElements", {target, spread_to(indices, values.shape()), values},
                  target.dtype(), target.shape(), {{"axis", axis}, {"reduction", reduction}});
}

inline Array spell(const ops::Take& op, const Application& a) {
  return a.as("Gather", {{"axis", resolved(op.axis, a[0])}});
}

inline Array spell(const ops::TakeAlongAxis& op, const Application& a) {
  Dims source = a.shape;
  source[checked_axis(op.name, op.axis, source)] = extent_along(a[0], op.axis);
  return a.from("GatherElements", {spread_to(a[0], source), spread_to(a[1], a.shape)},
                {{"axis", resolved(op.axis, a[0])}});
}

inline Array spell(const ops::PickLabels& /*op*/, const Application& a) {
  const Array labels = refusing(a[1], a[1] < 0);
  return with_shape(take_along_axis(a[0], expand_dims(labels, -1), -1), a.shape);
}

/// Where the source was broadcast, its cells get the sum.
inline Array spell(const ops::AddAlongAxis<ops::TakeAlongAxis>& op, const Application& a) {
  const std::size_t along = checked_axis(op.name, op.axis, a.shape);
  Dims stretched = a[0].shape();
  stretched[along] = a.shape[along];
  Dims summed;
  for (std::size_t axis = 0; axis < stretched.size(); ++axis) {
    if (stretched[axis] != a.shape[axis]) summed.push_back(static_cast<Index>(axis));
  }
  const Array zeros = full(stretched, 0, a.dtype);
  return sum(scattered(zeros, a[1], a[0], static_cast<Index>(along), "add"), summed, keepdims);
}
inline Array spell(const ops::AddAlongAxis<ops::PickLabels>& op, const Application& a) {
  return make(ops::AddAlongAxis<ops::TakeAlongAxis>{{op.axis}, op.source}, a[0], a[1]);
}

template <class T>
Array spell(const ops::OneHot<T>& op, const Application& a) {
  const Array labels = refusing(a[0], (a[0] < 0) | (a[0] >= op.classes));
  return cast(expand_dims(labels, -1) == counting(op.classes), a.dtype);
}

/// For each of a list of indices, the position in the list of the last one that is the same.
inline Array last_uses(const Array& indices, Index extent) {
  const Array zeros = full({extent}, 0, DType::int64);
  return take(scattered(zeros, indices, counting(indices.size()), 0, "max"), indices, 0);
}

inline Array spell(const ops::IsLastUse& op, const Application& a) {
  return with_shape(last_uses(flattened(a[0]), op.extent) == counting(a[0].size()), a.shape);
}

/// The order of repeated writes is not defined, so all of them write the last one's row.
template <bool Adds>
Array spell(const ops::UpdateRows<Adds>& op, const Application& a) {
  const Lines lines(a.shape, checked_axis(op.name, op.axis, a.shape));
  const Array indices = flattened(a[1]);
  Array rows = with_shape(spread_to(a[2], op.taken_shape(op.name, a.shape, a[1].shape())),
                          {lines.outer, indices.size(), lines.inner});
  if (!Adds && indices.size() > 1) rows = take(rows, last_uses(indices, lines.length), 1);
  const Array target = with_shape(a[0], {lines.outer, lines.length, lines.inner});
  return with_shape(scattered(target, expand_dims(indices, -1), rows, 1, Adds ? "add" : "none"),
                    a.shape);
}

/// The offset of each element.
inline Array offsets_in(const Layout& layout) {
  Array offsets(layout.offset);
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    offsets =
        offsets + counting(layout.shape[axis], layout.rank() - 1 - axis) * layout.strides[axis];
  }
  return offsets;
}

inline Array spell(const ops::ReadPart& op, const Application& a) {
  return as_strided_on(a[0], op.part);
}

inline Array spell(const ops::AsStrided& op, const Application& a) {
  return take(flattened(a[0]), offsets_in(op.within(a[0].size(), 0)), 0);
}

template <bool Adds>
Array spell(const ops::UpdatePart<Adds>& op, const Application& a) {
  if (op.part.size() == 0) return a[0];
  const Array values = flattened(spread_to(a[1], op.part.shape));
  const Array offsets = flattened(offsets_in(op.part));
  return with_shape(scattered(flattened(a[0]), offsets, values, 0, Adds ? "add" : "none"), a.shape);
}

template <bool NewAxis>
Array spell(const ops::Join<NewAxis>& op, const Application& a) {
  const auto axis = static_cast<Index>(checked_axis(op.name, op.axis, a.shape));
  Arrays parts;
  for (const Array& part : a.operands) {
    if (part.size() > 0) parts.push_back(NewAxis ? expand_dims(part, axis) : part);
  }
  return a.from("Concat", parts, {{"axis", axis}});
}

inline Array spell(const ops::Pad& op, const Application& a) {
  if (a[0].size() == 0) return spread_to(a[1], a.shape);
  if (a[0].shape() == a.shape) return a[0];
  Integers widths;
  for (const Dims& side : {op.before, op.after}) {
    for (std::size_t axis = 0; axis < a.shape.size(); ++axis)
      widths.push_back(ops::Pad::width(side, axis));
  }
  return a.from("Pad", {a[0], literal(array_of(widths)), a[1]});
}

template <bool Lower>
Array spell(const ops::Triangle<Lower>& op, const Application& a) {
  const Array x = cast(spread_to(a[0], a.shape), a.takes(DType::uint8) ? DType::int32 : a.dtype);
  const Index diagonal = std::clamp(op.diagonal, -extent_along(x, -2), extent_along(x, -1));
  return cast(
      standard("Trilu", {x, Array(diagonal)}, x.dtype(), a.shape, {{"upper", Index{!Lower}}}),
      a.dtype);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
