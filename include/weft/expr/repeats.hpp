#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/expr/boxed.hpp>
#include <weft/expr/evaluation.hpp>
#include <weft/rules/match.hpp>

// Which nodes a statement holds more than once. Types find the candidates, and most statements have
// none; whether two of them are equal is tested at run time.
namespace weft::detail::inline WEFT_ABI {

/// From this many cycles for each batch on, computing costs more than storing and loading.
inline constexpr int costly_cycles = 8;

template <class X>
concept CostlyMap = NodeOfKind<X, OpKind::map> &&
                    cycles_of<typename X::Operation>() >= costly_cycles && !has_assignment<X>;

template <class X>
concept HeavyNode =
    AnyNode<X> && !NodeOfKind<X, OpKind::map> && !NodeOfKind<X, OpKind::view> && !has_assignment<X>;

/// Whether Root holds a node of type X: never, once, or twice or more.
template <class X, class Root>
inline constexpr int occurrences = 0;
template <class X, class Inner>
inline constexpr int occurrences<X, Boxed<Inner>> = occurrences<X, Inner>;
template <class X, class Op, class T, std::size_t N, class... Args>
inline constexpr int occurrences<X, Expression<Op, T, N, Args...>> =
    std::same_as<X, Expression<Op, T, N, Args...>> ? 1 : std::min((occurrences<X, Args> + ...), 2);

/// Whether X, as its parent holds it, is worth computing once and may be elsewhere in Root too.
template <class X, class Root>
constexpr bool may_repeat() {
  if constexpr (IsBoxed<X>) {
    return occurrences<typename X::Content, Root> > 1;
  } else if constexpr (HeavyNode<X> || CostlyMap<X>) {
    return occurrences<X, Root> > 1;
  } else {
    return false;
  }
}

template <class X, class Root>
inline constexpr bool holds_repeats = false;
template <class X, class Root>
inline constexpr bool holds_repeats<Boxed<X>, Root> =
    may_repeat<Boxed<X>, Root>() || holds_repeats<X, Root>;
template <class Op, class T, std::size_t N, class... Args, class Root>
inline constexpr bool holds_repeats<Expression<Op, T, N, Args...>, Root> =
    may_repeat<Expression<Op, T, N, Args...>, Root>() || (holds_repeats<Args, Root> || ...);

/// The Root under which X is planned: void if no node needs to know of the others.
template <class X>
using RootFor = std::conditional_t<has_assignment<X> || holds_repeats<X, X>, X, void>;

/// Whether X is small enough to compile with every repeat in line, so that run time can choose
/// between that and computing it once. A larger one's repeated boxes always get loops of their own.
template <class X>
concept CanSpellOut = operation_count<X, true> <= 96;

/// The most elements that the loop of `x` reads from one place.
template <class X>
Index largest_input(const X& x) {
  if constexpr (IsBoxed<X>) {
    if constexpr (CanSpellOut<X>) return largest_input(*x);
    return (*x).size();
  } else if constexpr (NodeOfKind<X, OpKind::map> || NodeOfKind<X, OpKind::view>) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return std::max({largest_input(stored_child<Is>(x.args))...});
    }(std::make_index_sequence<X::arity>{});
  } else {
    return x.size();
  }
}

/// A loop of its own takes about a hundred nanoseconds to plan. What a user's scalar code costs is
/// not known, so that is never repeated.
template <AnyNode X>
bool repays_sharing(const X& x) {
  constexpr Index fewest_elements = 128;
  return x.size() >= fewest_elements ||
         (NodeOfKind<X, OpKind::map> && !AsksForBatches<typename X::Operation>);
}

/// Whether keeping `x` takes little more memory than the statement has anyway. All pairs of many
/// points, summed at once, do not.
template <AnyNode X>
bool is_worth_keeping(const X& x, Index result_size) {
  constexpr Index in_cache = Index{1} << 18, most_growth = 4;
  return x.size() <= in_cache || x.size() / most_growth <= std::max(result_size, largest_input(x));
}

template <class X>
Evaluation::Repeat& repeat_of(Evaluation& evaluation, const X& x) {
  return evaluation.repeat(&x, &type_key<X>, [](const void* a, const void* b) {
    return same_value(*static_cast<const X*>(a), *static_cast<const X*>(b));
  });
}

/// Counts the readers of each candidate. What is computed once reads its own operands once; but
/// since a map may be computed `Again` after all, the kernels under it count for each of its uses.
template <class Root, bool Again = false, class X>
[[gnu::noinline]] void count_uses(Evaluation& evaluation, const X& held) {
  if constexpr (holds_repeats<X, Root>) {
    const auto& x = unboxed(held);
    using Plain = std::remove_cvref_t<decltype(x)>;
    const auto descend = [&]<bool Repeats, std::size_t... Is>(std::index_sequence<Is...>) {
      (count_uses<Root, Repeats>(evaluation, stored_child<Is>(x.args)), ...);
    };
    constexpr auto operands = std::make_index_sequence<Plain::arity>{};
    constexpr bool is_final = HeavyNode<Plain> || (IsBoxed<X> && !CanSpellOut<Root>);
    if constexpr (may_repeat<X, Root>() && (is_final || !Again)) {
      if (++repeat_of(evaluation, x).uses > 1) {
        if constexpr (!is_final) descend.template operator()<true>(operands);
        return;
      }
    }
    descend.template operator()<Again>(operands);
  }
}

}  // namespace weft::detail::inline WEFT_ABI
