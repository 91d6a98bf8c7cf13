#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/im2col.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/tap_pointers.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/window.hpp>

namespace weft::detail::inline WEFT_ISA::products {

/// Shows images to the micro-kernel as the transposed patch matrix: a row for each channel of each
/// tap, and a segment for each run of output pixels. What a row of taps reads is copied, with its
/// padding, into a strip that those taps share. Taps too far apart to share get a strip each.
template <class T>
class PatchColumns {
 public:
  /// A panel this deep stays in the first-level cache.
  static constexpr Index max_pixels = 128;

  /// Reads only these channels.
  PatchColumns(const Window& window, const T* images, IndexInterval channels)
      : window_(window), images_(images + channels.first), channels_(channels.size()) {
    const WindowAxis& x = window.x;
    // Judged on at least two pixels, which bounds the stride of a shared strip.
    const Index run = std::clamp<Index>(x.output, 2, max_pixels);
    const Index span = (x.taps - 1) * x.dilation + 1;
    const bool shares = (run - 1) * x.stride + span <= run * x.taps;
    strip_taps_ = shares ? x.taps : 1;
    span_ = shares ? span : 1;
    pixel_step_ = shares ? x.stride : 1;
    image_step_ = shares ? 1 : x.stride;
    const Index runs = std::min(max_pixels, (max_pixels - 1) / x.output + 2);
    pitch_ = round_up((max_pixels * pixel_step_ + runs * span_) * channels_, vector_size<T>) +
             vector_size<T>;

    const Index taps = window.y.taps * x.taps;
    strips_ = strip_memory_.emplace(taps / strip_taps_ * pitch_).data();
    rows_ = row_memory_.emplace(taps * channels_ + narrow_tile_rows).data();
    for (Index tap = 0; tap < taps; ++tap) {
      const T* const first =
          strips_ + tap / strip_taps_ * pitch_ + tap % strip_taps_ * x.dilation * channels_;
      for (Index c = 0; c < channels_; ++c) rows_[tap * channels_ + c] = first + c;
    }
    // A partly empty last tile needs something to read.
    std::fill_n(rows_ + taps * channels_, narrow_tile_rows, strips_);
  }

  /// Moves on to these output pixels, at most max_pixels.
  [[gnu::noinline]] void copy(IndexInterval pixels) {
    const WindowAxis y = window_.y;
    const WindowAxis x = window_.x;
    const Index strips_across = x.taps / strip_taps_;
    Index offset = 0;
    segment_count_ = 0;
    for_each_run(window_, pixels, [&](const PixelRun run) {
      const Index width = (run.places.size() - 1) * pixel_step_ + span_;
      for (Index tap_x = 0; tap_x < x.taps; tap_x += strip_taps_) {
        const Index left = run.x + tap_x * x.dilation;
        const patching::Inside inside(left, image_step_, width, x.input);
        for (Index tap_y = 0; tap_y < y.taps; ++tap_y) {
          const Index at_y = run.y + tap_y * y.dilation;
          T* const strip = strips_ + (tap_y * strips_across + tap_x) * pitch_ + offset;
          Index written = 0;
          if (at_y >= 0 && at_y < y.input && inside.size() > 0) {
            const Index pixel =
                (run.image * y.input + at_y) * x.input + left + inside.first * image_step_;
            write_zeros(strip, inside.first * channels_);
            write_pixels(strip + inside.first * channels_, images_ + pixel * window_.channels,
                         inside.size());
            written = inside.last * channels_;
          }
          write_zeros(strip + written, width * channels_ - written);
        }
      }
      segments_[segment_count_++] = {rows_, offset, run.places.size()};
      offset += width * channels_;
    });
  }

  /// The rows of this tap and all later ones. Valid until the next call.
  RowGroup<T> from_tap(Index tap) {
    for (Index i = 0; i < segment_count_; ++i) segments_[i].rows = rows_ + tap * channels_;
    return {segments_, segment_count_, pixel_step_ * channels_};
  }

 private:
  void write_pixels(T* to, const T* from, Index count) const {
    const Index from_step = image_step_ * window_.channels;
    if (from_step == channels_) return write_values(to, from, count * channels_);
    for (Index i = 0; i < count; ++i)
      write_values(to + i * channels_, from + i * from_step, channels_);
  }

  Window window_;
  const T* images_;
  Index channels_;
  /// How many taps share a strip, and how many of its pixels they span.
  Index strip_taps_;
  Index span_;
  /// Pixels of a strip from one output to the next, and of the image from one of those to the next.
  Index pixel_step_;
  Index image_step_;
  Index pitch_;
  T* strips_;
  const T** rows_;
  RowSegment<T> segments_[max_pixels];
  Index segment_count_ = 0;
  std::optional<OffStackArray<T>> strip_memory_;
  std::optional<OffStackArray<const T*>> row_memory_;
};

}  // namespace weft::detail::inline WEFT_ISA::products
