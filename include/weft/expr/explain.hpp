#pragma once

#include <utility>

#include <weft/expr/run.hpp>
#include <weft/plan/describe.hpp>

namespace weft::inline WEFT_ABI {

/// The plan that `run` would follow with the same arguments. Nothing is computed or written.
template <AnyRuleSet Rules, Statement... Statements>
Plan explain(const Rules& rule_set, const Statements&... statements) {
  detail::Evaluation evaluation;
  evaluation.schedule.will_be_described = true;
  detail::plan_statements(evaluation, rule_set, statements...);
  evaluation.optimise();
  return detail::describe(evaluation.schedule);
}

/// The plan that `eval` would follow.
template <AnyRuleSet Rules, detail::Typed X>
  requires(!Statement<X>)
Plan explain(const Rules& rule_set, const X& x) {
  Tensor<typename X::value_type, X::rank> result;
  return explain(rule_set, detail::replacement(0, detail::target_of(result), x));
}

template <detail::Typed... Xs>
Plan explain(const Xs&... xs) {
  return explain(rules::standard, xs...);
}

}  // namespace weft::inline WEFT_ABI
