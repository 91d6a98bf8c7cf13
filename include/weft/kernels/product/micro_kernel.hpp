#pragma once

#include <algorithm>
#include <concepts>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/math/primitives.hpp>
#include <weft/kernels/product/lookahead.hpp>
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

/// The rows of the tiles that finish a whole panel: the fewest that still have eight sums.
inline constexpr int short_tile_rows = 8 / panel_vectors;

/// A wide tile fetches a line ahead after every 24 multiply-adds, as fast as memory can deliver.
inline constexpr int turns_per_fetch = 4 / panel_vectors;

/// Groups of a multiple of this many rows leave no tile partly empty.
inline constexpr Index whole_tiles = 24;

/// A stretch of the left operand's columns: value `k` of row `r` is rows[r][offset + k * step].
/// A matrix needs one segment; a convolution has one for each tap or each row of taps. `rows` is
/// padded with readable rows to a multiple of narrow_tile_rows; their sums are discarded.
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
  /// Null, or for every narrow_tile_rows rows the segments outside which they hold only zeros
  /// that may be left out.
  const Interval* needed = nullptr;
};

/// Columns of the right operand. Each row is contiguous and readable up to a whole vector.
template <class T>
struct Panel {
  const T* data;
  Index row_stride;
};

/// Whether every tile of `c` is written straight from the registers.
template <class T>
bool takes_bias(const GemmMatrix<T>& c) {
  return c.column_stride == 1 && (has_cheap_parts || c.columns % vector_size<T> == 0);
}

/// Sums that stay in registers. `Sums` numbers them row by row: at -O1, a loop over them would be
/// unrolled too late to keep them out of memory.
template <class T, int Rows, int Vectors, class = std::make_integer_sequence<int, Rows * Vectors>>
class Tile;

