#pragma once

#include <concepts>
#include <cstdint>

#include <weft/expr/target.hpp>
#include <weft/ops/products.hpp>
#include <weft/rules/product_sums.hpp>

// c = dot(a, b), c += dot(a, b) and c -= dot(a, b) on matrices in memory need no schedule: this
// makes the very call to gemm that the planner would have.
namespace weft::detail::inline WEFT_ISA {

template <class X>
concept PlainProduct = (NodeOf<X, ops::Dot> || NodeOf<X, ops::Matmul>) && !Node<ArgOf<X, 0>> &&
                       !Node<ArgOf<X, 1>> && ArgOf<X, 0>::rank == 2 && ArgOf<X, 1>::rank == 2;

template <class X>
concept PlainProductStatement =
    X::rank == 2 && !std::same_as<typename X::value_type, bool> &&
    ((X::Operation::write == ops::Write::replace && PlainProduct<ArgOf<X, 0>>) ||
     (X::Operation::write == ops::Write::update && product_sums::Sum<ArgOf<X, 0>> &&
      PlainProduct<ArgOf<ArgOf<X, 0>, 1>>));

template <class X>
[[gnu::always_inline]] inline auto as_matrix(X& x) {
  if constexpr (AnyView<X>) {
    Access::backing(x).lease.check();
  } else if constexpr (!AnyTensor<X>) {
    x.lease.check();
  }
  return GemmMatrix<std::remove_pointer_t<decltype(x.data())>>{x.data(), x.shape()[0], x.shape()[1],
                                                               x.strides()[0], x.strides()[1]};
}

/// Whether `a` has no negative stride and lies wholly before or after the dense `c`.
template <class T>
[[gnu::always_inline]] inline bool lies_apart(const GemmMatrix<const T>& a,
                                              const GemmMatrix<T>& c) {
  const auto gap =
      reinterpret_cast<std::intptr_t>(c.data) - reinterpret_cast<std::intptr_t>(a.data);
  const Index reach = (a.rows - 1) * a.row_stride + (a.columns - 1) * a.column_stride + 1;
  return a.row_stride >= 0 && a.column_stride >= 0 &&
         (gap >= reach * size_of<T> || -gap >= c.rows * c.columns * size_of<T>);
}

template <class Target, class X, class T>
[[gnu::always_inline]] inline bool try_gemm(const Target& target, const X& product, T alpha,
                                            T beta) {
  auto& memory = contents(target);
  const Gemm<T> problem{as_matrix(child<0>(product.args)), as_matrix(child<1>(product.args)),
                        as_matrix(memory), alpha, beta};
  if (!same_shape(memory.shape(), product.shape()) ||
      !is_row_major(memory.shape(), memory.strides()) || !lies_apart(problem.a, problem.c) ||
      !lies_apart(problem.b, problem.c)) {
    return false;
  }
  gemm(problem);
  return true;
}

/// Returns false, having done nothing, if the statement needs the planner.
template <PlainProductStatement X>
[[gnu::always_inline]] inline bool try_product_shortcut(const X& statement) {
  using T = typename X::value_type;
  const auto& source = child<0>(statement.args);
  if constexpr (X::Operation::write == ops::Write::replace) {
    return try_gemm(statement.op.target, source, T{1}, T{0});
  } else {
    const T sign = NodeOf<ArgOf<X, 0>, ops::Add> ? T{1} : wrapping_negate(T{1});
    return try_gemm(statement.op.target, child<1>(source.args), sign, T{1});
  }
}

}  // namespace weft::detail::inline WEFT_ISA
