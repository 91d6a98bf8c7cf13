#pragma once

#include <weft/tiled/machine/code.hpp>

// A core's flops per cycle on elements of some width.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Quantized elements carry a share of their scales, which does not make them a wider type.
inline bool fits_in_bits(double element_bytes, double bits) { return 8 * element_bytes < 2 * bits; }

/// A width without a rate of its own runs as the next wider one does.
inline double vector_rate(const Chip& chip, double element_bytes) {
  if (fits_in_bits(element_bytes, 8) && chip.vector_flops_per_cycle_8bit > 0)
    return chip.vector_flops_per_cycle_8bit;
  if (fits_in_bits(element_bytes, 16) && chip.vector_flops_per_cycle_16bit > 0)
    return chip.vector_flops_per_cycle_16bit;
  if (!fits_in_bits(element_bytes, 32) && chip.vector_flops_per_cycle_64bit > 0)
    return chip.vector_flops_per_cycle_64bit;
  return chip.flops_per_cycle;
}

/// Likewise, or 0 if the matrix unit takes no such elements.
inline double matrix_rate(const Chip& chip, double element_bytes) {
  if (fits_in_bits(element_bytes, 4) && chip.flops_per_cycle_4bit > 0)
    return chip.flops_per_cycle_4bit;
  if (fits_in_bits(element_bytes, 8) && chip.flops_per_cycle_8bit > 0)
    return chip.flops_per_cycle_8bit;
  if (fits_in_bits(element_bytes, 16) && chip.flops_per_cycle_16bit > 0)
    return chip.flops_per_cycle_16bit;
  return fits_in_bits(element_bytes, 32) ? chip.flops_per_cycle_32bit : 0;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
