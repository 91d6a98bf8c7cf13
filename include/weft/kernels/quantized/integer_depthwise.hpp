#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include <weft/core/linkage.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/quantized/problem.hpp>

// An integer convolution with one filter for each channel, in vectors along the channels. Its
// `packed` weights are (taps, channels), as they are stored, but signed.
namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

class DepthwiseKernel {
 public:
  explicit DepthwiseKernel(const IntegerProduct& problem)
      : problem_(problem),
        y_(problem.window.y),
        x_(problem.window.x),
        channels_(problem.columns),
        vectors_(ceil_div(channels_, word_lanes)),
        taps_(y_.taps * x_.taps),
        flip_(problem.input.is_signed ? 128 : 0),
        zero_(static_cast<std::uint32_t>(problem.input.zero) + flip_),
        factors_(vectors_ * (taps_ + 1)) {
    const auto* const weights = reinterpret_cast<const std::uint8_t*>(problem.packed);
    for (Index v = 0; v < vectors_; ++v) {
      const Index first = v * word_lanes, count = channels_ - first;
      const Words zeros = problem.weight_zeros.at<Words>(first, count) + 128U;
      Words* const factors = factors_.data() + v * (taps_ + 1);
      factors[taps_] = Words{};
      for (Index tap = 0; tap < taps_; ++tap) {
        factors[tap] = (widened(weights + tap * channels_ + first, count) ^ 128U) - zeros;
        factors[taps_] -= factors[tap] * zero_;
      }
    }
  }

  void run(const RangeDone& done) const {
    const Index rows = problem_.window.images * y_.output, row_size = x_.output * channels_;
    const auto cycles = static_cast<double>(rows * x_.output * vectors_ * taps_);
    parallel_for(rows, cycles, [&](Index first, Index last) {
      for (Index row = first; row < last; ++row) {
        convolve_row(row);
        if (done) done(row * row_size, (row + 1) * row_size);
      }
    });
  }

 private:
  /// Pixels that share each load of a factor.
  static constexpr Index pixels = 4;

  void convolve_row(Index row) const {
    const Index top = row % y_.output * y_.stride - y_.pad_before;
    const std::uint8_t* const image =
        problem_.input.bytes + row / y_.output * y_.input * x_.input * channels_;
    // With the padding in place and room for a last vector and a last group of pixels, no load
    // needs a test.
    const Index width =
        (round_up(x_.output, pixels) - 1) * x_.stride + (x_.taps - 1) * x_.dilation + 1;
    const Index line = width * channels_;
    const OffStackArray<std::uint8_t> lines(y_.taps * line + word_lanes);
    for (Index i = 0; i < y_.taps; ++i) {
      const Index source = top + i * y_.dilation;
      const Index before = std::min(x_.pad_before, width);
      const Index inside =
          source < 0 || source >= y_.input ? 0 : std::min(x_.input, width - before);
      std::uint8_t* to = std::fill_n(lines.data() + i * line, before * channels_, zero_);
      if (inside > 0)
        to = copy_unsigned(image + source * x_.input * channels_, inside * channels_, to);
      std::fill(to, lines.data() + (i + 1) * line, zero_);
    }
    std::fill_n(lines.data() + y_.taps * line, word_lanes, 0);
    for (Index v = 0; v < vectors_; ++v) convolve_vector(lines.data(), line, row, v);
  }

  std::uint8_t* copy_unsigned(const std::uint8_t* from, Index count, std::uint8_t* to) const {
    const std::uint32_t flip = flip_;
    Index i = 0;
    for (; i + size_of<Words> <= count; i += size_of<Words>) {
      const Words bytes = read<Words>(from + i) ^ (flip * 0x01010101U);
      std::memcpy(to + i, &bytes, sizeof bytes);
    }
    for (; i < count; ++i) to[i] = static_cast<std::uint8_t>(from[i] ^ flip);
    return to + count;
  }

  void convolve_vector(const std::uint8_t* lines, Index line, Index row, Index v) const {
    const Index first = v * word_lanes, channels = channels_, tap_rows = y_.taps;
    const WindowAxis x = x_;
    const Index pixel_step = x.stride * channels, tap_step = x.dilation * channels;
    const ResultColumns results(problem_.results, first, channels - first);
    const Words* const factors = factors_.data() + v * (taps_ + 1);
    const Words start = factors[taps_];
    for (Index column = 0; column < x.output; column += pixels) {
      std::array<Words, pixels> sums{start, start, start, start};
      const Words* factor = factors;
      for (Index i = 0; i < tap_rows; ++i) {
        const std::uint8_t* tap = lines + i * line + column * pixel_step + first;
        for (Index j = 0; j < x.taps; ++j, ++factor, tap += tap_step) {
#pragma GCC unroll 4
          for (Index p = 0; p < pixels; ++p)
            sums[p] += small_products(widened(tap + p * pixel_step), *factor);
        }
      }
#pragma GCC unroll 4
      for (Index p = 0; p < pixels; ++p) {
        if (column + p < x.output)
          results.store((row * x.output + column + p) * channels + first, sums[p]);
      }
    }
  }

  const IntegerProduct& problem_;
  const WindowAxis &y_, &x_;
  Index channels_;
  Index vectors_;
  Index taps_;
  std::uint32_t flip_;
  std::uint32_t zero_;  // Of the input, made unsigned.
  /// For each vector of channels: the centred weights of each tap, then the sum to start from.
  OffStackArray<Words> factors_;
};

}  // namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET

namespace weft::detail::inline WEFT_ABI::quantized {

/// Each padded row is held whole, so windows must not leap far.
inline bool suits_depthwise(const Window& window, Index groups, Index columns) {
  constexpr Index longest_leap = 256;
  return groups > 1 && groups == window.channels && groups == columns &&
         std::max(window.x.stride, window.x.dilation) <= longest_leap;
}

WEFT_COMPILED void integer_depthwise(const IntegerProduct& problem, const RangeDone& done = {});

#ifdef WEFT_DEFINE_QUANTIZED

WEFT_COMPILED void integer_depthwise(const IntegerProduct& problem, const RangeDone& done) {
  if (problem.rows() > 0 && problem.columns > 0) DepthwiseKernel(problem).run(done);
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::quantized
