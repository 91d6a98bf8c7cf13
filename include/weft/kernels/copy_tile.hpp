#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/copy/channels.hpp>
#include <weft/kernels/copy/permuted.hpp>
#include <weft/kernels/copy/words.hpp>

namespace weft::detail::inline WEFT_ABI {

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

}  // namespace weft::detail::inline WEFT_ABI

namespace weft::detail::inline WEFT_ISA {

// A ragged edge is covered by a last whole vector that overlaps the one before, so nothing is read
// outside the span of the source, nor written outside the target's elements.
namespace tile {

/// Shorter lines are not worth a search for vectors, nor an inner loop.
inline constexpr Index short_line = 8;
/// Fewer elements are copied before their permutation would be worked out.
inline constexpr Index fewest_permuted = 64;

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
[[gnu::noinline]] void copy_elements(const TileCopy& given) {
  TileCopy copy = given;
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

/// Fills unit-stride rows that hold at least one vector of `Bytes`: from other such rows, or if it
/// `Repeats` each with one Word.
template <class Word, bool Repeats, Index Bytes>
[[gnu::noinline]] void copy_rows(const TileCopy& rows) {
  constexpr Index count = Bytes / size_of<Word>;
  const TileCopy copy = rows;  // Or every store would seem to change it.
  const Index last = copy.columns * copy.size - Bytes;
  for (Index row = 0; row < copy.rows; ++row) {
    std::byte* target = copy.to + row * copy.to_row_step;
    const std::byte* source = copy.from + row * copy.from_row_step;
    if constexpr (Repeats) {
      const auto filling = LaneVector<Word, count>{} + load_lanes<Word>(source);
      for (Index at = 0; at < last; at += Bytes) store_lanes(target + at, filling);
      store_lanes(target + last, filling);
    } else {
      using V = LaneVector<Word, count>;
      for (Index at = 0; at < last; at += Bytes)
        store_lanes(target + at, load_lanes<V>(source + at));
      store_lanes(target + last, load_lanes<V>(source + last));
    }
  }
}

/// Contiguous rows, with the widest vectors that fit in one.
template <Index Bytes = widest>
[[gnu::always_inline]] inline void copy_bytes(const TileCopy& copy) {
  if constexpr (Bytes > 2) {
    if (copy.columns * copy.size < Bytes) return copy_bytes<Bytes / 2>(copy);
  }
  copy_rows<std::uint8_t, false, Bytes>(copy);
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

/// Fills unit-stride rows from unit-stride columns, where a square of vectors of `Bytes` fits. With
/// the narrowest, there may be fewer rows, if a whole vector can be read of each column.
template <class Word, Index Bytes>
[[gnu::noinline]] void copy_squares(const TileCopy& squares) {
  constexpr Index count = Bytes / size_of<Word>;
  using V = LaneVector<Word, count>;
  const TileCopy copy = squares;
  for (Index next_column = 0; next_column < copy.columns; next_column += count) {
    const Index column = std::min(next_column, copy.columns - count);
    for (Index next_row = 0; next_row < copy.rows; next_row += count) {
      const Index row = std::min(next_row, std::max<Index>(copy.rows - count, 0));
      const std::byte* source = copy.from + row * size_of<Word> + column * copy.from_column_step;
      std::byte* target = copy.to + row * copy.to_row_step + column * size_of<Word>;
      V square[count];
#pragma GCC unroll 16
      for (Index i = 0; i < count; ++i)
        square[i] = load_lanes<V>(source + i * copy.from_column_step);
      exchange<count / 2>(square, Positions<count>{});
#pragma GCC unroll 16
      for (Index i = 0; i < count; ++i) {
        // The first two tests are constants, which spare most stores the third.
        if (Bytes == narrowest && i > most_channels && i >= copy.rows) break;
        store_lanes(target + i * copy.to_row_step, square[i]);
      }
    }
  }
}

/// Items of over `most_channels` elements that do not fill a vector are still turned in squares,
/// which read on into the next few items. So the last of those go one element at a time.
template <class Word>
[[gnu::noinline]] void copy_narrow_elements(const TileCopy& given) {
  constexpr Index size = size_of<Word>, reached = narrowest / (most_channels + 1);
  TileCopy copy = given;
  if (copy.to_column_step == size && copy.from_row_step == size && copy.rows > most_channels &&
      copy.from_column_step >= copy.rows * size && copy.columns >= narrowest / size + reached) {
    copy.columns -= reached;
    copy_squares<Word, narrowest>(copy);
    copy.to += copy.columns * size;
    copy.from += copy.columns * copy.from_column_step;
    copy.columns = reached;
  }
  copy_elements<Word>(copy);
}

/// Shuffles of small elements are single instructions only within the narrowest vectors.
template <class Word, Index Bytes = (sizeof(Word) >= 4 ? widest : narrowest)>
[[gnu::always_inline]] inline void copy_words(const TileCopy& copy) {
  constexpr Index size = size_of<Word>;
  if (copy.to_column_step == size && copy.columns * size >= Bytes) {
    if (copy.from_column_step == 0) return copy_rows<Word, true, Bytes>(copy);
    if (copy.from_row_step == size && copy.rows * size >= Bytes)
      return copy_squares<Word, Bytes>(copy);
  }
  if constexpr (size == 1) {
    if (copy.to_column_step == 1 && copy.from_column_step == 0 && copy.columns >= short_line)
      return copy_rows<Word, true, short_line>(copy);
  }
  if constexpr (Bytes > narrowest) {
    copy_words<Word, Bytes / 2>(copy);
  } else if constexpr (size <= 2) {
    copy_narrow_elements<Word>(copy);
  } else {
    copy_elements<Word>(copy);
  }
}

/// Many repeats of a short row, without gaps: they double until they would leave the cache.
[[gnu::noinline]] inline void repeat_row(const TileCopy& copy) {
  constexpr Index most_rows = 256;
  TileCopy first = copy;
  first.rows = short_line;
  with_word(copy.size, [&]<class Word>(Word) { copy_elements<Word>(first); });
  for (Index done = first.rows, rows = 0; done < copy.rows; done += rows) {
    rows = std::min({done, copy.rows - done, most_rows});
    std::memcpy(copy.to + done * copy.to_row_step, copy.to,
                static_cast<std::size_t>(rows * copy.to_row_step));
  }
}

[[gnu::noinline]] inline void copy_area(const TileCursor& to, const TileCursor& from, Index rows,
                                        Index columns, Index size) {
  TileCopy copy{to.data,        from.data,        rows, to.row_step, from.row_step, columns,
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
  const Index row_bytes = copy.columns * size;
  if (writes_rows && copy.from_row_step == 0 && copy.to_row_step == row_bytes &&
      row_bytes < widest && copy.rows > 4 * short_line) {
    return repeat_row(copy);
  }
  if constexpr (can_permute) {
    if (writes_rows && copy_channels(copy)) return;
    const bool fills_vectors = copy.from_column_step == 0 && row_bytes % widest == 0;
    if (writes_rows && rows * columns >= fewest_permuted && !fills_vectors &&
        (copy.from_column_step != size || copy.columns * size <= widest / 2)) {
      copy_permuted(copy);
      if (copy.rows == 0 || copy.columns == 0) return;
    }
  }
  if (writes_rows && copy.from_column_step == size && copy.columns > 1) return copy_bytes(copy);
  with_word(size, [&]<class Word>(Word) __attribute__((always_inline)) { copy_words<Word>(copy); });
}

/// Elements of two words each.
[[gnu::noinline]] inline void copy_pairs(const TileCursor& to, const TileCursor& from, Index rows,
                                         Index columns) {
  using Pair = LaneVector<std::uint64_t, 2>;
  TileCopy copy{to.data,        from.data,        rows,         to.row_step, from.row_step, columns,
                to.column_step, from.column_step, size_of<Pair>};
  if (columns == 1 || (rows > 1 && magnitude(to.row_step) < magnitude(to.column_step)))
    copy.transpose();
  const bool are_rows = copy.to_column_step == copy.size && copy.from_column_step == copy.size;
  are_rows ? copy_bytes(copy) : copy_elements<Pair>(copy);
}

}  // namespace tile

/// Copies rows x columns elements of 1, 2, 4, 8 or 16 bytes between arrays that do not overlap.
[[gnu::noinline]] inline void copy_tile(const TileCursor& to, const TileCursor& from, Index rows,
                                        Index columns, Index element_size) {
  if (rows <= 0 || columns <= 0) return;
  if (to.row_step == columns * to.column_step && from.row_step == columns * from.column_step)
    columns *= std::exchange(rows, 1);
  if (element_size > size_of<std::uint64_t>) return tile::copy_pairs(to, from, rows, columns);
  if (rows == 1 || columns == 1) {
    const Index length = rows * columns;
    const Index to_step = rows == 1 ? to.column_step : to.row_step;
    const Index from_step = rows == 1 ? from.column_step : from.row_step;
    if (to_step == element_size && from_step == element_size) {
      std::memcpy(to.data, from.data, static_cast<std::size_t>(length * element_size));
      return;
    }
    if (length < (from_step == 0 ? tile::short_line : tile::fewest_permuted) ||
        magnitude(from_step) > tile::most_windows * element_size ||
        magnitude(to_step) != element_size) {
      return tile::with_word(element_size, [&]<class Word>(Word) __attribute__((always_inline)) {
        tile::copy_line<Word>(to.data, to_step, from.data, from_step, length);
      });
    }
  }
  tile::copy_area(to, from, rows, columns, element_size);
}

/// Copies several of the few channels that are interleaved along the rows of `from`, reading each
/// item once. Those that have a plane go there, in unit-stride rows that are `pitch` bytes apart.
[[gnu::noinline]] inline void split_tile(const std::array<std::byte*, most_channels>& planes,
                                         Index pitch, const TileCursor& from, Index rows,
                                         Index columns, Index size) {
  if (pitch == columns * size && from.row_step == columns * from.column_step)
    columns *= std::exchange(rows, 1);
  if constexpr (tile::can_permute) {
    const tile::TileCopy copy{nullptr, from.data,        rows, pitch, from.row_step, columns,
                              size,    from.column_step, size};
    if (tile::split_channels(planes, copy)) return;
  }
  for (Index k = 0; k < most_channels; ++k) {
    if (planes[k] == nullptr) continue;
    copy_tile({planes[k], pitch, size}, {from.data + k * size, from.row_step, from.column_step},
              rows, columns, size);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
