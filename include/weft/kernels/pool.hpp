#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <type_traits>

#include <weft/core/dtype.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/roomy.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/kernels/window.hpp>

namespace weft::detail::inline WEFT_ISA {
namespace pooling {

struct Largest {
  template <class V>
  static V combine(V best, V value) {
    // Only NaN differs from itself, and once it is the best nothing compares above it.
    const V larger = value > best ? value : best;
    return value != value ? value : larger;
  }
  template <class T, class V>
  static V finish(V best, Index /*cells*/) {
    return best;
  }
};

struct Average {
  template <class V>
  static V combine(V sum, V value) {
    return sum + value;
  }
  template <class T, class V>
  static V finish(V sum, Index cells) {
    return sum / static_cast<T>(cells);
  }
};

/// The taps of one output that fall inside the image: where the first reads, and how many.
struct Cells {
  Index first;
  Index count;

  Cells(const WindowAxis& axis, Index output)
      : first(output * axis.stride - axis.pad_before), count(axis.taps) {
    if (first < 0) {
      const Index skipped = ceil_div(-first, axis.dilation);
      first += skipped * axis.dilation;
      count -= skipped;
    }
    if (first + (count - 1) * axis.dilation >= axis.input) {
      count = ceil_div(axis.input - first, axis.dilation);
    }
  }
};

/// From a cell of these windows to the same cell in the next row of windows, or to the end of the
/// batch. Windows read several short streams by turns, which the processor is slow to anticipate.
inline Index prefetch_distance(const Window& window, Index image, Cells down) {
  const WindowAxis& y = window.y;
  const Index bottom = image * y.input + down.first + (down.count - 1) * y.dilation;
  const Index rows = std::min(y.stride, window.images * y.input - 1 - bottom);
  return rows * window.x.input * window.channels;
}

/// `Bytes` of neighbouring channels.
template <class T, Index Bytes>
using Channels = std::conditional_t<Bytes == sizeof(T), T, LaneVector<T, Bytes / size_of<T>>>;

/// Pools the output rows [first, last), which count through all images, with the widest vectors
/// that the channels fill.
template <class Pool, class T, Index Bytes = size_of<Batch<float>>>
void pool_rows(const Window& window, const T* images, T* result, Index first, Index last) {
  constexpr Index width = Bytes / size_of<T>;
  if constexpr (width > 1) {
    constexpr Index narrower = Bytes > 16 ? Bytes / 2 : size_of<T>;
    if (window.channels < width) {
      return pool_rows<Pool, T, narrower>(window, images, result, first, last);
    }
  }
  using V = Channels<T, Bytes>;
  const auto [count, channels, y, x] = window;
  const Index row_step = y.dilation * x.input * channels;
  const Index column_step = x.dilation * channels;
  for (Index row = first; row < last; ++row) {
    const Cells down(y, row % y.output);
    const T* const top = images + (row / y.output * y.input + down.first) * x.input * channels;
    const auto read = [ahead = prefetch_distance(window, row / y.output, down)](const T* from) {
      __builtin_prefetch(from + ahead);
      return load_lanes<V>(from);
    };
    for (Index column = 0; column < x.output; ++column) {
      const Cells across(x, column);
      T* const pixel = result + (row * x.output + column) * channels;
      for (Index next = 0; next < channels; next += width) {
        const Index channel = std::min(next, channels - width);  // the last vector overlaps
        const T* const corner = top + across.first * channels + channel;
        V pooled = read(corner);
        for (Index i = 0; i < down.count; ++i) {
          for (Index j = i == 0 ? 1 : 0; j < across.count; ++j) {
            pooled = Pool::combine(pooled, read(corner + i * row_step + j * column_step));
          }
        }
        store_lanes(pixel + channel, Pool::template finish<T>(pooled, down.count * across.count));
      }
    }
  }
}

/// Averages again those windows of some output rows whose sums are not finite in T.
template <std::floating_point T>
void average_overflows(const Window& window, const T* images, T* result, Index first, Index last) {
  const auto [count, channels, y, x] = window;
  const Index begin = first * x.output * channels, end = last * x.output * channels;
  int overflows = 0;
  in_blocks(end - begin,
            [&](Index i) { overflows |= static_cast<int>(!std::isfinite(result[begin + i])); });
  for (Index at = begin; overflows != 0 && at < end; ++at) {
    if (std::isfinite(result[at])) continue;
    const Index row = at / channels / x.output;
    const Cells down(y, row % y.output), across(x, at / channels % x.output);
    Roomy<T> sum = 0;
    for (Index i = 0; i < down.count; ++i) {
      const Index start = (row / y.output * y.input + down.first + i * y.dilation) * x.input;
      for (Index j = 0; j < across.count; ++j)
        sum += images[(start + across.first + j * x.dilation) * channels + at % channels];
    }
    result[at] = static_cast<T>(sum / static_cast<T>(down.count * across.count));
  }
}

template <class Pool, class T>
void pool(const Window& window, const T* images, T* result) {
  if (window.channels == 0 || window.x.output == 0) return;
  const Index rows = window.images * window.y.output;
  const Index vectors = ceil_div(window.channels * size_of<T>, size_of<Batch<float>>);
  const double cycles = 2 * static_cast<double>(rows * window.x.output * vectors) *
                        static_cast<double>(window.y.taps) * static_cast<double>(window.x.taps);
  parallel_for(rows, cycles, [&](Index first, Index last) {
    pool_rows<Pool>(window, images, result, first, last);
    if constexpr (std::same_as<Pool, Average>)
      average_overflows(window, images, result, first, last);
  });
}

}  // namespace pooling

/// The largest value in each window of NHWC images, or NaN if it holds one. Padding is ignored,
/// so every window must touch the image.
template <Element T>
void max_pool(const Window& window, const T* images, T* result) {
  pooling::pool<pooling::Largest>(window, images, result);
}

/// The mean of each window's cells inside the image, of which there must be at least one.
template <std::floating_point T>
void average_pool(const Window& window, const T* images, T* result) {
  pooling::pool<pooling::Average>(window, images, result);
}

}  // namespace weft::detail::inline WEFT_ISA
