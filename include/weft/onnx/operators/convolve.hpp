#pragma once

#include <cstddef>

#include <weft/onnx/narrow/stored_width.hpp>
#include <weft/onnx/operators/windows.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline ConvOptions conv_options(const Slide& y, const Slide& x, Index groups) {
  return {.strides = {y.stride, x.stride},
          .padding = Padding{y.before, y.after, x.before, x.after},
          .dilations = {y.dilation, x.dilation},
          .groups = groups};
}

/// Convolves images that have their channels last with filters in filter_order.
inline Array convolve_channels_last(const Array& images, const Array& filters, const Slides& slides,
                                    Index groups) {
  if (slides.size() == 1) {
    const Array rows = convolve_channels_last(expand_dims(images, 1), expand_dims(filters, 0),
                                              {Slide{}, slides[0]}, groups);
    return squeeze(rows, 1);
  }
  if (slides.size() == 2) {
    return conv2d(images, widened_for(images, filters), conv_options(slides[0], slides[1], groups));
  }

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
    const Array term =
        convolve_channels_last(reshape(planes, joined({shape[0] * depth.output}, shape.part(2, 5))),
                               pick(filters, 0, tap), {slides[1], slides[2]}, groups);
    total = tap == 0 ? term : total + term;
  }
  return reshape(total, joined({shape[0], depth.output}, total.shape().part(1, 4)));
}

/// For filters that loading has not reordered, such as those that are computed.
inline Value in_filter_order(const Value& filters) {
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
inline Array convolution(const Value& images, const Value& filters, const Attributes& attributes) {
  const Slides slides = convolution_slides(images.shape(), filters.shape(), attributes);
  return convolve_channels_last(images.in_order(channels_last(images.rank())),
                                filters.in_order(filter_order(filters.rank())), slides,
                                attributes.integer("group", 1));
}

inline Array with_bias(const Array& images, const Value& bias) {
  if (bias.shape() != Dims{images.shape().back()})
    fail("a bias of shape ", bias.shape(), " does not suit ", images.shape().back(), " filters");
  return images + bias.array();
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
