#pragma once

#include <weft/graph/evaluate.hpp>

namespace weft::inline WEFT_ABI {

/// The plan that `eval` would follow now. Nothing is computed.
template <AnyRuleSet Rules>
Plan explain(const Rules& rule_set, const Arrays& arrays) {
  return detail::graph::explain_all(arrays, detail::graph::RuleChoice(rule_set));
}
template <AnyRuleSet Rules, detail::AnyArray A>
Plan explain(const Rules& rule_set, const A& array) {
  return explain(rule_set, Arrays{array});
}
inline Plan explain(const Arrays& arrays) {
  return detail::graph::explain_all(arrays, detail::graph::standard_choice());
}
template <detail::AnyArray First, detail::AnyArray... Others>
Plan explain(const First& first, const Others&... others) {
  return explain(Arrays{first, others...});
}

/// Evaluates, and returns the plan with the time of each kernel.
inline Plan profile(const Arrays& arrays) { return detail::graph::profile_all(arrays); }
inline Plan profile(const Array& array) { return profile(Arrays{array}); }

}  // namespace weft::inline WEFT_ABI
