#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/copy/channels.hpp>
#include <weft/kernels/copy/words.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A position in a two-dimensional array. The steps count bytes.
struct TileCursor {
  /// Sets nothing, since loops keep long arrays of cursors on the stack.
  TileCursor() = default;
  constexpr TileCursor(std::byte* start, Index between_rows, Index between_columns,
                       bool past_caches = false)
      : data(start), row_step(between_rows), column_step(between_columns), streams(past_caches) {}

  std::byte* data;
  Index row_step;
  Index column_step;
  bool streams;  // A loop may write this past the caches.
};

// A ragged edge is covered by a last whole vector that overlaps the one before, so nothing outside
// is touched.
namespace tile {

/// A copy whose target runs forwards along its rows, and has its smaller step there.
struct Copy {
  std::byte* to;
  const std::byte* from;
  Index rows;
  Index to_row_step;
  Index from_row_step;
  Index columns;
  Index to_column_step;
  Index from_column_step;
  Index size;  // Of an element.

  void transpose() {
    std::swap(rows, columns);
    std::swap(to_row_step, to_column_step);
    std::swap(from_row_step, from_column_step);
  }
};

/// Shorter lines are not worth a search for vectors, nor an inner loop.
inline constexpr Index short_line = 8;

/// Any steps, an element at a time. A target with gaps can take no wider stores.
template <class Word>
[[gnu::noinline]] void copy_line(std::byte* to, Index to_step, const std::byte* from,
                                 Index from_step, Index length) {
  constexpr Index unrolled = 4;
  for (; length >= unrolled; length -= unrolled) {
#pragma GCC unroll 4
    for (Index i = 0; i < unrolled; ++i)
      store_lanes(to + i * to_step, load_lanes<Word>(from + i * from_step));
    to += unrolled * to_step;
    from += unrolled * from_step;
  }
  for (; length > 0; --length, to += to_step, from += from_step)
    store_lanes(to, load_lanes<Word>(from));
}

template <class Word>
[[gnu::noinline]] void copy_elements(const Copy& given) {
  Copy copy = given;
  if (copy.columns < short_line && copy.rows > copy.columns) copy.transpose();
  for (; copy.rows > 0; --copy.rows, copy.to += copy.to_row_step, copy.from += copy.from_row_step) {
    if (copy.columns >= short_line) {
      copy_line<Word>(copy.to, copy.to_column_step, copy.from, copy.from_column_step, copy.columns);
      continue;
    }
    for (Index i = 0; i < copy.columns; ++i)
      store_lanes(copy.to + i * copy.to_column_step,
                  load_lanes<Word>(copy.from + i * copy.from_column_step));
  }
}

/// Reads a vector of consecutive elements of a row whose step is Step elements: -1, or 1 to 3.
template <class Word, Index Step, Index... I>
[[gnu::always_inline]] inline auto read_along(const std::byte* first,
                                              std::integer_sequence<Index, I...>) {
  constexpr Index count = sizeof...(I);
  using V = LaneVector<Word, count>;
  if constexpr (Step == 1) {
    return load_lanes<V>(first);
  } else if constexpr (Step == 2) {
    // The second vector ends with the last element, so it holds them in its odd lanes.
    const V late = load_lanes<V>(first + (count - 1) * size_of<Word>);
    return __builtin_shufflevector(load_lanes<V>(first), late,
                                   (2 * I + (2 * I >= count ? 1 : 0))...);
  } else if constexpr (Step == 3) {
    // The third vector ends with the last element too.
    const V early = __builtin_shufflevector(load_lanes<V>(first), load_lanes<V>(first + size_of<V>),
                                            (3 * I % (2 * count))...);
    const V late = load_lanes<V>(first + (2 * count - 2) * size_of<Word>);
    return __builtin_shufflevector(early, late, (3 * I < 2 * count ? I : 3 * I + 2 - count)...);
  } else {
    const V backwards = load_lanes<V>(first - (count - 1) * size_of<Word>);
    return __builtin_shufflevector(backwards, backwards, (count - 1 - I)...);
  }
}

/// Fills unit-stride rows that hold at least one vector of `Bytes`. With a Step of 1, Word need not
/// be the element's size.
template <class Word, Index Step, Index Bytes>
[[gnu::noinline]] void copy_rows(const Copy& rows) {
  constexpr Index count = Bytes / size_of<Word>;
  const Copy copy = rows;  // Or every store would seem to change it.
  const Index last = copy.columns * copy.size - Bytes;
  for (Index row = 0; row < copy.rows; ++row) {
    std::byte* target = copy.to + row * copy.to_row_step;
    const std::byte* source = copy.from + row * copy.from_row_step;
    if constexpr (Step == 0) {
      const auto filling = LaneVector<Word, count>{} + load_lanes<Word>(source);
      for (Index at = 0; at < last; at += Bytes) store_lanes(target + at, filling);
      store_lanes(target + last, filling);
    } else {
      for (Index at = 0; at < last; at += Bytes)
        store_lanes(target + at, read_along<Word, Step>(source + at * Step, Positions<count>{}));
      store_lanes(target + last, read_along<Word, Step>(source + last * Step, Positions<count>{}));
    }
  }
}

/// Contiguous rows, with the widest vectors that fit in one.
template <Index Bytes = widest>
[[gnu::always_inline]] inline void copy_bytes(const Copy& copy) {
  if constexpr (Bytes > short_line) {
    if (copy.columns * copy.size < Bytes) return copy_bytes<Bytes / 2>(copy);
  }
  copy_rows<std::uint8_t, 1, Bytes>(copy);
}

/// Where lane i of one result of `exchange` comes from, counting through both of its inputs.
/// Within 16 bytes it interleaves, beyond them it swaps blocks: each is a single instruction.
constexpr Index exchanged_lane(Index i, bool second, Index distance, Index count, Index group) {
  if (distance < group) {
    return i / group * group + i % group / 2 + (second ? group / 2 : 0) + i % 2 * count;
  }
  return (i & ~distance) + (second ? distance : 0) + ((i & distance) != 0 ? count : 0);
}

/// Transposes a square of vectors by exchanging lanes between rows ever less far apart.
template <Index Distance, class V, Index... I>
[[gnu::always_inline]] inline void exchange(V* square, std::integer_sequence<Index, I...> all) {
  constexpr Index count = sizeof...(I);
  constexpr Index group = 16 * count / size_of<V>;
#pragma GCC unroll 8
  for (Index pair = 0; pair < count / 2; ++pair) {
    const Index row = pair / Distance * 2 * Distance + pair % Distance;
    const V a = square[row];
    const V b = square[row + Distance];
    square[row] =
        __builtin_shufflevector(a, b, exchanged_lane(I, false, Distance, count, group)...);
    square[row + Distance] =
        __builtin_shufflevector(a, b, exchanged_lane(I, true, Distance, count, group)...);
  }
  if constexpr (Distance > 1) exchange<Distance / 2>(square, all);
}

/// Fills unit-stride rows from unit-stride columns, where a square of vectors of `Bytes` fits.
template <class Word, Index Bytes>
[[gnu::noinline]] void copy_squares(const Copy& squares) {
  constexpr Index count = Bytes / size_of<Word>;
  using V = LaneVector<Word, count>;
  const Copy copy = squares;
  for (Index next_column = 0; next_column < copy.columns; next_column += count) {
    const Index column = std::min(next_column, copy.columns - count);
    for (Index next_row = 0; next_row < copy.rows; next_row += count) {
      const Index row = std::min(next_row, copy.rows - count);
      const std::byte* source = copy.from + row * size_of<Word> + column * copy.from_column_step;
      std::byte* target = copy.to + row * copy.to_row_step + column * size_of<Word>;
      V square[count];
#pragma GCC unroll 16
      for (Index i = 0; i < count; ++i)
        square[i] = load_lanes<V>(source + i * copy.from_column_step);
      exchange<count / 2>(square, Positions<count>{});
#pragma GCC unroll 16
      for (Index i = 0; i < count; ++i) store_lanes(target + i * copy.to_row_step, square[i]);
    }
  }
}

/// Shuffles of small elements are single instructions only within the narrowest vectors.
template <class Word, Index Bytes = (sizeof(Word) >= 4 ? widest : narrowest)>
[[gnu::always_inline]] inline void copy_words(const Copy& copy) {
  constexpr Index size = size_of<Word>;
  if (copy.to_column_step == size && copy.columns * size >= Bytes) {
    if (copy.from_column_step == 0) return copy_rows<Word, 0, Bytes>(copy);
    if (copy.from_row_step == size && copy.rows * size >= Bytes)
      return copy_squares<Word, Bytes>(copy);
    if constexpr (size >= 4 && Bytes == widest) {
      if (copy.from_column_step == -size) return copy_rows<Word, -1, Bytes>(copy);
    }
    if constexpr (size <= 4 && Bytes == narrowest) {
      if (copy.from_column_step == 2 * size) return copy_rows<Word, 2, Bytes>(copy);
    }
    if constexpr (size == 4 && Bytes == narrowest) {
      if (copy.from_column_step == 3 * size) return copy_rows<Word, 3, Bytes>(copy);
    }
  }
  if constexpr (size == 1) {
    if (copy.to_column_step == 1 && copy.from_column_step == 0 && copy.columns >= short_line)
      return copy_rows<Word, 0, short_line>(copy);
  }
  if constexpr (Bytes > narrowest) {
    copy_words<Word, Bytes / 2>(copy);
  } else {
    copy_elements<Word>(copy);
  }
}

[[gnu::noinline]] inline void copy_area(const TileCursor& to, const TileCursor& from, Index rows,
                                        Index columns, Index size) {
  Copy copy{to.data,        from.data,        rows, to.row_step, from.row_step, columns,
            to.column_step, from.column_step, size};
  if (columns == 1 || (rows > 1 && magnitude(to.row_step) < magnitude(to.column_step)))
    copy.transpose();
  if (copy.to_column_step < 0) {
    copy.to += (copy.columns - 1) * copy.to_column_step;
    copy.from += (copy.columns - 1) * copy.from_column_step;
    copy.to_column_step = -copy.to_column_step;
    copy.from_column_step = -copy.from_column_step;
  }
  const bool writes_rows = copy.to_column_step == size;
  if (writes_rows && copy.from_column_step == size && copy.columns * size >= short_line)
    return copy_bytes(copy);
  if (writes_rows && copy.from_row_step == size) {
    const bool splits = copy.rows < copy.columns;
    const Index channels = std::min(copy.rows, copy.columns);
    if ((splits ? copy.from_column_step : copy.to_row_step) == channels * size &&
        copy_channels(copy.to, copy.from, channels, std::max(copy.rows, copy.columns) * size,
                      splits ? copy.to_row_step : copy.from_column_step, size, splits)) {
      return;
    }
  }
  with_word(size, [&]<class Word>(Word) __attribute__((always_inline)) { copy_words<Word>(copy); });
}

}  // namespace tile

/// Copies rows x columns elements of 1, 2, 4 or 8 bytes between arrays that do not overlap.
[[gnu::noinline]] inline void copy_tile(const TileCursor& to, const TileCursor& from, Index rows,
                                        Index columns, Index element_size) {
  if (rows <= 0 || columns <= 0) return;
  if (rows == 1 || columns == 1) {
    const Index length = rows * columns;
    const Index to_step = rows == 1 ? to.column_step : to.row_step;
    const Index from_step = rows == 1 ? from.column_step : from.row_step;
    if (to_step == element_size && from_step == element_size) {
      std::memcpy(to.data, from.data, static_cast<std::size_t>(length * element_size));
      return;
    }
    if (length < tile::short_line || magnitude(from_step) > 3 * element_size ||
        magnitude(to_step) != element_size) {
      return tile::with_word(element_size, [&]<class Word>(Word) __attribute__((always_inline)) {
        tile::copy_line<Word>(to.data, to_step, from.data, from_step, length);
      });
    }
  }
  tile::copy_area(to, from, rows, columns, element_size);
}

}  // namespace weft::detail::inline WEFT_ISA
