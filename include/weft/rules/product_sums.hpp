#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <boost/hana/concat.hpp>
#include <boost/hana/tuple.hpp>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/assignment.hpp>
#include <weft/ops/views.hpp>
#include <weft/plan/product_sum.hpp>
#include <weft/rules/rule.hpp>

// Sums are flattened into signed terms, and the scalar factors of each product gathered into one
// coefficient. A scalar is never multiplied into a sum: with an infinity that changes the answer.
// A boxed operand is a term as a whole, so that a large sum which is used twice is not flattened
// twice.
namespace weft {
namespace detail::inline WEFT_ABI::product_sums {

template <class X>
concept AddsOrSubtracts = NodeOf<X, ops::Add> || NodeOf<X, ops::Subtract>;

/// For s * x, x * s and x / s, the position of x.
template <class X>
constexpr int scaled_operand() {
  if constexpr (NodeOf<X, ops::Multiply> || NodeOf<X, ops::Divide>) {
    if (NumberLeaf<StoredArg<X, 1>>) return 0;
    if (NumberLeaf<StoredArg<X, 0>> && NodeOf<X, ops::Multiply>) return 1;
  }
  return -1;
}

template <class X>
constexpr bool is_product() {
  if constexpr (NodeOf<X, ops::Reshape>) return is_product<StoredArg<X, 0>>();
  return NodeOfKind<X, OpKind::contraction>;
}

template <class X, std::size_t Steps = most_scaling_steps>
constexpr bool is_scaled_product() {
  if constexpr (NodeOf<X, ops::Negative>) {
    return is_scaled_product<StoredArg<X, 0>, Steps>();
  } else if constexpr (Steps > 0 && scaled_operand<X>() >= 0) {
    return is_scaled_product<StoredArg<X, scaled_operand<X>()>, Steps - 1>();
  } else {
    return is_product<X>();
  }
}

template <class X>
constexpr int product_count() {
  if constexpr (std::same_as<typename X::value_type, bool>) {
    return 0;
  } else if constexpr (AddsOrSubtracts<X>) {
    return product_count<StoredArg<X, 0>>() + product_count<StoredArg<X, 1>>();
  } else if constexpr (NodeOf<X, ops::Negative>) {
    return product_count<StoredArg<X, 0>>();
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
template <class X, bool Plain, std::size_t Steps>
struct SignedTerm {
  static constexpr bool product = is_product<X>();
  static constexpr bool plain = Plain;

  const X* node;
  Coefficient<typename X::value_type, Steps> factor;
};

template <bool Plain, class X, class T, std::size_t Steps>
[[gnu::always_inline]] inline auto terms(const X& x, Coefficient<T, Steps> factor) {
  if constexpr (AddsOrSubtracts<X> && product_count<X>() > 0) {
    constexpr bool adds = NodeOf<X, ops::Add>;
    return hana::concat(
        terms<Plain>(stored_child<0>(x.args), factor),
        terms<(Plain && adds)>(stored_child<1>(x.args), adds ? factor : factor.negated()));
  } else if constexpr (NodeOf<X, ops::Negative>) {
    return terms<false>(stored_child<0>(x.args), factor.negated());
  } else if constexpr (scaled_operand<X>() >= 0) {
    constexpr std::size_t scaled = scaled_operand<X>();
    // Besides a product, a tensor is worth unwrapping: it may be the destination, for gemm's beta.
    if constexpr (is_scaled_product<X>() ||
                  (!AnyNode<StoredArg<X, scaled>> && NodeOf<X, ops::Multiply>)) {
      const T scalar = stored_child<1 - scaled>(x.args).value;
      return terms<false>(stored_child<scaled>(x.args),
                          factor.around({scalar, NodeOf<X, ops::Divide>}));
    } else {
      return hana::make_tuple(SignedTerm<X, Plain, Steps>{&x, factor});
    }
  } else {
    return hana::make_tuple(SignedTerm<X, Plain, Steps>{&x, factor});
  }
}

/// How many of these terms are no products.
template <class Terms>
inline constexpr int other_count = 0;
template <class... Terms>
inline constexpr int other_count<const hana::tuple<Terms...>> =
    (0 + ... + (Terms::product ? 0 : 1));

/// Whether X has one product, and no other term than, in an update, its destination.
template <class X, bool Updates>
inline constexpr bool is_lone_product =
    product_count<X>() == 1 &&
    other_count<const decltype(terms<true>(
        std::declval<const X&>(), Coefficient<typename X::value_type>{}))> == (Updates ? 1 : 0);

struct AssignsProducts {
  template <class X>
  static constexpr bool accepts = requires {
    requires NodeOfKind<X, OpKind::assignment>;
    requires X::Operation::write != ops::Write::reduce;
    requires product_count<StoredArg<X, 0>>() > 0;
  };
};

using Gemms = Fusion<struct GemmsTag, patterns::Placeholder<0, AssignsProducts>>;
using SumProducts = Fusion<struct SumProductsTag, patterns::Placeholder<0, HasProducts<2>>>;

}  // namespace detail::inline WEFT_ABI::product_sums

namespace rules::inline WEFT_ABI {

/// `=`, `+=` and `-=` with scaled products become gemms with alpha and beta.
inline constexpr detail::product_sums::Gemms gemm{"gemm"};

/// Products that are summed inside an expression accumulate in one buffer.
inline constexpr detail::product_sums::SumProducts sum_products{"sum_products"};

}  // namespace rules::inline WEFT_ABI
}  // namespace weft
