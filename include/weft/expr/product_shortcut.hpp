#pragma once

#include <weft/expr/direct/evaluate.hpp>
#include <weft/rules/product_sums.hpp>

// c = dot(a, b), c += dot(a, b) and c -= dot(a, b) on matrices and vectors in memory need no
// schedule: this makes the very call to gemm that the planner would have, inlined at the
// assignment.
namespace weft::detail::inline WEFT_ISA {

template <class X>
concept PlainProductStatement =
    (X::Operation::write == ops::Write::replace && direct::FlatProduct<ArgOf<X, 0>>) ||
    (X::Operation::write == ops::Write::update && product_sums::Sum<ArgOf<X, 0>> &&
     direct::FlatProduct<ArgOf<ArgOf<X, 0>, 1>>);

template <class Target, class X, class T>
[[gnu::always_inline]] inline bool try_gemm(const Target& target, const X& product, T alpha,
                                            T beta) {
  const auto result = direct::memory_of(contents(target));
  if (!direct::can_receive(result, product)) return false;
  direct::run_product(product, result.data, alpha, beta);
  return true;
}

/// Returns false, having done nothing, if the statement needs more than that.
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