template <class T, int Rows, int Vectors, int... Sums>
class Tile<T, Rows, Vectors, std::integer_sequence<int, Sums...>> {
 public:
  /// Adds one segment's products, and moves `b` past the rows it used.
  [[gnu::always_inline]] void accumulate(const Segment<T>& segment, Index first_row, Index step,
                                         Panel<T>& b, Lookahead& upcoming) {
    const T* const* first = segment.rows + first_row;
    __asm__("" : "+r"(first));  // else each row's place in the list is kept on the stack
    const T* rows[Rows];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) rows[r] = first[r];
    Index at = segment.offset;
    Index remaining = segment.length;
    if constexpr (Rows == wide_tile_rows) {
      Lookahead::Cursor ahead = upcoming.cursor;
      for (; remaining >= turns_per_fetch; remaining -= turns_per_fetch) {
#pragma GCC unroll 4
        for (int turn = 0; turn < turns_per_fetch; ++turn) add_products(rows, at, step, b);
        upcoming.fetch(ahead);
      }
      upcoming.cursor = ahead;
      if constexpr (turns_per_fetch > 1) {
        for (; remaining > 0; --remaining) add_products(rows, at, step, b);
      }
    } else {
      do {
        add_products(rows, at, step, b);
      } while (--remaining != 0);
    }
  }

  /// Updates up to `Rows` rows of the output.
  [[gnu::always_inline]] void write(const Output<T>& output, Index first_row) {
    const GemmMatrix<T>& c = output.c;
    const Index rows = std::min<Index>(Rows, c.rows - first_row);
    const Index last_count = c.columns - (Vectors - 1) * size;
    const T beta = output.beta;
    const Index row_stride = c.row_stride;
    T* const corner = c.data + first_row * row_stride;
    if (output.alpha != T{1}) {
      const Vector<T> alpha = splat(output.alpha);
      ((sums_[Sums] = multiply_vectors<T>(alpha, sums_[Sums])), ...);
    }
    if (c.column_stride != 1 || (!has_cheap_parts && last_count < size)) [[unlikely]] {
      alignas(vector_bytes) T sums[Rows * Vectors * size];
      (store_vector(sums + Sums * size, sums_[Sums]), ...);
      write_scaled_rows(output, {first_row, first_row + rows}, sums, Vectors * size);
      return;
    }
    if (beta != T{}) (void)(add_old<Sums>(corner, rows, row_stride, last_count, beta) && ...);
    if constexpr (std::floating_point<T>) {
      if (output.bias != nullptr) {
        const T* const bias = output.bias;
        ((sums_[Sums] += read<Sums>(bias, last_count)), ...);
        if (output.rectifies)
          ((sums_[Sums] = to_vector(math::at_least(to_batch<T>(sums_[Sums]), Batch<T>(0)))), ...);
      }
    }
    (void)(put<Sums>(corner, rows, row_stride, last_count) && ...);
  }

 private:
  static constexpr Index size = vector_size<T>;

  /// One turn of the loop: a column of the left operand times a row of the right.
  [[gnu::always_inline]] void add_products(const T* const (&rows)[Rows], Index& at, Index step,
                                           Panel<T>& b) {
    Vector<T> right[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) right[v] = load_vector(b.data + v * size);
    Vector<T> left;
    (add_product<Sums>(rows, at, left, right), ...);
    at += step;
    b.data += b.row_stride;
    // Hidden from the optimiser, which would trade this one index for a counter in each row.
    __asm__("" : "+r"(at), "+r"(b.data));
  }

  /// The first sum of each row loads `left` for the others.
  template <int Sum>
  [[gnu::always_inline]] void add_product(const T* const (&rows)[Rows], Index at, Vector<T>& left,
                                          const Vector<T> (&right)[Vectors]) {
    if constexpr (Sum % Vectors == 0) left = splat(rows[Sum / Vectors][at]);
    sums_[Sum] = multiply_add_in_place<T>(left, right[Sum % Vectors], sums_[Sum]);
  }

  template <int Sum>
  static constexpr bool is_part = has_cheap_parts && Sum % Vectors == Vectors - 1;

  /// The columns of `row` that one sum stands for.
  template <int Sum>
  [[gnu::always_inline]] static Vector<T> read(const T* row, Index last_count) {
    const T* const from = row + Sum % Vectors * size;
    return is_part<Sum> ? load_part(from, last_count) : load_vector(from);
  }

  // These two return false if the sum lies below the first `rows` rows.
  template <int Sum>
  [[gnu::always_inline]] bool add_old(const T* corner, Index rows, Index row_stride,
                                      Index last_count, T beta) {
    constexpr int row = Sum / Vectors;
    if (row > 0 && row >= rows) return false;
    sums_[Sum] =
        multiply_add<T>(splat(beta), read<Sum>(corner + row * row_stride, last_count), sums_[Sum]);
    return true;
  }
  template <int Sum>
  [[gnu::always_inline]] bool put(T* corner, Index rows, Index row_stride, Index last_count) const {
    constexpr int row = Sum / Vectors;
    if (row > 0 && row >= rows) return false;
    T* const to = corner + row * row_stride + Sum % Vectors * size;
    is_part<Sum> ? store_part(to, sums_[Sum], last_count) : store_vector(to, sums_[Sum]);
    return true;
  }

  Vector<T> sums_[Rows * Vectors]{};
};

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
  const Segment<T>* segment = a.segments;
  const Segment<T>* end = segment + a.segment_count;
  if (a.needed != nullptr) {
    const Interval top = a.needed[first_row / narrow_tile_rows];
    const Interval bottom = a.needed[(first_row + Rows - 1) / narrow_tile_rows];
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
                                                    const Output<T>& output, Interval rows,
                                                    Lookahead& upcoming) {
  for (Index row = rows.first; row < rows.last; row += Rows) {
    __asm__("" : "+r"(row));  // else every row's address gets a counter of its own
    multiply_tile<T, Rows, Vectors>(a, b, output, row, upcoming);
  }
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
    if (tiled > 0) multiply_tiles<T, wide_tile_rows, Vectors>(a, b, output, {0, tiled}, upcoming);
    if (tiled < rows) {
      multiply_tiles<T, short_tile_rows, Vectors>(a, b, output, {tiled, rows}, upcoming);
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA::products
