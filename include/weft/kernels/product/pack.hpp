#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/vector.hpp>

// Copies a matrix of any strides into rows of whole vectors, padded with zeros.
namespace weft::detail::inline WEFT_ISA::products {

// These two write whole vectors. What spills over must be overwritten next, or never read.
template <class T>
[[gnu::always_inline]] inline void write_zeros(T* to, Index count) {
  for (Index i = 0; i < count; i += vector_size<T>) {
    store_vector(to + i, Vector<T>{});
    keep_as_loop();
  }
}
template <class T>
[[gnu::always_inline]] inline void write_values(T* to, const T* from, Index count) {
  Index i = 0;
  for (; i + vector_size<T> <= count; i += vector_size<T>) {
    store_vector(to + i, load_vector(from + i));
    keep_as_loop();
  }
  if (i < count) store_vector(to + i, load_part(from + i, count - i));
}

/// Transposes a square of n vectors: log2(n) perfect shuffles do that.
template <class T>
[[gnu::always_inline]] inline void transpose_square(Vector<T> (&square)[vector_size<T>]) {
  constexpr std::size_t size = vector_size<T>;
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(size); ++round) {
    Vector<T> shuffled[size];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < size / 2; ++i) {
      shuffled[2 * i] = interleave_lanes<0>(square[i], square[i + size / 2]);
      shuffled[2 * i + 1] = interleave_lanes<1>(square[i], square[i + size / 2]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < size; ++i) square[i] = shuffled[i];
  }
}

/// Packs a matrix with contiguous columns and at least a vector's worth of rows.
template <class T>
void pack_columns(GemmMatrix<const T> from, T* to, Index to_stride) {
  constexpr Index size = vector_size<T>;
  for (Index column = 0; column < from.columns; column += size) {
    const Index count = from.columns - column;
    for (Index next = 0; next < from.rows; next += size) {
      const Index row = std::min(next, from.rows - size);  // the last square overlaps
      const T* const corner = &from(row, column);
      Vector<T> square[size];
#pragma GCC unroll 16
      for (Index i = 0; i < size; ++i) {
        square[i] = i < count ? load_vector(corner + i * from.column_stride) : Vector<T>{};
      }
      transpose_square<T>(square);
#pragma GCC unroll 16
      for (Index i = 0; i < size; ++i) store_vector(to + (row + i) * to_stride + column, square[i]);
    }
  }
}

template <class T>
void pack_rows(GemmMatrix<const T> from, T* to, Index to_stride) {
  const Index left_over = from.columns % vector_size<T>;
  const Index whole = from.columns - left_over;
  for (Index row = 0; row < from.rows; ++row, to += to_stride) {
    const T* const values = from.data + row * from.row_stride;
    for (Index i = 0; i < whole; i += vector_size<T>) {
      store_vector(to + i, load_vector(values + i));
      keep_as_loop();
    }
    if (left_over > 0) store_vector(to + whole, load_part(values + whole, left_over));
  }
}

/// Packs contiguous rows of exactly `Vectors` vectors, without gaps.
template <int Vectors, class T>
[[gnu::always_inline]] inline void pack_whole_rows(GemmMatrix<const T> from, T* to) {
  for (Index row = 0; row < from.rows; ++row, to += Vectors * vector_size<T>) {
    const T* const values = from.data + row * from.row_stride;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      store_vector(to + v * vector_size<T>, load_vector(values + v * vector_size<T>));
    }
  }
}

/// `to_stride` is at least the column count rounded up to whole vectors.
template <class T>
[[gnu::noinline]] void pack(const GemmMatrix<const T>& from, T* to, Index to_stride) {
  if (from.column_stride == 1 || from.columns == 1) return pack_rows(from, to, to_stride);
  if constexpr (sizeof(T) >= 4) {  // a square of narrower elements would not fit in registers
    if (from.row_stride == 1 && from.rows >= vector_size<T>) {
      return pack_columns(from, to, to_stride);
    }
  }
  const Index last_vector = round_up(from.columns, vector_size<T>) - vector_size<T>;
  for (Index row = 0; row < from.rows; ++row, to += to_stride) {
    store_vector(to + last_vector, Vector<T>{});
    for (Index column = 0; column < from.columns; ++column) to[column] = from(row, column);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::products
