#pragma once

#include <concepts>
#include <cstdint>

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
                                    Index count, Index stride) {
  if (stride == 1) return in_blocks(count, [&](Index i) { values[i] = value_of_key<T>(keys[i]); });
  for (Index i = 0; i < count; ++i) values[i * stride] = value_of_key<T>(keys[i]);
}

/// Keys forget the signs of zeros and the bits of NaN, so these are copied from the unsorted line.
template <std::floating_point T>
void restore_zeros_and_nans(T* sorted, const KeyOf<T>* keys, const T* values, Index count,
                            Index stride) {
  const auto first_from = [&](KeyOf<T> key) {
    Index first = 0;
    for (Index left = count; left > 1; left -= left / 2)
      first += keys[first + left / 2 - 1] < key ? left / 2 : 0;
    return first + static_cast<Index>(keys[first] < key);
  };
  Index zero = first_from(0);
  if ((zero == count || keys[zero] != 0) && keys[count - 1] != highest_key<KeyOf<T>>) return;
  Index nan = first_from(highest_key<KeyOf<T>>);
  for (Index i = 0; i < count; ++i) {
    const T value = values[i * stride];
    const KeyOf<T> key = key_of(value);
    if (key == 0) sorted[zero++ * stride] = value;
    if (key == highest_key<KeyOf<T>>) sorted[nan++ * stride] = value;
  }
}

/// Ascending, with NaN last.
template <Element T>
void sort_lines(const T* values, const Lines& lines, T* sorted) {
  using K = KeyOf<T>;
  const Index length = lines.length, stride = lines.inner;
  if (length <= longest_counted<K>) {
    return sort_short_lines(values, lines, length, false, sorted,
                            [](T value, Index) { return value; });
  }
  const Index words = ceil_div(length * size_of<K>, size_of<std::int64_t>);
  for_each_sorted_line(lines, sort_cycles_per_key, words, [&](Index line, void* scratch) {
    K* const keys = static_cast<K*>(scratch);
    const Index start = lines.start(line, length);
    read_keys(keys, values + start, length, stride, 0);
    Quicksort<K>::sort(keys, length);
    write_values(sorted + start, keys, length, stride);
    if constexpr (std::floating_point<T>)
      restore_zeros_and_nans(sorted + start, keys, values + start, length, stride);
  });
}

/// The positions of the first `count` values of each sorted line. NaN counts as the largest.
template <Element T>
void order_lines(const T* values, const Lines& lines, Index count, bool descending,
                 std::int64_t* positions) {
  using K = KeyOf<T>;
  if (count == 0) return;
  if (lines.length <= longest_counted<K>) {
    return sort_short_lines(values, lines, count, descending, positions,
                            [](T, Index i) { return i; });
  }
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
