#pragma once

#include <algorithm>
#include <numeric>
#include <optional>

#include <weft/graph.hpp>

// The gradients of a convolution, spelled as operations that split into tiles.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Along one axis, the positions `phase`, `phase + stride` and so on of an image all get their
/// gradient through the same taps. So it is a convolution of stride 1, with those taps reversed.
struct PhaseWindow {
  Range taps;
  Range reads;  // Of the incoming gradient.
  Index dilation;
  Index pad_before;
  Index pad_after;
};

/// Nothing if no window touches these positions.
inline std::optional<PhaseWindow> phase_window(const WindowAxis& slide, Index phase) {
  const auto distance = [&](Index tap) { return phase + slide.pad_before - tap * slide.dilation; };
  Index last = slide.taps - 1;
  while (last >= 0 && distance(last) % slide.stride != 0) --last;
  if (last < 0) return std::nullopt;
  const Index common = std::gcd(slide.stride, slide.dilation);
  const Index step = slide.stride / common;
  const Index dilation = slide.dilation / common;
  const Index begin = distance(last) / slide.stride;
  const Index end = begin + ceil_div(slide.input, slide.stride) + last / step * dilation;
  if (end <= 0 || begin >= slide.output) return std::nullopt;
  return PhaseWindow{range(last, none, -step),
                     range(std::max<Index>(begin, 0), std::min(end, slide.output)), dilation,
                     std::max<Index>(-begin, 0), std::max<Index>(end - slide.output, 0)};
}

/// One convolution for each phase of the strides, interleaved. No zeros are put between the
/// gradient's elements, so none are multiplied.
inline Array spelled_input_gradient(const Window& window, Index groups, const Array& gradient,
                                    const Array& filters) {
  const Dims shape = filters.shape();
  const Array grouped =
      weft::reshape(filters, {shape[0], shape[1], shape[2], groups, shape[3] / groups});
  const Array backwards = weft::reshape(weft::transpose(grouped, {0, 1, 4, 3, 2}),
                                        {shape[0], shape[1], shape[3] / groups, window.channels});
  const auto phase_of = [&](Index row, Index column) -> Array {
    const std::optional<PhaseWindow> y = phase_window(window.y, row);
    const std::optional<PhaseWindow> x = phase_window(window.x, column);
    if (!y || !x) {
      return weft::full({window.images, ceil_div(window.y.input, window.y.stride),
                         ceil_div(window.x.input, window.x.stride), window.channels},
                        0, gradient.dtype());
    }
    return weft::conv2d(weft::slice(gradient, all, y->reads, x->reads),
                        weft::slice(backwards, y->taps, x->taps),
                        {.padding = {y->pad_before, y->pad_after, x->pad_before, x->pad_after},
                         .dilations = {y->dilation, x->dilation},
                         .groups = groups});
  };
  const auto interleaved = [](const WindowAxis& slide, Index axis,
                              FunctionRef<Array(Index)> phase) -> Array {
    Arrays phases;
    for (Index k = 0; k < std::min(slide.stride, slide.input); ++k) phases.push_back(phase(k));
    if (phases.size() == 1) return phases[0];
    Dims merged = phases[0].shape();
    merged[axis] *= std::ssize(phases);
    return weft::reshape(weft::stack(phases, axis + 1), merged);
  };
  const Array images = interleaved(window.y, 1, [&](Index row) {
    return interleaved(window.x, 2, [&](Index column) { return phase_of(row, column); });
  });
  return weft::slice(images, all, range(0, window.y.input), range(0, window.x.input));
}

/// For each tap and group, a product over all the windows.
inline Array spelled_filter_gradient(ConvOptions options, const Dims& shape, const Array& images,
                                     const Array& gradient) {
  const Index groups = options.groups;
  options.groups = 1;
  const Array patches = weft::reshape(weft::im2col(images, {shape[0], shape[1]}, options),
                                      {-1, shape[0] * shape[1], groups, shape[2]});
  const Array rows = weft::reshape(gradient, {-1, groups, shape[3] / groups});
  const Array sums =
      weft::matmul(weft::transpose(patches, {1, 2, 3, 0}), weft::transpose(rows, {1, 0, 2}));
  return weft::reshape(weft::transpose(sums, {0, 2, 1, 3}), shape);
}

inline std::optional<Array> spelled_convolution_gradient(const graph::Node& node) {
  using OfInput = ops::ConvGradient<ops::Conv2d, 0>;
  using OfFilters = ops::ConvGradient<ops::Conv2d, 1>;
  if (!node.is<OfInput>() && !node.is<OfFilters>()) return std::nullopt;
  const Array first = graph::Handle::array(node.inputs[0]);
  const Array second = graph::Handle::array(node.inputs[1]);
  if (node.shape().product() == 0 || first.size() == 0 || second.size() == 0)
    return weft::full(node.shape(), 0, node.dtype);
  if (node.is<OfFilters>()) {
    return spelled_filter_gradient(node.op->as<OfFilters>().forward.options, node.shape(), first,
                                   second);
  }
  const ops::Conv2d& forward = node.op->as<OfInput>().forward;
  return spelled_input_gradient(forward.window(node.shape(), second.shape()),
                                forward.options.groups, first, second);
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
