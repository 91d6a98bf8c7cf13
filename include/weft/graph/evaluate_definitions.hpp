#pragma once

#include <algorithm>
#include <span>

#include <weft/graph/evaluate.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

WEFT_COMPILED void evaluate(std::span<const NodePtr> roots, const RuleChoice& choice) {
  if (Captures::recording != nullptr) Captures::recording->add_evaluated(roots);
  if (std::all_of(roots.begin(), roots.end(), [](const NodePtr& root) { return root->data(); }))
    return;
  Request request(roots);
  request.run(*plan(request, choice));
}

}  // namespace weft::detail::inline WEFT_ISA::graph
