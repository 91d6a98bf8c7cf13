#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>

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

// Elements are moved as unsigned words through memcpy, which may alias any type. A ragged edge is
// covered by a last whole vector that overlaps the one before, so nothing outside is touched.
namespace tile {

#if defined(__AVX512F__)
inline constexpr Index widest = 64;
#elif defined(__AVX2__)
inline constexpr Index widest = 32;
#else
inline constexpr Index widest = 16;
#endif

template <class Word, Index Count>
struct VectorOf {
  using type [[gnu::vector_size(Count * sizeof(Word))]] = Word;
};
template <class Word, Index Count>
using Vector = typename VectorOf<Word, Count>::type;

template <Index Count>
using Positions = std::make_integer_sequence<Index, Count>;

template <class V>
[[gnu::always_inline]] inline V read(const std::byte* from) {
  V value;
  std::memcpy(&value, from, sizeof(V));
  return value;
}

template <class V>
[[gnu::always_inline]] inline void write(std::byte* to, V value) {
  std::memcpy(to, &value, sizeof(V));
}

inline TileCursor transposed(const TileCursor& cursor) {
  return {cursor.data, cursor.column_step, cursor.row_step};
}

/// Any steps, an element at a time.
template <class Word>
void copy_elements(TileCursor to, TileCursor from, Index rows, Index columns) {
  if (columns < 8 && rows > columns) {
    to = transposed(to);
    from = transposed(from);
    std::swap(rows, columns);
  }
  for (Index row = 0; row < rows; ++row) {
    std::byte* target = to.data + row * to.row_step;
    const std::byte* source = from.data + row * from.row_step;
#pragma GCC unroll 4
    for (Index column = 0; column < columns; ++column) {
      write(target + column * to.column_step, read<Word>(source + column * from.column_step));
    }
  }
}

/// Reads the elements from `column` on of a row whose step is Step elements: 1, 0 or -1.
template <class Word, Index Step, Index... I>
[[gnu::always_inline]] inline auto read_along(const std::byte* row, Index column,
                                              std::integer_sequence<Index, I...>) {
  constexpr Index count = sizeof...(I);
  using V = Vector<Word, count>;
  if constexpr (Step == 1) {
    return read<V>(row + column * size_of<Word>);
  } else if constexpr (Step == 0) {
    return V{} + read<Word>(row);
  } else {
    const V backwards = read<V>(row - (column + count - 1) * size_of<Word>);
    return __builtin_shufflevector(backwards, backwards, (count - 1 - I)...);
  }
}

/// Fills unit-stride rows, with the widest vectors that fit in one.
template <class Word, Index Step, Index Count>
void copy_rows(TileCursor to, TileCursor from, Index rows, Index columns) {
  if constexpr (Count > 2) {
    if (columns < Count) return copy_rows<Word, Step, Count / 2>(to, from, rows, columns);
  }
  const Index last = columns - Count;
  for (Index row = 0; row < rows; ++row) {
    std::byte* target = to.data + row * to.row_step;
    const std::byte* source = from.data + row * from.row_step;
    const auto ending = read_along<Word, Step>(source, last, Positions<Count>{});
    for (Index column = 0; column < last; column += Count) {
      write(target + column * size_of<Word>,
            Step == 0 ? ending : read_along<Word, Step>(source, column, Positions<Count>{}));
    }
    write(target + last * size_of<Word>, ending);
  }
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

/// Vector `Which` of the transpose of a row-major matrix that has `Rows` rows and fills `matrix`.
template <Index Rows, Index Which, class V, std::size_t Vectors, Index... I>
[[gnu::always_inline]] inline V transposed_part(const V (&matrix)[Vectors],
                                                std::integer_sequence<Index, I...>) {
  constexpr Index count = sizeof...(I);
  constexpr Index columns = Vectors * count / Rows;
  constexpr Index at[]{((Which * count + I) % Rows * columns + (Which * count + I) / Rows)...};
  const V from_two = __builtin_shufflevector(matrix[0], matrix[1], at[I] % (2 * count)...);
  return __builtin_shufflevector(from_two, matrix[Vectors - 1],
                                 (at[I] < 2 * count ? I : at[I] - count)...);
}

/// Splits `length` packed pairs or triples into planes, or the reverse: too thin for squares.
template <class Word, Index Count, Index Planes, bool Split>
void copy_planes(std::byte* to, const std::byte* from, Index length, Index plane_step) {
  using V = Vector<Word, Count>;
  constexpr Index rows = Split ? Count : Planes;
  const Index to_step = Split ? plane_step : size_of<V>;
  const Index from_step = Split ? size_of<V> : plane_step;
  for (Index next = 0; next < length; next += Count) {
    const Index offset = std::min(next, length - Count) * size_of<Word>;
    const std::byte* source = from + offset * (Split ? Planes : 1);
    std::byte* target = to + offset * (Split ? 1 : Planes);
    V matrix[Planes];
#pragma GCC unroll 3
    for (Index i = 0; i < Planes; ++i) matrix[i] = read<V>(source + i * from_step);
    write(target, transposed_part<rows, 0>(matrix, Positions<Count>{}));
    write(target + to_step, transposed_part<rows, 1>(matrix, Positions<Count>{}));
    if constexpr (Planes == 3) {
      write(target + 2 * to_step, transposed_part<rows, 2>(matrix, Positions<Count>{}));
    }
  }
}

/// Fills unit-stride rows from unit-stride columns, in the largest squares that fit.
template <class Word, Index Count>
void copy_squares(TileCursor to, TileCursor from, Index rows, Index columns) {
  if (rows < Count || columns < Count) {
    if constexpr (Count * size_of<Word> > 16) {
      return copy_squares<Word, Count / 2>(to, from, rows, columns);
    } else {
      return copy_elements<Word>(to, from, rows, columns);
    }
  }
  using V = Vector<Word, Count>;
  for (Index next_column = 0; next_column < columns; next_column += Count) {
    const Index column = std::min(next_column, columns - Count);
    for (Index next_row = 0; next_row < rows; next_row += Count) {
      const Index row = std::min(next_row, rows - Count);
      const std::byte* source = from.data + row * size_of<Word> + column * from.column_step;
      std::byte* target = to.data + row * to.row_step + column * size_of<Word>;
      V square[Count];
#pragma GCC unroll 16
      for (Index i = 0; i < Count; ++i) square[i] = read<V>(source + i * from.column_step);
      exchange<Count / 2>(square, Positions<Count>{});
#pragma GCC unroll 16
      for (Index i = 0; i < Count; ++i) write(target + i * to.row_step, square[i]);
    }
  }
}

template <class Word, Index Count>
void copy_transposed(TileCursor to, TileCursor from, Index rows, Index columns) {
  if ((rows == 2 || rows == 3) && columns >= Count && from.column_step == rows * size_of<Word>) {
    const auto split =
        rows == 2 ? copy_planes<Word, Count, 2, true> : copy_planes<Word, Count, 3, true>;
    split(to.data, from.data, columns, to.row_step);
  } else if (columns <= 3 && rows >= Count && to.row_step == columns * size_of<Word>) {
    const auto join =
        columns == 2 ? copy_planes<Word, Count, 2, false> : copy_planes<Word, Count, 3, false>;
    join(to.data, from.data, rows, from.column_step);
  } else {
    copy_squares<Word, Count>(to, from, rows, columns);
  }
}

template <class Word>
void copy_words(TileCursor to, TileCursor from, Index rows, Index columns) {
  constexpr Index size = size_of<Word>;
  constexpr Index count = (size >= 4 ? widest : 16) / size;
  if (to.column_step == size && columns > 1) {
    if (from.column_step == 0) return copy_rows<Word, 0, count>(to, from, rows, columns);
    if constexpr (size >= 4) {
      if (from.column_step == -size) return copy_rows<Word, -1, count>(to, from, rows, columns);
      if (from.row_step == size) return copy_transposed<Word, count>(to, from, rows, columns);
    }
  }
  copy_elements<Word>(to, from, rows, columns);
}

}  // namespace tile

/// Copies rows x columns elements of 1, 2, 4 or 8 bytes between arrays that do not overlap.
inline void copy_tile(const TileCursor& to, const TileCursor& from, Index rows, Index columns,
                      Index element_size) {
  if (rows <= 0 || columns <= 0) return;
  TileCursor target = to;
  TileCursor source = from;
  // The fast loops write forwards along rows.
  if (columns == 1 || (rows > 1 && std::abs(to.row_step) < std::abs(to.column_step))) {
    target = tile::transposed(to);
    source = tile::transposed(from);
    std::swap(rows, columns);
  }
  if (target.column_step < 0) {
    for (TileCursor* cursor : {&target, &source}) {
      cursor->data += (columns - 1) * cursor->column_step;
      cursor->column_step = -cursor->column_step;
    }
  }
  if (target.column_step == element_size && source.column_step == element_size && columns > 1) {
    tile::copy_rows<std::uint8_t, 1, tile::widest>(target, source, rows, columns * element_size);
  } else if (element_size == 1) {
    tile::copy_words<std::uint8_t>(target, source, rows, columns);
  } else if (element_size == 2) {
    tile::copy_words<std::uint16_t>(target, source, rows, columns);
  } else if (element_size == 4) {
    tile::copy_words<std::uint32_t>(target, source, rows, columns);
  } else {
    tile::copy_words<std::uint64_t>(target, source, rows, columns);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
