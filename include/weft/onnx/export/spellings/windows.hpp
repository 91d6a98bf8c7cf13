#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include <weft/onnx/export/spellings/reductions.hpp>
#include <weft/onnx/export/standard.hpp>

// Convolution, pooling and their gradients. The standard operators want channels first and, in
// ONNX Runtime, mostly float32; everything else goes through patches.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

/// From the first cell of the first window to the last cell of the last.
inline Index reach(const WindowAxis& axis) {
  return (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
}
/// As much of the padding as windows reach.
inline Index pad_after(const WindowAxis& axis) {
  return std::max<Index>(reach(axis) - axis.pad_before - axis.input, 0);
}
inline Index padded_extent(const WindowAxis& axis) {
  return axis.pad_before + axis.input + pad_after(axis);
}
inline Array without_padding(const Array& images, const Window& w) {
  return cropped(images, {0, -w.y.pad_before, -w.x.pad_before, 0},
                 {0, -pad_after(w.y), -pad_after(w.x), 0});
}

/// For each output and tap, its place in the padded image.
inline Array tap_places(const WindowAxis& axis) {
  return counting(axis.output, 1) * axis.stride + counting(axis.taps) * axis.dilation;
}

/// Patches have the shape of im2col's result.
inline Array patches_at(const Array& images, const Array& rows, const Array& columns) {
  return with_axes(take(take(images, rows, 1), columns, 3), {0, 1, 3, 2, 4, 5});
}

inline Array patches_of(const Array& images, const Window& w) {
  const Array framed = padded(images, {0, w.y.pad_before, w.x.pad_before, 0},
                              {0, pad_after(w.y), pad_after(w.x), 0});
  return patches_at(framed, tap_places(w.y), tap_places(w.x));
}

/// Padding repeats the nearest cell, which changes neither a maximum nor which cell has it first.
inline Array clamped_patches_of(const Array& images, const Window& w) {
  const auto places = [](const WindowAxis& axis) {
    return clip(tap_places(axis) - axis.pad_before, 0, axis.input - 1);
  };
  return patches_at(images, places(w.y), places(w.x));
}

inline Dims patches_shape(const Window& w) {
  return {w.images, w.y.output, w.x.output, w.y.taps, w.x.taps, w.channels};
}

/// The adjoint of patches_of.
inline Array summed_patches(const Array& patches, const Window& w) {
  const auto zeros = [&](const Dims& rows) {
    return full(joined(joined({w.images}, rows), {padded_extent(w.x), w.channels}), 0,
                patches.dtype());
  };
  const Array rows = scatter_add(zeros({w.y.output, w.y.taps}), tap_places(w.x),
                                 with_axes(patches, {0, 1, 3, 2, 4, 5}), 3);
  return without_padding(scatter_add(zeros({padded_extent(w.y)}), tap_places(w.y), rows, 1), w);
}

inline Array spell(const ops::Im2col& op, const Application& a) {
  return patches_of(a[0], slide_window(op.name, a[0].shape(), op.taps, op.options));
}
inline Array spell(const ops::Col2im<ops::Im2col>& op, const Application& a) {
  return summed_patches(a[0], slide_window(op.name, a.shape, op.forward.taps, op.forward.options));
}

/// A standard operator on images, with the shape of its result channels last.
inline Array channels_first(std::string_view op, Arrays inputs, const Dims& shape,
                            AttributeList attributes) {
  inputs[0] = with_axes(inputs[0], {0, 3, 1, 2});
  if (inputs.size() > 1) inputs[1] = with_axes(inputs[1], {3, 2, 0, 1});
  return with_axes(standard(op, inputs, inputs[0].dtype(), {shape[0], shape[3], shape[1], shape[2]},
                            std::move(attributes)),
                   {0, 2, 3, 1});
}

inline AttributeList sliding(const Window& w) {
  return {{"kernel_shape", Integers{w.y.taps, w.x.taps}},
          {"strides", Integers{w.y.stride, w.x.stride}},
          {"pads", Integers{w.y.pad_before, w.x.pad_before, pad_after(w.y), pad_after(w.x)}}};
}
inline AttributeList convolving(const Window& w, Index groups) {
  AttributeList attributes = sliding(w);
  attributes.emplace("dilations", Integers{w.y.dilation, w.x.dilation});
  attributes.emplace("group", groups);
  return attributes;
}

/// A convolution as one matrix product for each group: patches times filters gives results.
struct GroupedProduct {
  Index pixels() const { return window.images * window.y.output * window.x.output; }
  Index taps() const { return window.y.taps * window.x.taps; }
  Index depth() const { return window.channels / groups; }

  Array patch_matrices(const Array& images) const {
    const Array split = with_shape(patches_of(images, window), {pixels(), taps(), groups, depth()});
    return with_shape(with_axes(split, {2, 0, 1, 3}), {groups, pixels(), taps() * depth()});
  }
  Array summed_into_images(const Array& matrices) const {
    const Array split = with_shape(matrices, {groups, pixels(), taps(), depth()});
    return summed_patches(with_shape(with_axes(split, {1, 2, 0, 3}), patches_shape(window)),
                          window);
  }

  /// Of filters or results, whose last axis the groups divide.
  Array matrices(const Array& x) const {
    const Index columns = x.shape().back();
    return with_axes(with_shape(x, {x.size() / columns, groups, columns / groups}), {1, 0, 2});
  }
  static Array merged(const Array& matrices, const Dims& shape) {
    return with_shape(with_axes(matrices, {1, 0, 2}), shape);
  }

  Window window;
  Index groups;
};

inline Array spell(const ops::Conv2d& op, const Application& a) {
  const GroupedProduct p{op.window(a[0].shape(), a[1].shape()), op.options.groups};
  if (a.takes(DType::float32))
    return channels_first("Conv", a.operands, a.shape, convolving(p.window, p.groups));
  return GroupedProduct::merged(matmul(p.patch_matrices(a[0]), p.matrices(a[1])), a.shape);
}

inline Array spell(const ops::ConvGradient<ops::Conv2d, 0>& op, const Application& a) {
  const GroupedProduct p{op.forward.window(a.shape, a[1].shape()), op.forward.options.groups};
  if (!a.takes(DType::float32))
    return p.summed_into_images(matmul(p.matrices(a[0]), with_axes(p.matrices(a[1]), {0, 2, 1})));
  const Window& w = p.window;
  AttributeList attributes = convolving(w, p.groups);
  attributes.erase("pads");
  const Array reached = channels_first("ConvTranspose", a.operands,
                                       {w.images, reach(w.y), reach(w.x), w.channels}, attributes);
  const Dims unreached{0, padded_extent(w.y) - reach(w.y), padded_extent(w.x) - reach(w.x), 0};
  return without_padding(padded(reached, {0, 0, 0, 0}, unreached), w);
}

inline Array spell(const ops::ConvGradient<ops::Conv2d, 1>& op, const Application& a) {
  const GroupedProduct p{op.forward.window(a[0].shape(), a.shape), op.forward.options.groups};
  const Array columns = with_axes(p.patch_matrices(a[0]), {0, 2, 1});
  return GroupedProduct::merged(matmul(columns, p.matrices(a[1])), a.shape);
}

/// How many cells of each window lie in the image.
inline Array cell_counts(const Window& w, DType dtype) {
  const auto along = [&](const WindowAxis& axis) {
    const Array first = counting(axis.output, 1) * axis.stride - axis.pad_before;
    return cast(minimum(first + axis.taps, axis.input) - maximum(first, 0), dtype);
  };
  return expand_dims(along(w.y), -1) * along(w.x);
}

inline Array spell(const ops::Pool<true>& op, const Application& a) {
  const Window w = slide_window(op.name, a[0].shape(), op.taps, op.options);
  if (a.takes(DType::float32))
    return channels_first("AveragePool", a.operands, a.shape, sliding(w));
  return sum(patches_of(a[0], w), {3, 4}) / cell_counts(w, a.dtype);
}

inline Array spell(const ops::AveragePoolGradient<ops::Pool<true>>& op, const Application& a) {
  const Window w = slide_window(op.name, a.shape, op.forward.taps, op.forward.options);
  const Array shares = expand_dims(a[0] / cell_counts(w, a.dtype), {3, 4});
  return summed_patches(spread_to(shares, patches_shape(w)), w);
}

/// MaxPool may lose a NaN, and turn minus infinity into the least finite value. In those windows
/// the average of the marks is NaN or zero, and its logarithm is the answer.
inline Array spell(const ops::Pool<false>& op, const Application& a) {
  const Window w = slide_window(op.name, a[0].shape(), op.taps, op.options);
  if (!a.takes_floats()) return max(clamped_patches_of(a[0], w), {3, 4});
  const Array marks = where(isnan(a[0]), not_a_number, cast(a[0] > -infinity, DType::float32));
  const Array average = channels_first("AveragePool", {marks}, a.shape, sliding(w));
  return where(average > 0, channels_first("MaxPool", a.operands, a.shape, sliding(w)),
               log(average));
}

template <bool Back>
Array spell(const ops::MaxPoolRoute<Back>& op, const Application& a) {
  const Window w = slide_window(op.name, a[0].shape(), op.taps, op.options);
  const Dims by_cell{w.images, w.y.input * w.x.input, w.channels};
  const Dims by_window{w.images, w.y.output * w.x.output, w.channels};
  const Array numbers = with_shape(counting(by_cell[1]), {1, w.y.input, w.x.input, 1});
  const Array candidates =
      with_shape(clamped_patches_of(numbers, w), {1, by_window[1], w.y.taps * w.x.taps});
  const Array winning_taps = with_shape(argmax(clamped_patches_of(a[0], w), {3, 4}), by_window);
  const Array winners = take_along_axis(candidates, winning_taps, 2);
  const Array routed = Back ? make(ops::AddAlongAxis<ops::TakeAlongAxis>{{1}, by_cell},
                                   with_shape(a[1], by_window), winners)
                            : take_along_axis(with_shape(a[1], by_cell), winners, 1);
  return with_shape(routed, a.shape);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
