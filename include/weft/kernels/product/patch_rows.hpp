#pragma once

#include <algorithm>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/blocked.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/window.hpp>

namespace weft::detail::inline WEFT_ISA::products {

/// Shows images to the micro-kernel as the patch matrix, a row for each output pixel, without
/// building it. There are two ways:
///
/// - By taps: each tap of each pixel points into the image, or at zeros. Nothing is copied.
/// - By strips: with few channels a tap is too short to repay its pointer. The image rows under a
///   group of pixels are then copied with their padding, so that a whole row of taps is adjacent.
template <class T>
class PatchRows {
 public:
  /// Reads `channels` of the window's channels, starting with the one that `images` points at.
  PatchRows(const Window& window, const T* images, Index channels)
      : window_(window), images_(images), channels_(channels) {
    const WindowAxis& x = window.x;
    const bool adjacent_taps = x.taps > 1 && x.dilation == 1 && channels == window.channels;
    if (!adjacent_taps || channels >= 48 || x.stride > x.taps) return;
    for (Index rows = 4 * whole_tiles; rows >= whole_tiles; rows /= 2) {
      const Index runs = std::min(rows, (rows - 1) / x.output + 2);
      const Index pitch =
          (rows * x.stride + runs * (x.taps - x.stride)) * channels + vector_size<T>;
      if (pitch <= RowScratch<T>::max_values / window.y.taps) {
        group_rows_ = rows;
        strip_pitch_ = pitch;
        return;
      }
    }
  }

  /// Valid while this object lives.
  RowSource<T> source() const {
    // A stretch of columns may begin and end inside a segment.
    const Index max_depth = (RowScratch<T>::max_segments - 1) * segment_length();
    return {*this, group_rows_, std::min<Index>(max_depth, 1024)};
  }

  RowGroup<T> operator()(Interval pixels, Interval depth, RowScratch<T>& scratch) const {
    const Index length = segment_length();
    const Interval segments{depth.first / length, ceil_div(depth.last, length)};
    for (Index i = 0; i < segments.size(); ++i) {
      const Index start = (segments.first + i) * length;
      const Index skipped = std::max<Index>(0, depth.first - start);
      scratch.segments[i] = {scratch.rows, skipped, std::min(length, depth.last - start) - skipped};
    }
    if (strip_pitch_ > 0) {
      copy_strips(pixels, segments, scratch);
    } else {
      point_at_taps(pixels, segments, scratch);
    }
    return {scratch.segments, segments.size(), 1};
  }

 private:
  /// Neighbours in one output row, with the input position of the first one's first tap.
  struct Run {
    const T* image;
    Index y;
    Index x;
    Interval rows;
  };

  Index segment_length() const { return strip_pitch_ > 0 ? window_.x.taps * channels_ : channels_; }

  static bool inside(Index position, const WindowAxis& axis) {
    return static_cast<std::size_t>(position) < static_cast<std::size_t>(axis.input);
  }

  template <class Visit>
  void for_each_run(Interval pixels, Visit visit) const {
    const auto [images, channels, y, x] = window_;
    Index column = pixels.first % x.output;
    Index row = pixels.first / x.output % y.output;
    Index image = pixels.first / x.output / y.output;
    for (Index first = 0; first < pixels.size(); column = 0) {
      const Interval rows = Interval{0, pixels.size()}.piece(first, x.output - column);
      visit(Run{images_ + image * y.input * x.input * channels, row * y.stride - y.pad_before,
                column * x.stride - x.pad_before, rows});
      first = rows.last;
      if (++row == y.output) {
        row = 0;
        ++image;
      }
    }
  }

  void point_at_taps(Interval pixels, Interval taps, RowScratch<T>& scratch) const {
    const WindowAxis y = window_.y;
    const WindowAxis x = window_.x;
    const Index pixel_size = window_.channels;
    const Index first_tap_y = taps.first / x.taps;
    const Index first_tap_x = taps.first % x.taps;
    for_each_run(pixels, [&](const Run run) {
      Index tap_y = first_tap_y;
      Index tap_x = first_tap_x;
      for (Index i = 0; i < taps.size(); ++i) {
        const T** const rows = scratch.rows + i * whole_tiles;
        const Index at_y = run.y + tap_y * y.dilation;
        const bool row_inside = inside(at_y, y);
        const Index row_start = row_inside ? at_y * x.input * pixel_size : 0;
        const Index skipped = scratch.segments[i].offset;
        Index at_x = run.x + tap_x * x.dilation;
        for (Index r = run.rows.first; r < run.rows.last; ++r, at_x += x.stride) {
          rows[r] = row_inside && inside(at_x, x)
                        ? run.image + (row_start + skipped + at_x * pixel_size)
                        : scratch.values;
        }
        if (++tap_x == x.taps) {
          tap_x = 0;
          ++tap_y;
        }
      }
    });
    Index longest = 0;
    for (Index i = 0; i < taps.size(); ++i) {
      Segment<T>& segment = scratch.segments[i];
      segment = {scratch.rows + i * whole_tiles, 0, segment.length};
      pad_row_pointers(scratch.rows + i * whole_tiles, pixels.size());
      longest = std::max(longest, segment.length);
    }
    write_zeros(scratch.values, longest);
  }

  /// Strip `i` holds, run after run, what the i-th of these rows of taps reads.
  void copy_strips(Interval pixels, Interval tap_rows, RowScratch<T>& scratch) const {
    const WindowAxis y = window_.y;
    const WindowAxis x = window_.x;
    const Index channels = channels_;
    const Index pitch = strip_pitch_;
    T* start = scratch.values;
    for_each_run(pixels, [&](const Run run) {
      const Index width = (run.rows.size() - 1) * x.stride + x.taps;
      const Index before = std::clamp<Index>(-run.x, 0, width) * channels;
      const Index copied = std::clamp<Index>(x.input - run.x, 0, width) * channels - before;
      for (Index i = 0; i < tap_rows.size(); ++i) {
        T* const strip = start + i * pitch;
        const Index at_y = run.y + (tap_rows.first + i) * y.dilation;
        Index written = 0;
        if (inside(at_y, y) && copied > 0) {
          write_zeros(strip, before);
          write_values(strip + before, run.image + ((at_y * x.input + run.x) * channels + before),
                       copied);
          written = before + copied;
        }
        write_zeros(strip + written, width * channels - written);
      }
      for (Index r = 0; r < run.rows.size(); ++r) {
        scratch.rows[run.rows.first + r] = start + r * x.stride * channels;
      }
      start += width * channels;
    });
    pad_row_pointers(scratch.rows, pixels.size());
    for (Index i = 0; i < tap_rows.size(); ++i) scratch.segments[i].offset += i * pitch;
  }

  // These two write whole vectors. What spills over is overwritten next, or never read.
  static void write_zeros(T* to, Index count) {
    for (Index i = 0; i < count; i += vector_size<T>) store_vector(to + i, Vector<T>{});
  }
  static void write_values(T* to, const T* from, Index count) {
    Index i = 0;
    for (; i + vector_size<T> <= count; i += vector_size<T>) {
      store_vector(to + i, load_vector(from + i));
    }
    if (i < count) store_vector(to + i, load_part(from + i, count - i));
  }

  Window window_;
  const T* images_;
  Index channels_;
  Index group_rows_ = whole_tiles;
  Index strip_pitch_ = 0;  // zero when reading by taps
};

}  // namespace weft::detail::inline WEFT_ISA::products
