#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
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

/// Writes each quantile of each row, a quantile after another. A row with a NaN gives NaN, unless
/// those are skipped, and so does one without values.
template <std::floating_point T>
void quantiles_of_rows(const T* values, Index rows, Index length, std::span<const double> fractions,
                       bool skips_nan, T* results) {
  using K = KeyOf<T>;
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
    const auto place = [&](double fraction) { return fraction * static_cast<double>(count - 1); };
    if (has_answer) {
      for (Index k = 0; k < wanted; ++k) {
        ranks[2 * k] = static_cast<Index>(place(rising[k]));
        ranks[2 * k + 1] = std::min(ranks[2 * k] + 1, count - 1);
        if (k > 0 && ranks[2 * k] < ranks[2 * k - 1]) ranks[2 * k] = ranks[2 * k - 1];
      }
      Quicksort<K>::select(keys, length, {ranks, 2 * fractions.size()});
    }
    for (Index k = 0; k < wanted; ++k) {
      const auto low = static_cast<Index>(place(fractions[k]));
      results[k * rows + row] = has_answer
                                    ? between(value_of_key<T>(keys[low]),
                                              value_of_key<T>(keys[std::min(low + 1, count - 1)]),
                                              place(fractions[k]) - static_cast<double>(low))
                                    : std::numeric_limits<T>::quiet_NaN();
    }
  };
  for_each_sorted_line(Lines({rows, length}, 1), sort_cycles_per_key / 4, words, find);
}

}  // namespace weft::detail::inline WEFT_ISA
