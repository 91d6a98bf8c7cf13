#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/copy/words.hpp>
#include <weft/kernels/lane_vector.hpp>

// Copies in which each vector of the target is a permutation of a few vectors of the source, its
// windows: a reversal, pixels mirrored, repeated or reordered, small matrices transposed.
// The permutation is data, so one loop serves them all.
namespace weft::detail::inline WEFT_ISA::tile {

// The widest vectors of bytes, and of words, that one instruction permutes. SSE2 has none.
#if defined(__SSSE3__) || defined(__aarch64__)
inline constexpr bool can_permute = true;
#else
inline constexpr bool can_permute = false;
#endif
using PermutedBytes = LaneVector<std::uint8_t, widest_for_bytes>;
using PermutedWords =
    std::conditional_t<widest == narrowest, PermutedBytes, LaneVector<std::uint32_t, widest / 4>>;

inline constexpr Index most_windows = 4;

/// The lanes at these positions, which lie in the first `most_windows` and wrap around. Clang lacks
/// GCC's function for that.
template <class V>
[[gnu::always_inline]] inline V look_up(V values, V at) {
#if !defined(__clang__)
  return __builtin_shuffle(values, at);
#elif defined(__aarch64__)
  return vqtbl1q_u8(values, at % narrowest);
#else
  using Register = LaneVector<long long, size_of<V> / 8>;
  const auto from = reinterpret_cast<Register>(values), places = reinterpret_cast<Register>(at);
  if constexpr (size_of<V> == narrowest) {
    return reinterpret_cast<V>(_mm_shuffle_epi8(from, places));
  } else if constexpr (size_of<V> == 2 * narrowest) {
    return reinterpret_cast<V>(_mm256_permutevar8x32_epi32(from, places));
  } else if constexpr (sizeof(LaneOf<V>) > 1) {
    return reinterpret_cast<V>(_mm512_permutexvar_epi32(places, from));
  } else {
    return reinterpret_cast<V>(_mm512_permutexvar_epi8(places, from));
  }
#endif
}

template <class V, Index... I>
constexpr V lane_numbers(std::integer_sequence<Index, I...> /*all*/) {
  return V{I...};
}

/// Lines of items, which follow each other in the target. A vector holds a `group` of them.
template <class V>
struct Permutation {
  V sources;  // For each lane, counting through all the windows.
  Index lines;
  Index items;
  Index group;
  Index item_bytes;
  std::array<const std::byte*, most_windows> windows;  // Of the first group.
  std::array<Index, most_windows> steps;               // Of each window, from item to item.
  Index last_shift;  // The lanes by which the last window overlaps the one before.
};

/// Writes one vector of each group, the first to `to`.
template <class V, Index Windows>
[[gnu::noinline]] void permute_groups(std::byte* to, Index to_line_step, Index from_line_step,
                                      const Permutation<V>& permutation) {
  const Permutation<V> p = permutation;  // Or every store would seem to change it.
  const V in_last = p.sources + static_cast<LaneOf<V>>(p.last_shift);
  const auto move = [&](Index line, Index item) __attribute__((always_inline)) {
    V result{};
#pragma GCC unroll 4
    for (Index k = 0; k < Windows; ++k) {
      const V window = load_lanes<V>(p.windows[k] + line * from_line_step + item * p.steps[k]);
      const V found = look_up(window, k + 1 < Windows ? p.sources : in_last);
      const auto start = static_cast<LaneOf<V>>(k * width_of<V>);
      result = p.sources >= start ? found : result;
    }
    store_lanes(to + line * to_line_step + item * p.item_bytes, result);
  };
  for (Index line = 0; line < p.lines; ++line) {
    const Index last = p.items - p.group;
    for (Index item = 0; item < last; item += p.group) move(line, item);
    move(line, last);
  }
}

/// For one window, two and so on.
template <class V>
inline constexpr std::array permuting_loops{&permute_groups<V, 1>, &permute_groups<V, 2>,
                                            &permute_groups<V, 3>, &permute_groups<V, 4>};

/// Does as much of a copy into unit-stride rows as is faster this way, and leaves the rest in it.
/// An item is an element; or a row, if those are short and the target has no gaps between them.
/// Such a row may be made of `parts`, each of the copy's columns, at these offsets in the source.
template <class V>
[[gnu::noinline]] void permute_items(TileCopy& copy, std::span<const Index> parts) {
  using Lane = LaneOf<V>;
  constexpr Index bytes = size_of<V>, unit = size_of<Lane>;
  const bool joins = parts.size() > 1 ||
                     (copy.to_row_step == copy.columns * copy.size && copy.to_row_step <= bytes);
  Index& items = joins ? copy.rows : copy.columns;
  const Index step = joins ? copy.from_row_step : copy.from_column_step;
  const Index cells = joins ? copy.columns : 1;
  const Index part_bytes = cells * copy.size, item_bytes = std::ssize(parts) * part_bytes;
  const Index group = std::max<Index>(bytes / item_bytes, 1), vectors = ceil_div(item_bytes, bytes);
  const Index down = (group - 1) * step, across = (cells - 1) * copy.from_column_step;
  // Columns that lie far apart each have a window of their own.
  const bool are_planes = magnitude(across) >= cells * bytes / 2;
  const auto [nearest, farthest] = std::ranges::minmax(parts);
  const Index span =
      magnitude(down) + farthest - nearest + (are_planes ? 0 : magnitude(across)) + copy.size;
  const Index windows = are_planes ? cells : ceil_div(span, bytes);
  const bool are_runs = across == part_bytes - copy.size;
  const Index moves_otherwise = group * std::ssize(parts) * std::min(are_runs ? 2 : cells, cells);
  if (step == 0 || (are_planes && span > bytes) || windows > most_windows ||
      2 * windows * vectors > moves_otherwise ||
      vectors * width_of<V> > std::numeric_limits<Lane>::max())
    return;

  // A vector may reach beyond its group, and so must stop some items before the end.
  const Index overrun = std::max<Index>(bytes - span, 0);
  const Index spared =
      std::max<Index>(ceil_div(overrun, magnitude(step)), group * item_bytes < bytes);
  if (items - spared < group) return;
  const Index lowest = nearest + std::min<Index>(down, 0) +
                       (are_planes ? 0 : std::min<Index>(across, 0)) - (step < 0 ? overrun : 0);
  const Index shift = are_planes ? 0 : windows * bytes - span - overrun;
  Permutation<V> p{{}, joins ? 1 : copy.rows, items - spared, group, item_bytes, {},
                   {}, shift / unit};
  p.steps.fill(step);
  for (Index k = 0; k < windows; ++k) {
    p.windows[k] = copy.from + (lowest + k * (are_planes ? copy.from_column_step : bytes) -
                                (k + 1 == windows ? shift : 0));
  }

  for (Index vector = 0; vector < vectors; ++vector) {
    const Index start = std::clamp<Index>(item_bytes - bytes, 0, vector * bytes);
    // Long division of each lane's position: by items, and what is left by parts and by elements.
    const auto skipped = static_cast<Lane>(start / unit),
               first = static_cast<Lane>((parts[0] - lowest) / unit);
    V rest = lane_numbers<V>(Positions<width_of<V>>{}) + skipped, sources = V{} + first;
    const auto skip = [&](Index size, Index distance) __attribute__((always_inline)) {
      const auto units = static_cast<Lane>(size / unit),
                 further = static_cast<Lane>(distance / unit);
      sources = rest >= units ? sources + further : sources;
      rest = rest >= units ? rest - units : rest;
    };
    const auto divide = [&](Index most, Index size, Index distance) __attribute__((always_inline)) {
      for (auto n = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(most))); n > 0;
           n /= 2)
        skip(n * size, n * distance);
    };
    divide(group - 1, item_bytes, step);
    for (std::size_t k = 1; k < parts.size(); ++k) skip(part_bytes, parts[k] - parts[k - 1]);
    divide(cells - 1, copy.size, are_planes ? bytes : copy.from_column_step);
    p.sources = sources + rest;
    permuting_loops<V>[windows - 1](copy.to + start, copy.to_row_step, copy.from_row_step, p);
  }
  copy.to += p.items * item_bytes;
  copy.from += p.items * step;
  items = spared;
}

inline constexpr std::array<Index, 1> one_part{};

[[gnu::always_inline]] inline void copy_permuted(TileCopy& copy,
                                                 std::span<const Index> parts = one_part) {
  if constexpr (can_permute) {
    copy.size < 4 ? permute_items<PermutedBytes>(copy, parts)
                  : permute_items<PermutedWords>(copy, parts);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::tile
