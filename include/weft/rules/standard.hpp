#pragma once

#include <boost/hana/tuple.hpp>

#include <weft/rules/attention.hpp>
#include <weft/rules/convolution.hpp>
#include <weft/rules/fusions.hpp>
#include <weft/rules/identities.hpp>
#include <weft/rules/product_chain.hpp>
#include <weft/rules/product_sums.hpp>
#include <weft/rules/softmax.hpp>

namespace weft {
namespace detail::inline WEFT_ABI {

template <class... Rules>
constexpr RuleSet<Rules...> rule_set(const Rules&... each) {
  return {hana::make_tuple(each...)};
}

inline constexpr auto standard_list =
    rule_set(rules::identity_cast, rules::double_negation, rules::double_transpose, rules::gemm,
             rules::sum_products, rules::convolution, rules::attention, rules::reorder_chain,
             rules::spelled_softmax, rules::fuse_maps, rules::fuse_into_reduction, rules::fuse_rows,
             rules::fuse_epilogue, rules::fuse_statements, rules::merge_assignments,
             rules::share_duplicates, rules::winograd);

/// A short name for the list, which would otherwise fill every symbol and error message.
struct StandardRules : std::remove_const_t<decltype(standard_list)> {};

}  // namespace detail::inline WEFT_ABI

namespace rules::inline WEFT_ABI {

/// What every assignment uses unless `run`, `eval` or `explain` is given another set.
inline constexpr detail::StandardRules standard{detail::standard_list};

/// Without the rules that trade accuracy for speed.
inline constexpr auto exact = standard.without(reorder_chain).without(winograd);

/// Every node is evaluated into a temporary of its own, which is the definition of the result.
inline constexpr RuleSet<> none;

}  // namespace rules::inline WEFT_ABI
}  // namespace weft
