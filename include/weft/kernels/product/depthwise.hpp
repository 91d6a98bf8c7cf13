#pragma once

#include <algorithm>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/convolution.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/threads.hpp>

// Convolution in which each filter sees one channel. Nothing is summed across channels, so a
// vector holds neighbouring filters and meets a vector of their channels.
namespace weft::detail::inline WEFT_ISA::products {

/// Reads a whole vector of filters, each with a channel of its own.
template <class T>
struct WholeLanes {
  Index first_channel;

  static constexpr Index filters = vector_size<T>;
  Vector<T> read_weights(const T* from) const { return load_vector(from); }
  Vector<T> read_channels(const T* from) const { return load_vector(from); }
};

/// Reads up to a vector of filters, of which `multiplier` in a row share a channel.
template <class T>
struct SharedLanes {
  using Position = SignedOfSize<sizeof(T)>;

  Index first_channel;
  Index channels;
  Index filters;
  typename VectorOf<Position>::type channel_of_lane{};

  SharedLanes(Interval range, Index multiplier)
      : first_channel(range.first / multiplier),
        channels((range.last - 1) / multiplier + 1 - first_channel),
        filters(range.size()) {
    Position channel = 0;
    Index repeats = range.first % multiplier;
    for (Index lane = 0; lane < filters; ++lane) {
      channel_of_lane[lane] = channel;
      if (++repeats == multiplier) {
        repeats = 0;
        ++channel;
      }
    }
  }

  Vector<T> read_weights(const T* from) const { return load_part(from, filters); }
  Vector<T> read_channels(const T* from) const {
    const Vector<T> values = load_part(from, channels);
#ifdef __clang__
    Vector<T> spread{};
#pragma unroll
    for (Index lane = 0; lane < vector_size<T>; ++lane)
      spread[lane] = values[channel_of_lane[lane]];
    return spread;
#else
    return __builtin_shuffle(values, channel_of_lane);
#endif
  }
};

/// Computes one vector of filters along one output row, which counts through all images.
template <class T, class Lanes>
[[gnu::noinline]] void depthwise_row(const Convolution<T>& conv, Index output_row,
                                     Index first_filter, const Lanes lanes) {
  constexpr int tile_pixels = 8;
  const auto [images, channels, y, x] = conv.window;
  const Index filters = conv.filters;
  const Index image_start = output_row / y.output * y.input * x.input * channels;
  const Index top = output_row % y.output * y.stride - y.pad_before;
  const Index step = x.stride * channels;
  for (Index column = 0; column < x.output; column += tile_pixels) {
    Vector<T> sums[tile_pixels]{};
    Index weight_at = first_filter;
    for (Index tap_y = 0; tap_y < y.taps; ++tap_y) {
      const Index at_y = top + tap_y * y.dilation;
      const bool row_inside = at_y >= 0 && at_y < y.input;
      const Index width = row_inside ? x.input : 0;
      const Index row_start =
          image_start + (row_inside ? at_y : 0) * x.input * channels + lanes.first_channel;
      for (Index tap_x = 0; tap_x < x.taps; ++tap_x, weight_at += filters) {
        const Vector<T> weights = lanes.read_weights(conv.weights + weight_at);
        const Index left = column * x.stride + tap_x * x.dilation - x.pad_before;
        if (left >= 0 && left + (tile_pixels - 1) * x.stride < width) {
          const T* const from = conv.images + (row_start + left * channels);
#pragma GCC unroll 8
          for (int i = 0; i < tile_pixels; ++i) {
            sums[i] = multiply_add<T>(lanes.read_channels(from + i * step), weights, sums[i]);
          }
          continue;
        }
#pragma GCC unroll 8
        for (int i = 0; i < tile_pixels; ++i) {
          const Index at_x = left + i * x.stride;
          const Vector<T> values =
              static_cast<std::size_t>(at_x) < static_cast<std::size_t>(width)
                  ? lanes.read_channels(conv.images + (row_start + at_x * channels))
                  : Vector<T>{};
          sums[i] = multiply_add<T>(values, weights, sums[i]);
        }
      }
    }
    alignas(vector_bytes) T finished[tile_pixels * vector_size<T>];
#pragma GCC unroll 8
    for (int i = 0; i < tile_pixels; ++i) store_vector(finished + i * vector_size<T>, sums[i]);
    T* const corner = conv.result + (output_row * x.output + column) * filters + first_filter;
    const Index pixels = std::min<Index>(tile_pixels, x.output - column);
    write_sums<T>({{corner, pixels, lanes.filters, filters, 1}, conv.alpha, conv.beta}, finished,
                  vector_size<T>);
  }
}

/// No extent of the result may be zero.
template <class T>
void convolve_depthwise(const Convolution<T>& conv, RangeDone done) {
  const Window& window = conv.window;
  const Index multiplier = conv.filters / window.channels;
  const Interval all_rows{0, window.images * window.y.output};
  const Index row_size = window.x.output * conv.filters;
  const Index task_rows = ceil_div(range_size, row_size);
  const double cycles = static_cast<double>(all_rows.size() * row_size) / vector_size<T> *
                        static_cast<double>(window.y.taps * window.x.taps);
  parallel_for(ceil_div(all_rows.size(), task_rows), cycles, [&](Index first, Index last) {
    for (Index task = first; task < last; ++task) {
      const Interval rows = all_rows.piece(task * task_rows, task_rows);
      for (Index filter = 0; filter < conv.filters; filter += vector_size<T>) {
        const Interval filters = Interval{0, conv.filters}.piece(filter, vector_size<T>);
        const auto run_rows = [&](const auto& lanes) {
          for (Index row = rows.first; row < rows.last; ++row) {
            depthwise_row(conv, row, filter, lanes);
          }
        };
        if (multiplier == 1 && filters.size() == vector_size<T>) {
          run_rows(WholeLanes<T>{filter});
        } else {
          run_rows(SharedLanes<T>(filters, multiplier));
        }
      }
      if (done) done(rows.first * row_size, rows.last * row_size);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA::products
