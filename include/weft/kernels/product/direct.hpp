#pragma once

#include <algorithm>

#include <weft/core/arithmetic.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/matrix_vector.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/threads.hpp>

// Products too small or too thin to repay packing and tiles. These loops read both operands where
// they are, and start within a few cycles. No extent may be zero.
namespace weft::detail::inline WEFT_ISA::products {

template <class T>
[[gnu::always_inline]] inline void update_one(T& to, T sum, T alpha, T beta) {
  const T scaled = wrapping_multiply(alpha, sum);
  to = beta == T{} ? scaled : wrapping_add(scaled, wrapping_multiply(beta, to));
}

/// Computes `Count` elements of c, whose sums do not wait for each other. They are neighbours in a
/// column if `Down`, and otherwise in a row.
template <int Count, bool Down, class T>
[[gnu::always_inline]] inline void sum_scalars(const Gemm<T>& product, Index row, Index column) {
  const auto& [a, b, c, alpha, beta] = product;
  T sums[Count]{};
  Index k = 0;
  do {
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) {
      const T term =
          wrapping_multiply(a(Down ? row + i : row, k), b(k, Down ? column : column + i));
      sums[i] = wrapping_add(sums[i], term);
    }
    keep_as_loop();
  } while (++k < a.columns);
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) {
    update_one(Down ? c(row + i, column) : c(row, column + i), sums[i], alpha, beta);
  }
}

/// Element by element, with any strides.
template <class T>
[[gnu::noinline]] void multiply_scalars(const Gemm<T>& product) {
  Index row = 0;
  Index column = 0;
  do {
    sum_scalars<1, false>(product, row, column);
    if (++column < product.c.columns) continue;
    column = 0;
    ++row;
  } while (row < product.c.rows);
}

/// The same, four at a time along the longer extent of c, which is the rows if `Down`.
template <bool Down, class T>
[[gnu::noinline]] void multiply_fours(const Gemm<T>& given) {
  const Gemm<T> product = given;  // a copy, which no store can change
  const Index length = Down ? product.c.rows : product.c.columns;
  for (Index line = 0; line < (Down ? product.c.columns : product.c.rows); ++line) {
    Index i = 0;
    for (; i + 4 <= length; i += 4) sum_scalars<4, Down>(product, Down ? i : line, Down ? line : i);
    for (; i < length; ++i) sum_scalars<1, Down>(product, Down ? i : line, Down ? line : i);
  }
}

template <class T>
[[gnu::noinline]] T inner_product(const T* a, const T* b, Index length) {
  if (length <= vector_size<T>)
    return sum_of_lanes<T>(
        multiply_add<T>(load_part(a, length), load_part(b, length), Vector<T>{}));
  T sum{};
  add_inner_products<1>(b, 0, a, length, &sum);
  return sum;
}

/// Each element is the inner product of a contiguous row of a and a contiguous column of b.
template <class T>
[[gnu::noinline]] void multiply_along_depth(const Gemm<T>& product) {
  const auto& [a, b, c, alpha, beta] = product;
  for (Index i = 0; i < c.rows; ++i) {
    for (Index j = 0; j < c.columns; ++j)
      update_one(c(i, j), inner_product(&a(i, 0), &b(0, j), a.columns), alpha, beta);
  }
}

/// Computes `Vectors` vectors of a row of c, with `count` values in each.
template <int Vectors, class T>
[[gnu::always_inline]] inline void combine_vectors(const Gemm<T>& product, Index row, Index column,
                                                   Index count) {
  const auto& [a, b, c, alpha, beta] = product;
  Vector<T> sums[Vectors]{};
  for (Index k = 0; k < a.columns; ++k) {
    const T* const from = b.data + k * b.row_stride + column;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Vector<T> values = load_up_to(from + v * vector_size<T>, count);
      sums[v] = multiply_add<T>(splat(a(row, k)), values, sums[v]);
    }
  }
  T* const to = c.data + row * c.row_stride + column;
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v)
    update_part(to + v * vector_size<T>, count, sums[v], alpha, beta);
}

/// Each contiguous row of c is a sum of multiples of the contiguous rows of b; or, if `Down`, the
/// same for the columns of c and a.
template <bool Down, class T>
[[gnu::noinline]] void combine_lines(const Gemm<T>& given) {
  constexpr Index size = vector_size<T>;
  const Gemm<T> product = Down ? transposed(given) : given;  // a copy, which no store can change
  const Index columns = product.c.columns;
  for (Index row = 0; row < product.c.rows; ++row) {
    Index j = 0;
    for (; j + 4 * size <= columns; j += 4 * size) combine_vectors<4>(product, row, j, size);
    for (; j < columns; j += size) combine_vectors<1>(product, row, j, std::min(size, columns - j));
  }
}

