#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/onnx/operators/convolve.hpp>
#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline OnnxValue filters_of(const Call& call) {
  return call.shared({1}, [&] { return in_filter_order(call[1]); });
}

inline OnnxValue convolution_result(const Call& call, const Array& images) {
  for (std::size_t k = 1; k < call.inputs.size(); ++k) {
    if (call.has(k)) check_same_type(call[0], call[k]);
  }
  const ElementType type = call[0].type();
  return {narrowed(call.has(2) ? with_bias(images, call[2]) : images, type), type,
          channels_last(images.rank())};
}

/// The adjoint of a convolution without padding, cropped or padded to the extents asked for.
inline OnnxValue import_conv_transpose(const Call& call) {
  const Dims shape = call[0].shape();
  const Dims filters = call[1].shape();
  const Dims space = space_of(shape);
  const Index groups = call.attributes.integer("group", 1);
  Slides slides = given_slides(call.attributes, space, space_of(filters));
  if (groups < 1 || filters[0] != shape[1] || shape[1] % groups != 0 || space.product() == 0)
    fail("images ", shape, " do not suit filters ", filters, " (group = ", groups, ")");
  const Integers extra = window_list(call.attributes, "output_padding", space.size(), 0);
  Integers wanted = call.attributes.integers("output_shape");
  if (wanted.size() == shape.size()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() &&
      (wanted.size() != space.size() || checked_count("output_shape", to_shape(wanted)) == 0))
    fail("output_shape does not suit shape ", shape);
  const std::string_view auto_pad = auto_pad_of(call.attributes);

  Dims before{0};
  Dims after{0};
  for (std::size_t k = 0; k < slides.size(); ++k) {
    Slide& slide = slides[k];
    checked_count("strides", Dims{space[k], slide.stride});
    slide.output = space[k];
    slide.input = slide.span();
    if (!wanted.empty() || auto_pad.starts_with("SAME")) {
      const Index excess =
          slide.input + extra[k] - (wanted.empty() ? space[k] * slide.stride : wanted[k]);
      // Cells that an output_shape alone adds all go last, as in ONNX's reference and Runtime.
      const Index shared = auto_pad.starts_with("SAME") ? excess : std::max<Index>(excess, 0);
      share_padding(slide, shared, auto_pad == "SAME_UPPER");
      slide.after += excess - shared;
    }
    before.push_back(-std::exchange(slide.before, 0));
    after.push_back(extra[k] - std::exchange(slide.after, 0));
  }

  const Dims whole = joined(joined({shape[0]}, each(slides, &Slide::input)), {filters[1] * groups});
  const Array origin = full(whole, 0, call[0].dtype());
  const Array weights = widened_for(call[0].stored(), filters_of(call).stored());
  const Array forward = convolve_channels_last(origin, weights, slides, groups);
  const Array spread = vjp({forward}, {origin}, {call[0].in_order(channels_last(shape.size()))})[0];
  return convolution_result(call, padded(spread, joined(before, {0}), joined(after, {0})));
}

/// Adds each value of each block to the cell that it was taken from.
inline OnnxValue import_col2im(const Call& call) {
  const Dims shape = call[0].shape();
  const Dims space = call[1].dims();
  const Index cell_count = checked_count("image_shape", space);
  const Slides slides = slides_of(call.attributes, space, call[2].dims());
  const Index taps = checked_count("block_shape", each(slides, &Slide::taps));
  const Index blocks = checked_count("blocks", each(slides, &Slide::output));
  if (shape.size() != 3 || shape[1] % taps != 0 || shape[2] != blocks)
    fail("shape ", shape, " does not hold ", blocks, " blocks of ", taps, " values");

  Array cells(Index{0});  // Over the taps of every axis, then the positions along every axis.
  Array inside(true);
  for (std::size_t k = 0; k < slides.size(); ++k) {
    const Slide& slide = slides[k];
    const std::size_t trailing = slides.size() - 1 - k;
    const Array at = positions(slide.taps, slides.size() + trailing) * slide.dilation +
                     positions(slide.output, trailing) * slide.stride - slide.before;
    cells = cells * slide.input + at;
    inside = inside && at >= 0 && at < slide.input;
  }
  // One more cell takes what falls into the padding.
  const Dims planes{shape[0], shape[1] / taps};
  const Array sums = scatter_add(full(joined(planes, {cell_count + 1}), false, call[0].dtype()),
                                 reshape(where(inside, cells, cell_count), {-1}),
                                 reshape(call[0].array(), joined(planes, {taps * blocks})), 2);
  return call[0].computed(reshape(slice_along(sums, 2, range(0, -1)), joined(planes, space)));
}

WEFT_COMPILED void add_convolutions(Table& table) {
  table.add("Conv", 3, "auto_pad dilations group kernel_shape pads strides", [](const Call& call) {
    return convolution_result(call, convolution(call[0], filters_of(call), call.attributes));
  });
  table.add("ConvTranspose", 3,
            "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
            import_conv_transpose);
  table.add("Col2Im", 3, "dilations pads strides", import_col2im);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
