#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <mutex>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/core/dtype.hpp>
#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Answers `search_sorted` from a table of all the integers in its range, if the values outnumber
/// those and the sorted ones. Returns whether it did.
template <bool Right, std::integral T>
bool look_up_places(std::span<const T> sorted, std::span<const T> values, std::int64_t* places) {
  constexpr std::size_t largest_table = 1U << 20U;
  const std::size_t most = std::min(values.size(), largest_table);
  if (sorted.empty() || sorted.size() > most) return false;
  const T low = sorted.front(), high = sorted.back();
  const auto distance_from = [](T start, T x) {
    return static_cast<std::uint64_t>(x) - static_cast<std::uint64_t>(start);
  };
  if (high < low || distance_from(low, high) >= most) return false;
  // The first entry is for all values below the range, and the last for all above.
  const std::uint64_t span = distance_from(low, high) + 1;
  std::vector<std::int32_t> table(span + 2);
  // A vector that is not sorted after all must not reach outside the table.
  for (const T entry : sorted)
    ++table[distance_from(low, std::clamp(entry, low, high)) + (Right ? 1 : 2)];
  std::partial_sum(table.begin(), table.end(), table.begin());
  const auto look_up = [=, entries = table.data()](Index first, Index last) {
    // Copies, which no store can change.
    const T lowest = low;
    const std::uint64_t beyond = span;
    for (Index i = first; i < last; ++i) {
      const T x = values[i];
      const std::uint64_t entry = std::min(distance_from(lowest, x), beyond) + 1;
      places[i] = entries[entry & -std::uint64_t{x >= lowest}];
    }
  };
  constexpr double cycles_per_value = 2;
  parallel_for(std::ssize(values), cycles_per_value * static_cast<double>(values.size()), look_up);
  return true;
}

/// For each value, how many of the `sorted` ones are below it, or with `Right` not above it. NaN is
/// above all else.
template <bool Right, Element T>
void search_sorted(std::span<const T> sorted, std::span<const T> values, std::int64_t* places) {
  if constexpr (std::integral<T>) {
    if (look_up_places<Right>(sorted, values, places)) return;
  }
  const auto is_number = [](T x) { return x == x; };
  const Index numbers = std::ranges::partition_point(sorted, is_number) - sorted.begin();
  const auto passes = [](T entry, T value) { return Right ? entry <= value : entry < value; };
  // The searches of a group take their steps together, so that their loads wait together.
  constexpr Index group = 16;
  const auto search_group = [&](Index start, Index from, Index among) {
    const Index used = std::min(group, std::ssize(values) - start);
    std::array<T, group> sought{};
    std::copy_n(values.data() + start, used, sought.data());
    const T* const entries = sorted.data() + from;
    std::array<Index, group> at{};
    for (Index left = among; left > 1; left -= left / 2) {
      const T* const middle = entries + left / 2 - 1;
#pragma GCC unroll 16
      for (Index k = 0; k < group; ++k)
        at[k] += left / 2 & -Index{passes(middle[at[k]], sought[k])};
    }
    for (Index k = 0; k < used; ++k) {
      const Index among_numbers = from + at[k] + (among > 0 && passes(entries[at[k]], sought[k]));
      places[start + k] = is_number(sought[k]) ? among_numbers
                          : Right              ? std::ssize(sorted)
                                               : numbers;
    }
  };
  const auto place_of = [&](T value) -> Index {
    const auto is_passed = [&](T entry) { return passes(entry, value); };
    return std::ranges::partition_point(sorted.first(numbers), is_passed) - sorted.begin();
  };
  // Values that rise or fall, as positions do, are sought between the ends of their stretch.
  constexpr Index stretch = 16 * group;
  const auto search = [&](Index first, Index last) {
    for (Index start = first * stretch; start < last * stretch; start += stretch) {
      const auto sought = values.subspan(start, std::min(stretch, std::ssize(values) - start));
      const T low = std::min(sought.front(), sought.back());
      const T high = std::max(sought.front(), sought.back());
      const bool is_bounded =
          std::ranges::all_of(sought, [&](T x) { return x >= low && x <= high; });
      const Index from = is_bounded ? place_of(low) : 0;
      const Index among = (is_bounded ? place_of(high) : numbers) - from;
      for (Index k = 0; k < std::ssize(sought); k += group) search_group(start + k, from, among);
    }
  };
  constexpr double cycles_per_value = 40;
  parallel_for(ceil_div(std::ssize(values), stretch),
               cycles_per_value * static_cast<double>(values.size()), search);
}

