#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <boost/hana/concat.hpp>
#include <boost/hana/filter.hpp>
#include <boost/hana/fold_left.hpp>
#include <boost/hana/length.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/assignment.hpp>
#include <weft/ops/materialize.hpp>
#include <weft/ops/product_sum.hpp>
#include <weft/ops/views.hpp>
#include <weft/rules/rule.hpp>

// Sums are flattened into signed terms, and the scalar factors of each product gathered into one
// coefficient. A scalar is never multiplied into a sum: with an infinity that changes the answer.
namespace weft {
namespace detail::inline WEFT_ISA::product_sums {

template <class X>
concept Sum = NodeOf<X, ops::Add> || NodeOf<X, ops::Subtract>;

/// For s * x, x * s and x / s, the position of x.
template <class X>
constexpr int scaled_operand() {
  if constexpr (NodeOf<X, ops::Multiply> || NodeOf<X, ops::Divide>) {
    if (NumberLeaf<ArgOf<X, 1>>) return 0;
    if (NumberLeaf<ArgOf<X, 0>> && NodeOf<X, ops::Multiply>) return 1;
  }
  return -1;
}

template <class X>
constexpr bool is_product() {
  if constexpr (NodeOf<X, ops::Reshape>) return is_product<ArgOf<X, 0>>();
  return NodeOfKind<X, OpKind::contraction>;
}

template <class X, std::size_t Steps = Coefficient<typename X::value_type>::most_steps>
constexpr bool is_scaled_product() {
  if constexpr (NodeOf<X, ops::Negative>) {
    return is_scaled_product<ArgOf<X, 0>, Steps>();
  } else if constexpr (Steps > 0 && scaled_operand<X>() >= 0) {
    return is_scaled_product<ArgOf<X, scaled_operand<X>()>, Steps - 1>();
  } else {
    return is_product<X>();
  }
}

template <class X>
constexpr int product_count() {
  if constexpr (std::same_as<typename X::value_type, bool>) {
    return 0;
  } else if constexpr (Sum<X>) {
    return product_count<ArgOf<X, 0>>() + product_count<ArgOf<X, 1>>();
  } else if constexpr (NodeOf<X, ops::Negative>) {
    return product_count<ArgOf<X, 0>>();
  } else {
    return is_scaled_product<X>() ? 1 : 0;
  }
}

template <int Least>
struct HasProducts {
  template <class X>
  static constexpr bool accepts = product_count<X>() >= Least;
};

/// `Plain` says that the coefficient is known to be one.
template <class X, bool Plain>
struct Term {
  static constexpr bool product = is_product<X>();
  static constexpr bool plain = Plain;

  const X* node;
  Coefficient<typename X::value_type> factor;
};

template <bool Plain, class X, class T>
auto terms(const X& x, Coefficient<T> factor) {
  if constexpr (Sum<X> && product_count<X>() > 0) {
    constexpr bool adds = NodeOf<X, ops::Add>;
    return hana::concat(terms<Plain>(child<0>(x.args), factor),
                        terms<(Plain && adds)>(child<1>(x.args), adds ? factor : factor.negated()));
  } else if constexpr (NodeOf<X, ops::Negative>) {
    return terms<false>(child<0>(x.args), factor.negated());
  } else if constexpr (scaled_operand<X>() >= 0) {
    constexpr std::size_t scaled = scaled_operand<X>();
    // Besides a product, a tensor is worth unwrapping: it may be the destination, for gemm's beta.
    if constexpr (is_scaled_product<X>() || (!Node<ArgOf<X, scaled>> && NodeOf<X, ops::Multiply>)) {
      const T scalar = child<1 - scaled>(x.args).value;
      return terms<false>(child<scaled>(x.args), factor.around({scalar, NodeOf<X, ops::Divide>}));
    } else {
      return hana::make_tuple(Term<X, Plain>{&x, factor});
    }
  } else {
    return hana::make_tuple(Term<X, Plain>{&x, factor});
  }
}

template <class T, class... Terms>
auto sum_of(const Terms&... products) {
  if constexpr (sizeof...(Terms) == 1 && (Terms::plain && ...)) {
    return (*products.node, ...);
  } else {
    return make(ops::ProductSum<T, sizeof...(Terms)>{{products.factor...}}, *products.node...);
  }
}

/// With `Updates`, the first other term is the destination. Adding it in a loop of its own lets a
/// gemm take that loop over.
template <bool Updates, class X>
auto normal_form(const X& x) {
  using T = typename X::value_type;
  const auto all = terms<true>(x, Coefficient<T>{});
  const auto products =
      hana::filter(all, []<class U>(const U&) { return hana::bool_c<U::product>; });
  const auto others =
      hana::filter(all, []<class U>(const U&) { return hana::bool_c<!U::product>; });
  const auto total = hana::unpack(products, [](const auto&... each) { return sum_of<T>(each...); });
  constexpr bool splits = Updates && decltype(hana::length(others))::value > 1;
  return hana::fold_left(others, total, []<class Total>(const Total& so_far, const auto& term) {
    auto next = make(ops::AddScaled<T>{{}, term.factor.scale(T{1})}, so_far, *term.node);
    if constexpr (splits && std::same_as<const Total, decltype(total)>) {
      return make(ops::Boundary{}, std::move(next));
    } else {
      return next;
    }
  });
}

struct AssignsProducts {
  template <class X>
  static constexpr bool accepts = requires {
    requires NodeOfKind<X, OpKind::assignment>;
    requires X::Operation::write != ops::Write::reduce;
    requires product_count<ArgOf<X, 0>>() > 0;
  };
};

inline constexpr patterns::Placeholder<0, AssignsProducts> statement;
inline constexpr patterns::Placeholder<0, HasProducts<2>> several_products;

template <class Statement>
auto new_right_side(const Statement& assignment) {
  return normal_form < Statement::Operation::write ==
         ops::Write::update > (child<0>(assignment.args));
}

}  // namespace detail::inline WEFT_ISA::product_sums

namespace rules::inline WEFT_ISA {

/// `=`, `+=` and `-=` with scaled products become gemms with alpha and beta.
inline constexpr auto gemm = [] {
  using namespace detail::product_sums;
  return rule("gemm", statement,
              [](const auto& match) { return new_right_side(match[statement]); });
}();

/// Products that are summed inside an expression accumulate in one buffer.
inline constexpr auto sum_products = [] {
  using namespace detail::product_sums;
  return rule("sum_products", several_products,
              [](const auto& match) { return normal_form<false>(match[several_products]); });
}();

}  // namespace rules::inline WEFT_ISA
}  // namespace weft
