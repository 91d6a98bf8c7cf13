#pragma once

#include <array>
#include <concepts>
#include <cstddef>

#include <boost/hana/concat.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <weft/ops/product_chain.hpp>
#include <weft/rules/convolution.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::chains {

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

template <class X, bool Descend = true>
constexpr std::size_t factor_count() {
  if constexpr (Descend) {
    return factor_count<ArgOf<X, 0>, continues<X, 0>()>() +
           factor_count<ArgOf<X, 1>, continues<X, 1>()>();
  }
  return 1;
}

/// Pointers to the factors, as a Hana tuple. Notes their order, from position `first` on.
template <bool Descend = true, class X, std::size_t K>
auto factors(const X& x, ChainOrder<K>& written, std::size_t first = 0) {
  if constexpr (Descend) {
    const std::size_t middle = first + factor_count<ArgOf<X, 0>, continues<X, 0>()>();
    written.cut(first, first + factor_count<X>() - 1, middle - 1);
    written.cost +=
        static_cast<double>(x.size()) * static_cast<double>(child<0>(x.args).shape().back());
    return hana::concat(factors<continues<X, 0>()>(child<0>(x.args), written, first),
                        factors<continues<X, 1>()>(child<1>(x.args), written, middle));
  } else {
    return hana::make_tuple(&x);
  }
}

/// An empty factor would make the order decide whether a NaN reaches the result.
template <class X>
bool has_cheaper_order(const X& x) {
  using Order = ChainOrder<factor_count<X>()>;
  Order written;
  return hana::unpack(factors(x, written), [&](const auto*... each) {
    return ((each->size() > 0) && ...) &&
           Order(std::array{IndexSpan(each->shape())...}).cost < written.cost;
  });
}

template <class X>
auto in_cheapest_order(const X& x) {
  ops::ProductChain<factor_count<X>()> op;
  return hana::unpack(factors(x, op.written),
                      [&](const auto*... each) { return make(op, *each...); });
}

inline constexpr patterns::Placeholder<0, IsChain> chain;

}  // namespace detail::inline WEFT_ISA::chains

namespace rules::inline WEFT_ISA {

/// A chain of products runs in the order that its run-time extents make cheapest. This changes
/// the rounding, so rules::exact leaves it out.
inline constexpr auto reorder_chain = [] {
  using namespace detail::chains;
  return rule(
      "reorder_chain", chain, [](const auto& match) { return has_cheaper_order(match[chain]); },
      [](const auto& match) { return in_cheapest_order(match[chain]); });
}();

}  // namespace rules::inline WEFT_ISA
}  // namespace weft
