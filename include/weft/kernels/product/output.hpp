#pragma once

#include <algorithm>

#include <weft/core/arithmetic.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/vector.hpp>

namespace weft::detail::inline WEFT_ISA::products {

/// Where sums of products go: c = alpha * sums + beta * c, without reading c if beta is zero.
template <class T>
struct Output {
  GemmMatrix<T> c;
  T alpha;
  T beta;
  /// Only where the micro-kernel `can_finish`. `c` then starts at this column of the result.
  const LastSteps* last_steps = nullptr;
  Index first_column = 0;
};

/// The one formula by which every kernel updates c, so that an element rounds the same way
/// wherever the edges of tiles and threads fall.
template <class T>
[[gnu::always_inline]] inline Vector<T> updated(Vector<T> old, Vector<T> sums, T alpha, T beta) {
  return multiply_add<T>(splat(beta), old, multiply_vectors<T>(splat(alpha), sums));
}

/// Updates `count` adjacent elements, at most a whole vector.
template <class T>
[[gnu::always_inline]] inline void update_part(T* to, Index count, Vector<T> sums, T alpha,
                                               T beta) {
  const Vector<T> result = beta == T{} ? multiply_vectors<T>(splat(alpha), sums)
                                       : updated(load_part(to, count), sums, alpha, beta);
  if (count == vector_size<T>) {
    store_vector(to, result);
  } else {
    store_part(to, result, count);
  }
}

/// Updates a c of any shape and strides. Rows of `sums` are padded to whole vectors.
template <class T>
[[gnu::noinline]] void write_sums(const Output<T>& output, const T* sums, Index sums_stride) {
  const GemmMatrix<T> c = output.c;
  const T alpha = output.alpha;
  const T beta = output.beta;
  for (Index column = 0; column < c.columns; column += vector_size<T>) {
    const Index count = std::min(vector_size<T>, c.columns - column);
    if (c.column_stride == 1 || count == 1) {
      for (Index row = 0; row < c.rows; ++row) {
        update_part(&c(row, column), count, load_vector(sums + row * sums_stride + column), alpha,
                    beta);
      }
      continue;
    }
    for (Index row = 0; row < c.rows; ++row) {
      T values[vector_size<T>]{};
      if (beta != T{}) {
        for (Index i = 0; i < count; ++i) values[i] = c(row, column + i);
      }
      update_part(values, vector_size<T>, load_vector(sums + row * sums_stride + column), alpha,
                  beta);
      for (Index i = 0; i < count; ++i) c(row, column + i) = values[i];
    }
  }
}

/// write_sums for some rows of c, whose sums are already multiplied by alpha.
template <class T>
[[gnu::noinline]] void write_scaled_rows(const Output<T>& output, IndexInterval rows, const T* sums,
                                         Index sums_stride) {
  const GemmMatrix<T> c = submatrix(output.c, rows, {0, output.c.columns});
  if (c.column_stride != 1 || output.beta != T{}) {
    return write_sums<T>({c, T{1}, output.beta}, sums, sums_stride);
  }
  for (Index column = 0; column < c.columns; column += vector_size<T>) {
    const Index count = std::min(vector_size<T>, c.columns - column);
    for (Index row = 0; row < c.rows; ++row) {
      store_part(c.data + row * c.row_stride + column,
                 load_vector(sums + row * sums_stride + column), count);
    }
  }
}

/// What remains of a product that has no terms to sum.
template <class T>
[[gnu::cold]] void scale_result(const GemmMatrix<T>& c, T beta) {
  for (Index row = 0; c.columns > 0 && row < c.rows; ++row) {
    for (Index column = 0; column < c.columns; ++column) {
      c(row, column) = beta == T{} ? T{} : wrapping_multiply(beta, c(row, column));
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA::products
