#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/sort/keys.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The pairs of positions that Batcher's odd-even merge sort orders, among `count`.
template <std::invocable<Index, Index> Compare>
[[gnu::always_inline]] constexpr void for_each_comparison(Index count, const Compare& compare) {
  for (Index run = 1; run < count; run *= 2) {
    for (Index gap = run; gap > 0; gap /= 2) {
      for (Index first = gap == run ? 0 : gap; first + gap < count; first += 2 * gap) {
        if ((first ^ (first + gap)) >= 2 * run) continue;
        for (Index i = first; i < first + gap && i + gap < count; ++i) compare(i, i + gap);
      }
    }
  }
}

template <VectorOfLanes V>
[[gnu::always_inline]] inline void order_keys(V& low, V& high) {
  const V a = low, b = high;
  if constexpr (has_lane_minimum<LaneOf<V>>) {
    low = a < b ? a : b;
    high = a > b ? a : b;
  } else {
    const V exchange = (a ^ b) & (a > b);
    low = a ^ exchange;
    high = b ^ exchange;
  }
}

/// Sorts each column of a matrix whose rows are whole registers.
template <SortKey K>
[[gnu::noinline]] void sort_columns(K* keys, Index rows, Index columns) {
  for_each_comparison(rows, [=](Index i, Index j) __attribute__((always_inline)) {
    K *const upper = keys + i * columns, *const lower = keys + j * columns;
    for (Index at = 0; at < columns; at += register_lanes<K>) {
      auto low = load_lanes<LaneVector<K>>(upper + at),
           high = load_lanes<LaneVector<K>>(lower + at);
      order_keys(low, high);
      store_lanes(upper + at, low);
      store_lanes(lower + at, high);
    }
  });
}

/// Batcher's networks on `Rows` registers. Keys are ranked down the columns, so that most
/// comparisons are between whole registers, and are transposed once at the end.
template <SortKey K, Index Rows>
class SortingNetwork {
 public:
  /// Sorts exactly Rows * register_lanes<K> keys.
  [[gnu::noinline]] static void sort(K* keys) {
    Matrix rows;
#pragma GCC unroll 16
    for (Index i = 0; i < Rows; ++i) rows[i] = load_lanes<V>(keys + i * width);
#pragma GCC unroll 64
    for (Index i = 0; i < column_sort.count; ++i)
      order_keys(rows[column_sort.pairs[i][0]], rows[column_sort.pairs[i][1]]);
    merge_columns<1>(rows);
    transpose<Rows>(rows);
#pragma GCC unroll 16
    for (Index i = 0; i < Rows; ++i) store_lanes(keys + i * width, rows[i]);
  }

 private:
  using V = LaneVector<K>;
  using Matrix = std::array<V, Rows>;
  static constexpr Index width = register_lanes<K>;

  static constexpr auto column_sort = [] {
    struct {
      std::array<std::array<Index, 2>, 4 * Rows> pairs{};
      Index count = 0;
    } network;
    for_each_comparison(Rows, [&](Index i, Index j) { network.pairs[network.count++] = {i, j}; });
    return network;
  }();

  template <Index Bits>
  static constexpr Index partner(Index lane) {
    return lane ^ Bits;
  }
  template <Index Bit>
  static constexpr Index second_where(Index lane) {
    return (lane & Bit) != 0 ? width + lane : lane;
  }

  /// A bitonic merge of sorted runs of `Columns` columns, in pairs, and so on up to one run.
  template <Index Columns>
  [[gnu::always_inline]] static void merge_columns(Matrix& rows) {
    if constexpr (Columns < width) {
#pragma GCC unroll 16
      for (Index i = 0; i < Rows / 2; ++i) {
        V& mirror = rows[Rows - 1 - i];
        V low = rows[i], high = pick_lanes<partner<2 * Columns - 1>>(mirror, mirror);
        order_keys(low, high);
        const V rest = pick_lanes<second_where<Columns>>(high, low);
        rows[i] = pick_lanes<second_where<Columns>>(low, high);
        mirror = pick_lanes<partner<2 * Columns - 1>>(rest, rest);
      }
      order_lanes<Columns / 2>(rows);
      order_rows<Rows / 2>(rows);
      merge_columns<2 * Columns>(rows);
    }
  }

  /// Orders lanes that are `Gap` apart, then half of that, and so on. Two registers share the work.
  template <Index Gap>
  [[gnu::always_inline]] static void order_lanes(Matrix& rows) {
    if constexpr (Gap > 0) {
#pragma GCC unroll 16
      for (Index i = 0; i < Rows; i += 2) {
        V low = pick_lanes<lane_of_pair<Gap, 0>>(rows[i], rows[i + 1]);
        V high = pick_lanes<lane_of_pair<Gap, Gap>>(rows[i], rows[i + 1]);
        order_keys(low, high);
        rows[i] = pick_lanes<lane_of_pair<Gap, 0>>(low, high);
        rows[i + 1] = pick_lanes<lane_of_pair<Gap, Gap>>(low, high);
      }
      order_lanes<Gap / 2>(rows);
    }
  }

  template <Index Gap, Index Side>
  static constexpr Index lane_of_pair(Index lane) {
    return (second_where<Gap>(lane) & ~Gap) | Side;
  }

  template <Index Gap>
  [[gnu::always_inline]] static void order_rows(Matrix& rows) {
    if constexpr (Gap > 0) {
#pragma GCC unroll 16
      for (Index i = 0; i < Rows / 2; ++i) {
        const Index row = i / Gap * 2 * Gap + i % Gap;
        order_keys(rows[row], rows[row + Gap]);
      }
      order_rows<Gap / 2>(rows);
    }
  }

  /// Each perfect shuffle rotates a key's address by one bit.
  template <Index Left>
  [[gnu::always_inline]] static void transpose(Matrix& rows) {
    if constexpr (Left > 1) {
      Matrix next;
#pragma GCC unroll 16
      for (Index i = 0; i < Rows / 2; ++i) {
        next[2 * i] = interleave_lanes<0>(rows[i], rows[Rows / 2 + i]);
        next[2 * i + 1] = interleave_lanes<1>(rows[i], rows[Rows / 2 + i]);
      }
      transpose<Left / 2>(next);
      rows = next;
    }
  }
};

template <SortKey K>
inline constexpr Index largest_network = 16 * register_lanes<K>;

/// The size of the smallest network for `count` keys.
template <SortKey K>
Index network_size(Index count) {
  const auto least = static_cast<std::size_t>(std::max(count, 2 * register_lanes<K>));
  return static_cast<Index>(std::bit_ceil(least));
}

/// `size` comes from network_size.
template <SortKey K>
void sort_by_network(K* keys, Index size) {
  switch (size / register_lanes<K>) {
    case 2:
      return SortingNetwork<K, 2>::sort(keys);
    case 4:
      return SortingNetwork<K, 4>::sort(keys);
    case 8:
      return SortingNetwork<K, 8>::sort(keys);
    default:
      return SortingNetwork<K, 16>::sort(keys);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
