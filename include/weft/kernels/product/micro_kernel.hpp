#pragma once

#include <algorithm>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/vector.hpp>

// The register-tiled loop behind matrix products and convolutions. It multiplies a group of rows
// of the left operand, read through pointers, by a panel: a few vectors' worth of columns of the
// right operand. Each element sums its products in order, whatever the shape of its tile.
namespace weft::detail::inline WEFT_ISA::products {

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int panel_vectors = 4;  // 24 sums in 32 registers
#else
inline constexpr int panel_vectors = 2;  // 12 sums in 16 registers
#endif

template <class T>
inline constexpr Index panel_width = panel_vectors * vector_size<T>;

/// The rows of a tile that spans a whole panel, and of a narrower one. Eight independent sums
/// hide the latency of a multiply-add, and more row pointers would not stay in registers.
inline constexpr int wide_tile_rows = 6;
inline constexpr int narrow_tile_rows = 8;

/// Groups of a multiple of this many rows leave no tile partly empty.
inline constexpr Index whole_tiles = 24;

/// A stretch of the left operand's columns: value `k` of row `r` is rows[r][offset + k * step].
/// A matrix needs one segment; a convolution has one for each tap or each row of taps.
template <class T>
struct Segment {
  const T* const* rows;
  Index offset;
  Index length;
};

/// Rows of the left operand, as segments laid end to end. None is empty.
template <class T>
struct RowGroup {
  const Segment<T>* segments;
  Index segment_count;
  Index step;
};

/// The last tile reads whole rows past the end of a group and discards their sums. This points
/// them at the group's last row; `rows` must have room for a multiple of whole_tiles.
template <class T>
[[gnu::always_inline]] inline void pad_row_pointers(const T** rows, Index count) {
  const Index padded = std::max(round_up(count, wide_tile_rows), round_up(count, narrow_tile_rows));
  for (Index row = count; row < padded; ++row) rows[row] = rows[count - 1];
}

/// Columns of the right operand. Each row is contiguous and readable up to a whole vector.
template <class T>
struct Panel {
  const T* data;
  Index row_stride;
};

template <class T, int Rows, int Vectors>
struct Tile {
  static constexpr Index width = Vectors * vector_size<T>;

  Vector<T> sums[Rows][Vectors];

  [[gnu::always_inline]] void clear() {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Vector<T>{};
  }

  /// Adds one segment's products, and moves `b` past the rows it used.
  [[gnu::always_inline]] void accumulate(const Segment<T>& segment, Index first_row, Index step,
                                         Panel<T>& b) {
    const T* rows[Rows];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) rows[r] = segment.rows[first_row + r];
    Index at = segment.offset;
    Index remaining = segment.length;
    do {
      Vector<T> right[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) right[v] = load_vector(b.data + v * vector_size<T>);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const Vector<T> left = splat(rows[r][at]);
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add<T>(left, right[v], sums[r][v]);
      }
      at += step;
      b.data += b.row_stride;
    } while (--remaining != 0);
  }

  /// Calls `visit(address, sums)` for each vector of a tile whose first element is at `corner`.
  template <class Visit>
  [[gnu::always_inline]] void for_each_vector(T* corner, Index row_stride, Visit visit) const {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      T* const row = corner + r * row_stride;
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) visit(row + v * vector_size<T>, sums[r][v]);
    }
  }
};

/// Computes these rows of the output, whose columns fill or nearly fill `Vectors` vectors.
template <class T, int Rows, int Vectors>
[[gnu::noinline]] void multiply_tiles(const RowGroup<T>& a, Panel<T> b, const Output<T>& output,
                                      Interval rows) {
  using Sums = Tile<T, Rows, Vectors>;
  const Matrix<T>& c = output.c;
  const bool whole_vectors = c.columns == Sums::width && c.column_stride == 1;
  for (Index row = rows.first; row < rows.last; row += Rows) {
    const bool whole_tile = whole_vectors && row + Rows <= rows.last;
    T* const corner = c.data + row * c.row_stride;
    Sums tile;
    tile.clear();
    if (Vectors > 1 && whole_tile) {
      tile.for_each_vector(corner, c.row_stride, [](T* to, Vector<T>) { __builtin_prefetch(to); });
    }

    Panel<T> unread = b;
    Index segment = 0;
    do {
      tile.accumulate(a.segments[segment], row, a.step, unread);
    } while (++segment < a.segment_count);

    const T alpha = output.alpha;
    const T beta = output.beta;
    if (!whole_tile) {
      alignas(vector_bytes) T sums[Rows * Sums::width];
      tile.for_each_vector(sums, Sums::width, [](T* to, Vector<T> sum) { store_vector(to, sum); });
      write_sums<T>({submatrix(c, rows.piece(row, Rows), {0, c.columns}), alpha, beta}, sums,
                    Sums::width);
    } else if (beta == T{}) {
      tile.for_each_vector(corner, c.row_stride, [alpha](T* to, Vector<T> sum) {
        store_vector(to, multiply_vectors<T>(splat(alpha), sum));
      });
    } else {
      tile.for_each_vector(corner, c.row_stride, [alpha, beta](T* to, Vector<T> sum) {
        store_vector(to, updated(load_vector(to), sum, alpha, beta));
      });
    }
  }
}

/// Multiplies a group of rows by one panel, with the narrowest tiles that cover its columns.
template <class T, int Vectors = 1>
[[gnu::always_inline]] inline void multiply_panel(const RowGroup<T>& a, Panel<T> b,
                                                  const Output<T>& output) {
  const Index rows = output.c.rows;
  if constexpr (Vectors < panel_vectors) {
    if (output.c.columns > Vectors * vector_size<T>) {
      return multiply_panel<T, Vectors + 1>(a, b, output);
    }
    multiply_tiles<T, narrow_tile_rows, Vectors>(a, b, output, {0, rows});
  } else {
    // Pairs of rows finish sooner than a wide tile that is a third or more empty.
    const Index left_over = rows % wide_tile_rows;
    const Index tiled = left_over > 4 ? rows : rows - left_over;
    if (tiled > 0) multiply_tiles<T, wide_tile_rows, Vectors>(a, b, output, {0, tiled});
    if (tiled < rows) multiply_tiles<T, 2, Vectors>(a, b, output, {tiled, rows});
  }
}

}  // namespace weft::detail::inline WEFT_ISA::products
