#pragma once

#include <algorithm>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/col2im.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/gradient_problems.hpp>
#include <weft/kernels/product/lookahead.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/matrix_matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/window.hpp>
#include <weft/kernels/window_scatter.hpp>

// The gradient of a convolution's images, by way of the gradient of their patches.
namespace weft::detail::inline WEFT_ISA::products {

/// With few channels the mirrored convolution would leave most lanes empty, while the channels of
/// all taps together fill them.
template <class T>
bool suits_patch_gradient(const InputGradient<T>& problem) {
  const Window& window = problem.window;
  return problem.groups == 1 && 2 * window.channels <= vector_size<T> &&
         window.y.taps * window.x.taps > 1;
}

/// Computes the gradient of a few patches at a time, and adds it to the images as col2im does.
template <class T>
void scatter_patch_gradient(const InputGradient<T>& problem) {
  const Window& window = problem.window;
  const Index filters = problem.filters;
  const Index patch = window.y.taps * window.x.taps * window.channels;
  const Index pitch = round_up(patch, vector_size<T>);
  const OffStackArray<T> packed(filters * pitch);
  T* const weights = packed.data();
  pack<T>({problem.weights, filters, patch, 1, filters}, weights, pitch);

  const auto scatter_row = [&](const scattering::WindowRow& at) {
    constexpr Index at_once = 2 * whole_tiles;
    const OffStackArray<T> room(at_once * pitch);
    T* const patches = room.data();
    const Index first_pixel = (at.image * window.y.output + at.row) * window.x.output;
    for (Index column = 0; column < window.x.output; column += at_once) {
      const Index count = std::min(at_once, window.x.output - column);
      const T* const gradient = problem.result_gradient + (first_pixel + column) * filters;
      const T* rows[at_once];
      RowSegment<T> segment;
      const RowGroup<T> group =
          point_at_rows<T>({gradient, count, filters, filters, 1}, rows, segment);
      Lookahead nothing;
      for (Index k = 0; k < pitch; k += panel_width<T>) {
        const GemmMatrix<T> c{patches + k, count, std::min(panel_width<T>, pitch - k), pitch, 1};
        multiply_panel<T>(group, {weights + k, pitch}, {c, T{1}, T{0}}, nothing);
      }
      scattering::add_patches<T>(window, at, column, {patches, count, pitch},
                                 problem.image_gradient);
    }
  };
  const double cycles_per_tap = 2 + static_cast<double>(window.channels * filters) / vector_size<T>;
  scattering::for_each_window_row(window, cycles_per_tap, problem.image_gradient, true,
                                  scatter_row);
}

}  // namespace weft::detail::inline WEFT_ISA::products
