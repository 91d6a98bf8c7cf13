#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph/rewriting/matcher.hpp>
#include <weft/rules/standard.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// A RuleSet as a run-time value.
struct RuleChoice {
  template <class Rules>
  explicit RuleChoice(const Rules& rule_set) {
    hana::for_each(rule_set.list, [&]<class R>(const R& rule) {
      names.push_back(rule.name);
      if constexpr (!StandardRules::contains<R>) own.push_back(lower_rule(rule));
    });
  }

  bool allows(std::string_view name) const {
    return std::find(names.begin(), names.end(), name) != names.end();
  }

  std::vector<std::string_view> names;
  std::vector<GraphRule> own;  // Those that are not standard.
};

WEFT_COMPILED const RuleChoice& standard_choice();

#ifdef WEFT_DEFINE_PLANNER

WEFT_COMPILED const RuleChoice& standard_choice() {
  // Never destroyed, since a static object's destructor may evaluate.
  static const auto* const choice = new RuleChoice(rules::standard);
  return *choice;
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::graph
