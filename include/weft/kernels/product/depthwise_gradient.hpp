#pragma once

#include <algorithm>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/depthwise.hpp>
#include <weft/kernels/product/gradient_problems.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/pixel_sums.hpp>
#include <weft/kernels/product/tap_pointers.hpp>
#include <weft/kernels/product/vector.hpp>

// The gradient of a depthwise convolution's weights, with its lanes arranged as in the forward
// pass.
namespace weft::detail::inline WEFT_ISA::products {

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
void sum_depthwise(const FilterGradient<T>& problem, IndexInterval pixels, IndexInterval channels,
                   T* to) {
  const Index multiplier = problem.filters / problem.window.channels;
  const Index first_filter = channels.first * multiplier;
  const IndexInterval all_filters{0, channels.size() * multiplier};
  const IndexInterval all_taps{0, problem.taps()};
  const GemmMatrix<T> weights{to, all_taps.size(), problem.filters, problem.filters, 1};
  for (Index tap = 0; tap < all_taps.last; ++tap)
    std::fill_n(&weights(tap, first_filter), all_filters.size(), T{});
  alignas(vector_bytes) const T zeros[depthwise_channels]{};
  const T* pointers[depthwise_taps * whole_tiles];
  for (Index pixel = pixels.first; pixel < pixels.last; pixel += whole_tiles) {
    const IndexInterval block = pixels.piece(pixel, whole_tiles);
    const TapPointers tap_pointers(problem.window, problem.images, channels.first, block);
    for (Index tap = 0; tap < all_taps.last; tap += depthwise_taps) {
      const IndexInterval taps = all_taps.piece(tap, depthwise_taps);
      tap_pointers.write(taps, 0, zeros, pointers);
      for (Index filter = 0; filter < all_filters.last; filter += vector_size<T>) {
        const IndexInterval filters = all_filters.piece(filter, vector_size<T>);
        const IndexInterval columns{first_filter + filters.first, first_filter + filters.last};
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
  const IndexInterval channels{0, problem.window.channels};
  sum_over_pixels<T>(problem, ceil_div(channels.size(), depthwise_channels),
                     [&](IndexInterval pixels, Index slab, T* to) {
                       sum_depthwise(problem, pixels,
                                     channels.piece(slab * depthwise_channels, depthwise_channels),
                                     to);
                     });
}

}  // namespace weft::detail::inline WEFT_ISA::products
