#pragma once

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>

namespace weft {

/// Unowned memory seen as a matrix. Strides count elements.
template <class T>
struct GemmMatrix {
  T* data;
  Index rows;
  Index columns;
  Index row_stride;
  Index column_stride;

  T& operator()(Index row, Index column) const {
    return data[row * row_stride + column * column_stride];
  }
};

/// The product c = alpha * a @ b + beta * c. Strides may be negative, and those of a and b may
/// also be zero or make elements overlap; c overlaps neither itself nor them. With beta == 0, c
/// may hold anything and must not be read. Integers wrap; on bool, + is or and * is and.
template <class T>
struct Gemm {
  GemmMatrix<const T> a;
  GemmMatrix<const T> b;
  GemmMatrix<T> c;
  T alpha;
  T beta;
};

namespace detail::inline WEFT_ISA::products {

/// The positions from `first` up to, but not including, `last`.
struct IndexInterval {
  Index first;
  Index last;

  Index size() const { return last - first; }
  /// At most `count` of these positions, starting at `start`.
  IndexInterval piece(Index start, Index count) const {
    return {start, last - start < count ? last : start + count};
  }
};

template <class T>
GemmMatrix<T> submatrix(const GemmMatrix<T>& m, IndexInterval rows, IndexInterval columns) {
  return {&m(rows.first, columns.first), rows.size(), columns.size(), m.row_stride,
          m.column_stride};
}

template <class T>
GemmMatrix<T> transposed(const GemmMatrix<T>& m) {
  return {m.data, m.columns, m.rows, m.column_stride, m.row_stride};
}

/// The same product, written as c' = b' @ a'.
template <class T>
Gemm<T> transposed(const Gemm<T>& product) {
  return {transposed(product.b), transposed(product.a), transposed(product.c), product.alpha,
          product.beta};
}

template <class T>
double multiplication_count(const Gemm<T>& product) {
  return static_cast<double>(product.c.rows * product.c.columns) *
         static_cast<double>(product.a.columns);
}

}  // namespace detail::inline WEFT_ISA::products
}  // namespace weft
