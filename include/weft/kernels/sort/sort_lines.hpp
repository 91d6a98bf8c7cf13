#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/sort/lowest_keys.hpp>
#include <weft/kernels/sort/short_lines.hpp>

// Sorting and selection along an axis of row-major arrays. Equal values keep their order.
namespace weft::detail::inline WEFT_ISA {

/// Calls `body(line, scratch)` for each line, with `words` of scratch. A single line finds the
/// threads free.
inline void for_each_sorted_line(const Lines& lines, double cycles_per_key, Index words,
                                 FunctionRef<void(Index, std::int64_t*)> body) {
  const double cycles = cycles_per_key * static_cast<double>(lines.count() * lines.length);
  parallel_for(lines.count(), cycles, [&](Index first, Index last) {
    const OffStackArray<std::int64_t> scratch(words);
    for (Index line = first; line < last; ++line) body(line, scratch.data());
  });
}

/// `flip` is zero, or all ones to reverse the order.
template <Element T>
[[gnu::noinline]] void read_keys(KeyOf<T>* __restrict keys, const T* __restrict values, Index count,
                                 Index stride, KeyOf<T> flip) {
  if (stride == 1) return in_blocks(count, [&](Index i) { keys[i] = key_of(values[i]) ^ flip; });
  for (Index i = 0; i < count; ++i) keys[i] = key_of(values[i * stride]) ^ flip;
}

template <Element T>
[[gnu::noinline]] void write_values(T* __restrict values, const KeyOf<T>* __restrict keys,
                                    Index count) {
  in_blocks(count, [&](Index i) { values[i] = value_of_key<T>(keys[i]); });
}

/// Keys forget the signs of zeros and the bits of NaN.
template <std::floating_point T>
bool keys_forget(const T* values, Index count) {
  using K = KeyOf<T>;
  K found = 0;
  in_blocks(count, [&](Index i) {
    found |= K{std::bit_cast<K>(values[i]) == lowest_key<K>} | K{values[i] != values[i]};
  });
  return found != 0;
}

/// Copies them from the unsorted line.
template <std::floating_point T>
void restore_zeros_and_nans(T* sorted, const T* values, Index count, Index stride) {
  const auto first_from = [&](KeyOf<T> key) {
    Index first = 0;
    for (Index left = count; left > 1; left -= left / 2)
      first += key_of(sorted[(first + left / 2 - 1) * stride]) < key ? left / 2 : 0;
    return first + static_cast<Index>(key_of(sorted[first * stride]) < key);
  };
  Index zero = first_from(0), nan = first_from(highest_key<KeyOf<T>>);
  for (Index i = 0; i < count; ++i) {
    const T value = values[i * stride];
    const KeyOf<T> key = key_of(value);
    if (key == 0) sorted[zero++ * stride] = value;
    if (key == highest_key<KeyOf<T>>) sorted[nan++ * stride] = value;
  }
}

/// Neighbouring lines, which are copied together to where they are sorted: short ones each down a
/// column, so that every lane sorts its own, and others each along a row.
struct LineGroups {
  LineGroups(const Lines& all, Index lanes)
      : lines(all),
        are_columns(all.length <= (all.count() < lanes ? lanes : 4 * lanes)),
        cross_slabs(are_columns && all.inner < std::min(all.outer, lanes)),
        along(cross_slabs ? all.outer : all.inner),
        size(are_columns ? round_up(std::min(along, 4 * lanes), lanes)
                         : std::clamp<Index>(in_cache / all.length, 1, std::min(along, widest))),
        step(cross_slabs ? all.length * all.inner : 1) {}

  Index count() const { return lines.count() / along * ceil_div(along, size); }

  /// Where a group's first line starts, and how many it has.
  std::pair<Index, Index> find(Index group) const {
    const Index other = group / ceil_div(along, size), first = group % ceil_div(along, size) * size;
    return {first * step + other * (cross_slabs ? 1 : lines.length * lines.inner),
            std::min(size, along - first)};
  }

