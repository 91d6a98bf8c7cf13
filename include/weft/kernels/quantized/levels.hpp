#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <weft/core/linkage.hpp>
#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/quantized/words.hpp>

// Between floats and eight-bit levels.
namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

/// The levels around one zero point for each lane.
class LevelRange {
 public:
  LevelRange() = default;
  [[gnu::always_inline]] LevelRange(Floats zero, bool is_signed)
      : lowest_((is_signed ? -128.0F : 0.0F) - zero),
        highest_(lowest_ + 255.0F),
        zero_(as<Words>(zero + whole_places)) {}

  /// In the low bytes. Rounds ties to even and saturates; NaN becomes the least level.
  [[gnu::always_inline]] Words nearest(Floats steps) const {
    steps = steps > lowest_ ? steps : lowest_;
    steps = steps < highest_ ? steps : highest_;
    return as<Words>(steps + whole_places) + zero_;
  }

 private:
  /// The last place of a sum with this is one, so its low bits are the rounded addend.
  static constexpr float whole_places = 0x1.8p23F;

  Floats lowest_{};
  Floats highest_{};
  Words zero_{};
};

/// Calls `body(result, x, scales, zeros, count)` on a map's tile, a vector at a time. The scales
/// and the zero points are floats, and may repeat along a row.
template <class Result, class X, class Body>
[[gnu::always_inline]] inline void over_levels(const TileCursor* cursors, Index rows, Index columns,
                                               const Body& body) {
  for (Index row = 0; row < rows; ++row) {
    const auto start = [&](std::size_t k) { return cursors[k].data + row * cursors[k].row_step; };
    auto* const result = reinterpret_cast<Result*>(start(0));
    const auto* const x = reinterpret_cast<const X*>(start(1));
    const auto* const scales = reinterpret_cast<const float*>(start(2));
    const auto* const zeros = reinterpret_cast<const float*>(start(3));
    const bool one_scale = cursors[2].column_step == 0, one_zero = cursors[3].column_step == 0;
    Index i = 0;
    if (one_scale && one_zero && columns > 0) {
      const Floats scale = repeated(scales), zero = repeated(zeros);
      for (; i + word_lanes <= columns; i += word_lanes)
        body(result + i, x + i, scale, zero, word_lanes);
    }
    for (; i < columns; i += word_lanes) {
      const Index count = std::min(word_lanes, columns - i);
      body(result + i, x + i,
           one_scale ? repeated(scales) : as<Floats>(load_first(scales + i, count)),
           one_zero ? repeated(zeros) : as<Floats>(load_first(zeros + i, count)), count);
    }
  }
}

template <bool IsSigned>
void quantize_tile(const void* /*program*/, const TileCursor* cursors, Index rows, Index columns) {
  const auto body = [](std::uint8_t* to, const float* x, Floats scale, Floats zero,
                       Index count) __attribute__((always_inline)) {
    const auto values = as<Floats>(count == word_lanes ? load(x) : load_first(x, count));
    store_low_bytes(to, LevelRange(zero, IsSigned).nearest(values / scale), count);
  };
  over_levels<std::uint8_t, float>(cursors, rows, columns, body);
}

template <bool IsSigned>
void dequantize_tile(const void* /*program*/, const TileCursor* cursors, Index rows,
                     Index columns) {
  const auto body = [](float* to, const std::uint8_t* x, Floats scale, Floats zero,
                       Index count) __attribute__((always_inline)) {
    constexpr std::uint32_t flip = IsSigned ? 128 : 0;
    const auto real =
        as<Batch<float>>((floats_of((widened(x, count) ^ flip) - flip) - zero) * scale);
    count == word_lanes ? store(to, real) : store_first(to, real, count);
  };
  over_levels<float, std::uint8_t>(cursors, rows, columns, body);
}

}  // namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET

namespace weft::detail::inline WEFT_ABI::quantized {

/// The loop of a map over values, scales and zero points.
WEFT_COMPILED MapKernel::Run level_loop(bool quantizes, bool is_signed);

#ifdef WEFT_DEFINE_QUANTIZED

WEFT_COMPILED MapKernel::Run level_loop(bool quantizes, bool is_signed) {
  if (quantizes) return is_signed ? quantize_tile<true> : quantize_tile<false>;
  return is_signed ? dequantize_tile<true> : dequantize_tile<false>;
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::quantized
