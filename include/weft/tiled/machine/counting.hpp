#pragma once

#include <cmath>

#include <weft/core/error.hpp>
#include <weft/core/isa.hpp>

// Cycles and bytes are added up as doubles, which cannot overflow.
namespace weft::detail::inline WEFT_ABI::manycore {

inline double real(Index count) { return static_cast<double>(count); }

/// Rounds up.
inline Index whole(double count) {
  if (!(count <= 0x1p60)) fail("the program would take more than 2^60 cycles or bytes");
  return static_cast<Index>(std::ceil(count));
}

}  // namespace weft::detail::inline WEFT_ABI::manycore
