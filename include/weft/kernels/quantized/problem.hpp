#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/kernels/quantized/levels.hpp>
#include <weft/kernels/window.hpp>

// What the integer kernels are given, and how their sums become results.
namespace weft::detail::inline WEFT_ABI::quantized {

/// A 32-bit value for each column, or with a step of zero one for all.
template <class T>
struct PerColumn {
  /// Those from `first` on, of which `count` exist.
  template <class V>
  [[gnu::always_inline]] V at(Index first, Index count) const {
    if (step == 1 && count >= word_lanes) return read<V>(values + first);
    if (step == 0) return as<V>(repeated(values));
    Words some{};
    for (Index i = 0; i < std::min(count, word_lanes); ++i)
      some[i] = read<std::uint32_t>(values + (first + i) * step);
    return as<V>(some);
  }

  const T* values = nullptr;
  Index step = 0;
};

/// Eight-bit numbers, which stand for their distance from `zero`.
template <class Byte>
struct Levels {
  Byte* bytes;
  bool is_signed;
  std::int32_t zero;
};

/// Row-major int32 sums; or with a scale, (sum + bias) * scale as levels.
struct IntegerResults {
  Levels<std::uint8_t> levels;
  PerColumn<float> scale = {};
  PerColumn<float> bias = {};
};

/// Convolutions of a batch of images; a matrix is a batch of single pixels. Padding stands for
/// zero. Each image set and each group of channels has weights of its own.
struct IntegerProduct {
  Index rows() const { return window.images * window.y.output * window.x.output; }
  Index depth() const { return window.y.taps * window.x.taps * window.channels / groups; }

  Window window;
  Index sets;
  Index groups;
  Index columns;  // Of all groups.
  Levels<const std::uint8_t> input;
  const std::int8_t* packed;
  PerColumn<std::int32_t> weight_zeros;  // Of the weights as they are packed.
  IntegerResults results;
};

inline namespace WEFT_TARGET {

/// A vector of columns of IntegerResults, with what all its rows share.
class ResultColumns {
 public:
  [[gnu::always_inline]] ResultColumns(const IntegerResults& results, Index first, Index count)
      : to_(results.levels.bytes), count_(count), is_scaled_(results.scale.values != nullptr) {
    if (!is_scaled_) return;
    scale_ = results.scale.at<Floats>(first, count);
    bias_ = results.bias.at<Floats>(first, count);
    range_ = {Floats{} + static_cast<float>(results.levels.zero), results.levels.is_signed};
  }

  [[gnu::always_inline]] void store(Index position, Words sums) const {
    if (is_scaled_) {
      store_low_bytes(to_ + position, range_.nearest((floats_of(sums) + bias_) * scale_), count_);
    } else if (count_ >= word_lanes) {
      std::memcpy(to_ + 4 * position, &sums, sizeof sums);
    } else {
      const Words copy = sums;  // Only this one needs an address.
      std::memcpy(to_ + 4 * position, &copy, static_cast<std::size_t>(4 * count_));
    }
  }

 private:
  Floats scale_{};
  Floats bias_{};
  LevelRange range_;
  std::uint8_t* to_;
  Index count_;
  bool is_scaled_;
};

}  // namespace WEFT_TARGET
}  // namespace weft::detail::inline WEFT_ABI::quantized
