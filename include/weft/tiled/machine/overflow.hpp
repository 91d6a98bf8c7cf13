#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <weft/tiled/machine/code.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

/// What one core would have to hold at once, but cannot.
struct Overflow {
  struct Part {
    std::string tensor;
    Index bytes;
  };

  Core core;
  Index step;
  std::string_view step_name;
  std::vector<Part> live;
  Index needed_bytes;
};

/// `remedy` says what would help, other than more SRAM.
[[noreturn]] inline void refuse(Overflow overflow, const Chip& chip, std::string_view remedy) {
  constexpr std::size_t most_listed = 8;
  std::sort(overflow.live.begin(), overflow.live.end(), [](const auto& a, const auto& b) {
    return std::tie(b.bytes, a.tensor) < std::tie(a.bytes, b.tensor);
  });
  std::string list;
  for (std::size_t k = 0; k < std::min(overflow.live.size(), most_listed); ++k) {
    list +=
        join(k > 0 ? ", " : "", overflow.live[k].tensor, " (", overflow.live[k].bytes, " bytes)");
  }
  if (overflow.live.size() > most_listed)
    list += join(" and ", overflow.live.size() - most_listed, " more");
  fail("out of SRAM on core ", overflow.core, " in step ", overflow.step, " (", overflow.step_name,
       "): it needs ", overflow.needed_bytes, " bytes and has ", chip.sram_bytes,
       ", a shortfall of ", overflow.needed_bytes - chip.sram_bytes, " bytes. Live tensors: ", list,
       ". What would help: sram_bytes of at least ", overflow.needed_bytes, ", or ", remedy);
}

}  // namespace weft::detail::inline WEFT_ABI::manycore
