#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/expr/dense_path.hpp>
#include <weft/expr/statement_planner.hpp>

namespace weft {

/// What `defer(destination) = ...` and the compound forms return.
template <class X>
concept Statement = detail::NodeOfKind<std::remove_cvref_t<X>, OpKind::assignment>;

namespace detail {
inline namespace WEFT_ABI {

template <class Rules, class... Statements>
void plan_statements(Evaluation& evaluation, const Rules& rule_set,
                     const Statements&... statements) {
  const Planner<Rules, void> planner{evaluation, rule_set};
  const auto plan = [&]<class X>(const X& statement) {
    if constexpr (sizeof...(Statements) > 1) {
      evaluation.nested_writes.clear();
      evaluation.repeats.clear();
      StatementPlanner<Rules, void>{planner}.allow_fusing_statements();
    }
    StatementPlanner<Rules, RootFor<ArgOf<X, 0>>>{planner.rooted_at(child<0>(statement.args))}
        .top_level(statement);
  };
  (plan(statements), ...);
}

/// The one route of `=`, `run` and `eval`; `explain` takes it too, and stops before running.
template <class Rules, class... Statements>
[[gnu::noinline, gnu::flatten]] void plan_and_run(const Rules& rule_set,
                                                  const Statements&... statements) {
  Evaluation evaluation;
  plan_statements(evaluation, rule_set, statements...);
  evaluation.run();
}

/// Without the optimiser, dense paths would only slow the compiler down.
#ifdef __OPTIMIZE__
constexpr bool has_dense_paths = true;
#else
constexpr bool has_dense_paths = false;
#endif

template <class X>
[[gnu::noinline, gnu::flatten]] void run_dense_or_plan(const X& statement) {
  if (!dense::run(statement)) plan_and_run(rules::standard, statement);
}

/// Cold only so that the way here is laid out, and given registers, after the inlined path.
template <class X>
[[gnu::cold, gnu::noinline]] void plan_after_all(const X& statement) {
  plan_and_run(rules::standard, statement);
}

/// Runs a statement that nobody will use again.
template <class X>
[[gnu::always_inline]] inline void run_now(X&& statement) {
  if constexpr (!requires { requires has_dense_paths && dense::HasPath<X>; }) {
    plan_and_run(rules::standard, statement);
  } else if constexpr (!dense::OneRow<X> && X::rank > 0) {
    run_dense_or_plan(statement);
  } else if (!dense::run(statement)) [[unlikely]] {
    // Only this copy needs an address, so the kernel's operands can stay in registers.
    plan_after_all(X(std::forward<X>(statement)));
  }
}

template <class T, class X>
[[gnu::always_inline]] inline T single_value(const X& x) {
  T result{};
  run_now(replacement(0, Access::single<X::rank>(result), x));
  return result;
}

}  // namespace WEFT_ABI

template <>
struct Assigner<TypedTier, ThisIsa> {
  template <class Destination, class X>
  [[gnu::always_inline]] static void assign(Destination& destination, X&& source) {
    run_now(replacement(0, target_of(destination), std::forward<X>(source)));
  }

  /// Whether a new tensor of rank N should have its storage first, which spares resizing it.
  template <class X, std::size_t N>
  static constexpr bool wants_storage = requires { requires Native<X> && X::rank == N; };
};

}  // namespace detail

inline namespace WEFT_ABI {

/// Runs deferred assignments as if one after the other, fused where their dependences allow. All
/// their shapes are checked before anything is written.
template <AnyRuleSet Rules, Statement... Statements>
void run(const Rules& rule_set, const Statements&... statements) {
  detail::plan_and_run(rule_set, statements...);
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
constexpr auto eval(X&& x) {
  if constexpr (detail::AnyFixed<X>) {
    return detail::reusable(x);
  } else {
    return Tensor<detail::ValueOf<X>, detail::HeldAs<X>::rank>(std::forward<X>(x));
  }
}

/// The value of an operand that has exactly one element, converted as by `cast` if T is given.
template <class T = void, detail::Typed X>
  requires Element<T> || std::is_void_v<T>
[[gnu::always_inline]] constexpr auto item(const X& x) {
  using Own = typename X::value_type;
  if (x.size() != 1) detail::fail("item: shape ", x.shape(), " does not hold exactly one element");
  using Result = std::conditional_t<std::is_void_v<T>, Own, T>;
  if constexpr (detail::Inline<X>) {
    return detail::convert<Result>(*x.data());
  } else if constexpr (detail::InMemory<X>) {
    return detail::convert<Result>(*detail::view_of(x).begin());
  } else {
    return detail::convert<Result>(detail::single_value<Own>(x));
  }
}

template <class T = void, Element S>
  requires Element<T> || std::is_void_v<T>
constexpr auto item(S scalar) {
  return detail::convert<std::conditional_t<std::is_void_v<T>, S, T>>(scalar);
}

}  // namespace WEFT_ABI
}  // namespace weft
