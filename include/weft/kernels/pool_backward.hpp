#pragma once

#include <concepts>
#include <type_traits>

#include <weft/core/dtype.hpp>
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

/// The loops over the smallest windows would cost more than their bodies, so those are unrolled.
using Two = std::integral_constant<Index, 2>;

/// The cells of one window that lie inside the image, as offsets into the batch. `Extent` is Index,
/// or Two.
template <class Extent>
struct CellGrid {
  Index corner;
  Extent rows;
  Extent columns;
  Index row_step;
  Index column_step;
  /// See prefetch_distance.
  Index ahead;

  /// Calls `visit(row, number, offset)` in row-major order, which is how cells are numbered.
  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) const {
    const auto visit_cell = [&](Index i, Index j) {
      visit(i, i * columns + j, corner + i * row_step + j * column_step);
    };
    if constexpr (std::same_as<Extent, Two>) {
#pragma GCC unroll 4
      for (Index cell = 0; cell < 4; ++cell) visit_cell(cell / 2, cell % 2);
    } else {
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j) visit_cell(i, j);
      }
    }
  }
};

/// Calls `visit(zero, cells, offset into the result)` for each vector of channels of each window
/// in an output row. The type of `zero` is that of the vector.
template <class T, class Visit>
[[gnu::noinline, gnu::flatten]] void for_each_window(const Window& window, Index image, Index row,
                                                     Visit visit) {
  const WindowAxis y = window.y;
  const WindowAxis x = window.x;
  const Index channels = window.channels;
  const Index row_step = y.dilation * x.input * channels;
  const Index column_step = x.dilation * channels;
  const Cells down(y, row);
  const Index ahead = prefetch_distance(window, image, down);
  const Index top = (image * y.input + down.first) * x.input * channels;
  const Index first_pixel = (image * y.output + row) * x.output;
  for (Index column = 0; column < x.output; ++column) {
    const Cells across(x, column);
    const auto visit_channels = [&]<class Extent>(Extent rows, Extent columns) {
      scattering::for_each_vector<T>(channels, [&](auto zero, Index channel) {
        const Index corner = top + across.first * channels + channel;
        visit(zero, CellGrid<Extent>{corner, rows, columns, row_step, column_step, ahead},
              (first_pixel + column) * channels + channel);
      });
    };
    down.count == 2 && across.count == 2 ? visit_channels(Two{}, Two{})
                                         : visit_channels(down.count, across.count);
  }
}

/// For each lane of V, `label(number, offset)` of the first largest cell, or of the first NaN.
template <class V, class T, class Grid, class Label>
[[gnu::always_inline]] inline auto label_of_largest(const T* images, const Grid& cells,
                                                    Label label) {
  V best = load_lanes<V>(images + cells.corner);
  auto chosen = label(0, cells.corner);
  cells.for_each([&](Index, Index number, Index cell) {
    __builtin_prefetch(images + cell + cells.ahead);
    if (number == 0) return;
    const V value = load_lanes<V>(images + cell);
    const auto candidate = label(number, cell);
    // Only NaN differs from itself, and nothing displaces it.
    const auto stays = value <= best || best != best;
    chosen = stays ? chosen : candidate;
    best = stays ? best : value;
  });
  return chosen;
}

/// A cell's number in every lane of a V.
template <class T, class V>
[[gnu::always_inline]] inline auto in_lanes(Index number) {
  using Lane = SignedOfSize<sizeof(T)>;
  return Channels<Lane, size_of<V>>{} + static_cast<Lane>(number);
}

/// Hands each window's gradient to its cells. `share_out(gradient, cells)` returns a function that
/// gives the share of a cell from its number.
template <class T, class ShareOut>
void spread(const Window& window, const T* result_gradient, T* image_gradient, ShareOut share_out) {
  using namespace scattering;
  const bool adds = !windows_tile(window);
  const auto cycles_per_tap = static_cast<double>(4 * ceil_div(window.channels, lanes<T>));
  for_each_window_row<T>(window, cycles_per_tap, image_gradient, adds, [=](const WindowRow& at) {
    // Another thread may own some rows of these windows.
    const Index above = Inside(at.top, window.y.dilation, window.y.taps, window.y.input).first;
    const Index first_row = at.taps.first - above;
    const Index last_row = at.taps.last - above;
    const auto spread_window = [=]<class V>(V, const auto& cells, Index result) {
      const auto share_of = share_out(load_lanes<V>(result_gradient + result), cells);
      cells.for_each([&](Index row, Index number, Index cell) {
        if (row < first_row || row >= last_row) return;
        const V share = share_of(number);
        __builtin_prefetch(image_gradient + cell + cells.ahead);
        store_lanes(image_gradient + cell,
                    adds ? load_lanes<V>(image_gradient + cell) + share : share);
      });
    };
    for_each_window<T>(window, at.image, at.row, spread_window);
  });
}

}  // namespace pooling

/// Gives each window's gradient to its first largest cell in row-major order, or to its first NaN.
template <std::floating_point T>
void max_pool_gradient(const Window& window, const T* images, const T* result_gradient,
                       T* image_gradient) {
  using namespace pooling;
  const auto all_to_largest = [images]<class V>(V gradient, const auto& cells) {
    const auto winner = label_of_largest<V>(
        images, cells, [](Index number, Index) { return in_lanes<T, V>(number); });
    return [=](Index number) { return winner == in_lanes<T, V>(number) ? gradient : V{}; };
  };
  spread(window, result_gradient, image_gradient, all_to_largest);
}

/// The adjoint of max_pool_gradient: for each window, the entry of `values` at the cell it chooses.
template <std::floating_point T>
void max_pool_pick(const Window& window, const T* images, const T* values, T* result) {
  using namespace pooling;
  if (window.channels == 0 || window.x.output == 0) return;
  const auto pick = [=]<class V>(V, const auto& cells, Index at) {
    const auto entry = [&](Index, Index cell) {
      __builtin_prefetch(values + cell + cells.ahead);
      return load_lanes<V>(values + cell);
    };
    store_lanes(result + at, label_of_largest<V>(images, cells, entry));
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
  spread(window, result_gradient, image_gradient, [](auto gradient, const auto& cells) {
    return
        [share = Average::finish<T>(gradient, cells.rows * cells.columns)](Index) { return share; };
  });
}

}  // namespace weft::detail::inline WEFT_ISA
