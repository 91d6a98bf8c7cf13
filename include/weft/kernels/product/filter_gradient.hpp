#pragma once

#include <algorithm>

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/depthwise.hpp>
#include <weft/kernels/product/lookahead.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/patch_columns.hpp>
#include <weft/kernels/product/tap_pointers.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/product/workspace.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/kernels/window.hpp>

// The gradient of a convolution's weights is the transposed patch matrix times the result's
// gradient: a small result that sums over very many pixels. Threads therefore share the pixels.
namespace weft::detail::inline WEFT_ISA::products {

/// No extent may be zero.
template <class T>
struct FilterGradient {
  Window window;
  Index filters;
  Index groups;
  const T* images;
  const T* result_gradient;
  T* weight_gradient;

  Index taps() const { return window.y.taps * window.x.taps; }
  Index group_channels() const { return window.channels / groups; }
  Index weight_count() const { return taps() * group_channels() * filters; }
  GemmMatrix<const T> gradient_matrix() const {
    return {result_gradient, window.images * window.y.output * window.x.output, filters, filters,
            1};
  }
};

/// The weights consist of `slabs` disjoint sets. `sum(pixels, slab, to)` writes what some pixels
/// contribute to one set, into memory shaped like the weights. Only the sizes decide where the
/// pixels are cut, and the parts are added in order, so the thread count changes nothing.
template <class T>
void sum_over_pixels(const FilterGradient<T>& problem, Index slabs,
                     FunctionRef<void(Interval pixels, Index slab, T* to)> sum) {
  constexpr Index enough_tasks = 16;
  constexpr Index fewest_pixels = 256;  // to repay adding their part
  const Index pixels = problem.gradient_matrix().rows;
  const Index size = problem.weight_count();
  const Index parts = std::clamp<Index>(pixels / fewest_pixels, 1, ceil_div(enough_tasks, slabs));
  static thread_local Workspace workspace;
  T* const later_parts = workspace.take<T>((parts - 1) * size);
  T* const total = problem.weight_gradient;
  const auto vectors = static_cast<double>(ceil_div(size, vector_size<T>));
  parallel_for(parts * slabs, vectors * static_cast<double>(pixels), [&](Index first, Index last) {
    for (Index task = first; task < last; ++task) {
      const Index part = task / slabs;
      sum({pixels * part / parts, pixels * (part + 1) / parts}, task % slabs,
          part == 0 ? total : later_parts + (part - 1) * size);
    }
  });
  if (parts == 1) return;
  parallel_for(ceil_div(size, vector_size<T>), 4 * vectors * static_cast<double>(parts),
               [&](Index first, Index last) {
                 for (Index i = first * vector_size<T>; i < last * vector_size<T>;
                      i += vector_size<T>) {
                   const Index count = std::min(vector_size<T>, size - i);
                   Vector<T> sums = load_part(total + i, count);
                   for (Index part = 0; part < parts - 1; ++part)
                     sums += load_part(later_parts + part * size + i, count);
                   store_part(total + i, sums, count);
                 }
               });
}

/// Writes what `pixels` contribute to the weights of some channels of one group.
template <class T>
void sum_channels(const FilterGradient<T>& problem, Interval pixels, Index group, Interval channels,
                  T* to) {
  constexpr Index block_pixels = PatchColumns<T>::max_pixels;
  const Index group_channels = problem.group_channels();
  const Index group_filters = problem.filters / problem.groups;
  const Interval filters{group * group_filters, (group + 1) * group_filters};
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
  alignas(64) T packed[block_pixels * panel_width<T>];

  for (Index pixel = pixels.first; pixel < pixels.last; pixel += block_pixels) {
    const Interval block = pixels.piece(pixel, block_pixels);
    const T beta = pixel == pixels.first ? T{0} : T{1};
    columns.copy(block);
    for (Index filter = filters.first; filter < filters.last; filter += panel_width<T>) {
      const Interval panel_filters = filters.piece(filter, panel_width<T>);
      Panel<T> panel{&gradient(pixel, filter), gradient.row_stride};
      if (!reads_in_place) {
        panel = {packed, round_up(panel_filters.size(), vector_size<T>)};
        pack(submatrix(gradient, block, panel_filters), packed, panel.row_stride);
      }
      Lookahead next_panel;
      if (panel_filters.last < filters.last) {
        next_panel = Lookahead(
            submatrix(gradient, block, filters.piece(panel_filters.last, panel_width<T>)));
      } else if (block.last < pixels.last) {
        next_panel = Lookahead(submatrix(gradient, pixels.piece(block.last, block_pixels),
                                         filters.piece(filters.first, panel_width<T>)));
      }
      for (Index tap = 0; tap < problem.taps(); tap += adjoining_taps) {
        const Index row = tap * group_channels + channels.first;
        const Interval rows{row, row + adjoining_taps * channels.size()};
        multiply_panel<T>(columns.from_tap(tap), panel,
                          {submatrix(weights, rows, panel_filters), T{1}, beta}, next_panel);
      }
    }
  }
}

template <class T>
void multiply_patch_columns(const FilterGradient<T>& problem) {
  // Enough rows to repay packing a panel. An odd multiple of 48 channels fills whole tiles, and
  // spreads the pixels of a strip over the sets of the cache.
  const Interval channels{0, problem.group_channels()};
  const Index preferred = (ceil_div(4, problem.taps()) | 1) * 2 * whole_tiles;
  const Index slab_channels = 2 * channels.size() < 3 * preferred ? channels.size() : preferred;
  const Index group_slabs = ceil_div(channels.size(), slab_channels);
  sum_over_pixels<T>(
      problem, problem.groups * group_slabs, [&](Interval pixels, Index slab, T* to) {
        sum_channels(problem, pixels, slab / group_slabs,
                     channels.piece(slab % group_slabs * slab_channels, slab_channels), to);
      });
}

/// Adds what up to whole_tiles pixels contribute to one vector of filters. `pointers` holds that
/// many for each row of `weights`, which is a tap.
template <class T, class Lanes>
[[gnu::noinline]] void add_depthwise_taps(const T* const* pointers, const Lanes& lanes,
                                          const GemmMatrix<const T>& gradient,
                                          const GemmMatrix<T>& weights) {
  constexpr int chains = 4;  // independent sums hide the latency of a multiply-add
  Vector<T> factors[whole_tiles];
  for (Index i = 0; i < gradient.rows; ++i) factors[i] = lanes.read_weights(&gradient(i, 0));
  for (Index tap = 0; tap < weights.rows; ++tap, pointers += whole_tiles) {
    const auto add_pixel = [&](Index i, Vector<T>& sum) {
      sum =
          multiply_add<T>(lanes.read_channels(pointers[i] + lanes.first_channel), factors[i], sum);
    };
    Vector<T> sums[chains]{lanes.read_weights(&weights(tap, 0))};
    Index i = 0;
    for (; i + chains <= gradient.rows; i += chains) {
#pragma GCC unroll 4
      for (int chain = 0; chain < chains; ++chain) add_pixel(i + chain, sums[chain]);
    }
    for (; i < gradient.rows; ++i) add_pixel(i, sums[0]);
    const Vector<T> sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    lanes.filters == vector_size<T> ? store_vector(&weights(tap, 0), sum)
                                    : store_part(&weights(tap, 0), sum, lanes.filters);
  }
}

/// Writes what `pixels` contribute to the filters of up to depthwise_channels channels.
template <class T>
void sum_depthwise(const FilterGradient<T>& problem, Interval pixels, Interval channels, T* to) {
  const Index multiplier = problem.filters / problem.window.channels;
  const Index first_filter = channels.first * multiplier;
  const Interval all_filters{0, channels.size() * multiplier};
  const Interval all_taps{0, problem.taps()};
  const GemmMatrix<T> weights{to, all_taps.size(), problem.filters, problem.filters, 1};
  for (Index tap = 0; tap < all_taps.last; ++tap)
    std::fill_n(&weights(tap, first_filter), all_filters.size(), T{});
  alignas(vector_bytes) const T zeros[depthwise_channels]{};
  const T* pointers[depthwise_taps * whole_tiles];
  for (Index pixel = pixels.first; pixel < pixels.last; pixel += whole_tiles) {
    const Interval block = pixels.piece(pixel, whole_tiles);
    const TapPointers tap_pointers(problem.window, problem.images, channels.first, block);
    for (Index tap = 0; tap < all_taps.last; tap += depthwise_taps) {
      const Interval taps = all_taps.piece(tap, depthwise_taps);
      tap_pointers.write(taps, 0, zeros, pointers);
      for (Index filter = 0; filter < all_filters.last; filter += vector_size<T>) {
        const Interval filters = all_filters.piece(filter, vector_size<T>);
        const Interval columns{first_filter + filters.first, first_filter + filters.last};
        const GemmMatrix<const T> gradient = submatrix(problem.gradient_matrix(), block, columns);
        const GemmMatrix<T> sums = submatrix(weights, taps, columns);
        if (multiplier == 1 && filters.size() == vector_size<T>) {
          add_depthwise_taps(pointers, WholeLanes<T>{filter}, gradient, sums);
        } else {
          add_depthwise_taps(pointers, SharedLanes<T>(filters, multiplier), gradient, sums);
        }
      }
    }
  }
}

template <class T>
void depthwise_filter_gradient(const FilterGradient<T>& problem) {
  const Interval channels{0, problem.window.channels};
  sum_over_pixels<T>(problem, ceil_div(channels.size(), depthwise_channels),
                     [&](Interval pixels, Index slab, T* to) {
                       sum_depthwise(problem, pixels,
                                     channels.piece(slab * depthwise_channels, depthwise_channels),
                                     to);
                     });
}

}  // namespace weft::detail::inline WEFT_ISA::products
