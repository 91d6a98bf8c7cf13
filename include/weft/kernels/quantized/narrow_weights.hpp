#pragma once

#include <array>
#include <cstdint>

#include <weft/core/dtype.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/quantized/words.hpp>

// Weights of few bits, stored a column after another, that widen to floats in registers.
//
// A column is `blocks` blocks of `units` stored units, each of which holds `fields` weights. A
// block's `widen` gives the first field of a vector of units, then the second, and so on, all still
// to be multiplied by its `scale`.
namespace weft::detail::inline WEFT_ABI::quantized {

/// c = alpha * a @ weights + beta * c, with a row-major c.
struct NarrowProduct {
  GemmMatrix<const float> a;
  float* c;
  Index columns;
  float alpha;
  float beta;
};

/// Columns are too short for the processor to see that the next ones follow.
inline constexpr Index lookahead_columns = 8;

template <AnyHalf T>
struct HalfWeights {
  static constexpr Index fields = 1;
  static constexpr Index blocks = 1;

  struct Block {
    [[gnu::always_inline]] std::array<Floats, fields> widen(Index unit, Index count) const {
      fetch_ahead(values + unit, ahead);
      return {widened(values + unit, count)};
    }

    static constexpr float scale = 1;
    const T* values;
    Index ahead;
  };
  [[gnu::always_inline]] Block block(Index column, Index /*number*/) const {
    return {values + column * units, lookahead_columns * units * size_of<T>};
  }

  const T* values;
  Index units;
};

/// Unsigned levels, the low bits of a byte first, with a scale and a zero point for each block.
template <int Bits>
struct BlockWeights {
  static constexpr Index fields = 8 / Bits;

  struct Block {
    [[gnu::always_inline]] std::array<Floats, fields> widen(Index unit, Index count) const {
      Words levels = widened(bytes + unit, count);
      std::array<Floats, fields> weights;
#pragma GCC unroll 4
      for (Index field = 0; field < fields; ++field, levels >>= Bits)
        weights[field] =
            floats_of(field + 1 < fields ? levels & ((1U << Bits) - 1) : levels) - zero;
      return weights;
    }

    const std::uint8_t* bytes;
    float scale;
    float zero;
  };
  [[gnu::always_inline]] Block block(Index column, Index number) const {
    const std::uint8_t* const first = bytes + (column * blocks + number) * units;
    fetch_ahead(first, lookahead_columns * blocks * units);
    return {first, scales(column, number), zeros(column, number)};
  }

  const std::uint8_t* bytes;
  Index blocks;
  Index units;
  GemmMatrix<const float> scales;
  GemmMatrix<const float> zeros;
};

}  // namespace weft::detail::inline WEFT_ABI::quantized
