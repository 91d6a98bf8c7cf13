#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <weft/core/braces.hpp>
#include <weft/kernels/window.hpp>
#include <weft/ops/factory.hpp>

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

/// The first operand's images, rows and columns follow the first loops. Returns what gives a tile
/// its options: it is padded only where its halo leaves the image.
auto describe_window(auto& loops, const Window& window) {
  loops.match(0, 0, 0);
  return [y = loops.slide(0, 1, window.y), x = loops.slide(0, 2, window.x)](const auto& part) {
    return ConvOptions{.strides = {y.stride, x.stride},
                       .padding = {part.before[1], part.after[1], part.before[2], part.after[2]},
                       .dilations = {y.dilation, x.dilation}};
  };
}

/// For an Op of `taps` and `options` that treats each channel alone.
template <class Op>
void describe_channels(auto& loops, const Op& op) {
  const auto options_for =
      describe_window(loops, slide_window(Op::name, loops.shape(0), op.taps, op.options));
  loops.match(0, 3, loops.parallel - 1);
  loops.head = [taps = op.taps, options_for](auto&, auto parts, auto& operands) {
    return make(Op{taps, options_for(parts[0])}, operands[0]);
  };
}

/// For the gradient of such an Op, which needs all of each channel of each image.
void describe_planes(auto& loops, const Window& window) {
  for (std::size_t operand = 0; operand < loops.operands.size(); ++operand) {
    loops.match(operand, 0, 0);
    loops.match(operand, loops.shape(operand).size() - 1, 3);
  }
  double terms = 1;
  for (const Index count : {window.images, window.channels, window.y.output, window.y.taps,
                            window.x.output, window.x.taps})
    terms *= static_cast<double>(count);
  loops.cost(terms);
}

}  // namespace detail
}  // namespace weft
