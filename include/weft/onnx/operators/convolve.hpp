#pragma once

#include <cstddef>
#include <optional>

#include <weft/onnx/narrow/narrow_convolution.hpp>
#include <weft/onnx/operators/windows.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline ConvOptions conv_options(const Slide& y, const Slide& x, Index groups) {
  return {.strides = {y.stride, x.stride},
          .padding = Padding{y.before, y.after, x.before, x.after},
          .dilations = {y.dilation, x.dilation},
          .groups = groups};
}

/// Convolves images that have their channels last. Any number of axes of space comes to calls of
/// `planar`, which is given the tap along the depth, or zero.
inline Array by_planes(
    const Array& images, const Slides& slides,
    FunctionRef<Array(const Array&, Index tap, const Slide& y, const Slide& x)> planar) {
  if (slides.size() == 1) return squeeze(planar(expand_dims(images, 1), 0, {}, slides[0]), 1);
  if (slides.size() == 2) return planar(images, 0, slides[0], slides[1]);

  // Each tap along the depth is a 2-D convolution of a batch of planes.
  const Slide& depth = slides[0];
  if (slides.size() > 3 || depth.taps > 4096)
    unsupported("a convolution in more than 3 dimensions, or deeper than 4096");
  const Dims shape = images.shape();
  const Array volume = padded_along(images, 1, depth.before, depth.after);
  Array total;
  for (Index tap = 0; tap < depth.taps; ++tap) {
    const Index first = tap * depth.dilation;
    const Array planes =
        slice_along(volume, 1, range(first, first + depth.output * depth.stride, depth.stride));
    const Array term = planar(reshape(planes, joined({shape[0] * depth.output}, shape.part(2, 5))),
                              tap, slides[1], slides[2]);
    total = tap == 0 ? term : total + term;
  }
  return reshape(total, joined({shape[0], depth.output}, total.shape().part(1, 4)));
}

/// The same with narrow filters: `stored` are the inputs of a NarrowConvolution after its first.
inline Array convolve_narrow(const Array& images, const Arrays& stored, Index bits, Index block,
                             const Slides& slides, Index groups) {
  const Index channels = images.shape().back() / groups, filters = stored[0].shape()[1];
  return by_planes(
      images, slides, [&](const Array& planes, Index tap, const Slide& y, const Slide& x) {
        Arrays inputs = stored;
        inputs.insert(inputs.begin(), planes);
        return NarrowConvolution::apply(
            inputs,
            {{y.taps, x.taps, channels, filters}, tap * y.taps * x.taps * channels, bits, block},
            conv_options(y, x, groups));
      });
}

/// The same with filters in filter_order, of which 16-bit floats are read as they are stored.
inline Array convolve_channels_last(const Array& images, const Array& filters, const Slides& slides,
                                    Index groups) {
  if (images.dtype() == DType::float32 && filters.dtype() == DType::float32) {
    if (const std::optional<Array> narrow = stored_form(as_matrix(filters, slides.size() + 1)))
      return convolve_narrow(images, {*narrow}, 16, 0, slides, groups);
  }
  return by_planes(images, slides,
                   [&](const Array& planes, Index tap, const Slide& y, const Slide& x) {
                     const Array own = slides.size() == 1   ? expand_dims(filters, 0)
                                       : slides.size() == 2 ? filters
                                                            : pick(filters, 0, tap);
                     return conv2d(planes, own, conv_options(y, x, groups));
                   });
}

/// For filters that loading has not reordered, such as those that are computed.
inline OnnxValue in_filter_order(const OnnxValue& filters) {
  space_of(filters.shape());
  const Dims order = filter_order(filters.rank());
  if (filters.order() == order) return filters;
  return {make(ops::Copy{}, filters.in_order(order)), filters.type(), order};
}

/// Checks NC... images against MC... filters.
inline Slides convolution_slides(const Dims& images, const Dims& filters,
                                 const Attributes& attributes) {
  Slides slides = slides_of(attributes, space_of(images), space_of(filters));
  const Index groups = attributes.integer("group", 1);
  if (groups < 1 || images[1] % groups != 0 || images[1] / groups != filters[1] ||
      filters[0] % groups != 0) {
    fail("the channels of images ", images, " and filters ", filters,
         " do not agree (group = ", groups, ")");
  }
  return slides;
}

/// The result has its channels last.
inline Array convolution(const OnnxValue& images, const OnnxValue& filters,
                         const Attributes& attributes) {
  const Slides slides = convolution_slides(images.shape(), filters.shape(), attributes);
  return convolve_channels_last(images.in_order(channels_last(images.rank())),
                                filters.in_order(filter_order(filters.rank())), slides,
                                attributes.integer("group", 1));
}

inline Array with_bias(const Array& images, const OnnxValue& bias) {
  if (bias.shape() != Dims{images.shape().back()})
    fail("a bias of shape ", bias.shape(), " does not suit ", images.shape().back(), " filters");
  return images + bias.array();
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
