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

// A tile of sums in registers, and its operands: rows of the left one, read through pointers, and a
// panel, which is a few vectors' worth of columns of the right one. Each element sums its products
// in order, whatever the shape of its tile.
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
struct RowSegment {
  const T* const* rows;
  Index offset;
  Index length;
};

/// Rows of the left operand, as segments laid end to end. None is empty.
template <class T>
struct RowGroup {
  const RowSegment<T>* segments;
  Index segment_count;
  Index step;
  /// Null, or for every narrow_tile_rows rows the segments outside which they hold only zeros
  /// that may be left out.
  const IndexInterval* needed = nullptr;
};

/// Columns of the right operand. Each row is contiguous and readable up to a whole vector.
template <class T>
struct Panel {
  const T* data;
  Index row_stride;
};

/// Whether tiles can do the work of `done`, for which each is written straight from the registers.
template <class T>
bool can_finish(const GemmMatrix<T>& c, const RangeDone& done) {
  const LastSteps* const steps = done.last_steps;
  return steps != nullptr && (steps->bias == nullptr || steps->bias_count == c.columns) &&
         c.column_stride == 1 && (has_cheap_parts || c.columns % vector_size<T> == 0);
}

/// Sums that stay in registers. `Sums` numbers them row by row: at -O1, a loop over them would be
/// unrolled too late to keep them out of memory.
template <class T, int Rows, int Vectors, class = std::make_integer_sequence<int, Rows * Vectors>>
class Tile;

template <class T, int Rows, int Vectors, int... Sums>
class Tile<T, Rows, Vectors, std::integer_sequence<int, Sums...>> {
 public:
  /// Adds one segment's products, and moves `b` past the rows it used.
  [[gnu::always_inline]] void accumulate(const RowSegment<T>& segment, Index first_row, Index step,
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

  /// The same for over `Rows` adjacent values and a packed panel. Each of the first turns fetches a
  /// row of `c`; asking for all at once would hold up the loads behind them.
  [[gnu::always_inline]] void accumulate_plain(const RowSegment<T>& segment, const T* panel,
                                               const GemmMatrix<T>& c) {
    const T* rows[Rows];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) rows[r] = segment.rows[r];
    Panel<T> b{panel, Vectors * size};
    Index at = segment.offset;
#pragma GCC unroll 1
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int line = 0; line < Vectors * vector_bytes; line += 64)
        fetch_ahead(c.data + r * c.row_stride, line);
      add_products(rows, at, 1, b);
    }
#pragma GCC unroll 1
    do {
      add_products(rows, at, 1, b);
    } while (at != segment.offset + segment.length);
  }

  /// One tap of a depthwise convolution: each lane of each pixel meets a weight of its own.
  template <class Lanes>
  [[gnu::always_inline]] void accumulate_lanes(const T* const* pixels, const T* weights,
                                               const Lanes& lanes) {
    Vector<T> factors[Vectors];
    for (int v = 0; v < Vectors; ++v) factors[v] = lanes.read_weights(weights + v * size);
    ((sums_[Sums] = multiply_add<T>(
          lanes.read_channels(pixels[Sums / Vectors] + lanes.first_channel + Sums % Vectors * size),
          factors[Sums % Vectors], sums_[Sums])),
     ...);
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
      if (output.last_steps != nullptr)
        finish(*output.last_steps, output.first_column, corner, rows, row_stride, last_count);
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

  /// Gives the bits that maps would: no addition contracts with the multiplication by alpha.
  [[gnu::always_inline]] void finish(const LastSteps& steps, Index first_column, const T* corner,
                                     Index rows, Index row_stride, Index last_count) {
    ((sums_[Sums] = to_vector(rounded(to_batch<T>(sums_[Sums])))), ...);
    if (steps.bias != nullptr) {
      const T* const bias = static_cast<const T*>(steps.bias) + first_column;
      ((sums_[Sums] += read<Sums>(bias, last_count)), ...);
    }
    if (steps.addend != nullptr) {
      const T* const addend =
          static_cast<const T*>(steps.addend) + (corner - static_cast<const T*>(steps.result));
      (void)(add_old<Sums>(addend, rows, row_stride, last_count, T{1}) && ...);
    }
    if (steps.low != nullptr) {
      const Batch<T> low(*static_cast<const T*>(steps.low));
      ((sums_[Sums] = to_vector(math::at_least(to_batch<T>(sums_[Sums]), low))), ...);
    }
    if (steps.high != nullptr) {
      const Batch<T> high(*static_cast<const T*>(steps.high));
      ((sums_[Sums] = to_vector(math::at_most(to_batch<T>(sums_[Sums]), high))), ...);
    }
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

}  // namespace weft::detail::inline WEFT_ISA::products