template <class T>
using DirectLoop = void (*)(const Gemm<T>&);

/// Whether choosing a kernel would take longer than multiply_scalars does. Any extent may be zero.
template <class T>
[[gnu::always_inline]] inline bool is_tiny(const Gemm<T>& product) {
  const Index results = product.c.rows * product.c.columns;
  const Index depth = product.a.columns;
  return results > 0 && results <= 4 && depth > 0 && depth <= (results <= 2 ? 16 : 4);
}

/// Whether it is a few contiguous rows times a contiguous vector. Any extent may be zero.
template <class T>
[[gnu::always_inline]] inline bool is_few_inner_products(const Gemm<T>& product) {
  const auto& [a, b, c, alpha, beta] = product;
  return c.columns == 1 && c.rows <= 8 && a.columns > 0 && a.columns <= 1024 &&
         a.column_stride == 1 && b.row_stride == 1;
}

/// The loop that beats the other kernels on this product, or null.
template <class T>
[[gnu::always_inline]] inline DirectLoop<T> direct_loop_for(const Gemm<T>& product,
                                                            bool has_epilogue) {
  const auto& [a, b, c, alpha, beta] = product;
  const Index depth = a.columns;
  const Index results = c.rows * c.columns;
  if (is_few_inner_products(product)) return &multiply_along_depth<T>;
  if (is_tiny(product)) return &multiply_scalars<T>;
  // Tiles would run the epilogue on values that are still in cache.
  if (has_epilogue && results > 8 * range_size) return nullptr;

  // Each row of c reads all of b, which must therefore be shallow or small.
  const auto combines = [depth](Index rows, Index columns) {
    if (depth <= 4 && columns >= (depth == 1 ? 4 : 8) * vector_size<T>) return true;
    // Two or three vectors would wait for one sum after another.
    const bool waits = columns > vector_size<T> && columns < 4 * vector_size<T>;
    return rows <= 4 && rows * depth <= (waits ? 32 : 256) && columns <= 1024 && columns > 1;
  };
  if (b.column_stride == 1 && c.column_stride == 1 && combines(c.rows, c.columns)) {
    return &combine_lines<false, T>;
  }
  if (c.columns == 1 && a.row_stride == 1 && c.row_stride == 1 && combines(1, c.rows)) {
    return &combine_lines<true, T>;
  }
  const Index shorter = std::min(c.rows, c.columns);

  if (depth <= 16) {
    const bool is_narrow =
        shorter * depth <= (shorter <= 2 ? 8 : 4) && (b.column_stride != 1 || c.columns <= 2);
    if (results > 16 && !is_narrow) return nullptr;
    return c.rows > c.columns ? &multiply_fours<true, T> : &multiply_fours<false, T>;
  }
  if (a.column_stride != 1 || b.row_stride != 1) return nullptr;
  const bool is_thin = depth >= 128 && shorter > 1 && (shorter <= 3 || results <= 40);
  return is_thin || (results <= 8 && depth <= 1024) ? &multiply_along_depth<T> : nullptr;
}

/// Shares the longer extent of c between threads.
template <class T>
[[gnu::noinline]] void share_direct_loop(DirectLoop<T> loop, const Gemm<T>& product) {
  const auto& [a, b, c, alpha, beta] = product;
  const Interval rows{0, c.rows};
  const Interval columns{0, c.columns};
  const Interval depth{0, a.columns};
  // A piece of b is read for every row of c, so it should fit the first-level cache.
  const Index width = loop == &combine_lines<false, T> ? 1024 : ceil_div(4096, depth.last);
  const Index height = ceil_div(16 * 1024, depth.last * std::min(width, c.columns));
  const Index down = ceil_div(c.rows, height);
  const double cycles = multiplication_count(product) / vector_size<T>;
  parallel_for(down * ceil_div(c.columns, width), cycles, [&](Index first, Index last) {
    for (Index task = first; task < last; ++task) {
      const Interval i = rows.piece(task % down * height, height);
      const Interval j = columns.piece(task / down * width, width);
      loop({submatrix(product.a, i, depth), submatrix(product.b, depth, j),
            submatrix(product.c, i, j), product.alpha, product.beta});
    }
  });
}

template <class T>
[[gnu::always_inline]] inline void multiply_directly(DirectLoop<T> loop, const Gemm<T>& product) {
  multiplication_count(product) <= 64 * 1024 ? loop(product) : share_direct_loop(loop, product);
}

}  // namespace weft::detail::inline WEFT_ISA::products
