#pragma once

#include <algorithm>
#include <concepts>

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/im2col.hpp>
#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/kernels/window.hpp>

// Shared by the kernels that add something from each window back into the cells under it.
namespace weft::detail::inline WEFT_ISA::scattering {

using patching::Inside;

/// Covers [0, count) once with calls `visit(zero, position)`, where the type of `zero` is the
/// widest vector, or scalar, that still fits. Masked stores would stall the loads that follow.
template <class T, class Visit>
[[gnu::always_inline]] inline void for_each_vector(Index count, Visit visit) {
  using Wide = LaneVector<T>;
  using Narrow = LaneVector<T, 16 / size_of<T>>;
  constexpr Index narrow_lanes = size_of<Narrow> / size_of<T>;
  Index i = 0;
  for (; i + lanes<T> <= count; i += lanes<T>) visit(Wide{}, i);
  if constexpr (narrow_lanes < lanes<T>) {
    for (; i + narrow_lanes <= count; i += narrow_lanes) visit(Narrow{}, i);
  }
  for (; i < count; ++i) visit(T{}, i);
}

/// The windows of one output row.
struct WindowRow {
  Index image;
  Index row;
  /// The input row of their first taps, which may lie in the padding.
  Index top;
  /// The rows of taps to write now. They lie inside the image, and there is at least one.
  Inside taps;
};

/// Whether each cell lies under exactly one window.
inline bool windows_tile(const Window& window) {
  const auto tiles = [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.stride == axis.taps &&
           axis.output * axis.stride - axis.pad_before >= axis.input;
  };
  return tiles(window.y) && tiles(window.x);
}

/// Shows `visit` the rows of windows in order. If `clears`, each row of `images` is zeroed just
/// before it is first needed, so that it is still in cache. Threads own rows of the images, and
/// both neighbours visit the windows on a border, so every cell sums in the same order.
template <std::floating_point T>
void for_each_window_row(const Window& window, double cycles_per_tap, T* images, bool clears,
                         FunctionRef<void(const WindowRow&)> visit) {
  const WindowAxis& y = window.y;
  const Index row_size = window.x.input * window.channels;
  if (row_size == 0) return;
  const double cycles = static_cast<double>(window.images * y.output * window.x.output) *
                        static_cast<double>(y.taps) * static_cast<double>(window.x.taps) *
                        cycles_per_tap;
  parallel_for(window.images * y.input, cycles, [&](Index first, Index last) {
    Index cleared = first;
    const auto clear_until = [&](Index row) {
      if (!clears || row <= cleared) return;
      std::fill(images + cleared * row_size, images + row * row_size, T{});
      cleared = row;
    };
    for (Index image = first / y.input; image * y.input < last; ++image) {
      const Index origin = image * y.input;
      const Index owned_first = std::max<Index>(0, first - origin);
      const Index owned_rows = std::min(y.input, last - origin) - owned_first;
      for (Index row = 0; row < y.output && window.x.output > 0; ++row) {
        const Index top = row * y.stride - y.pad_before;
        const Inside taps(top - owned_first, y.dilation, y.taps, owned_rows);
        if (taps.size() == 0) continue;
        clear_until(origin + top + (taps.last - 1) * y.dilation + 1);
        visit({image, row, top, taps});
      }
    }
    clear_until(last);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::scattering
