#pragma once

#include <type_traits>
#include <utility>

#include <weft/kernels/unrolled/rows.hpp>

namespace weft::detail::inline WEFT_ISA::unrolled {

/// Beyond so many multiplications, or so long a sum, `gemm` is faster.
constexpr bool suits_product(Index rows, Index depth, Index columns) {
  return depth > 0 && depth <= 32 && rows * depth * columns <= 4096;
}

template <Index First, Index Last, class V, class Term>
[[gnu::always_inline]] constexpr V add_terms(V sum, const Term& term) {
#pragma GCC unroll 32
  for (Index k = First; k < Last; ++k) sum = wrapping_add(sum, term(k));
  return sum;
}

template <Index Depth, class T>
[[gnu::always_inline]] constexpr T inner_product(const T* a, const T* b) {
  const auto term = [&](Index k)
                        __attribute__((always_inline)) { return wrapping_multiply(a[k], b[k]); };
  constexpr Index width = piece_width<T>(Depth), whole = Depth / width;
  // Adding up the lanes of a vector pays only after two of them.
  if constexpr (width > 1 && whole > 1) {
    if (!std::is_constant_evaluated()) {
      const auto terms = [&](Index k) __attribute__((always_inline)) {
        return load_piece<width>(a + k * width) * load_piece<width>(b + k * width);
      };
      const T sum = fold_halves(
          add_terms<1, whole>(terms(0), terms),
          [](auto x, auto y) __attribute__((always_inline)) { return x + y; },
          std::make_index_sequence<width / 2>{});
      return add_terms<whole * width, Depth>(sum, term);
    }
  }
  return add_terms<1, Depth>(term(0), term);
}

/// c = a b, for row-major matrices.
template <Index Rows, Index Depth, Index Columns, class T>
[[gnu::always_inline]] constexpr void multiply(T* c, const T* a, const T* b) {
  write_pieces<Rows, Columns>(
      c, [&]<Index W>(Width<W>, Index row, Index start) __attribute__((always_inline)) {
        const auto term = [&](Index k) __attribute__((always_inline)) {
          return wrapping_multiply(repeated<W>(a[row * Depth + k]),
                                   load_piece<W>(b + k * Columns + start));
        };
        return add_terms<1, Depth>(term(0), term);
      });
}

/// y = a x.
template <Index Rows, Index Depth, class T>
[[gnu::always_inline]] constexpr void multiply_vector(T* y, const T* a, const T* x) {
  write_values<1, Rows>(y, [&](Index /*line*/, Index row) __attribute__((always_inline)) {
    return inner_product<Depth>(a + row * Depth, x);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::unrolled
