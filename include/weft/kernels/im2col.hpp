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

/// An evenly spaced series of copies.
struct Series {
  Index count;
  Index to_step;
  Index from_step;
};

/// Copies a run of `size` bytes for each pair of an outer and an inner position. Runs of `Move` to
/// 2 * `Move` bytes take two moves that may overlap, and no call.
template <Index Move = 1>
[[gnu::always_inline]] inline void copy_runs(std::byte* to, const std::byte* from, Index size,
                                             Series outer, Series inner) {
  if constexpr (Move <= 64) {
    if (size > 2 * Move) return copy_runs<2 * Move>(to, from, size, outer, inner);
  }
  for (Index i = 0; i < outer.count; ++i) {
    for (Index j = 0; j < inner.count; ++j) {
      std::byte* const target = to + i * outer.to_step + j * inner.to_step;
      const std::byte* const source = from + i * outer.from_step + j * inner.from_step;
      if constexpr (Move <= 64) {
        std::memcpy(target, source, Move);
        std::memcpy(target + size - Move, source + size - Move, Move);
      } else {
        std::memcpy(target, source, static_cast<std::size_t>(size));
      }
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
  const WindowAxis y = window.y;
  const WindowAxis x = window.x;
  const Index pixel = window.channels;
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

  // Neighbours whose taps `columns` all lie inside. Without dilation those taps move as one run.
  const auto copy = [&](Index first, Index pixels, Inside columns) __attribute__((noinline)) {
    const Index taps = x.dilation == 1 ? columns.size() : 1;
    for (Index tap_x = columns.first; tap_x < columns.last; tap_x += taps) {
      copy_runs(to(first, rows.first, tap_x), from(first, rows.first, tap_x), taps * pixel,
                {pixels, patch, x.stride * pixel}, {rows.size(), tap_row, y.dilation * image_row});
    }
  };
  for (Index i = 0; i < count;) {
    const Index pixels = i == interior.first ? std::max<Index>(1, interior.size()) : 1;
    copy(i, pixels, Inside(left + i * x.stride, x.dilation, x.taps, x.input));
    i += pixels;
  }
}

inline void write_all_patches(const Window& window, const std::byte* images, std::byte* patches) {
  const WindowAxis& y = window.y;
  const WindowAxis& x = window.x;
  const Index patch = y.taps * x.taps * window.channels;
  const Index rows = window.images * y.output;
  if (patch == 0 || rows == 0 || x.output == 0) return;
  // Some patches are cleared before they are filled, so take as many as stay in the first-level
  // cache.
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
