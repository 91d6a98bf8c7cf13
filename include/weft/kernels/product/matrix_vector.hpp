#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <utility>

#include <weft/core/arithmetic.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/inner_products.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/threads.hpp>

// Products whose result is one row or one column. Each value of the matrix is used once, so these
// read it in the order of memory and pack nothing that is already contiguous.
namespace weft::detail::inline WEFT_ISA::products {

/// The most values that are gathered, or sums that are kept, at a time.
template <class T>
inline constexpr Index stretch_size = 16 * 1024 / size_of<T>;

/// The values of a one-row matrix, copied to `buffer` unless they are adjacent already.
template <class T>
[[gnu::noinline]] const T* adjacent_values(const GemmMatrix<const T>& row, T* buffer) {
  if (row.column_stride == 1) return row.data;
  for (Index i = 0; i < row.columns; ++i) buffer[i] = row(0, i);
  return buffer;
}

/// Adds to `sums` the inner products of `x` with a vector's worth of contiguous rows, so short that
/// summing the lanes of each would dominate.
template <class T>
void add_short_inner_products(const T* rows, Index row_stride, const T* x, Index length, T* sums) {
  constexpr Index size = vector_size<T>;
  Vector<T> partial[size]{};
  const auto accumulate = [&](Index at, auto read) __attribute__((always_inline)) {
    const Vector<T> factor = read(x + at);
#pragma GCC unroll 16
    for (Index r = 0; r < size; ++r) {
      partial[r] = multiply_add<T>(read(rows + r * row_stride + at), factor, partial[r]);
    }
  };
  Index k = 0;
  for (; k + size <= length; k += size) {
    accumulate(k, [](const T* from) { return load_vector(from); });
  }
  if (k < length) accumulate(k, [&](const T* from) { return load_part(from, length - k); });
  // A transposition that adds the halves which it would have kept apart.
#pragma GCC unroll 4
  for (int round = 1; round <= __builtin_ctz(size); ++round) {
    const Index half = size >> round;
#pragma GCC unroll 8
    for (Index r = 0; r < half; ++r) {
      partial[r] = interleave_lanes<0>(partial[r], partial[r + half]) +
                   interleave_lanes<1>(partial[r], partial[r + half]);
    }
  }
  store_vector(sums, load_vector(sums) + partial[0]);
}

template <class T>
bool has_short_rows(const GemmMatrix<const T>& m) {
  return std::floating_point<T> && m.column_stride == 1 && m.columns <= 64;
}

/// sums += m @ x, a few rows of m at a time. `x` is one row.
template <class T>
[[gnu::noinline]] void add_by_rows(const GemmMatrix<const T>& m, const GemmMatrix<const T>& x,
                                   T* sums) {
  const OffStack<std::array<T, 2 * stretch_size<T>>> buffers;
  T* const x_buffer = buffers->data();
  T* const row_buffer = x_buffer + stretch_size<T>;
  for (Index k = 0; k < m.columns; k += stretch_size<T>) {
    const IndexInterval depth = IndexInterval{0, m.columns}.piece(k, stretch_size<T>);
    const T* const factors = adjacent_values(submatrix(x, {0, 1}, depth), x_buffer);
    Index row = 0;
    if constexpr (std::floating_point<T>) {
      for (; has_short_rows(m) && row + vector_size<T> <= m.rows; row += vector_size<T>) {
        add_short_inner_products(&m(row, 0), m.row_stride, factors, m.columns, sums + row);
      }
    }
    const GemmMatrix<const T> column{factors, depth.size(), 1, 1, 0};
    if (const Index grouped = (m.rows - row) / rows_at_once * rows_at_once;
        grouped > 0 && m.column_stride == 1) {
      multiply_rows_by_column<T>({submatrix(m, {row, row + grouped}, depth),
                                  column,
                                  {sums + row, grouped, 1, 1, 0},
                                  T{1},
                                  T{1}});
      row += grouped;
    }
    for (; row < m.rows; ++row) {
      const T* const values = adjacent_values(submatrix(m, {row, row + 1}, depth), row_buffer);
      multiply_two_lines<T>(
          {{values, 1, depth.size(), 0, 1}, column, {sums + row, 1, 1, 0, 0}, T{1}, T{1}});
    }
  }
}

/// Adds to `sums`, which is padded to whole vectors, multiples of `Columns` contiguous columns.
template <int Columns, class T>
void add_scaled_columns(const T* columns, Index column_stride, const T* x, Index x_stride,
                        Index length, T* sums) {
  Vector<T> factors[Columns];
#pragma GCC unroll 8
  for (int j = 0; j < Columns; ++j) factors[j] = splat(x[j * x_stride]);
  const auto accumulate = [&](Index at, auto read) __attribute__((always_inline)) {
    // Summing the columns first keeps the chain through `sums` short, and its rounding small.
    Vector<T> sum = multiply_vectors<T>(read(columns + at), factors[0]);
#pragma GCC unroll 8
    for (int j = 1; j < Columns; ++j) {
      sum = multiply_add<T>(read(columns + j * column_stride + at), factors[j], sum);
    }
    store_vector(sums + at, add_vectors<T>(load_vector(sums + at), sum));
  };
  Index i = 0;
  for (; i + vector_size<T> <= length; i += vector_size<T>) {
    accumulate(i, [](const T* from) { return load_vector(from); });
  }
  if (i < length) accumulate(i, [&](const T* from) { return load_part(from, length - i); });
}

/// sums += m @ x, a few columns of m at a time. `x` is one row.
template <class T>
[[gnu::noinline]] void add_by_columns(const GemmMatrix<const T>& m, const GemmMatrix<const T>& x,
                                      T* sums) {
  constexpr int columns_at_once = 8;
  const OffStack<std::array<T, stretch_size<T>>> buffer;
  Index k = 0;
  for (; m.row_stride == 1 && k + columns_at_once <= m.columns; k += columns_at_once) {
    add_scaled_columns<columns_at_once>(&m(0, k), m.column_stride, &x(0, k), x.column_stride,
                                        m.rows, sums);
  }
  for (; k < m.columns; ++k) {
    const T* const values =
        adjacent_values(transposed(submatrix(m, {0, m.rows}, {k, k + 1})), buffer->data());
    add_scaled_columns<1>(values, 0, &x(0, k), 0, m.rows, sums);
  }
}

/// The time to stream this many values through the cache.
template <class T>
double streaming_cycles(Index rows, Index columns) {
  return static_cast<double>(rows) * static_cast<double>(columns) * sizeof(T) / 16;
}

/// One long sum. Threads take pieces whose bounds depend on the length alone.
template <class T>
void multiply_two_vectors(const GemmMatrix<const T>& a, const GemmMatrix<const T>& x,
                          const Output<T>& output) {
  constexpr Index max_pieces = 64;
  const Index piece_size = round_up(ceil_div(a.columns, max_pieces), stretch_size<T>);
  const Index pieces = ceil_div(a.columns, piece_size);
  T sums[max_pieces]{};
  parallel_for(pieces, streaming_cycles<T>(2, a.columns), [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const IndexInterval piece = IndexInterval{0, a.columns}.piece(i * piece_size, piece_size);
      add_by_rows(submatrix(a, {0, 1}, piece), submatrix(x, {0, 1}, piece), sums + i);
    }
  });
  for (Index i = 1; i < pieces; ++i) sums[0] = wrapping_add(sums[0], sums[i]);
  write_sums(output, sums, 0);
}