/// The same in the order that `sort` gives complex numbers.
template <bool Right, Element T>
  requires Complex<T>
void search_sorted(std::span<const T> sorted, std::span<const T> values, std::int64_t* places) {
  const auto key = [](T z) {
    const auto part = [](auto x) { return std::pair(x != x, x != x ? 0 : x); };
    return std::tuple(z != z, part(z.real()), part(z.imag()));
  };
  for (const T value : values) {
    const auto passes = [&](T entry) {
      return Right ? key(entry) <= key(value) : key(entry) < key(value);
    };
    *places++ = std::ranges::partition_point(sorted, passes) - sorted.begin();
  }
}

/// Counts the values from each of two or more rising edges up to the next. The last bin has its
/// upper edge too.
template <std::floating_point T>
void count_between(std::span<const T> edges, std::span<const T> values, std::int64_t* counts) {
  const Index bins = std::ssize(edges) - 1;
  const T low = edges.front(), high = edges.back();
  const double bins_per_unit = static_cast<double>(bins) / (static_cast<double>(high) - low);
  std::fill_n(counts, bins, 0);
  std::mutex adding;
  const auto count = [&](Index first, Index last) {
    std::vector<std::int64_t> own(static_cast<std::size_t>(bins));
    for (Index i = first; i < last; ++i) {
      const T value = values[i];
      if (!(value >= low && value <= high)) continue;
      // Edges are mostly even, and then this guess is mostly right.
      const double guess = (static_cast<double>(value) - low) * bins_per_unit;
      Index bin = guess < static_cast<double>(bins) ? static_cast<Index>(guess) : bins - 1;
      if (value < edges[bin] || value >= edges[bin + 1]) [[unlikely]]
        bin = std::ranges::upper_bound(edges.first(bins), value) - edges.begin() - 1;
      ++own[bin];
    }
    const std::scoped_lock turn(adding);
    for (Index bin = 0; bin < bins; ++bin) counts[bin] += own[bin];
  };
  constexpr double cycles_per_value = 4;
  parallel_for(std::ssize(values), cycles_per_value * static_cast<double>(values.size()), count);
}

inline Index count_true(std::span<const bool> mask) {
  Index count = 0;
  for (Index start = 0; start < std::ssize(mask); start += 128) {
    unsigned char few = 0;
    const auto* const bytes = reinterpret_cast<const unsigned char*>(mask.data() + start);
    in_blocks(std::min<Index>(128, std::ssize(mask) - start), [&](Index i) { few += bytes[i]; });
    count += few;
  }
  return count;
}

/// `places` has room for exactly those at which the mask is true.
inline void find_true(std::span<const bool> mask, std::span<std::int64_t> places) {
  // Each place is written, and only a true one moves on, so nothing branches on the mask.
  std::int64_t* next = places.data();
  const std::int64_t* const end = next + places.size();
  Index i = 0;
  for (; end - next >= 8; i += 8) {
    if (load_lanes<std::uint64_t>(&mask[i]) == 0) continue;
#pragma GCC unroll 8
    for (Index k = i; k < i + 8; ++k) {
      *next = k;
      next += static_cast<Index>(mask[k]);
    }
  }
  for (; next != end; ++i) {
    if (mask[i]) *next++ = i;
  }
}

}  // namespace weft::detail::inline WEFT_ISA
