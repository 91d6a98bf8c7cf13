#pragma once

#include <cstdint>
#include <cstring>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/window.hpp>

namespace weft::detail::inline WEFT_ISA::products {

/// Output pixels that are neighbours in one row.
struct PixelRun {
  /// Their places in the list of pixels that was asked for.
  IndexInterval places;
  Index image;
  /// The input position of the first one's first tap, which may lie in the padding.
  Index y;
  Index x;
};

/// Cuts output pixels, numbered through all images, at the ends of rows.
template <class Visit>
[[gnu::always_inline]] inline void for_each_run(const Window& window, IndexInterval pixels,
                                                Visit visit) {
  const WindowAxis& y = window.y;
  const WindowAxis& x = window.x;
  Index column = pixels.first % x.output;
  Index row = pixels.first / x.output % y.output;
  Index image = pixels.first / x.output / y.output;
  for (Index first = 0; first < pixels.size(); column = 0) {
    const IndexInterval places = IndexInterval{0, pixels.size()}.piece(first, x.output - column);
    visit(PixelRun{places, image, row * y.stride - y.pad_before, column * x.stride - x.pad_before});
    first = places.last;
    if (++row == y.output) {
      row = 0;
      ++image;
    }
  }
}

/// Finds what each tap reads, for up to whole_tiles output pixels.
class TapPointers {
 public:
  /// Unsigned, so that the address of a tap in the padding, which is never used, may wrap.
  using Word = std::uintptr_t;

  template <class T>
  TapPointers(const Window& window, const T* images, Index first_channel, IndexInterval pixels)
      : window_(window), pixel_bytes_(static_cast<Word>(window.channels) * sizeof(T)) {
    const Word origin =
        reinterpret_cast<Word>(images) + static_cast<Word>(first_channel) * sizeof(T);
    for_each_run(window, pixels, [&](const PixelRun& run) {
      const Word row = static_cast<Word>(run.image * window.y.input + run.y);
      const Word row_start = row * static_cast<Word>(window.x.input);
      Word x = static_cast<Word>(run.x);
      for (Index i = run.places.first; i < run.places.last; ++i) {
        y_[i] = static_cast<Word>(run.y);
        x_[i] = x;
        address_[i] = origin + (row_start + x) * pixel_bytes_;
        x += static_cast<Word>(window.x.stride);
      }
    });
    // Missing pixels repeat the first, so that a partly empty tile has something to read.
    for (Index i = pixels.size(); i < whole_tiles; ++i) {
      y_[i] = y_[0];
      x_[i] = x_[0];
      address_[i] = address_[0];
    }
  }

  /// For each of these taps in turn, writes whole_tiles pointers: into the image, or to `zeros`.
  /// Those of the first tap that point into the image leave out `skipped` channels.
  template <class T>
  [[gnu::noinline]] void write(IndexInterval taps, Index skipped, const T* zeros,
                               const T** to) const {
    const WindowAxis y = window_.y;
    const WindowAxis x = window_.x;
    const Vector<Word> padding = splat(reinterpret_cast<Word>(zeros));
    const auto last_y = static_cast<Word>(y.input - 1);
    const auto last_x = static_cast<Word>(x.input - 1);
    Index tap_y = taps.first / x.taps;
    Index tap_x = taps.first % x.taps;
    for (Index tap = 0; tap < taps.size(); ++tap, to += whole_tiles) {
      const auto down = static_cast<Word>(tap_y * y.dilation);
      const auto across = static_cast<Word>(tap_x * x.dilation);
      const Word offset = (down * static_cast<Word>(x.input) + across) * pixel_bytes_ +
                          (tap == 0 ? static_cast<Word>(skipped) * sizeof(T) : 0);
      for (Index i = 0; i < whole_tiles; i += vector_size<Word>) {
        const Vector<Word> at_y = load_vector(y_ + i) + down;
        const Vector<Word> at_x = load_vector(x_ + i) + across;
        // Outside, one of these four is negative. SSE2 cannot compare 64-bit lanes.
        const Vector<Word> signs = at_y | at_x | (last_y - at_y) | (last_x - at_x);
        const Vector<Word> inside = (signs >> (8 * sizeof(Word) - 1)) - 1;
        const Vector<Word> pointers =
            ((load_vector(address_ + i) + offset) & inside) | (padding & ~inside);
        std::memcpy(static_cast<void*>(to + i), &pointers, sizeof pointers);
      }
      if (++tap_x == x.taps) {
        tap_x = 0;
        ++tap_y;
      }
    }
  }

 private:
  static_assert(whole_tiles % vector_size<Word> == 0);

  const Window& window_;
  Word pixel_bytes_;
  // Of each pixel's first tap.
  alignas(vector_bytes) Word y_[whole_tiles];
  alignas(vector_bytes) Word x_[whole_tiles];
  alignas(vector_bytes) Word address_[whole_tiles];
};

}  // namespace weft::detail::inline WEFT_ISA::products
