#pragma once

#include <forward_list>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/core/process_wide.hpp>
#include <weft/graph/rewriting/matcher.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::graph {

/// What has been added to the graph at run time, newest first.
struct Registered {
  struct RuleEntry {
    const void* root;  // An operation that it can start at.
    GraphRule rule;
    bool is_standard;
  };

  /// A standard rule that replaces several nodes at once, and so is given the whole graph: it
  /// maps the roots to new ones.
  struct PassEntry {
    std::string_view name;
    std::vector<NodePtr> (*apply)(const std::vector<NodePtr>& roots);
  };

  std::forward_list<RuleEntry> rules;
  std::forward_list<PassEntry> passes;
  std::forward_list<std::function<NodePtr(const NodePtr&)>> implementations;
};

/// Planning works from such a snapshot, so additions never disturb it.
WEFT_COMPILED std::shared_ptr<const Registered> registered();

WEFT_COMPILED void change_registered(FunctionRef<void(Registered&)> edit);

/// A standard one applies only if the rule set names it. Returns true, to initialise a static.
WEFT_COMPILED bool register_rule(const GraphRule& rule, bool is_standard);

#ifdef WEFT_DEFINE_PLANNER

struct Registry {
  std::shared_ptr<const Registered> latest = std::make_shared<const Registered>();
};

WEFT_COMPILED std::shared_ptr<const Registered> registered() {
  return ProcessWide<Registry>()->latest;
}

WEFT_COMPILED void change_registered(FunctionRef<void(Registered&)> edit) {
  const ProcessWide<Registry> registry;
  auto next = std::make_shared<Registered>(*registry->latest);
  edit(*next);
  registry->latest = std::move(next);
}

WEFT_COMPILED bool register_rule(const GraphRule& rule, bool is_standard) {
  change_registered([&](Registered& all) {
    for (const void* root : rule.roots) all.rules.push_front({root, rule, is_standard});
  });
  return true;
}

#endif

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// Applies `rule` to every graph planned from now on, unless that is planned with rules::none.
template <Rule R>
void add_rule(const R& rule) {
  detail::graph::register_rule(detail::graph::lower_rule(rule), false);
}

}  // namespace WEFT_ABI
}  // namespace weft
