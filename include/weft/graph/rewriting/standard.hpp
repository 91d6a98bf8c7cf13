#pragma once

#include <concepts>

#include <weft/graph/rewriting/attention.hpp>
#include <weft/graph/rewriting/product_chain.hpp>
#include <weft/graph/rewriting/registry.hpp>
#include <weft/weft.hpp>

// Which of the typed tier's rules the graph applies, and when it learns of them.
namespace weft::detail::inline WEFT_ABI::graph {

inline bool register_standard(const GraphRule& rule) {
  Registry::change([&](Registered& all) { all.add(rule, true); });
  return true;
}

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

inline void register_chain_rule() {
  [[maybe_unused]] static const bool done = register_standard(chain_rule());
}

template <class Lazy>
WEFT_INSTANTIATED void register_attention() {
  [[maybe_unused]] static const bool done = [] {
    Registry::change([](Registered& all) {
      all.passes.push_front({rules::attention.name, &AttentionFinder<Lazy>::fused});
    });
    return true;
  }();
}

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
    [[maybe_unused]] static const bool done = register_standard(lower_rule(rule_needing<Op>()));
  }
}

}  // namespace weft::detail::inline WEFT_ABI::graph
