#pragma once

#include <concepts>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph/contraction/operands.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::graph {

template <AnyArray A>
WEFT_INSTANTIATED A einsum_of(std::string_view text, const std::vector<A>& arrays);

#ifdef WEFT_PRECOMPILED
extern template Array einsum_of(std::string_view, const Arrays&);
#endif

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// NumPy's einsum, as matrix products in an order chosen by cost. If every operand is typed, it
/// runs at once and copies none of them unless strides force it.
template <Operand... Xs>
Array einsum(std::string_view subscripts, Xs&&... xs) {
  return detail::graph::with_arrays(
      [&](const auto& arrays) { return detail::graph::einsum_of(subscripts, arrays); },
      std::forward<Xs>(xs)...);
}
template <std::same_as<Arrays> List>
Array einsum(std::string_view subscripts, const List& arrays) {
  return detail::graph::einsum_of(subscripts, arrays);
}

}  // namespace WEFT_ABI
}  // namespace weft

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/contraction/by_subscripts.hpp>
#endif
