#pragma once

#include <algorithm>
#include <forward_list>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/rewriting/matcher.hpp>
#include <weft/rules/standard.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::graph {

/// What has been added to the graph at run time, newest first.
struct Registered {
  struct RuleEntry {
    const void* root;  // An operation that it can start at.
    GraphRule rule;
    bool is_standard;  // Then it applies only if the rule set names it.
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

  void add(const GraphRule& rule, bool is_standard) {
    for (const void* root : rule.roots) rules.push_front({root, rule, is_standard});
  }
};

/// Planning works from a snapshot, so additions never disturb it.
class Registry {
 public:
  static std::shared_ptr<const Registered> snapshot() {
    const std::lock_guard lock(instance().mutex_);
    return instance().current_;
  }

  static void change(FunctionRef<void(Registered&)> edit) {
    const std::lock_guard lock(instance().mutex_);
    auto next = std::make_shared<Registered>(*instance().current_);
    edit(*next);
    instance().current_ = std::move(next);
  }

 private:
  static Registry& instance() {
    static Registry registry;
    [[maybe_unused]] static const bool survives_forks = lock_during_forks<mutex>();
    return registry;
  }
  static std::mutex& mutex() { return instance().mutex_; }

  std::mutex mutex_;
  std::shared_ptr<const Registered> current_ = std::make_shared<const Registered>();
};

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

inline const RuleChoice& standard_choice() {
  static const RuleChoice choice(rules::standard);
  return choice;
}

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// Applies `rule` to every graph planned from now on, unless that is planned with rules::none.
template <Rule R>
void add_rule(const R& rule) {
  const detail::graph::GraphRule lowered = detail::graph::lower_rule(rule);
  detail::graph::Registry::change([&](detail::graph::Registered& all) { all.add(lowered, false); });
}

}  // namespace WEFT_ABI
}  // namespace weft