/// The product with its result as a column.
template <class T>
Gemm<T> as_matrix_times_vector(const Gemm<T>& product) {
  return product.c.columns == 1 ? product : transposed(product);
}

template <class T>
bool columns_are_denser(const GemmMatrix<const T>& m) {
  return m.column_stride != 1 &&
         (m.columns == 1 || magnitude(m.row_stride) < magnitude(m.column_stride));
}

/// No extent may be zero.
template <class T>
[[gnu::noinline]] void multiply_matrix_vector(const Gemm<T>& given) {
  const Gemm<T> product = as_matrix_times_vector(given);
  const GemmMatrix<const T>& m = product.a;
  const GemmMatrix<const T> x = transposed(product.b);
  if (m.rows == 1) return multiply_two_vectors<T>(m, x, {product.c, product.alpha, product.beta});

  const bool by_columns = columns_are_denser(m);
  const Index unit = by_columns || has_short_rows(m) ? 4 * vector_size<T> : rows_at_once;
  const double cycles = streaming_cycles<T>(m.rows, m.columns);
  parallel_for(ceil_div(m.rows, unit), cycles, [&](Index first, Index last) {
    const OffStack<std::array<T, stretch_size<T>>> stretch;
    T* const sums = stretch->data();
    const IndexInterval share{first * unit, std::min(m.rows, last * unit)};
    for (Index row = share.first; row < share.last; row += stretch_size<T>) {
      const IndexInterval rows = share.piece(row, stretch_size<T>);
      for (Index i = 0; i < rows.size(); i += vector_size<T>) store_vector(sums + i, Vector<T>{});
      (by_columns ? add_by_columns<T> : add_by_rows<T>)(submatrix(m, rows, {0, m.columns}), x,
                                                        sums);
      write_sums<T>({transposed(submatrix(product.c, rows, {0, 1})), product.alpha, product.beta},
                    sums, 0);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA::products
