#pragma once

#include <span>

#include <weft/core/linkage.hpp>
#include <weft/graph/array.hpp>
#include <weft/graph/rewriting/rule_choice.hpp>
#include <weft/plan/describe.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

WEFT_COMPILED void evaluate(std::span<const NodePtr> roots,
                            const RuleChoice& choice = standard_choice());

inline const Data& evaluated(const NodePtr& node) {
  if (node->data() == nullptr || Captures::recording != nullptr) evaluate({&node, 1});
  return *node->data();
}

/// The values without their history.
WEFT_COMPILED Arrays evaluate_all(const Arrays& arrays, const RuleChoice& choice);

/// Refuses an assignment that has run already.
WEFT_COMPILED void run_all(const Arrays& statements, const RuleChoice& choice);

WEFT_COMPILED Plan explain_all(const Arrays& arrays, const RuleChoice& choice);
WEFT_COMPILED Plan profile_all(const Arrays& arrays);

}  // namespace weft::detail::inline WEFT_ABI::graph

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/request.hpp>
#endif
