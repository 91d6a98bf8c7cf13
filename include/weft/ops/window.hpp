#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <weft/core/braces.hpp>
#include <weft/kernels/window.hpp>

namespace weft {

/// Zeros around an image: Padding::valid(), Padding::same() or Padding{top, bottom, left, right}.
class Padding {
 public:
  constexpr Padding() = default;
  constexpr Padding(detail::AnyInteger top, detail::AnyInteger bottom, detail::AnyInteger left,
                    detail::AnyInteger right)
      : cells_{top.value, bottom.value, left.value, right.value} {}

  /// None: every window lies inside the image.
  static constexpr Padding valid() { return {}; }

  /// Just enough for ceil(extent / stride) outputs. An odd cell goes last.
  static constexpr Padding same() {
    Padding padding;
    padding.is_same_ = true;
    return padding;
  }

  constexpr bool is_same() const { return is_same_; }
  /// Top, bottom, left and right, unless is_same().
  constexpr Shape<4> cells() const { return cells_; }

  friend bool operator==(const Padding&, const Padding&) = default;

 private:
  Shape<4> cells_{};
  bool is_same_ = false;
};

/// Pairs are {vertical, horizontal}.
struct ConvOptions {
  detail::FixedList<2> strides{1, 1};
  Padding padding{};
  detail::FixedList<2> dilations{1, 1};
  /// Channels and filters split into this many independent groups; one per channel is depthwise.
  Index groups = 1;

  friend bool operator==(const ConvOptions&, const ConvOptions&) = default;
};

namespace detail {

/// Checks a window of `taps` over NHWC `images` and works out its padding and its outputs.
[[gnu::noinline]] inline Window slide_window(std::string_view operation, const Dims& images,
                                             const Shape<2>& taps, const ConvOptions& options) {
  constexpr Index limit = Index{1} << 28;
  const auto check = [&](std::string_view what, const Dims& values, Index least) {
    for (const Index value : values) {
      if (value < least || value > limit) {
        fail(operation, ": ", what, " ", values, " must lie between ", least, " and 2^28");
      }
    }
  };
  if (images.size() != 4) fail(operation, ": images of shape ", images, " are not NHWC");
  check("the window", taps, 1);
  check("the strides", options.strides.values, 1);
  check("the dilations", options.dilations.values, 1);
  check("the padding", options.padding.cells(), 0);

  const auto along = [&](std::size_t axis) {
    WindowAxis slide{images[axis + 1],
                     0,
                     taps[axis],
                     options.strides[axis],
                     options.dilations[axis],
                     options.padding.cells()[2 * axis]};
    const Index reach = (slide.taps - 1) * slide.dilation + 1;
    if (options.padding.is_same()) {
      slide.output = ceil_div(slide.input, slide.stride);
      slide.pad_before =
          std::max<Index>((slide.output - 1) * slide.stride + reach - slide.input, 0) / 2;
      return slide;
    }
    const Index padded = slide.pad_before + slide.input + options.padding.cells()[2 * axis + 1];
    if (padded < reach) {
      fail(operation, ": a window of ", taps, " with dilations ", options.dilations.values,
           " does not fit images of shape ", images, " padded by ", options.padding.cells());
    }
    slide.output = (padded - reach) / slide.stride + 1;
    return slide;
  };
  return {images[0], images[3], along(0), along(1)};
}

}  // namespace detail
}  // namespace weft
