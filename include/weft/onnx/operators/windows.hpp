#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include <weft/onnx/attributes.hpp>

// The geometry of convolution and pooling, in any number of dimensions.
namespace weft::detail::inline WEFT_ABI::onnx {

/// How a window slides along one axis of space.
struct Slide {
  Index reach() const { return (taps - 1) * dilation + 1; }
  /// The cells that all its positions cover together, padding included.
  Index span() const { return (output - 1) * stride + reach(); }
  /// The padding at the end that a position really covers; more than `after` in ceil mode.
  Index needed_after() const { return std::max<Index>(span() - before - input, 0); }

  Index input = 1;
  Index taps = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;
  Index after = 0;
  Index output = 1;
};
using Slides = std::vector<Slide>;

/// An attribute with `count` entries between `least` and 2^28, which default to `least`.
inline Integers window_list(const Attributes& attributes, std::string_view name, std::size_t count,
                            Index least) {
  Integers list = attributes.integers(name);
  if (list.empty()) list.assign(count, least);
  if (list.size() != count) fail(name, " needs ", count, " entries, not ", list.size());
  for (const Index entry : list) {
    if (entry < least || entry > Index{1} << 28)
      fail(name, " must lie between ", least, " and 2^28, unlike ", entry);
  }
  return list;
}

/// The same for a single number, which defaults to one.
inline Index window_extent(const Attributes& attributes, std::string_view name) {
  const Index extent = attributes.integer(name, 1);
  if (extent < 1 || extent > longest_table)
    fail(name, " must lie between 1 and 2^28, unlike ", extent);
  return extent;
}

inline std::string_view auto_pad_of(const Attributes& attributes) {
  if (attributes.has("auto_pad") && attributes.text("auto_pad").empty()) return "NOTSET";
  return attributes.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

inline Dims space_of(const Dims& images) {
  if (images.size() < 3) fail("shape ", images, " has no axes of batch, channels and space");
  return images.part(2, images.size());
}

/// Reads strides, dilations and pads, but leaves the outputs to the caller.
inline Slides given_slides(const Attributes& attributes, const Dims& space, const Dims& taps) {
  const std::size_t count = space.size();
  if (taps.size() != count ||
      std::ranges::any_of(taps, [](Index t) { return t < 1 || t > 1 << 28; }))
    fail("a window of ", taps, " does not suit a space of ", space);
  if (attributes.has("kernel_shape") && to_shape(attributes.integers("kernel_shape")) != taps)
    fail("kernel_shape is not that of its filters, ", taps);
  const Integers strides = window_list(attributes, "strides", count, 1);
  const Integers dilations = window_list(attributes, "dilations", count, 1);
  Integers pads = window_list(attributes, "pads", 2 * count, 0);
  if (auto_pad_of(attributes) != "NOTSET") pads.assign(2 * count, 0);
  Slides slides;
  for (std::size_t k = 0; k < count; ++k)
    slides.push_back({space[k], taps[k], strides[k], dilations[k], pads[k], pads[count + k]});
  return slides;
}

/// Shares `total` cells of padding between the two ends.
inline void share_padding(Slide& slide, Index total, bool odd_goes_last) {
  const Index half = total >> 1;  // Rounds down.
  slide.before = odd_goes_last ? half : total - half;
  slide.after = total - slide.before;
}

inline Slides slides_of(const Attributes& attributes, const Dims& space, const Dims& taps) {
  Slides slides = given_slides(attributes, space, taps);
  const std::string_view auto_pad = auto_pad_of(attributes);
  for (Slide& slide : slides) {
    if (auto_pad.starts_with("SAME")) {
      slide.output = ceil_div(slide.input, slide.stride);
      share_padding(slide, std::max<Index>(slide.span() - slide.input, 0),
                    auto_pad == "SAME_UPPER");
      continue;
    }
    const Index room = slide.before + slide.input + slide.after - slide.reach();
    const bool rounds_up = attributes.flag("ceil_mode");
    if (room < (rounds_up ? 1 - slide.stride : 0))
      fail("a window of ", taps, " does not fit a space of ", space);
    slide.output = (room + (rounds_up ? slide.stride - 1 : 0)) / slide.stride + 1;
    // A last window that would start in the padding is left out.
    if (rounds_up && (slide.output - 1) * slide.stride >= slide.before + slide.input)
      --slide.output;
  }
  return slides;
}

/// One member of each slide, as in `each(slides, &Slide::output)`.
inline Dims each(const Slides& slides, Index Slide::* member) {
  Dims values;
  for (const Slide& slide : slides) values.push_back(slide.*member);
  return values;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
