#pragma once

#include <algorithm>
#include <concepts>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/combine_rows.hpp>
#include <weft/kernels/product/inner_products.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/threads.hpp>

// Products too small or too thin to repay packing and tiles. These loops read both operands where
// they are, and start within a few cycles. No extent may be zero.
namespace weft::detail::inline WEFT_ISA::products {

template <class T>
using DirectLoop = void (*)(const Gemm<T>&);

/// Below these extents, a product ends before the micro-kernel would have started.
inline constexpr Index small_extent = 16;
/// With this few terms, storing c takes longer than computing it.
inline constexpr Index shallow_depth = 4;
/// Vectors that are no longer stay in the first-level cache, and need no threads.
inline constexpr Index short_length = 1024;
/// The most values that are gathered on the stack.
inline constexpr Index gathered_length = 256;
/// Up to this many multiplications, a direct loop is not cut into tasks.
inline constexpr Index one_task = 64 * 1024;

template <class T, DirectLoop<T> Loop>
[[gnu::noinline]] void on_transpose(const Gemm<T>& product) {
  Loop(transposed(product));
}

/// multiply_rows_by_column for a column with gaps.
template <class T>
[[gnu::noinline]] void multiply_by_gathered(const Gemm<T>& product) {
  T column[gathered_length];
  for (Index k = 0; k < product.b.rows; ++k) column[k] = product.b(k, 0);
  multiply_rows_by_column<T>(
      {product.a, {column, product.b.rows, 1, 1, 0}, product.c, product.alpha, product.beta});
}

/// `Loop`, or if `Flips` the same for the transposed product.
template <bool Flips, class T, DirectLoop<T> Loop>
constexpr DirectLoop<T> oriented() {
  if constexpr (Flips)
    return &on_transpose<T, Loop>;
  else
    return Loop;
}

/// For a result of one column, or with `IsRow` the transpose of one.
template <bool IsRow, class T>
[[gnu::always_inline]] inline DirectLoop<T> loop_for_vector(const Gemm<T>& product) {
  const auto& [m, x, y, alpha, beta] = IsRow ? transposed(product) : product;
  const Index depth = m.columns;
  if (m.row_stride == 1 && y.row_stride == 1 && m.rows >= combined_rows && m.column_stride != 1) {
    // Each tile goes down all the columns, which must therefore be few or in cache.
    const bool fits =
        depth <= shallow_depth || (depth <= 4 * small_extent && m.rows <= short_length);
    return fits ? oriented<!IsRow, T, combine_long_rows<T>>() : nullptr;
  }
  // Summing the lanes of a row costs as much as a few terms.
  const bool is_shallow = depth <= shallow_depth || (depth < small_extent / 2 && x.row_stride != 1);
  if (is_shallow) return oriented<IsRow, T, multiply_scalars<T>>();
  const bool is_small =
      depth <= short_length && m.rows <= 8 * small_extent && m.rows * depth <= one_task / 4;
  if (!is_small && depth >= small_extent / 2) return nullptr;
  if (m.column_stride != 1)
    return depth <= 2 * small_extent ? oriented<IsRow, T, multiply_scalars<T>>() : nullptr;
  if (x.row_stride == 1) return oriented<IsRow, T, multiply_rows_by_column<T>>();
  return depth <= gathered_length ? oriented<IsRow, T, multiply_by_gathered<T>>() : nullptr;
}

/// The loop that beats the other kernels on this product, or null. Any extent may be zero.
template <class T>
[[gnu::always_inline]] inline DirectLoop<T> direct_loop_for(const Gemm<T>& product,
                                                            bool has_epilogue) {
  const auto& [a, b, c, alpha, beta] = product;
  const Index depth = a.columns;
  const Index results = c.rows * c.columns;
  if (results == 0 || depth == 0) return nullptr;
  if (results == 1) return depth <= short_length ? &multiply_two_lines<T> : nullptr;
  // Tiles would run the epilogue on values that are still in cache, as pieces of short rows do.
  if (has_epilogue && results > 8 * range_size && std::max(c.columns, depth) > shallow_depth)
    return nullptr;
  if (c.columns == 1) return loop_for_vector<false>(product);
  if (c.rows == 1) return loop_for_vector<true>(product);

  const bool has_rows = c.column_stride == 1 && (std::floating_point<T> || b.column_stride == 1);
  const DirectLoop<T> by_rows = has_rows ? &combine_rows<T> : multiply_scalars<T>;
  if ((c.rows | c.columns | depth) < small_extent) {
    // Every tile gathers b anew, unless its rows are contiguous.
    const bool gathers_often =
        b.column_stride != 1 && c.rows * std::min(c.columns, vector_size<T>) >= 4 * small_extent;
    if (has_rows ? !gathers_often : results <= small_extent) return by_rows;
  }
  const Index shorter = std::min(c.rows, c.columns);
  const bool is_wide = c.columns > c.rows;
  if (depth > small_extent && a.column_stride == 1 && b.row_stride == 1) {
    const bool is_thin = depth >= 128 && (shorter < rows_at_once || results <= 40);
    if (!is_thin && (results > small_extent || depth > short_length)) return nullptr;
    return is_wide ? &on_transpose<T, multiply_along_depth<T>> : &multiply_along_depth<T>;
  }
  if (c.column_stride == 1 && b.column_stride == 1) {
    // Each group of rows of c reads all of b, which must therefore be shallow or small.
    const bool is_long = c.columns >= (depth == 1 ? 4 : 8) * vector_size<T>;
    if (is_long && depth <= shallow_depth) return &combine_long_rows<T>;
    if (c.rows <= combined_rows && depth <= 4 * small_extent && c.columns <= short_length)
      return is_long && c.rows < combined_rows ? &combine_long_rows<T> : by_rows;
  }
  const bool moves_points =
      std::floating_point<T> && has_rows && std::max(shorter, depth) <= shallow_depth;
  if (shorter * depth > 2 * shallow_depth && !moves_points) return nullptr;
  return is_wide && !has_rows ? &on_transpose<T, multiply_scalars<T>> : by_rows;
}

/// Shares the longer extent of c between threads.
template <class T>
[[gnu::noinline]] void share_direct_loop(DirectLoop<T> loop, const Gemm<T>& product,
                                         const RangeDone& done) {
  const auto& [a, b, c, alpha, beta] = product;
  const IndexInterval rows{0, c.rows};
  const IndexInterval columns{0, c.columns};
  const IndexInterval depth{0, a.columns};
  // A piece of b is read for every row of c, so it should fit the first-level cache.
  const Index width = loop == &combine_long_rows<T>
                          ? short_length
                          : round_up(ceil_div(4 * short_length, depth.last), rows_at_once);
  const Index height =
      round_up(ceil_div(one_task / 4, depth.last * std::min(width, c.columns)), combined_rows);
  const Index down = ceil_div(c.rows, height);
  const bool has_whole_rows = c.columns <= width;
  const double cycles = multiplication_count(product) / vector_size<T>;
  parallel_for(down * ceil_div(c.columns, width), cycles, [&](Index first, Index last) {
    for (Index task = first; task < last; ++task) {
      const IndexInterval i = rows.piece(task % down * height, height);
      const IndexInterval j = columns.piece(task / down * width, width);
      loop({submatrix(product.a, i, depth), submatrix(product.b, depth, j),
            submatrix(product.c, i, j), product.alpha, product.beta});
      if (done && has_whole_rows) done(i.first * columns.last, i.last * columns.last);
    }
  });
  if (!has_whole_rows) report_all(c.rows * c.columns, done);
}

template <class T>
[[gnu::always_inline]] inline bool is_one_task(const Gemm<T>& product) {
  const Index results = product.c.rows * product.c.columns;
  return (results | product.a.columns) < one_task && results * product.a.columns <= one_task;
}

}  // namespace weft::detail::inline WEFT_ISA::products
