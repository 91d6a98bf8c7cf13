#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include <weft/core/dtype.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/kernels/window.hpp>

namespace weft::detail::inline WEFT_ISA {

// Patches are only copied, and zero is all zero bits in every element type, so one routine over
// bytes serves them all. Its window counts bytes as channels.
namespace patching {

/// `count` evenly spaced runs of `size` bytes.
struct Runs {
  Index count;
  Index size;
  Index to_step;
  Index from_step;
};

/// Runs of `Move` to 2 * `Move` bytes take two moves that may overlap, and no call.
template <Index Move = 1>
void copy_runs(std::byte* to, const std::byte* from, Runs runs) {
  if constexpr (Move > 64) {
    for (Index i = 0; i < runs.count; ++i) {
      std::memcpy(to + i * runs.to_step, from + i * runs.from_step,
                  static_cast<std::size_t>(runs.size));
    }
  } else if (runs.size > 2 * Move) {
    copy_runs<2 * Move>(to, from, runs);
  } else {
    const Index tail = runs.size - Move;
    for (Index i = 0; i < runs.count; ++i) {
      std::memcpy(to + i * runs.to_step, from + i * runs.from_step, Move);
      std::memcpy(to + i * runs.to_step + tail, from + i * runs.from_step + tail, Move);
    }
  }
}

/// Of the positions start + i * step with i below `count`, those inside [0, extent).
struct Inside {
  Index first;
  Index last;

  Inside(Index start, Index step, Index count, Index extent) {
    const auto steps_to = [&](Index target) {
      const Index distance = std::max<Index>(0, target - start);
      return std::min(count, step == 1 ? distance : ceil_div(distance, step));
    };
    first = steps_to(0);
    last = std::max(first, steps_to(extent));
  }
  Index size() const { return last - first; }
};

/// Writes the patches of `count` neighbours in an output row, the first of which has its first
/// tap at (top, left).
inline void write_patches(const Window& window, const std::byte* image, Index top, Index left,
                          Index count, std::byte* patches) {
  const auto [images, pixel, y, x] = window;
  const Index tap_row = x.taps * pixel;
  const Index patch = y.taps * tap_row;
  const Index image_row = x.input * pixel;
  const Inside rows(top, y.dilation, y.taps, y.input);
  const Inside interior(left, x.stride, count, x.input - (x.taps - 1) * x.dilation);
  const auto to = [&](Index i, Index tap_y, Index tap_x) {
    return patches + i * patch + tap_y * tap_row + tap_x * pixel;
  };
  const auto from = [&](Index i, Index tap_y, Index tap_x) {
    return image + (top + tap_y * y.dilation) * image_row +
           (left + i * x.stride + tap_x * x.dilation) * pixel;
  };
  const auto clear = [&](Index first, Index last) {
    if (first < last)
      std::memset(to(first, 0, 0), 0, static_cast<std::size_t>((last - first) * patch));
  };

  if (rows.size() < y.taps) {
    clear(0, count);
    if (rows.size() == 0) return;
  } else {
    clear(0, interior.first);
    clear(interior.last, count);
  }

  // Without dilation, the taps of a row are adjacent and move as one.
  const bool adjacent = x.dilation == 1;
  const Index taps_per_run = adjacent ? x.taps : 1;
  for (Index tap_y = rows.first; interior.size() > 0 && tap_y < rows.last; ++tap_y) {
    for (Index tap_x = 0; tap_x < x.taps; tap_x += taps_per_run) {
      copy_runs(to(interior.first, tap_y, tap_x), from(interior.first, tap_y, tap_x),
                {interior.size(), taps_per_run * pixel, patch, x.stride * pixel});
    }
  }
  const auto copy_border = [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const Inside columns(left + i * x.stride, x.dilation, x.taps, x.input);
      const Index taps = adjacent ? columns.size() : 1;
      for (Index tap_x = columns.first; tap_x < columns.last; tap_x += taps) {
        copy_runs(to(i, rows.first, tap_x), from(i, rows.first, tap_x),
                  {rows.size(), taps * pixel, tap_row, y.dilation * image_row});
      }
    }
  };
  copy_border(0, interior.first);
  copy_border(interior.last, count);
}

inline void write_all_patches(const Window& window, const std::byte* images, std::byte* patches) {
  const WindowAxis& y = window.y;
  const WindowAxis& x = window.x;
  const Index patch = y.taps * x.taps * window.channels;
  const Index rows = window.images * y.output;
  if (patch == 0 || rows == 0 || x.output == 0) return;
  // Patches are filled a row of taps at a time, so take as many as stay in the first-level cache.
  const Index at_once = ceil_div(16 * 1024, patch);
  const double cycles = static_cast<double>(rows * x.output) * static_cast<double>(patch) / 8;
  parallel_for(rows, cycles, [&](Index first, Index last) {
    for (Index row = first; row < last; ++row) {
      const std::byte* const image = images + row / y.output * y.input * x.input * window.channels;
      const Index top = row % y.output * y.stride - y.pad_before;
      for (Index column = 0; column < x.output; column += at_once) {
        write_patches(window, image, top, column * x.stride - x.pad_before,
                      std::min(at_once, x.output - column),
                      patches + (row * x.output + column) * patch);
      }
    }
  });
}

}  // namespace patching

/// Writes the row-major patches (images, y.output, x.output, y.taps, x.taps, channels) of NHWC
/// images, with zeros for padding.
template <Element T>
void im2col(const Window& window, const T* images, T* patches) {
  patching::write_all_patches({window.images, window.channels * size_of<T>, window.y, window.x},
                              reinterpret_cast<const std::byte*>(images),
                              reinterpret_cast<std::byte*>(patches));
}

}  // namespace weft::detail::inline WEFT_ISA
