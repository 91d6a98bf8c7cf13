#pragma once

#include <algorithm>

#include <weft/core/arithmetic.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/vector.hpp>

// Each element of c as the inner product of a row of a and a column of b, read where they are. No
// extent may be zero.
namespace weft::detail::inline WEFT_ISA::products {

template <class T>
[[gnu::always_inline]] inline void update_one(T& to, T sum, T alpha, T beta) {
  const T scaled = wrapping_multiply(alpha, sum);
  to = beta == T{} ? scaled : wrapping_add(scaled, wrapping_multiply(beta, to));
}

/// Vectors whose lanes add up to the inner products of `x` with contiguous rows. Each row has
/// `Chains` independent sums, which hide the latency of adding.
template <int Chains, int Rows, class T>
[[gnu::always_inline]] inline void sum_in_lanes(Vector<T> (&sums)[Rows],
                                                const T* const (&rows)[Rows], const T* x,
                                                Index length) {
  constexpr Index size = vector_size<T>;
  const auto add = [&](Vector<T>* to, Index at, auto read) __attribute__((always_inline)) {
    Vector<T> factor = read(x + at);
    if constexpr (Rows > 1) keep_in_register(factor);
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) to[r] = multiply_add<T>(read(rows[r] + at), factor, to[r]);
  };
  const auto whole = [](const T* from) { return load_vector(from); };
  Index k = 0;
  if (length > Chains * size) {
    Vector<T> partial[Chains][Rows]{};
    do {
#pragma GCC unroll 4
      for (int chain = 0; chain < Chains; ++chain) add(partial[chain], k + chain * size, whole);
      k += Chains * size;
    } while (k + Chains * size < length);
#pragma GCC unroll 8
    for (int i = 0; i < Chains * Rows; ++i) {
      const Vector<T> part = partial[i / Rows][i % Rows];
      sums[i % Rows] = i < Rows ? part : add_vectors<T>(sums[i % Rows], part);
    }
  }
  for (; k + size < length; k += size) add(sums, k, whole);
  add(sums, k, [count = length - k](const T* from) { return load_part(from, count); });
}

inline constexpr int rows_at_once = 4;

/// The rows of a and the one column of b must be contiguous.
template <class T>
[[gnu::noinline]] void multiply_rows_by_column(const Gemm<T>& product) {
  const auto& [a, b, c, alpha, beta] = product;
  const T scale = alpha;
  const T keep = beta;
  Index row = 0;
  do {
    __asm__("" : "+r"(row));  // else preparing a counter for each address outlasts the product
    // Rows past the end repeat the last, and are not stored.
    const Index count = c.rows - row;
    const T* rows[rows_at_once]{&a(row, 0)};
#pragma GCC unroll 4
    for (int r = 1; r < rows_at_once; ++r) rows[r] = rows[r - 1] + (r < count ? a.row_stride : 0);
    Vector<T> sums[rows_at_once]{};
    sum_in_lanes<2>(sums, rows, b.data, a.columns);
    T* const to = &c(row, 0);
#pragma GCC unroll 4
    for (int r = 0; r < rows_at_once; ++r) {
      if (r > 0 && r == count) break;
      update_one(to[r * c.row_stride], sum_of_lanes<T>(sums[r]), scale, keep);
    }
    row += rows_at_once;
  } while (row < c.rows);
}

/// The rows of a and the columns of b must be contiguous.
template <class T>
[[gnu::noinline]] void multiply_along_depth(const Gemm<T>& product) {
  const auto& [a, b, c, alpha, beta] = product;
  // A few rows stay in cache while all the columns pass by.
  for (Index row = 0; row < c.rows; row += rows_at_once) {
    const IndexInterval rows = IndexInterval{0, c.rows}.piece(row, rows_at_once);
    for (Index column = 0; column < c.columns; ++column) {
      multiply_rows_by_column<T>({submatrix(a, rows, {0, a.columns}),
                                  submatrix(b, {0, b.rows}, {column, column + 1}),
                                  submatrix(c, rows, {column, column + 1}), alpha, beta});
    }
  }
}

/// One row times one column, with any strides.
template <class T>
[[gnu::noinline]] void multiply_two_lines(const Gemm<T>& product) {
  constexpr int chains = 4;
  const auto& [a, b, c, alpha, beta] = product;
  if (a.column_stride == 1 && b.row_stride == 1) {
    Vector<T> sums[1]{};
    sum_in_lanes<chains>(sums, {a.data}, b.data, a.columns);
    return update_one(*c.data, sum_of_lanes<T>(sums[0]), alpha, beta);
  }
  T sums[chains]{};
  Index k = 0;
  const auto add = [&](T& sum) __attribute__((always_inline)) {
    sum = wrapping_add(sum, wrapping_multiply(product.a(0, k), product.b(k, 0)));
    ++k;
    __asm__("" : "+r"(k));  // else the loop is vectorised, with a slow start
  };
  while (k + chains <= a.columns) {
#pragma GCC unroll 4
    for (T& sum : sums) add(sum);
  }
  while (k < a.columns) add(sums[0]);
  const T total = wrapping_add(wrapping_add(sums[0], sums[1]), wrapping_add(sums[2], sums[3]));
  update_one(*c.data, total, alpha, beta);
}

}  // namespace weft::detail::inline WEFT_ISA::products
