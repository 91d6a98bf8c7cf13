#pragma once

#include <algorithm>
#include <vector>

#include <weft/tiled/machine/code.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

/// For each phase, the blocks that start to live in it and those that die after it.
struct Lifetimes {
  explicit Lifetimes(const Code& code) : born(2 * code.steps.size()), dying(born.size()) {
    if (born.empty()) return;
    const Index last = std::ssize(born) - 1;
    for (Id id = 0; id < code.blocks.size(); ++id) {
      const MemoryBlock& block = code.blocks[id];
      born[std::clamp<Index>(block.first_phase, 0, last)].push_back(id);
      dying[std::clamp<Index>(block.last_phase, 0, last)].push_back(id);
    }
  }

  std::vector<std::vector<Id>> born;
  std::vector<std::vector<Id>> dying;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
