#pragma once

#include <algorithm>

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/convolution.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/tap_pointers.hpp>
#include <weft/kernels/window.hpp>

// Winograd's form cuts a convolution's output into tiles of 2 x 2 pixels, numbered row by row
// through all images. Those at an odd edge hang over it.
namespace weft::detail::inline WEFT_ISA::products::winograd {

/// The window whose outputs are the tiles of this one's.
inline Window tiles_of(Window window) {
  for (WindowAxis* axis : {&window.y, &window.x}) {
    *axis = {axis->input, ceil_div(axis->output, 2), 4, 2, 1, axis->pad_before};
  }
  return window;
}

/// Whether the convolution has this form, and saves more than its transforms cost.
inline bool pays(const Window& window, Index filters, Index groups) {
  const auto fits = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!fits(window.y) || !fits(window.x) || groups != 1 || window.channels < 16 || filters < 16) {
    return false;
  }
  // A tile costs about as much as two pixels of the direct form, and the weights as twelve tiles.
  return 2 * (output_pixels(tiles_of(window)) + 12) < output_pixels(window);
}

/// The number of a tile's upper left pixel.
inline Index first_pixel(const Window& window, Index tile) {
  const Index across = ceil_div(window.x.output, 2);
  const Index down = ceil_div(window.y.output, 2);
  const Index row = tile / across / down * window.y.output + tile / across % down * 2;
  return row * window.x.output + tile % across * 2;
}

/// Visits the output pixels of these tiles, in stretches that are consecutive in memory.
[[gnu::noinline]] inline void for_each_stretch(const Window& window, IndexInterval tiles,
                                               FunctionRef<void(IndexInterval)> visit) {
  const WindowAxis& y = window.y;
  const WindowAxis& x = window.x;
  IndexInterval pending{0, 0};
  for_each_run(tiles_of(window), tiles, [&](const PixelRun run) {
    const Index top = run.y + y.pad_before;
    const Index left = run.x + x.pad_before;
    for (Index row = top; row < std::min(top + 2, y.output); ++row) {
      const Index first = (run.image * y.output + row) * x.output + left;
      if (first != pending.last) {
        if (pending.size() > 0) visit(pending);
        pending.first = first;
      }
      pending.last = first + std::min(2 * run.places.size(), x.output - left);
    }
  });
  if (pending.size() > 0) visit(pending);
}

}  // namespace weft::detail::inline WEFT_ISA::products::winograd
