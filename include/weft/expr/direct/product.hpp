#pragma once

#include <type_traits>

#include <weft/expr/direct/loop.hpp>
#include <weft/kernels/product/gemm.hpp>

// A product of matrices or vectors in memory, as a call to gemm.
namespace weft::detail::inline WEFT_ISA::direct {

/// A vector is a row on the left of a product, and a column on its right.
template <bool IsLeft, class X>
[[gnu::always_inline]] inline auto as_matrix(X& x) {
  const auto [data, shape, strides] = memory_of(x);
  using Matrix = GemmMatrix<std::remove_pointer_t<decltype(x.data())>>;
  if constexpr (X::rank == 2) {
    return Matrix{data, shape[0], shape[1], strides[0], strides[1]};
  } else {
    return IsLeft ? Matrix{data, 1, shape[0], 0, strides[0]}
                  : Matrix{data, shape[0], 1, strides[0], 0};
  }
}

/// result = alpha * x + beta * result.
template <class X, class T>
[[gnu::always_inline]] inline void run_product(const X& x, T* result, T alpha, T beta) {
  // Built in place each time: a copy would have to wait for the narrower stores that made it.
  const auto product = [&]() __attribute__((always_inline)) {
    const Index rows = as_matrix<true>(child<0>(x.args)).rows;
    const Index columns = as_matrix<false>(child<1>(x.args)).columns;
    return Gemm<T>{as_matrix<true>(child<0>(x.args)),
                   as_matrix<false>(child<1>(x.args)),
                   {result, rows, columns, columns, 1},
                   alpha,
                   beta};
  };
  gemm(product());
}

}  // namespace weft::detail::inline WEFT_ISA::direct
