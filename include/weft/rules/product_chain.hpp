#pragma once

#include <cstddef>
#include <type_traits>

#include <boost/hana/concat.hpp>
#include <boost/hana/length.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <weft/ops/product_chain.hpp>
#include <weft/rules/convolution.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::chains {

/// A product of matrices or vectors. One that may be a convolution is left whole for that rule.
template <class X>
concept Link = (NodeOf<X, ops::Dot> || NodeOf<X, ops::Matmul>) && ArgOf<X, 0>::rank - 1 < 2 &&
               ArgOf<X, 1>::rank - 1 < 2 &&
               !fits<std::remove_const_t<decltype(convolutions::patch_rows)>, ArgOf<X, 0>>;

/// Whether operand `Side` of a link continues the chain. Only the two ends may be vectors, so the
/// axis that X sums over must be the outer axis of that operand's own neighbouring factor.
template <class X, std::size_t Side>
constexpr bool continues() {
  using Operand = ArgOf<X, Side>;
  if constexpr (Link<Operand>) return ArgOf<Operand, 1 - Side>::rank == 2;
  return false;
}

struct IsChain {
  template <class X>
  static constexpr bool accepts = requires {
    requires Link<X>;
    requires continues<X, 0>() || continues<X, 1>();
  };
};

/// The chain as it is written, from `factor(operand)` and `multiply(left, right)`.
template <bool IsLink = true, class X>
auto fold(const X& x, const auto& factor, const auto& multiply) {
  if constexpr (IsLink) {
    const auto left = fold<continues<X, 0>()>(child<0>(x.args), factor, multiply);
    return multiply(left, fold<continues<X, 1>()>(child<1>(x.args), factor, multiply));
  } else {
    return factor(x);
  }
}

/// Pointers to the factors, as a Hana tuple.
auto factors(const auto& x) {
  return fold(x, [](const auto& each) { return hana::make_tuple(&each); }, hana::concat);
}

auto costs_of(const auto& x) {
  ChainCosts<decltype(hana::length(factors(x)))::value> costs;
  const auto factor = [&](const auto& each) { return costs.add_factor(each.shape()); };
  fold(x, factor, [&](auto left, auto right) { return costs.add_product(left, right); });
  return costs;
}

[[gnu::flatten]] bool has_cheaper_order(const auto& x) { return costs_of(x).has_cheaper_order(); }

auto in_cheapest_order(const auto& x) {
  return hana::unpack(factors(x), [&](const auto*... each) {
    return make(ops::ProductChain<sizeof...(each)>{costs_of(x).written}, *each...);
  });
}

inline constexpr patterns::Placeholder<0, IsChain> chain;

}  // namespace detail::inline WEFT_ABI::chains

namespace rules::inline WEFT_ABI {

/// A chain of products runs in the order that its run-time extents make cheapest. This changes
/// the rounding, so rules::exact leaves it out.
inline constexpr auto reorder_chain = [] {
  using namespace detail::chains;
  return rule(
      "reorder_chain", chain, [](const auto& match) { return has_cheaper_order(match[chain]); },
      [](const auto& match) { return in_cheapest_order(match[chain]); });
}();

}  // namespace rules::inline WEFT_ABI
}  // namespace weft
