#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/quantized/packed_weights.hpp>
#include <weft/kernels/quantized/problem.hpp>

// The left operand of an integer product, as the Terms that the processor multiplies.
namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

class TermReader {
 public:
  explicit TermReader(const IntegerProduct& problem)
      : window_(problem.window),
        bytes_(problem.input.bytes),
        depth_(problem.depth()),
        channels_(window_.channels / problem.groups),
        flip_(problem.input.is_signed == std::is_signed_v<Term> ? 0 : 128),
        zero_(problem.input.zero + (problem.input.is_signed ? flip_ : -flip_)) {}

  /// The term that stands for zero.
  std::int32_t zero() const { return zero_; }
  Index row_length() const { return round_up(depth_, step_depth); }

  /// Writes `count` patches from row `first` on, where rows are counted through all sets.
  void read_rows(Index first, Index count, Index group, Term* to) const {
    if (is_pointwise(window_.y) && is_pointwise(window_.x) && row_length() == window_.channels &&
        channels_ == window_.channels) {
      return convert(bytes_ + first * depth_, count * depth_, to);
    }
    const WindowAxis &y = window_.y, &x = window_.x;
    Index image = first / (y.output * x.output), row = first / x.output % y.output;
    for (Index column = first % x.output; count > 0; --count, to += row_length()) {
      read_patch(bytes_ + image * y.input * x.input * window_.channels + group * channels_,
                 row * y.stride - y.pad_before, column * x.stride - x.pad_before, to);
      if (++column < x.output) continue;
      column = 0;
      if (++row < y.output) continue;
      row = 0;
      ++image;
    }
  }

 private:
  static bool is_pointwise(const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.output == axis.input;
  }

  void read_patch(const std::uint8_t* image, Index top, Index left, Term* to) const {
    const WindowAxis &y = window_.y, &x = window_.x;
    std::fill(to + depth_, to + row_length(), 0);
    // The taps of a row are then one run of memory.
    const bool is_run =
        x.dilation == 1 && channels_ == window_.channels && left >= 0 && left + x.taps <= x.input;
    const Index length = is_run ? x.taps * channels_ : channels_;
    for (Index i = 0; i < y.taps; ++i) {
      for (Index j = 0; j < (is_run ? 1 : x.taps); ++j, to += length) {
        const Index row = top + i * y.dilation, column = left + j * x.dilation;
        if (row < 0 || row >= y.input || column < 0 || column >= x.input) {
          std::fill_n(to, length, static_cast<Term>(zero_));
        } else {
          convert(image + (row * x.input + column) * window_.channels, length, to);
        }
      }
    }
  }

  [[gnu::always_inline]] void convert(const std::uint8_t* from, Index count, Term* to) const {
    const auto flip = static_cast<std::uint8_t>(flip_);
    Index i = 0;
    const auto in_vectors = [&]<int Width>() __attribute__((always_inline)) {
      for (; i + Width <= count; i += Width) {
        const auto bytes = read<LaneVector<std::uint8_t, Width>>(from + i);
        const auto terms = __builtin_convertvector(bytes ^ flip, LaneVector<Term, Width>);
        std::memcpy(to + i, &terms, sizeof terms);
      }
    };
    in_vectors.template operator()<16>();
    in_vectors.template operator()<8>();
    for (; i < count; ++i) to[i] = static_cast<Term>(from[i] ^ flip);
  }

  const Window& window_;
  const std::uint8_t* bytes_;
  Index depth_;
  Index channels_;
  std::int32_t flip_;
  std::int32_t zero_;
};

}  // namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET
