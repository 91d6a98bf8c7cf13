#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>

#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/matrix.hpp>

namespace weft::detail::inline WEFT_ISA::products {

/// Products so small that a call for each would be most of the work. Each lane does its own.
template <std::floating_point T>
class AcrossStack {
 public:
  static constexpr Index together = 128;

  static bool suits(const Gemm<T>& product, Index count) {
    const Index rows = product.c.rows, columns = product.c.columns, depth = product.a.columns;
    return count >= 2 * lanes<T> && depth > 0 && std::max({rows, columns, depth}) <= longest;
  }

  /// `first` and the products after it, up to `together`. `steps` lead to the next a, b and c.
  [[gnu::noinline]] static void multiply(const Gemm<T>& first, Index count,
                                         const std::array<Index, 3>& steps) {
    const OffStack<std::array<Cells, 3>> cells;
    auto& [a, b, c] = *cells;
    const Index rows = first.c.rows, columns = first.c.columns, depth = first.a.columns;
    const Batch<T> alpha(first.alpha), beta(first.beta);
    const bool keeps = first.beta != 0;
    move<true>(a, first.a, steps[0], count);
    move<true>(b, first.b, steps[1], count);
    if (keeps) move<true>(c, first.c, steps[2], count);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) {
        for (Index at = 0; at < count; at += lanes<T>) {
          Batch<T> sum(0);
          for (Index k = 0; k < depth; ++k)
            sum += load(&a[i * depth + k][at]) * load(&b[k * columns + j][at]);
          T* const to = &c[i * columns + j][at];
          store(to, keeps ? alpha * sum + beta * load(to) : alpha * sum);
        }
      }
    }
    move<false>(c, first.c, steps[2], count);
  }

 private:
  static constexpr Index longest = 4;

  /// For each cell of a matrix, its value in each product. The rows are padded, or a column would
  /// fall into a few sets of the cache.
  using Cells = std::array<std::array<T, together + lanes<T>>, longest * longest>;

  template <bool Reads, class U>
  static void move(Cells& cells, const GemmMatrix<U>& m, Index step, Index count) {
    constexpr Index size = size_of<T>;
    const auto bytes = [](const T* at) { return reinterpret_cast<std::byte*>(const_cast<T*>(at)); };
    const bool is_even = m.columns == 1 || m.row_stride == m.columns * m.column_stride;
    const Index all = m.rows * m.columns, run = is_even ? all : m.columns;
    for (Index cell = 0; Reads && count % lanes<T> != 0 && cell < all; ++cell)
      store(&cells[cell][count - count % lanes<T>], Batch<T>(0));
    for (Index cell = 0; cell < all; cell += run) {
      const TileCursor apart{bytes(cells[cell].data()), size_of<typename Cells::value_type>, size};
      const TileCursor stacked{bytes(&m(cell / m.columns, 0)),
                               (m.columns == 1 ? m.row_stride : m.column_stride) * size,
                               step * size};
      copy_tile(Reads ? apart : stacked, Reads ? stacked : apart, run, count, size);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA::products
