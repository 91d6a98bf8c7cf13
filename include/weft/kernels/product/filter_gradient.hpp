#pragma once

#include <algorithm>
#include <array>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/gradient_problems.hpp>
#include <weft/kernels/product/lookahead.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/patch_columns.hpp>
#include <weft/kernels/product/pixel_sums.hpp>
#include <weft/kernels/product/vector.hpp>

// The gradient of a convolution's weights: the transposed patch matrix times the result's gradient.
namespace weft::detail::inline WEFT_ISA::products {

/// Images of few channels give so few rows that a partly empty last tile matters: the nine of a
/// 3x3 filter would cost sixteen. Shorter tiles still have enough sums if they are two vectors
/// wide.
template <class T>
void multiply_rows(const RowGroup<T>& a, Panel<T> b, const Output<T>& output, Lookahead& upcoming) {
  constexpr int tile_rows = 5;
  const Index rows = output.c.rows;
  if (ceil_div(output.c.columns, vector_size<T>) == 2 &&
      8 * round_up(rows, tile_rows) < 7 * round_up(rows, narrow_tile_rows)) {
    multiply_tiles<T, tile_rows, 2>(a, b, output, {0, rows}, upcoming);
  } else {
    multiply_panel<T>(a, b, output, upcoming);
  }
}

/// Writes what `pixels` contribute to the weights of some channels of one group.
template <class T>
void sum_channels(const FilterGradient<T>& problem, IndexInterval pixels, Index group,
                  IndexInterval channels, T* to) {
  constexpr Index block_pixels = PatchColumns<T>::max_pixels;
  const Index group_channels = problem.group_channels();
  const Index group_filters = problem.filters / problem.groups;
  const IndexInterval filters{group * group_filters, (group + 1) * group_filters};
  const GemmMatrix<T> weights{to, problem.taps() * group_channels, problem.filters, problem.filters,
                              1};
  const GemmMatrix<const T> gradient = problem.gradient_matrix();
  // The rows of successive taps adjoin only if no channels are left out between them.
  const Index adjoining_taps = channels.size() == group_channels ? problem.taps() : 1;
  const bool reads_in_place =
      problem.filters <= panel_width<T> && group_filters % vector_size<T> == 0;
  const Index origin = group * group_channels;
  PatchColumns<T> columns(problem.window, problem.images,
                          {origin + channels.first, origin + channels.last});
  const OffStack<std::array<T, block_pixels * panel_width<T>>> room;
  T* const packed = room->data();

  for (Index pixel = pixels.first; pixel < pixels.last; pixel += block_pixels) {
    const IndexInterval block = pixels.piece(pixel, block_pixels);
    const T beta = pixel == pixels.first ? T{0} : T{1};
    columns.copy(block);
    for (Index filter = filters.first; filter < filters.last; filter += panel_width<T>) {
      const IndexInterval panel_filters = filters.piece(filter, panel_width<T>);
      Panel<T> panel{&gradient(pixel, filter), gradient.row_stride};
      if (!reads_in_place) {
        panel = {packed, round_up(panel_filters.size(), vector_size<T>)};
        pack(submatrix(gradient, block, panel_filters), packed, panel.row_stride);
      }
      Lookahead next_panel;
      if (panel_filters.last < filters.last) {
        next_panel = Lookahead(
            submatrix(gradient, block, filters.piece(panel_filters.last, panel_width<T>)), 0);
      } else if (block.last < pixels.last) {
        next_panel = Lookahead(submatrix(gradient, pixels.piece(block.last, block_pixels),
                                         filters.piece(filters.first, panel_width<T>)),
                               0);
      }
      for (Index tap = 0; tap < problem.taps(); tap += adjoining_taps) {
        const Index row = tap * group_channels + channels.first;
        const IndexInterval rows{row, row + adjoining_taps * channels.size()};
        multiply_rows<T>(columns.from_tap(tap), panel,
                         {submatrix(weights, rows, panel_filters), T{1}, beta}, next_panel);
      }
    }
  }
}

template <class T>
void multiply_patch_columns(const FilterGradient<T>& problem) {
  // Enough rows to repay packing a panel. An odd multiple of 48 channels fills whole tiles, and
  // spreads the pixels of a strip over the sets of the cache.
  const IndexInterval channels{0, problem.group_channels()};
  const Index preferred = (ceil_div(4, problem.taps()) | 1) * 2 * whole_tiles;
  const Index slab_channels = 2 * channels.size() < 3 * preferred ? channels.size() : preferred;
  const Index group_slabs = ceil_div(channels.size(), slab_channels);
  sum_over_pixels<T>(
      problem, problem.groups * group_slabs, [&](IndexInterval pixels, Index slab, T* to) {
        sum_channels(problem, pixels, slab / group_slabs,
                     channels.piece(slab % group_slabs * slab_channels, slab_channels), to);
      });
}

}  // namespace weft::detail::inline WEFT_ISA::products
