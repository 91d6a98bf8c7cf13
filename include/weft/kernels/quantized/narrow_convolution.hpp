#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <weft/core/linkage.hpp>
#include <weft/kernels/product/conv.hpp>
#include <weft/kernels/quantized/problem.hpp>
#include <weft/kernels/quantized/words.hpp>

// Floats convolved with narrow filters, which are widened on their way into the kernels' panels.
namespace weft::detail {

/// A row-major matrix with a row for each tap and channel, and a column for each filter.
struct NarrowFilters {
  enum class Type : unsigned char { float16, bfloat16, levels };

  Type type;
  const void* values;
  /// A convolution takes the rows from this one on.
  Index first_row = 0;
  /// Levels are unsigned. A byte holds those of neighbouring rows, the first in its low bits.
  Index bits = 8;
  /// Each tap's `channels` rows are cut into blocks of `block`, which have a row of these two each.
  Index channels = 1;
  Index block = 1;
  GemmMatrix<const float> scales = {};
  GemmMatrix<const float> zeros = {};
};

}  // namespace weft::detail

namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

/// Of rows that all lie in this block.
template <unsigned Bits>
void widen_block(const NarrowFilters& stored, Index block, Index filters, const MatrixPart part,
                 float* to, Index stride) {
  constexpr std::size_t per_byte = 8 / Bits;
  for (Index column = 0; column < part.columns; column += word_lanes) {
    const Index count = std::min(word_lanes, part.columns - column);
    const Index filter = part.first_column + column;
    const auto of_block = [&](const GemmMatrix<const float>& all) __attribute__((always_inline)) {
      return PerColumn<float>{&all(block, 0), all.column_stride}.at<Floats>(filter, count);
    };
    const Floats scales = of_block(stored.scales), zeros = of_block(stored.zeros);
    const std::uint8_t* const bytes = static_cast<const std::uint8_t*>(stored.values) + filter;
    for (Index i = 0; i < part.rows; ++i) {
      const auto row = static_cast<std::size_t>(part.first_row + i * part.row_step);
      Words levels = widened(bytes + static_cast<Index>(row / per_byte) * filters, count);
      if constexpr (Bits < 8)
        levels = levels >> static_cast<unsigned>(row % per_byte * Bits) & ((1U << Bits) - 1);
      store_first(to + i * stride + column, as<Batch<float>>((floats_of(levels) - zeros) * scales),
                  count);
    }
  }
}

inline void widen_levels(const NarrowFilters& stored, Index filters, const MatrixPart& part,
                         float* to, Index stride) {
  const auto widen = stored.bits == 8   ? widen_block<8>
                     : stored.bits == 4 ? widen_block<4>
                                        : widen_block<2>;
  if (stored.scales.rows == 1) return widen(stored, 0, filters, part, to, stride);
  const Index blocks = ceil_div(stored.channels, stored.block);
  for (Index done = 0; done < part.rows;) {
    const Index row = part.first_row + done * part.row_step;
    const Index channel = row % stored.channels, block = channel / stored.block;
    const Index end = std::min(stored.channels, (block + 1) * stored.block);
    const Index rows = std::min(part.rows - done, ceil_div(end - channel, part.row_step));
    widen(stored, row / stored.channels * blocks + block, filters,
          {row, rows, part.first_column, part.columns, part.row_step}, to + done * stride, stride);
    done += rows;
  }
}

}  // namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET

namespace weft::detail::inline WEFT_ABI::quantized {

/// Gives what `convolve` does for the widened filters. It does not read `conv.weights`.
WEFT_COMPILED void narrow_convolve(Convolution<float> conv, const NarrowFilters& stored,
                                   const RangeDone& done = {});

#ifdef WEFT_DEFINE_QUANTIZED

WEFT_COMPILED void narrow_convolve(Convolution<float> conv, const NarrowFilters& stored,
                                   const RangeDone& done) {
  const auto widen = [&](MatrixPart part, float* to, Index stride) {
    part.first_row += stored.first_row;
    const auto halves = [&]<class Half>(const Half* values) {
      widening::widen_halves<Half>({to, part.rows, part.columns, stride, 1},
                                   {values + part.first_row * conv.filters + part.first_column,
                                    part.rows, part.columns, part.row_step * conv.filters, 1});
    };
    switch (stored.type) {
      case NarrowFilters::Type::float16:
        return halves(static_cast<const float16*>(stored.values));
      case NarrowFilters::Type::bfloat16:
        return halves(static_cast<const bfloat16*>(stored.values));
      case NarrowFilters::Type::levels:
        return widen_levels(stored, conv.filters, part, to, stride);
    }
  };
  conv.widen = widen;
  convolve(conv, done);
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::quantized
