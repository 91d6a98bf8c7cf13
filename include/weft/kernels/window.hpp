#pragma once

#include <weft/core/index.hpp>

namespace weft::detail {

/// How a window slides along one axis of an image. Tap `t` of output `o` reads the input at
/// `o * stride + t * dilation - pad_before`; positions outside [0, input) are padding.
struct WindowAxis {
  Index input;
  Index output;
  Index taps;
  Index stride;
  Index dilation;
  Index pad_before;
};

/// A window sliding over a row-major NHWC batch. Only `images` and `channels` may be zero, and
/// `input` when padding alone fills the windows or `output` is zero too.
struct Window {
  Index images;
  Index channels;
  WindowAxis y;
  WindowAxis x;
};

}  // namespace weft::detail
