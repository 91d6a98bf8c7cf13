#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include <weft/kernels/lines.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/sort/key_range.hpp>
#include <weft/kernels/sort/quicksort.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Sorts increasing positions by their keys, and keeps the order of those with equal keys.
///
/// A position and the leading bits of its key make one integer, so a plain sort is stable and moves
/// no pairs. Positions whose leading bits tie are then sorted again, by the bits that differ there.
template <SortKey K>
void order_by_keys(std::int64_t* __restrict positions, Index count, const K* __restrict keys,
                   KeyRange<K> range) {
  using Word = std::uint64_t;
  if (range.width() == 0) return;
  const auto position_bits =
      static_cast<int>(std::bit_width(static_cast<Word>(positions[count - 1])));
  // The sign bit stays clear.
  const int dropped = std::max(0, position_bits + 1 - std::countl_zero(range.width()));
  for (Index i = 0; i < count; ++i)
    positions[i] |=
        static_cast<std::int64_t>(range.distance(keys[positions[i]]) >> dropped << position_bits);

  Quicksort<std::int64_t>::sort(positions, count);

  const std::int64_t position_mask = (std::int64_t{1} << position_bits) - 1;
  if (dropped == 0) return in_blocks(count, [&](Index i) { positions[i] &= position_mask; });
  for (Index first = 0, last = 0; first < count; first = last) {
    const std::int64_t last_tie = positions[first] | position_mask;
    do {
      positions[last++] &= position_mask;
    } while (last < count && positions[last] <= last_tie);
    if (last - first == 1) continue;
    const auto tied_key = [&](Index i) { return keys[positions[first + i]]; };
    order_by_keys(positions + first, last - first, keys, KeyRange<K>::of(last - first, tied_key));
  }
}

/// Gives each key that the range holds its run of places, and deals the positions out to those.
template <SortKey K>
void order_by_counting(std::int64_t* __restrict positions, Index count, const K* __restrict keys,
                       KeyRange<K> range) {
  const auto runs = static_cast<Index>(range.width()) + 1;
  const OffStackArray<Index> memory(runs);
  Index* __restrict const next = memory.data();
  std::fill_n(next, runs, 0);
  for (Index i = 0; i < count; ++i) ++next[range.distance(keys[i])];
  for (Index run = 0, before = 0; run < runs; ++run) before += std::exchange(next[run], before);
  for (Index i = 0; i < count; ++i) positions[next[range.distance(keys[i])]++] = i;
}

/// The positions of at least one key, in their stable order.
template <SortKey K>
[[gnu::noinline]] void stable_order(std::int64_t* __restrict positions, Index count,
                                    const K* __restrict keys) {
  const auto range = KeyRange<K>::of(count, [&](Index i) { return keys[i]; });
  // Counters must stay in a near cache, and be no more work than the keys.
  constexpr Index most_counters = Index{1} << 16;
  if (std::cmp_less(range.width(), std::min(count, most_counters)))
    return order_by_counting(positions, count, keys, range);
  in_blocks(count, [&](Index i) { positions[i] = i; });
  order_by_keys(positions, count, keys, range);
}

}  // namespace weft::detail::inline WEFT_ISA
