#pragma once

#include <algorithm>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/blocked.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/tap_pointers.hpp>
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
  /// Reads only these channels.
  PatchRows(const Window& window, const T* images, IndexInterval channels)
      : window_(window),
        images_(images),
        first_channel_(channels.first),
        channels_(channels.size()) {
    const WindowAxis& x = window.x;
    const bool adjacent_taps = x.taps > 1 && x.dilation == 1 && channels_ == window.channels;
    if (!adjacent_taps || channels_ >= long_tap || x.stride > x.taps) return;
    // The largest group whose strips fit, if any.
    for (Index rows = RowScratch<T>::max_rows; rows >= whole_tiles; rows /= 2) {
      const Index runs = std::min(rows, (rows - 1) / x.output + 2);
      const Index pitch =
          (rows * x.stride + runs * (x.taps - x.stride)) * channels_ + vector_size<T>;
      if (pitch <= RowScratch<T>::max_values / window.y.taps) {
        group_rows_ = rows;
        strip_pitch_ = pitch;
        return;
      }
    }
  }

  /// Whether a good part of the work is on rows of padding that skip_padding would save.
  bool wastes_much_on_padding() const {
    const WindowAxis& y = window_.y;
    return strip_pitch_ > 0 && 8 * y.pad_before > y.input;
  }
  /// Leaves out rows of taps that fall above or below the image. The weights must be finite.
  void skip_padding() { skips_padding_ = true; }

  /// Valid while this object lives.
  RowSource<T> source() const {
    // A stretch of columns may begin and end inside a segment.
    const Index max_depth = (RowScratch<T>::max_segments - 1) * segment_length();
    return {*this, group_rows_, std::min<Index>(max_depth, 1024)};
  }

  RowGroup<T> operator()(IndexInterval pixels, IndexInterval depth, RowScratch<T>& scratch) const {
    const Index length = segment_length();
    const IndexInterval segments{depth.first / length, ceil_div(depth.last, length)};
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
    return {scratch.segments, segments.size(), 1, skips_padding_ ? scratch.needed : nullptr};
  }

 private:
  /// This many channels repay a pointer.
  static constexpr Index long_tap = 48;

  Index segment_length() const { return strip_pitch_ > 0 ? window_.x.taps * channels_ : channels_; }

  void point_at_taps(IndexInterval pixels, IndexInterval taps, RowScratch<T>& scratch) const {
    // Only the first tap can be cut at its start. It begins further into the image instead, so
    // that no more zeros are needed than the longest segment reads.
    const Index skipped = scratch.segments[0].offset;
    Index longest = 0;
    for (Index i = 0; i < taps.size(); ++i) {
      RowSegment<T>& segment = scratch.segments[i];
      segment = {scratch.rows + i * whole_tiles, 0, segment.length};
      longest = std::max(longest, segment.length);
    }
    write_zeros(scratch.values, longest);
    TapPointers(window_, images_, first_channel_, pixels)
        .write(taps, skipped, scratch.values, scratch.rows);
  }

  /// Strip `i` holds, run after run, what the i-th of these rows of taps reads.
  void copy_strips(IndexInterval pixels, IndexInterval tap_rows, RowScratch<T>& scratch) const {
    const WindowAxis y = window_.y;
    const WindowAxis x = window_.x;
    const Index channels = channels_;
    const Index pitch = strip_pitch_;
    T* start = scratch.values;
    for (IndexInterval& needed : scratch.needed) needed = {tap_rows.size(), 0};
    for_each_run(window_, pixels, [&](const PixelRun run) {
      const Index width = (run.places.size() - 1) * x.stride + x.taps;
      const Index before = std::clamp<Index>(-run.x, 0, width) * channels;
      const Index copied = std::clamp<Index>(x.input - run.x, 0, width) * channels - before;
      IndexInterval needed{tap_rows.size(), 0};
      for (Index i = 0; i < tap_rows.size(); ++i) {
        T* const strip = start + i * pitch;
        const Index at_y = run.y + (tap_rows.first + i) * y.dilation;
        Index written = 0;
        if (at_y >= 0 && at_y < y.input && copied > 0) {
          const Index first_pixel = (run.image * y.input + at_y) * x.input + run.x;
          write_zeros(strip, before);
          write_values(strip + before, images_ + (first_pixel * channels + before), copied);
          written = before + copied;
          needed = {std::min(needed.first, i), i + 1};
        }
        write_zeros(strip + written, width * channels - written);
      }
      for (Index i = 0; i < run.places.size(); ++i) {
        scratch.rows[run.places.first + i] = start + i * x.stride * channels;
      }
      for (Index i = run.places.first / narrow_tile_rows; i * narrow_tile_rows < run.places.last;
           ++i) {
        IndexInterval& merged = scratch.needed[i];
        merged = {std::min(merged.first, needed.first), std::max(merged.last, needed.last)};
      }
      start += width * channels;
      // The next row of pixels will read these rows of the image first.
      const Index fresh = run.y + (y.taps - 1) * y.dilation + 1;
      if (fresh >= 0 && fresh + y.stride <= y.input) {
        const Index count = y.stride * x.input * channels;
        const T* const first = images_ + (run.image * y.input + fresh) * x.input * channels;
        scratch.upcoming = Lookahead(GemmMatrix<const T>{first, 1, count, count, 1}, 0);
      }
    });
    // A partly empty last tile needs something to read.
    std::fill_n(scratch.rows + pixels.size(), narrow_tile_rows - 1, scratch.values);
    for (Index i = 0; i < tap_rows.size(); ++i) scratch.segments[i].offset += i * pitch;
  }

  Window window_;
  const T* images_;
  Index first_channel_;
  Index channels_;
  Index group_rows_ = whole_tiles;
  Index strip_pitch_ = 0;  // zero when reading by taps
  bool skips_padding_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA::products
