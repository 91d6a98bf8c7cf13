#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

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

inline namespace WEFT_ISA {
namespace quantized {

/// `vector_at(column, count)` gives the floats from a column of the part on.
[[gnu::always_inline]] inline void write_row(float* to, Index columns, const auto& vector_at) {
  Index column = 0;
  for (; column + word_lanes <= columns; column += word_lanes)
    store(to + column, as<Batch<float>>(vector_at(column, word_lanes)));
  if (column < columns)
    store_first(to + column, as<Batch<float>>(vector_at(column, columns - column)),
                columns - column);
}

template <AnyHalf T>
void widen_halves(const T* values, Index filters, const MatrixPart part, float* to, Index stride) {
  for (Index i = 0; i < part.rows; ++i) {
    const T* const row =
        values + (part.first_row + i * part.row_step) * filters + part.first_column;
    write_row(to + i * stride, part.columns,
              [&](Index column, Index count)
                  __attribute__((always_inline)) { return widened(row + column, count); });
  }
}

inline void widen_levels(const NarrowFilters& stored, Index filters, const MatrixPart part,
                         float* to, Index stride) {
  const auto bits = static_cast<unsigned>(stored.bits);
  const int rows_per_byte_log = 3 - std::countr_zero(bits);
  for (Index i = 0; i < part.rows; ++i) {
    const Index row = part.first_row + i * part.row_step;
    const std::uint8_t* const bytes = static_cast<const std::uint8_t*>(stored.values) +
                                      (row >> rows_per_byte_log) * filters + part.first_column;
    const unsigned shift = static_cast<unsigned>(row) * bits % 8;
    const Index block = stored.scales.rows == 1
                            ? 0
                            : row / stored.channels * ceil_div(stored.channels, stored.block) +
                                  row % stored.channels / stored.block;
    const PerColumn<float> scales{&stored.scales(block, part.first_column),
                                  stored.scales.column_stride};
    const PerColumn<float> zeros{&stored.zeros(block, part.first_column),
                                 stored.zeros.column_stride};
    write_row(to + i * stride, part.columns,
              [&](Index column, Index count) __attribute__((always_inline)) {
                const Words levels = widened(bytes + column, count) >> shift & ((1U << bits) - 1);
                return (floats_of(levels) - zeros.at<Floats>(column, count)) *
                       scales.at<Floats>(column, count);
              });
  }
}

/// Gives what `convolve` does for the widened filters. It does not read `conv.weights`.
inline void narrow_convolve(Convolution<float> conv, const NarrowFilters& stored,
                            const RangeDone& done = {}) {
  const auto widen = [&](MatrixPart part, float* to, Index stride) {
    part.first_row += stored.first_row;
    switch (stored.type) {
      case NarrowFilters::Type::float16:
        return widen_halves(static_cast<const float16*>(stored.values), conv.filters, part, to,
                            stride);
      case NarrowFilters::Type::bfloat16:
        return widen_halves(static_cast<const bfloat16*>(stored.values), conv.filters, part, to,
                            stride);
      case NarrowFilters::Type::levels:
        return widen_levels(stored, conv.filters, part, to, stride);
    }
  };
  conv.widen = widen;
  convolve(conv, done);
}

}  // namespace quantized
}  // namespace WEFT_ISA
}  // namespace weft::detail
