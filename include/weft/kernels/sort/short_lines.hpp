#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/sort/keys.hpp>
#include <weft/kernels/threads.hpp>

// A short line is ranked by counting, for each key, those that go before it. Each lane works on a
// line of its own.
namespace weft::detail::inline WEFT_ISA {

/// Counting takes the square of the length, shared among the lanes.
template <SortKey K>
inline constexpr Index longest_counted = std::min<Index>(4 * register_lanes<K>, 24);

template <SortKey K>
using LinesInLanes = std::array<std::array<K, register_lanes<K>>, longest_counted<K>>;

/// Of equal keys, the earlier has the lower rank.
template <SortKey K>
[[gnu::noinline]] void count_ranks(LinesInLanes<K>& ranks, const LinesInLanes<K>& keys,
                                   Index length) {
  using V = LaneVector<K>;
  for (Index i = 0; i < length; ++i) {
    const V key = load_lanes<V>(&keys[i]);
    V rank = V{} + static_cast<K>(i);
    // A true comparison is minus one.
    for (Index j = 0; j < i; ++j) {
      const V overtakes = key < load_lanes<V>(&keys[j]);
      rank += overtakes;
      store_lanes(&ranks[j], load_lanes<V>(&ranks[j]) - overtakes);
    }
    store_lanes(&ranks[i], rank);
  }
}

/// The positions of the first `count` values of each sorted line.
template <Element T>
void order_short_lines(const T* values, const Lines& lines, Index count, bool descending,
                       std::int64_t* positions) {
  using K = KeyOf<T>;
  constexpr double cycles_per_key = 6;
  const double cycles = cycles_per_key * static_cast<double>(lines.count() * lines.length);
  parallel_for(lines.count(), cycles, [&](Index first, Index last) {
    const Index length = lines.length, stride = lines.inner;
    const K flip = descending ? -1 : 0;
    LinesInLanes<K> keys{}, ranks;
    std::array<std::int64_t*, register_lanes<K>> to;
    Index slab = first / stride, column = first % stride;
    for (; first < last; first += register_lanes<K>) {
      const Index used = std::min(register_lanes<K>, last - first);
      for (Index lane = 0; lane < used; ++lane) {
        const T* const from = values + slab * length * stride + column;
        to[lane] = positions + slab * count * stride + column;
        for (Index i = 0; i < length; ++i) keys[i][lane] = key_of(from[i * stride]) ^ flip;
        if (++column < stride) continue;
        column = 0;
        ++slab;
      }
      count_ranks<K>(ranks, keys, length);
      for (Index lane = 0; lane < used; ++lane) {
        std::array<Index, longest_counted<K>> order;
        for (Index i = 0; i < length; ++i) order[ranks[i][lane]] = i;
        for (Index i = 0; i < count; ++i) to[lane][i * stride] = order[i];
      }
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
