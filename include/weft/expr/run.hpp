#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/expr/product_shortcut.hpp>
#include <weft/expr/shortcut.hpp>
#include <weft/expr/statement_planner.hpp>
#include <weft/kernels/off_stack.hpp>

namespace weft {

/// What `defer(destination) = ...` and the compound forms return.
template <class X>
concept Statement = detail::NodeOfKind<std::remove_cvref_t<X>, OpKind::assignment>;

namespace detail {
inline namespace WEFT_ISA {

template <class Rules, class... Statements>
void plan_statements(Evaluation& evaluation, const Rules& rule_set,
                     const Statements&... statements) {
  Planner<Rules> planner{evaluation, rule_set};
  StatementPlanner<Rules>{planner}.plan(statements...);
}

template <class Rules, class... Statements>
[[gnu::noinline]] void run_planned(const Rules& rule_set, const Statements&... statements) {
  const OffStack<Evaluation> evaluation;
  plan_statements(*evaluation, rule_set, statements...);
  evaluation->run();
}

/// Only the planner reports to a read_observer.
[[gnu::always_inline]] inline bool may_skip_planner() { return read_observer == nullptr; }

template <class X>
[[gnu::noinline]] void run_out_of_line(const X& statement) {
  if constexpr (is_small<X> && direct::Statement<X>) {
    if (may_skip_planner() && direct::run_statement(statement)) return;
  }
  run_planned(rules::standard, statement);
}

/// Cold only so that the way here is laid out, and given registers, after the shortcut.
template <class X>
[[gnu::cold, gnu::noinline]] void run_after_shortcut(const X& statement) {
  run_out_of_line(statement);
}

/// Runs a statement that nobody will use again.
template <class X>
[[gnu::always_inline]] inline void run_now(X&& statement) {
  if constexpr (X::Operation::write != ops::Write::reduce && is_plain_map<ArgOf<X, 0>, X::rank> &&
                is_small<X>) {
    if (may_skip_planner() && try_shortcut(statement.op.target, child<0>(statement.args)))
        [[likely]]
      return;
  } else if constexpr (PlainProductStatement<X>) {
    if (may_skip_planner() && try_product_shortcut(statement)) [[likely]]
      return;
  } else {
    return run_out_of_line(statement);
  }
  // Only this copy needs an address, so a shortcut's operands can stay in registers.
  run_after_shortcut(handed_over(statement));
}

template <class T, class X>
T single_value(const X& x) {
  if constexpr (X::rank > 0) {
    return *Tensor<T, X::rank>(x).data();
  } else {
    T result{};
    if constexpr (Node<X> && direct::kernel_count<X> < direct::too_many) {
      if (may_skip_planner() && direct::evaluate(x, &result)) return result;
    }
    run_planned(rules::standard, replacement(0, view(&result, Shape<0>{}), x));
    return result;
  }
}

}  // namespace WEFT_ISA

template <>
struct Assigner<TypedTier, ThisIsa> {
  template <class Destination, class X>
  [[gnu::always_inline]] static void assign(Destination& destination, X&& source) {
    run_now(replacement(0, target_of(destination), std::forward<X>(source)));
  }

  /// Whether a new tensor of rank N should have its storage first, as the shortcut needs.
  template <class X, std::size_t N>
  static constexpr bool wants_storage = NodeOfKind<X, OpKind::map> && is_plain_map<X, N>;
};

}  // namespace detail

inline namespace WEFT_ISA {

/// Runs deferred assignments as if one after the other, fused where their dependences allow. All
/// their shapes are checked before anything is written.
template <AnyRuleSet Rules, Statement... Statements>
void run(const Rules& rule_set, const Statements&... statements) {
  detail::run_planned(rule_set, statements...);
}
template <Statement... Statements>
void run(const Statements&... statements) {
  run(rules::standard, statements...);
}

/// The values of an expression or a view, in a new Tensor.
template <AnyRuleSet Rules, detail::Typed X>
auto eval(const Rules& rule_set, X&& x) {
  Tensor<detail::ValueOf<X>, detail::HeldAs<X>::rank> result;
  run(rule_set, detail::replacement(0, detail::target_of(result), std::forward<X>(x)));
  return result;
}
template <detail::Typed X>
auto eval(X&& x) {
  return Tensor<detail::ValueOf<X>, detail::HeldAs<X>::rank>(std::forward<X>(x));
}

/// The value of an operand that has exactly one element, converted as by `cast` if T is given.
template <class T = void, detail::Typed X>
  requires Element<T> || std::is_void_v<T>
auto item(const X& x) {
  using Own = typename X::value_type;
  if (x.size() != 1) detail::fail("item: shape ", x.shape(), " does not hold exactly one element");
  using Result = std::conditional_t<std::is_void_v<T>, Own, T>;
  if constexpr (detail::InMemory<X>) {
    return detail::convert<Result>(*detail::view_of(x).begin());
  } else {
    return detail::convert<Result>(detail::single_value<Own>(x));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
