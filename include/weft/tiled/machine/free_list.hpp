#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include <weft/tiled/machine/code.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

/// The unused parts of one SRAM. Offsets are multiples of sram_alignment.
class FreeList {
 public:
  explicit FreeList(Index bytes) : gaps_{{0, bytes / sram_alignment * sram_alignment}} {}

  /// From the smallest gap that will do.
  std::optional<Index> take(Index bytes) {
    if (bytes == 0) return 0;
    Gap* best = nullptr;
    for (Gap& gap : gaps_) {
      if (gap.size() >= bytes && (best == nullptr || gap.size() < best->size())) best = &gap;
    }
    if (best == nullptr) return std::nullopt;
    const Index offset = best->begin;
    best->begin += round_up(bytes, sram_alignment);
    if (best->size() == 0) gaps_.erase(gaps_.begin() + (best - gaps_.data()));
    return offset;
  }

  void give_back(Index offset, Index bytes) {
    if (bytes == 0) return;
    Gap freed{offset, offset + round_up(bytes, sram_alignment)};
    auto next = std::partition_point(gaps_.begin(), gaps_.end(),
                                     [&](const Gap& gap) { return gap.end < offset; });
    while (next != gaps_.end() && next->begin <= freed.end) {
      freed = {std::min(freed.begin, next->begin), std::max(freed.end, next->end)};
      next = gaps_.erase(next);
    }
    gaps_.insert(next, freed);
  }

  Index free_bytes() const {
    Index total = 0;
    for (const Gap& gap : gaps_) total += gap.size();
    return total;
  }

  Index largest_gap() const {
    Index largest = 0;
    for (const Gap& gap : gaps_) largest = std::max(largest, gap.size());
    return largest;
  }

 private:
  struct Gap {
    Index size() const { return end - begin; }
    Index begin;
    Index end;
  };

  std::vector<Gap> gaps_;  // In order, and never touching.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
