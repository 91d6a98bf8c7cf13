#pragma once

#include <concepts>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/simd.hpp>
#include <weft/kernels/window.hpp>
#include <weft/kernels/window_scatter.hpp>

namespace weft::detail::inline WEFT_ISA {
namespace scattering {

/// Patches of neighbouring windows, which start `pitch` values apart.
template <class T>
struct Patches {
  const T* data;
  Index count;
  Index pitch;
};

/// Adds the patches of the windows from `first_column` on, to the images.
template <class T>
[[gnu::noinline]] void add_patches(const Window& window, const WindowRow& at, Index first_column,
                                   Patches<T> patches, T* images) {
  const WindowAxis y = window.y;
  const WindowAxis x = window.x;
  const Index channels = window.channels;
  // One tap at a time: the taps of neighbours overlap, and a load that straddles two recent stores
  // has to wait for both.
  for (Index tap_x = 0; tap_x < x.taps; ++tap_x) {
    const Index left = first_column * x.stride + tap_x * x.dilation - x.pad_before;
    const Inside columns(left, x.stride, patches.count, x.input);
    for (Index tap_y = at.taps.first; tap_y < at.taps.last; ++tap_y) {
      T* const row =
          images + (at.image * y.input + at.top + tap_y * y.dilation) * x.input * channels;
      const T* const tap = patches.data + (tap_y * x.taps + tap_x) * channels;
      for_each_vector<T>(channels, [&]<class V>(V, Index channel) {
        for (Index i = columns.first; i < columns.last; ++i) {
          T* const cell = row + (left + i * x.stride) * channels + channel;
          store_lanes(cell, load_lanes<V>(cell) + load_lanes<V>(tap + i * patches.pitch + channel));
        }
      });
    }
  }
}

}  // namespace scattering

/// The adjoint of im2col: each cell of the images gets the sum of the entries copied from it.
template <std::floating_point T>
void col2im(const Window& window, const T* patch_gradient, T* image_gradient) {
  using namespace scattering;
  const Index columns = window.x.output;
  const Index patch = window.y.taps * window.x.taps * window.channels;
  const auto cycles_per_tap = static_cast<double>(2 * ceil_div(window.channels, lanes<T>));
  for_each_window_row(window, cycles_per_tap, image_gradient, true, [&](const WindowRow& at) {
    const T* const patches =
        patch_gradient + (at.image * window.y.output + at.row) * columns * patch;
    add_patches<T>(window, at, 0, {patches, columns, patch}, image_gradient);
  });
}

}  // namespace weft::detail::inline WEFT_ISA
