#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <weft/tiled/machine/free_list.hpp>
#include <weft/tiled/machine/lifetimes.hpp>
#include <weft/tiled/machine/machine.hpp>
#include <weft/tiled/machine/overflow.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

inline Overflow overflow_at(const Code& code, Core core, Index phase, Index needed_bytes) {
  std::map<Id, Index> bytes_of;
  for (const MemoryBlock& block : code.blocks) {
    if (block.core == core && block.first_phase <= phase && phase <= block.last_phase)
      bytes_of[block.tensor] += code.bytes(block);
  }
  Overflow overflow{core, step_of(phase), code.steps[step_of(phase)].name, {}, needed_bytes};
  for (const auto& [tensor, bytes] : bytes_of)
    overflow.live.push_back({code.tensors[tensor].name, bytes});
  return overflow;
}

// It allocates as if SRAM had no end, so that an error can say how much would be enough.
WEFT_COMPILED void allocate_sram(Code& code) {
  constexpr Index endless = std::numeric_limits<Index>::max();
  Lifetimes lifetimes(code);
  std::vector<FreeList> free(code.chip.cores(), FreeList(endless));
  Index highest = 0;
  std::pair<Core, Index> fullest;
  for (Index phase = 0; phase < std::ssize(lifetimes.born); ++phase) {
    // Those that die together end up side by side, and leave one large gap.
    std::sort(lifetimes.born[phase].begin(), lifetimes.born[phase].end(), [&](Id a, Id b) {
      return std::pair(code.blocks[b].last_phase, a) < std::pair(code.blocks[a].last_phase, b);
    });
    for (const Id id : lifetimes.born[phase]) {
      MemoryBlock& block = code.blocks[id];
      if (block.core == dram) continue;
      const std::optional<Index> offset = free[block.core].take(code.bytes(block));
      if (!offset) fail("core ", block.core, " would need more than 2^63 bytes of SRAM");
      block.offset = *offset;
      if (block.offset + code.bytes(block) > highest) {
        highest = block.offset + code.bytes(block);
        fullest = {block.core, phase};
      }
    }
    for (const Id id : lifetimes.dying[phase]) {
      const MemoryBlock& block = code.blocks[id];
      if (block.core != dram) free[block.core].give_back(block.offset, code.bytes(block));
    }
  }
  if (highest > code.chip.sram_bytes) {
    refuse(overflow_at(code, fullest.first, fullest.second, highest), code.chip,
           "smaller slices, or more cores to spread them over");
  }
}

}  // namespace weft::detail::inline WEFT_ABI::manycore
