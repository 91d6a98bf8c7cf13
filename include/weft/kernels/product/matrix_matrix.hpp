#pragma once

#include <algorithm>
#include <concepts>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/blocked.hpp>
#include <weft/kernels/product/lookahead.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/symmetric.hpp>

// Products of two matrices on the micro-kernel. No extent may be zero.
namespace weft::detail::inline WEFT_ISA::products {

template <class T>
[[gnu::always_inline]] inline RowGroup<T> point_at_rows(const GemmMatrix<const T>& a,
                                                        const T** rows, RowSegment<T>& segment) {
  // The rows that a last, partly empty tile reads past the end repeat the last row.
  const Index last = a.rows - 1;
  for (Index first = 0; first < a.rows; first += narrow_tile_rows) {
    const T* row = a.data + first * a.row_stride;
    if (first + narrow_tile_rows <= a.rows) {
#pragma GCC unroll 8
      for (Index i = 0; i < narrow_tile_rows; ++i) rows[first + i] = row + i * a.row_stride;
    } else {
#pragma GCC unroll 8
      for (Index i = 0; i < narrow_tile_rows; ++i) {
        rows[first + i] = row + std::min(i, last - first) * a.row_stride;
      }
    }
  }
  segment = {rows, 0, a.columns};
  return {&segment, 1, a.column_stride};
}

/// Up to these extents everything stays in the first-level cache, and one thread is best.
inline constexpr Index small_rows = 3 * whole_tiles;
inline constexpr Index small_depth = 64;
template <class T>
inline constexpr Index small_columns = std::max<Index>(64, panel_width<T>);

/// Skips the planning, and reads b where it is if it can.
template <class T>
[[gnu::noinline]] void multiply_small(const Gemm<T>& product) {
  const auto& [a, b, c, alpha, beta] = product;
  const T* rows[small_rows];
  RowSegment<T> segment;
  const RowGroup<T> group = point_at_rows(a, rows, segment);
  Lookahead nothing;
  alignas(64) T packed[small_depth * panel_width<T>];
  for (Index column = 0; column < c.columns; column += panel_width<T>) {
    const IndexInterval columns = IndexInterval{0, c.columns}.piece(column, panel_width<T>);
    Panel<T> panel{&b(0, column), b.row_stride};
    if (b.column_stride != 1 || columns.size() % vector_size<T> != 0) {
      panel = {packed, round_up(columns.size(), vector_size<T>)};
      pack(submatrix(b, {0, b.rows}, columns), packed, panel.row_stride);
    }
    multiply_panel<T>(group, panel, {submatrix(c, {0, c.rows}, columns), alpha, beta}, nothing);
  }
}

template <class T>
[[gnu::noinline]] void multiply_large(const Gemm<T>& product, const RangeDone& done) {
  const GemmMatrix<const T>& a = product.a;
  // Where a row's values lie far apart, each would cost a cache line and often a page.
  const bool copy_rows = a.columns > 8 && magnitude(a.column_stride) * size_of<T> > 256;
  constexpr Index group_rows = sizeof(T) == 8 ? whole_tiles : 2 * whole_tiles;
  constexpr Index copy_stride = round_up(group_rows, vector_size<T>);
  const auto read = [&](IndexInterval rows, IndexInterval depth, RowScratch<T>& scratch) {
    GemmMatrix<const T> part = submatrix(a, rows, depth);
    if (copy_rows) {
      pack(transposed(part), scratch.values, copy_stride);
      part = {scratch.values, part.rows, part.columns, 1, copy_stride};
      if (rows.last < a.rows) {
        const IndexInterval next = IndexInterval{0, a.rows}.piece(rows.last, group_rows);
        scratch.upcoming = Lookahead(transposed(submatrix(a, next, depth)), 0);
      }
    }
    return point_at_rows(part, scratch.rows, scratch.segments[0]);
  };
  // Rows are copied anew for each block of b, so shallower blocks, being wider, spare copies.
  const Index max_copied = RowScratch<T>::max_values / copy_stride /
                           (copy_rows && product.c.columns > small_columns<T> ? 2 : 1);
  const Index max_depth = a.column_stride == 1 ? 1024 : max_copied;
  // Short rows leave room in the first-level cache for more, unless an epilogue needs it.
  const bool is_shallow = a.column_stride == 1 && a.columns * size_of<T> <= 256 &&
                          (!done || done.last_steps != nullptr);
  BlockedProduct<T> blocked({read, is_shallow ? RowScratch<T>::max_rows : group_rows, max_depth},
                            product.b, {product.c, product.alpha, product.beta});
  if constexpr (std::floating_point<T>) {
    if (product.c.rows > group_rows && has_symmetric_result(product)) {
      blocked.run_lower_triangle();
      mirror(product.c);
      return report_all(product.c.rows * product.c.columns, done);
    }
  }
  blocked.run(done);
}

template <class T>
[[gnu::always_inline]] inline bool is_small(const Gemm<T>& product) {
  return product.c.rows <= small_rows && product.c.columns <= small_columns<T> &&
         product.a.columns <= small_depth;
}

template <class T>
[[gnu::always_inline]] inline void multiply_matrices(const Gemm<T>& product,
                                                     const RangeDone& done) {
  const GemmMatrix<T>& c = product.c;
  if ((c.rows == 1 || (c.column_stride != 1 && c.row_stride == 1)) && c.columns > 1) {
    const Gemm<T> flipped = transposed(product);  // tiles store rows, so make those contiguous
    is_small(flipped) ? multiply_small(flipped) : multiply_large(flipped, {});
  } else if (is_small(product)) {
    multiply_small(product);
  } else {
    return multiply_large(product, done);
  }
  if (done) report_all(c.rows * c.columns, done);
}

}  // namespace weft::detail::inline WEFT_ISA::products
