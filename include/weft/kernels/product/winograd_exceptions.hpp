#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <span>

#include <weft/kernels/math/primitives.hpp>
#include <weft/kernels/product/convolution.hpp>
#include <weft/kernels/product/vector.hpp>

// Winograd's transforms round every pixel of a window at the size of the largest of a kernel's nine
// weights. A pixel whose own weight is zero or negligible would leak through that rounding, so such
// kernels are left out of the transforms, and computed term by term.
namespace weft::detail::inline WEFT_ISA::products::winograd {

/// The nine weights from one channel to one filter.
struct NineWeights {
  friend bool operator<(NineWeights a, NineWeights b) {
    return a.filter != b.filter ? a.filter < b.filter : a.channel < b.channel;
  }

  int channel;
  int filter;
};

/// The most filters whose kernels are read at once.
template <class T>
inline constexpr Index block_filters = 256 / size_of<T>;

/// The kernels from one channel to some filters, a row for each tap. `room` must hold as many.
template <class T>
[[gnu::always_inline]] inline GemmMatrix<const T> read_kernels(const Convolution<T>& conv,
                                                               Index channel, IndexInterval filters,
                                                               T* room) {
  return read_weights(conv, {channel, 9, filters.first, filters.size(), conv.window.channels},
                      room);
}

/// The kernels that have a negligible weight beside one that is not, in the order of their filters.
class Exceptions {
 public:
  /// Returns false if there are so many that the direct form is faster.
  template <std::floating_point T>
  [[gnu::noinline]] bool find(const Convolution<T>& conv) {
    const Index channels = conv.window.channels;
    const Index most = std::min(channels * conv.filters / kernels_per_exception + 1, capacity);
    T room[9 * block_filters<T>];
    count_ = 0;
    for (Index channel = 0; channel < channels; ++channel) {
      for (Index filter = 0; filter < conv.filters; filter += block_filters<T>) {
        const IndexInterval filters =
            IndexInterval{0, conv.filters}.piece(filter, block_filters<T>);
        if (!add_uneven(read_kernels(conv, channel, filters, room), channel, filter, most))
          return false;
      }
    }
    std::sort(kernels_.begin(), kernels_.begin() + count_);
    return true;
  }

  std::span<const NineWeights> all() const { return {kernels_.data(), kernels_.data() + count_}; }

 private:
  /// One exception costs what the form saves on about this many kernels.
  static constexpr Index kernels_per_exception = 128;
  static constexpr Index capacity = 8192;

  /// Returns false if that would make more than `most`.
  template <std::floating_point T>
  [[gnu::always_inline]] bool add_uneven(const GemmMatrix<const T>& taps, Index channel,
                                         Index first_filter, Index most) {
    // Any larger weight lets through far more of its pixel than rounding does. Among random weights
    // about one kernel in a thousand has a smaller one.
    const Batch<T> negligible(T{0x1p-14});
    for (Index first = 0; first < taps.columns; first += vector_size<T>) {
      const Index count = std::min(vector_size<T>, taps.columns - first);
      const auto size = [&](Index tap) __attribute__((always_inline)) {
        return math::abs(to_batch<T>(load_up_to(taps.data + tap * taps.row_stride + first, count)));
      };
      Batch<T> least = size(0), largest = least;
      for (Index tap = 1; tap < 9; ++tap) {
        least = math::at_most(least, size(tap));
        largest = math::at_least(largest, size(tap));
      }
      const BatchMask<T> is_uneven = least < largest * negligible;
      if (!xsimd::any(is_uneven)) continue;
      const Batch<T> marks = xsimd::select(is_uneven, Batch<T>(1), Batch<T>(0));
      for (Index lane = 0; lane < count; ++lane) {
        if (marks.data[lane] == 0) continue;
        if (count_ == most) return false;
        kernels_[count_++] = {static_cast<int>(channel),
                              static_cast<int>(first_filter + first + lane)};
      }
    }
    return true;
  }

  Index count_;
  std::array<NineWeights, capacity> kernels_;
};

/// Adds what one kernel makes of the 4 x 4 pixels under a tile to its four outputs, `stride` apart.
template <std::floating_point T>
[[gnu::always_inline]] inline void add_directly(const T* const (&pixels)[4][4], Index channel,
                                                const T* taps, T* sums, Index stride) {
  T outputs[4]{};
#pragma GCC unroll 9
  for (Index tap = 0; tap < 9; ++tap) {
    const T weight = taps[tap];
#pragma GCC unroll 4
    for (Index i = 0; i < 4; ++i)
      outputs[i] += weight * pixels[tap / 3 + i / 2][tap % 3 + i % 2][channel];
  }
#pragma GCC unroll 4
  for (Index i = 0; i < 4; ++i) sums[i * stride] += outputs[i];
}

}  // namespace weft::detail::inline WEFT_ISA::products::winograd
