#pragma once

#include <algorithm>
#include <concepts>

#include <weft/kernels/product/register_tile.hpp>

// The loop behind matrix products and convolutions. It multiplies a group of rows by a panel, one
// register tile after another.
namespace weft::detail::inline WEFT_ISA::products {

/// Computes up to `Rows` rows of an output whose columns need exactly `Vectors` vectors.
template <class T, int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_tile(const RowGroup<T>& a, Panel<T> b,
                                                 const Output<T>& output, Index first_row,
                                                 Lookahead& upcoming) {
  const GemmMatrix<T>& c = output.c;
  if (Vectors > 1 && first_row + Rows <= c.rows && c.column_stride == 1) {
    constexpr int lines = ceil_div(Vectors * vector_bytes, 64);
    const T* row = c.data + first_row * c.row_stride;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int line = 0; line < lines; ++line) {
        __builtin_prefetch(row + line * 64 / size_of<T>, 0, 3);
      }
      if (r + 1 < Rows) row += c.row_stride;
      __asm__("" : "+r"(row));  // else each address is worked out from the start
    }
  }
  const RowSegment<T>* segment = a.segments;
  const RowSegment<T>* end = segment + a.segment_count;
  if (a.needed != nullptr) {
    const IndexInterval top = a.needed[first_row / narrow_tile_rows];
    const IndexInterval bottom = a.needed[(first_row + Rows - 1) / narrow_tile_rows];
    end = segment + std::max(top.last, bottom.last);
    for (; segment < a.segments + std::min(top.first, bottom.first); ++segment) {
      b.data += segment->length * b.row_stride;
      keep_as_loop();
    }
  }
  Tile<T, Rows, Vectors> tile;
  for (; segment < end; ++segment) tile.accumulate(*segment, first_row, a.step, b, upcoming);
  tile.write(output, first_row);
}

template <class T, int Rows, int Vectors>
[[gnu::noinline, gnu::flatten]] void multiply_tiles(const RowGroup<T>& a, Panel<T> b,
                                                    const Output<T>& output, IndexInterval rows,
                                                    Lookahead& upcoming) {
  for (Index row = rows.first; row < rows.last; row += Rows) {
    __asm__("" : "+r"(row));  // else every row's address gets a counter of its own
    multiply_tile<T, Rows, Vectors>(a, b, output, row, upcoming);
  }
}

/// Whether wide tiles need none of their choices, which cost a shallow product a twentieth.
template <class T>
[[gnu::always_inline]] inline bool is_plain(const RowGroup<T>& a, Panel<T> b,
                                            const Output<T>& output, const Lookahead& upcoming) {
  return upcoming.is_done() && output.beta == T{} && output.alpha == T{1} &&
         output.c.columns == panel_width<T> && output.c.column_stride == 1 &&
         b.row_stride == panel_width<T> && a.segment_count == 1 && a.step == 1 &&
         a.needed == nullptr && a.segments->length > wide_tile_rows;
}

/// multiply_tiles for whole wide tiles that are plain.
template <class T>
[[gnu::noinline, gnu::flatten]] void multiply_plain_tiles(RowSegment<T> a, const T* panel,
                                                          const Output<T>& output, Index rows) {
  Output<T> whole{{output.c.data, wide_tile_rows, panel_width<T>, output.c.row_stride, 1},
                  T{1},
                  T{},
                  output.last_steps,
                  output.first_column};
  GemmMatrix<T>& c = whole.c;
  for (const T* const* const end = a.rows + rows; a.rows != end; a.rows += wide_tile_rows) {
    Tile<T, wide_tile_rows, panel_vectors> tile;
    tile.accumulate_plain(a, panel, c);
    __asm__(""
            : "+r"(c.data), "+r"(c.row_stride));  // else each store's offset is kept on the stack
    tile.write(whole, 0);
    c.data += wide_tile_rows * c.row_stride;
  }
}

template <class T>
[[gnu::always_inline]] inline void multiply_wide_tiles(const RowGroup<T>& a, Panel<T> b,
                                                       const Output<T>& output, Index rows,
                                                       Lookahead& upcoming) {
  // With 16 registers, GCC makes the plain tiles' two loops slower than the general one.
  if constexpr (std::floating_point<T> && vector_bytes == 64) {
    if (rows <= output.c.rows && is_plain(a, b, output, upcoming))
      return multiply_plain_tiles(*a.segments, b.data, output, rows);
  }
  multiply_tiles<T, wide_tile_rows, panel_vectors>(a, b, output, {0, rows}, upcoming);
}

/// Multiplies a group of rows by one panel, with the narrowest tiles that cover its columns.
template <class T, int Vectors = 1>
[[gnu::always_inline]] inline void multiply_panel(const RowGroup<T>& a, Panel<T> b,
                                                  const Output<T>& output, Lookahead& upcoming) {
  const Index rows = output.c.rows;
  if constexpr (Vectors < panel_vectors) {
    if (output.c.columns > Vectors * vector_size<T>) {
      return multiply_panel<T, Vectors + 1>(a, b, output, upcoming);
    }
    multiply_tiles<T, narrow_tile_rows, Vectors>(a, b, output, {0, rows}, upcoming);
  } else {
    // Wide and short tiles together cover any even number of rows exactly, apart from two.
    const Index even = rows + rows % 2;
    Index tiled = even - even % wide_tile_rows;
    if ((even - tiled) % short_tile_rows != 0 && tiled > 0) tiled -= wide_tile_rows;
    if (tiled > 0) multiply_wide_tiles(a, b, output, tiled, upcoming);
    if (tiled < rows) {
      multiply_tiles<T, short_tile_rows, Vectors>(a, b, output, {tiled, rows}, upcoming);
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA::products
