#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <weft/kernels/lines.hpp>
#include <weft/kernels/sort/quicksort.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Sorts increasing positions by their keys, and keeps the order of those with equal keys.
///
/// A position and the leading bits of its key make one integer, so a plain sort is stable and moves
/// no pairs. Positions whose leading bits tie are then sorted again, by the bits that differ there.
template <SortKey K>
void order_by_keys(std::int64_t* __restrict positions, Index count, const K* __restrict keys) {
  using Word = std::uint64_t;
  if (count < 2) return;
  K least = highest_key<K>, greatest = lowest_key<K>;
  for (Index i = 0; i < count; ++i) {
    least = std::min(least, keys[positions[i]]);
    greatest = std::max(greatest, keys[positions[i]]);
  }
  if (least == greatest) return;
  const auto distance = [least](K key) {
    return static_cast<Word>(key) - static_cast<Word>(least);
  };
  const auto position_bits =
      static_cast<int>(std::bit_width(static_cast<Word>(positions[count - 1])));
  // The sign bit stays clear.
  const int dropped = std::max(0, position_bits + 1 - std::countl_zero(distance(greatest)));
  for (Index i = 0; i < count; ++i)
    positions[i] |=
        static_cast<std::int64_t>(distance(keys[positions[i]]) >> dropped << position_bits);

  Quicksort<std::int64_t>::sort(positions, count);

  const std::int64_t position_mask = (std::int64_t{1} << position_bits) - 1;
  if (dropped == 0) return in_blocks(count, [&](Index i) { positions[i] &= position_mask; });
  for (Index first = 0, last = 0; first < count; first = last) {
    const std::int64_t last_tie = positions[first] | position_mask;
    do {
      positions[last++] &= position_mask;
    } while (last < count && positions[last] <= last_tie);
    if (last - first > 1) order_by_keys(positions + first, last - first, keys);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
