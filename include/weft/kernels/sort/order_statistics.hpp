#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include <weft/kernels/sort/sort_lines.hpp>

// Selection along lines, in time that grows with their length alone.
namespace weft::detail::inline WEFT_ISA {

/// The point that lies `fraction` of the way from `low` to `high`. It is exact at both ends.
template <std::floating_point T>
T between(T low, T high, double fraction) {
  if (fraction == 0 || low == high) return low;
  const double gap = static_cast<double>(high) - low;
  if (!std::isfinite(gap)) return static_cast<T>(low * (1 - fraction) + high * fraction);
  return static_cast<T>(fraction < 0.5 ? low + gap * fraction : high - gap * (1 - fraction));
}

/// The ranks of the two values that a quantile of `count` lies between, and the higher's share.
struct QuantilePlace {
  QuantilePlace(double fraction, Index count)
      : share(fraction * static_cast<double>(count - 1)),
        low(static_cast<Index>(share)),
        high(std::min(low + 1, count - 1)) {
    share -= static_cast<double>(low);
  }

  template <std::floating_point T>
  T value_among(const KeyOf<T>* sorted, Index stride) const {
    return between(value_of_key<T>(sorted[low * stride]), value_of_key<T>(sorted[high * stride]),
                   share);
  }

  double share;
  Index low;
  Index high;
};

/// `quantiles_of_rows` for rows that are sorted side by side, each down a column.
template <std::floating_point T>
void quantiles_of_short_rows(const T* values, const LineGroups& groups,
                             std::span<const double> fractions, bool skips_nan, T* results) {
  using K = KeyOf<T>;
  const Index rows = groups.lines.count(), length = groups.lines.length, width = groups.size;
  const double cycles = sort_cycles_per_key * static_cast<double>(rows * length);
  parallel_for(groups.count(), cycles, [&](Index first, Index last) {
    const OffStackArray<T> copy(width * length);
    const OffStackArray<K> keys(width * length);
    std::fill_n(copy.data(), width * length, T{});
    for (Index group = first; group < last; ++group) {
      const auto [start, used] = groups.find(group);
      copy_tile({reinterpret_cast<std::byte*>(copy.data()), size_of<T>, width * size_of<T>},
                groups.cursor_at(values + start), used, length, size_of<T>);
      read_keys(keys.data(), copy.data(), width * length, 1, 0);
      sort_columns(keys.data(), length, width);
      T* to = results + start / length;
      for (const double fraction : fractions) {
        const QuantilePlace in_whole_row(fraction, length);
        for (Index row = 0; row < used; ++row) {
          const K* const sorted = keys.data() + row;
          Index count = length;
          while (count > 0 && sorted[(count - 1) * width] == highest_key<K>) --count;
          to[row] = count == length ? in_whole_row.value_among<T>(sorted, width)
                    : skips_nan && count > 0
                        ? QuantilePlace(fraction, count).value_among<T>(sorted, width)
                        : std::numeric_limits<T>::quiet_NaN();
        }
        to += rows;
      }
    }
  });
}

/// Writes each quantile of each row, a quantile after another. A row with a NaN gives NaN, unless
/// those are skipped, and so does one without values.
template <std::floating_point T>
void quantiles_of_rows(const T* values, Index rows, Index length, std::span<const double> fractions,
                       bool skips_nan, T* results) {
  using K = KeyOf<T>;
  const Lines lines({rows, length}, 1);
  if (rows > 1 && length > 0) {
    if (const LineGroups groups(lines, register_lanes<K>); groups.are_columns)
      return quantiles_of_short_rows(values, groups, fractions, skips_nan, results);
  }
  std::vector<double> rising(fractions.begin(), fractions.end());
  std::ranges::sort(rising);
  const Index wanted = std::ssize(fractions);
  const Index words = 2 * wanted + ceil_div(length * size_of<K>, size_of<std::int64_t>);
  const auto find = [&](Index row, std::int64_t* scratch) {
    auto* const ranks = reinterpret_cast<Index*>(scratch);
    K* const keys = reinterpret_cast<K*>(scratch + 2 * wanted);
    read_keys(keys, values + row * length, length, 1, 0);
    K nans = 0;
    Index count = length;
    for (Index start = 0; start < length; start += 1024, count -= std::exchange(nans, 0)) {
      in_blocks(std::min<Index>(1024, length - start),
                [&](Index i) { nans += keys[start + i] == highest_key<K> ? 1 : 0; });
    }
    const bool has_answer = count > 0 && (skips_nan || count == length);
    if (has_answer) {
      for (Index k = 0; k < wanted; ++k) {
        const QuantilePlace place(rising[k], count);
        ranks[2 * k] = k > 0 ? std::max(place.low, ranks[2 * k - 1]) : place.low;
        ranks[2 * k + 1] = place.high;
      }
      Quicksort<K>::select(keys, length, {ranks, 2 * fractions.size()});
    }
    for (Index k = 0; k < wanted; ++k) {
      results[k * rows + row] = has_answer
                                    ? QuantilePlace(fractions[k], count).value_among<T>(keys, 1)
                                    : std::numeric_limits<T>::quiet_NaN();
    }
  };
  for_each_sorted_line(lines, sort_cycles_per_key / 4, words, find);
}

}  // namespace weft::detail::inline WEFT_ISA