  /// A group's lines as the rows of a tile.
  template <class T>
  TileCursor cursor_at(const T* start) const {
    return {reinterpret_cast<std::byte*>(const_cast<T*>(start)), step * size_of<T>,
            lines.inner * size_of<T>};
  }

  static constexpr Index in_cache = Index{1} << 16, widest = 16;

  Lines lines;
  bool are_columns;
  bool cross_slabs;  // Whether neighbours differ in their outer index, and not in their inner one.
  Index along;       // The extent of that index.
  Index size;
  Index step;  // From a line to its neighbour.
};

/// Ascending, with NaN last. Given `ranks`, it may only put those in their sorted places, with the
/// smaller values before each.
template <Element T>
void sort_lines(const T* values, const Lines& lines, T* sorted, std::span<const Index> ranks = {}) {
  using K = KeyOf<T>;
  const Index length = lines.length, total = lines.count() * length;
  if (total == 0) return;
  const LineGroups groups(lines, register_lanes<K>);
  const bool sorts = ranks.empty() || groups.are_columns;
  const bool copies = groups.are_columns || lines.inner > 1;
  const double cycles = sort_cycles_per_key / (sorts ? 1 : 4) * static_cast<double>(total);
  parallel_for(groups.count(), cycles, [&](Index first, Index last) {
    const OffStackArray<K> keys(groups.size * length);
    const OffStackArray<T> copy(copies ? groups.size * length : 1);
    if (groups.are_columns) std::fill_n(copy.data(), groups.size * length, T{});
    const TileCursor in_copy{reinterpret_cast<std::byte*>(copy.data()),
                             (groups.are_columns ? 1 : length) * size_of<T>,
                             (groups.are_columns ? groups.size : 1) * size_of<T>};
    for (Index group = first; group < last; ++group) {
      const auto [start, used] = groups.find(group);
      const Index count = (groups.are_columns ? groups.size : used) * length;
      const T* const from = copies ? copy.data() : values + start;
      if (copies) copy_tile(in_copy, groups.cursor_at(values + start), used, length, size_of<T>);
      read_keys(keys.data(), from, count, 1, 0);
      bool restores = false;
      if constexpr (std::floating_point<T>) restores = sorts && keys_forget(from, count);
      if (groups.are_columns) {
        sort_columns(keys.data(), length, groups.size);
      } else {
        for (K* line = keys.data(); line != keys.data() + count; line += length)
          sorts ? Quicksort<K>::sort(line, length) : Quicksort<K>::select(line, length, ranks);
      }
      write_values(copies ? copy.data() : sorted + start, keys.data(), count);
      if (copies) copy_tile(groups.cursor_at(sorted + start), in_copy, used, length, size_of<T>);
      if constexpr (std::floating_point<T>) {
        for (Index line = 0; restores && line < used; ++line) {
          const Index at = start + line * groups.step;
          restore_zeros_and_nans(sorted + at, values + at, length, lines.inner);
        }
      }
    }
  });
}

/// The positions of the first `count` values of each sorted line. NaN counts as the largest.
template <Element T>
void order_lines(const T* values, const Lines& lines, Index count, bool descending,
                 std::int64_t* positions) {
  using K = KeyOf<T>;
  if (count == 0) return;
  if (lines.length <= longest_counted<K>)
    return order_short_lines(values, lines, count, descending, positions);
  const LowestKeys<K> lowest(count, lines.length);
  for_each_sorted_line(
      lines, lowest.cycles_per_key(), lowest.scratch_words(),
      [&](Index line, std::int64_t* scratch) {
        const T* const from = values + lines.start(line, lines.length);
        const auto read = [&](K* keys, Index first, Index length) {
          read_keys(keys, from + first * lines.inner, length, lines.inner, descending ? -1 : 0);
        };
        lowest.find(read, scratch, positions + lines.start(line, count), lines.inner);
      });
}

}  // namespace weft::detail::inline WEFT_ISA
