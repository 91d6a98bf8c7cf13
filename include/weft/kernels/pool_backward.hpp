#pragma once

#include <concepts>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/pool.hpp>
#include <weft/kernels/simd.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/kernels/window.hpp>
#include <weft/kernels/window_scatter.hpp>

// As in pooling itself, padding is ignored and every window must touch the image.
namespace weft::detail::inline WEFT_ISA {
namespace pooling {

/// The cells of one window that lie inside the image, as offsets into the batch.
struct CellGrid {
  Index corner;
  Index rows;
  Index columns;
  Index row_step;
  Index column_step;

  /// Calls `visit(row, offset)` in row-major order.
  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) const {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) visit(i, corner + i * row_step + j * column_step);
    }
  }

  CellGrid reversed() const {
    return {corner + (rows - 1) * row_step + (columns - 1) * column_step, rows, columns, -row_step,
            -column_step};
  }
};

/// Calls `visit(zero, cells, offset into the result)` for each vector of channels of each window
/// in an output row. The type of `zero` is that of the vector.
template <class T, class Visit>
[[gnu::always_inline]] inline void for_each_window(const Window& window, Index image, Index row,
                                                   Visit visit) {
  const WindowAxis y = window.y;
  const WindowAxis x = window.x;
  const Index channels = window.channels;
  const Cells down(y, row);
  const Index top = (image * y.input + down.first) * x.input * channels;
  const Index first_pixel = (image * y.output + row) * x.output;
  for (Index column = 0; column < x.output; ++column) {
    const Cells across(x, column);
    scattering::for_each_vector<T>(channels, [&](auto zero, Index channel) {
      const CellGrid cells{top + across.first * channels + channel, down.count, across.count,
                           y.dilation * x.input * channels, x.dilation * channels};
      visit(zero, cells, (first_pixel + column) * channels + channel);
    });
  }
}

template <class V, class T>
[[gnu::always_inline]] inline V largest_of(const T* images, const CellGrid& cells) {
  V best = scattering::read<V>(images + cells.corner);
  cells.for_each([&](Index, Index cell) {
    best = Largest::combine(best, scattering::read<V>(images + cell));
  });
  return best;
}

/// `yes` in the lanes where `value` could be what made `best` the largest, and `no` elsewhere.
template <class V>
[[gnu::always_inline]] inline V where_largest(V value, V best, V yes, V no) {
  const V if_equal = value == best ? yes : no;
  return value != value ? yes : if_equal;
}

/// Hands each window's gradient to its cells. `share_out(gradient, cells)` returns a function that
/// gives the share of each cell in turn.
template <class T, class ShareOut>
void spread(const Window& window, const T* result_gradient, T* image_gradient, ShareOut share_out) {
  using namespace scattering;
  const bool adds = !windows_tile(window);
  const auto cycles_per_tap = static_cast<double>(4 * ceil_div(window.channels, lanes<T>));
  for_each_window_row(window, cycles_per_tap, image_gradient, adds, [=](const WindowRow& at) {
    // Another thread may own some rows of these windows.
    const Index above = Inside(at.top, window.y.dilation, window.y.taps, window.y.input).first;
    const Index first_row = at.taps.first - above;
    const Index last_row = at.taps.last - above;
    for_each_window<T>(
        window, at.image, at.row, [=]<class V>(V, const CellGrid& cells, Index result) {
          auto share_of = share_out(read<V>(result_gradient + result), cells);
          cells.for_each([&](Index row, Index cell) {
            const V share = share_of(cell);
            if (row < first_row || row >= last_row) return;
            write(image_gradient + cell, adds ? read<V>(image_gradient + cell) + share : share);
          });
        });
  });
}

}  // namespace pooling

/// Gives each window's gradient to its first largest cell in row-major order, or to its first NaN.
template <std::floating_point T>
void max_pool_gradient(const Window& window, const T* images, const T* result_gradient,
                       T* image_gradient) {
  using namespace pooling;
  spread(window, result_gradient, image_gradient,
         [images]<class V>(V gradient, const CellGrid& cells) {
           return [images, best = largest_of<V>(images, cells),
                   unclaimed = gradient](Index cell) mutable {
             const V value = scattering::read<V>(images + cell);
             const V share = where_largest(value, best, unclaimed, V{});
             unclaimed = where_largest(value, best, V{}, unclaimed);
             return share;
           };
         });
}

/// The adjoint of max_pool_gradient: for each window, the entry of `values` at the cell it chooses.
template <std::floating_point T>
void max_pool_pick(const Window& window, const T* images, const T* values, T* result) {
  using namespace pooling;
  using scattering::read;
  if (window.channels == 0 || window.x.output == 0) return;
  const auto pick = [=]<class V>(V picked, const CellGrid& cells, Index at) {
    const V best = largest_of<V>(images, cells);
    // Backwards, so that the first of several equals has the last word.
    cells.reversed().for_each([&](Index, Index cell) {
      picked = where_largest(read<V>(images + cell), best, read<V>(values + cell), picked);
    });
    scattering::write(result + at, picked);
  };
  const Index rows = window.images * window.y.output;
  const double cycles =
      4 * static_cast<double>(rows * window.x.output * ceil_div(window.channels, lanes<T>)) *
      static_cast<double>(window.y.taps) * static_cast<double>(window.x.taps);
  parallel_for(rows, cycles, [&](Index first, Index last) {
    for (Index row = first; row < last; ++row) {
      for_each_window<T>(window, row / window.y.output, row % window.y.output, pick);
    }
  });
}

/// The adjoint of average_pool.
template <std::floating_point T>
void average_pool_gradient(const Window& window, const T* result_gradient, T* image_gradient) {
  using namespace pooling;
  spread(window, result_gradient, image_gradient, [](auto gradient, const CellGrid& cells) {
    return
        [share = Average::finish<T>(gradient, cells.rows * cells.columns)](Index) { return share; };
  });
}

}  // namespace weft::detail::inline WEFT_ISA
