#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/core/linkage.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/quantized/words.hpp>

// The right operand of an integer product, a byte for each weight, in the order that is read.
namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

#ifdef __ARM_NEON
inline constexpr Index panel_vectors = 4;
#else
inline constexpr Index panel_vectors = 2;
#endif
inline constexpr Index panel_width = panel_vectors * word_lanes;

}  // namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET

namespace weft::detail::inline WEFT_ABI::quantized {

/// A matrix is cut into panels of columns, padded with zeros. A panel starts with the int32 sum of
/// each column, and goes on as (steps, width, step). Its weights are signed.
struct Panels {
  Index count() const { return ceil_div(columns, width); }
  Index steps() const { return ceil_div(depth, step); }
  Index sums_bytes() const { return 4 * width; }
  Index bytes_each() const { return sums_bytes() + steps() * width * step; }

  Index depth;
  Index columns;
  Index width;
  Index step;
};

/// As the kernels of this processor read them.
WEFT_COMPILED Panels panels_of(Index depth, Index columns);

/// Unsigned weights lose 128.
WEFT_COMPILED void pack_weights(const GemmMatrix<const std::uint8_t>& weights, bool is_signed,
                                std::int8_t* to);

#ifdef WEFT_DEFINE_QUANTIZED

WEFT_COMPILED Panels panels_of(Index depth, Index columns) {
  return {depth, columns, panel_width, step_depth};
}

WEFT_COMPILED void pack_weights(const GemmMatrix<const std::uint8_t>& weights, bool is_signed,
                                std::int8_t* to) {
  const Panels panels = panels_of(weights.rows, weights.columns);
  const int flip = is_signed ? 0 : 128;
  for (Index first = 0; first < panels.columns; first += panel_width, to += panels.bytes_each()) {
    std::fill_n(to, panels.bytes_each(), 0);
    std::array<std::uint32_t, panel_width> sums{};
    const Index width = std::min(panel_width, panels.columns - first);
    for (Index k = 0; k < panels.depth; ++k) {
      std::int8_t* const step =
          to + panels.sums_bytes() + k / step_depth * panel_width * step_depth + k % step_depth;
      for (Index column = 0; column < width; ++column) {
        const auto weight = static_cast<std::int8_t>(weights(k, first + column) ^ flip);
        step[column * step_depth] = weight;
        sums[static_cast<std::size_t>(column)] += static_cast<std::uint32_t>(std::int32_t{weight});
      }
    }
    std::memcpy(to, sums.data(), sizeof sums);
  }
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::quantized
