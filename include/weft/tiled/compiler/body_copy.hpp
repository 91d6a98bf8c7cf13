#pragma once

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// A copy of the body of a long scan. Such a scan is a loop: no layer and no early load reaches
/// further than the next step, so that a few steps show what all of them cost.
struct BodyCopy {
  bool precedes(const BodyCopy& other) const { return number > 0 && number + 1 == other.number; }

  Index number = 0;   // They rise through the program. Outside long scans it is 0.
  Index repeats = 1;  // How many steps it stands for.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
