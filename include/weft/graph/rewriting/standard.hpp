#pragma once

#include <concepts>

#include <weft/core/linkage.hpp>
#include <weft/graph/rewriting/registry.hpp>
#include <weft/weft.hpp>

// Which of the typed tier's rules the graph applies, and when it learns of them.
namespace weft::detail::inline WEFT_ABI::graph {

/// The standard rule that cannot match without Op, if there is one.
template <class Op>
constexpr auto rule_needing() {
  if constexpr (std::same_as<Op, ops::Negative>)
    return rules::double_negation;
  else if constexpr (std::same_as<Op, ops::Transpose>)
    return rules::double_transpose;
  else if constexpr (std::same_as<Op, ops::Im2col>)
    return rules::convolution;
  else if constexpr (std::same_as<Op, ops::Max>)
    return rules::spelled_softmax;
  else
    return nullptr;
}

WEFT_COMPILED void register_chain_rule();

template <class Lazy>
WEFT_INSTANTIATED void register_attention();

#ifdef WEFT_PRECOMPILED
extern template void register_attention<void>();
#endif

/// Registering a rule at the first use of Op keeps its kernels out of programs that could never
/// reach them.
template <class Op>
void register_rules_needing() {
  if constexpr (std::same_as<Op, ops::Dot> || std::same_as<Op, ops::Matmul>) {
    register_chain_rule();
  } else if constexpr (std::same_as<Op, ops::Softmax<false>>) {
    register_attention<Dependent<void, Op>>();
  } else if constexpr (Rule<decltype(rule_needing<Op>())>) {
    // It finds spellings of softmax that the rule for those leaves.
    if constexpr (std::same_as<Op, ops::Max>) register_attention<Dependent<void, Op>>();
    [[maybe_unused]] static const bool done = register_rule(lower_rule(rule_needing<Op>()), true);
  }
}

}  // namespace weft::detail::inline WEFT_ABI::graph

#ifdef WEFT_DEFINE_KERNELS
#include <weft/graph/rewriting/attention.hpp>
#include <weft/graph/rewriting/product_chain.hpp>
#endif
