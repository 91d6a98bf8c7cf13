#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include <weft/graph/array.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// A deferred assignment to an Array variable. Its inputs are the new value and the right side.
class AssignOperator final : public Operator {
 public:
  /// Makes the new value from the old one and the right side; null for plain `=`.
  using Combine = Array (*)(const Array& old, const Array& right);

  AssignOperator(std::string_view symbol, const std::shared_ptr<Variable>& target,
                 const void* target_address, Combine how)
      : Operator(Kind::assignment, symbol, &type_key<AssignOperator>),
        variable(target),
        address(target_address),
        when_built(target->history()),
        combine(how) {
    has_effects = true;
  }

  std::weak_ptr<Variable> variable;  // Weak, since the variable may come to hold this very node.
  const void* address;
  Variable::History when_built;
  Combine combine;
  /// Whether it applies to another old value than its inputs show, which `grad` would follow.
  mutable std::atomic<bool> is_reapplied = false;
};

inline const AssignOperator& assignment_of(const Node& node) {
  return static_cast<const AssignOperator&>(*node.op);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
