#pragma once

#include <concepts>
#include <cstddef>

#include <weft/expr/planner.hpp>
#include <weft/ops/products.hpp>

// Which expressions can be evaluated without a schedule: those in which no rule rewrites anything
// and at most one node is no map, so that the plan is known from the type alone.
namespace weft::detail::inline WEFT_ISA::direct {

template <class X>
concept Unrewritten = StandardRules::first_rewrite<X> == StandardRules::size;

template <class X>
concept FlatProduct = (NodeOf<X, ops::Dot> || NodeOf<X, ops::Matmul>) && !Node<ArgOf<X, 0>> &&
                      !Node<ArgOf<X, 1>> && ArgOf<X, 0>::rank - 1 < 2 &&
                      ArgOf<X, 1>::rank - 1 < 2 && !std::same_as<typename X::value_type, bool>;

/// An opaque operation that computes from memory to memory.
template <class X>
inline constexpr bool is_computed = false;
template <class Op, class T, std::size_t N, class... Args>
  requires(Op::kind == OpKind::opaque && ((!Node<Args> && !NumberLeaf<Args>) && ...))
inline constexpr bool is_computed<Expression<Op, T, N, Args...>> = requires(const Op& op) {
  op.compute(Strided<T>{}, Strided<const typename Args::value_type>{}...);
};

inline constexpr std::size_t too_many = 2;

/// How many nodes need a kernel of their own, or `too_many` if one cannot be run directly.
template <class X>
inline constexpr std::size_t kernel_count = 0;
template <class Op, class T, std::size_t N, class... Args>
inline constexpr std::size_t kernel_count<Expression<Op, T, N, Args...>> = [] {
  using X = Expression<Op, T, N, Args...>;
  if constexpr (!Unrewritten<X>) {
    return too_many;
  } else if constexpr (Op::kind == OpKind::map) {
    return (kernel_count<Args> + ...);
  } else if constexpr (Op::kind == OpKind::reduce) {
    return 1 + (kernel_count<Args> + ...);
  } else {
    return FlatProduct<X> || is_computed<X> ? 1 : too_many;
  }
}();

/// A product plus a bias, which is a gemm and a loop whether or not the gemm rule has named them.
template <class X>
concept BiasedProduct = NodeOf<X, ops::Add> && FlatProduct<ArgOf<X, 0>> && !Node<ArgOf<X, 1>>;

template <class X>
concept Statement =
    X::Operation::write != ops::Write::reduce && kernel_count<ArgOf<X, 0>> < too_many &&
    (Unrewritten<X> || (X::Operation::write == ops::Write::replace &&
                        (FlatProduct<ArgOf<X, 0>> || BiasedProduct<ArgOf<X, 0>>)));

/// Whether a map of type Parent reads X from memory that is filled first, as the Planner has it.
template <class X, class Parent>
concept Hoisted = Node<X> && (!NodeOfKind<X, OpKind::map> ||
                              (follows_reductions<X> && !follows_reductions<Parent>));

/// The one node under the map `x` that is hoisted.
template <std::size_t I = 0, class X>
const auto& hoisted_under(const X& x) {
  if constexpr (kernel_count<ArgOf<X, I>> == 0) {
    return hoisted_under<I + 1>(x);
  } else if constexpr (Hoisted<ArgOf<X, I>, X>) {
    return child<I>(x.args);
  } else {
    return hoisted_under(child<I>(x.args));
  }
}

}  // namespace weft::detail::inline WEFT_ISA::direct
