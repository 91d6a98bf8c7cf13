#pragma once

#include <bit>
#include <concepts>
#include <cstddef>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/threads.hpp>

// A matrix times its own transpose needs only its lower triangle computed.
namespace weft::detail::inline WEFT_ISA::products {

/// Transposes go by strips of this many rows, whose lines stay in the first-level cache.
inline constexpr Index strip_rows = 16;

/// Bit for bit, so that mirroring changes no NaN and no sign of a zero.
template <class T>
bool is_symmetric(const GemmMatrix<T>& c) {
  using Bits = SignedOfSize<sizeof(T)>;
  for (Index first = 0; first < c.rows; first += strip_rows) {
    const IndexInterval strip = IndexInterval{0, c.rows}.piece(first, strip_rows);
    for (Index column = 0; column < strip.last; ++column) {
      for (Index row = strip.first; row < strip.last; ++row) {
        if (std::bit_cast<Bits>(c(row, column)) != std::bit_cast<Bits>(c(column, row)))
          return false;
      }
    }
  }
  return true;
}

/// Whether b is a's transpose, and c too will be symmetric.
template <std::floating_point T>
bool has_symmetric_result(const Gemm<T>& product) {
  // An element that sums fewer terms is computed faster than it is mirrored.
  constexpr Index least_depth = 2 * vector_size<T>;
  const auto& [a, b, c, alpha, beta] = product;
  return a.data == b.data && a.row_stride == b.column_stride && a.column_stride == b.row_stride &&
         c.rows == c.columns && a.columns >= least_depth && (beta == T{} || is_symmetric(c));
}

/// Copies the lower triangle onto the upper.
template <class T>
[[gnu::noinline]] void mirror(const GemmMatrix<T>& c) {
  const Index down = c.row_stride * size_of<T>;
  const Index across = c.column_stride * size_of<T>;
  const auto cycles = static_cast<double>(c.rows * c.rows) / 2;
  parallel_for(ceil_div(c.rows, strip_rows), cycles, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const IndexInterval strip = IndexInterval{0, c.rows}.piece(i * strip_rows, strip_rows);
      for (Index row = strip.first; row < strip.last; ++row) {
        for (Index column = row + 1; column < strip.last; ++column) c(row, column) = c(column, row);
      }
      if (strip.last == c.rows) return;
      copy_tile({reinterpret_cast<std::byte*>(&c(strip.first, strip.last)), down, across},
                {reinterpret_cast<std::byte*>(&c(strip.last, strip.first)), across, down},
                strip.size(), c.rows - strip.last, size_of<T>);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA::products
