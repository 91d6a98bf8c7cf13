#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include <boost/hana/prepend.hpp>
#include <boost/hana/remove_if.hpp>
#include <boost/hana/tuple.hpp>

#include <weft/rules/match.hpp>

namespace weft {
namespace detail::inline WEFT_ABI {

struct Always {
  std::true_type operator()(const auto& /*match*/) const { return {}; }
};

/// Replaces what fits `pattern`, and passes `guard`, by what `build` makes of it.
template <class P, class Guard, class Builder>
struct Rewrite {
  template <class X>
  using Verdict = std::invoke_result_t<const Guard&, const MatchOf<P, X>&>;

  template <class X>
  static constexpr bool can_match() {
    return requires {
      requires fits<P, X>;
      requires MatchOf<P, X>::is_consistent;
      requires !std::same_as<Verdict<X>, std::false_type>;
    };
  }

  /// Whether the type alone settles it. Otherwise both outcomes are compiled, and since they must
  /// end in one type the node becomes the end of a fused loop.
  template <class X>
  static constexpr bool is_certain =
      !MatchOf<P, X>::needs_values && std::same_as<Verdict<X>, std::true_type>;

  template <class X>
  bool holds(const X& x) const {
    const auto found = match(pattern, x);
    return found.holds() && guard(found);
  }

  template <class X>
  auto apply(const X& x) const {
    return reusable(build(match(pattern, x)));
  }

  std::string_view name;
  P pattern;
  Guard guard;
  Builder build;
};

/// A rule that changes how values are computed, not which are; the evaluator does the
/// building. `Tag` tells such rules apart.
template <class Tag, class P>
struct Fusion {
  template <class X>
  static constexpr bool can_match() {
    return fits<P, X>;
  }

  std::string_view name;
};

template <class R>
inline constexpr bool is_rewrite = false;
template <class P, class Guard, class Builder>
inline constexpr bool is_rewrite<Rewrite<P, Guard, Builder>> = true;

template <class R, class X>
concept RewriteOf = is_rewrite<R> && R::template can_match<X>();

template <class R>
inline constexpr bool is_fusion = false;
template <class Tag, class P>
inline constexpr bool is_fusion<Fusion<Tag, P>> = true;

}  // namespace detail::inline WEFT_ABI

template <class R>
concept Rule = detail::is_rewrite<R> || detail::is_fusion<R>;

inline namespace WEFT_ABI {

/// A rewrite of your own. `guard` and `build` are given the match, in which `match[placeholder]` is
/// an operand. The guard returns bool, or std::bool_constant to decide at compile time. The builder
/// must keep the shape, the element type and the meaning, and make nothing the rule matches again.
template <Pattern P, class Guard, class Builder>
constexpr auto rule(std::string_view name, P pattern, Guard guard, Builder build) {
  return detail::Rewrite<P, Guard, Builder>{name, pattern, guard, build};
}

template <Pattern P, class Builder>
constexpr auto rule(std::string_view name, P pattern, Builder build) {
  return rule(name, pattern, detail::Always{}, build);
}

/// Rules in the order they are tried, from the root of an expression down.
template <Rule... Rules>
struct RuleSet {
  /// A set that tries `added` first.
  template <Rule R>
  constexpr auto with(const R& added) const {
    return make(boost::hana::prepend(list, added));
  }

  template <Rule R>
  constexpr auto without(const R& /*removed*/) const {
    return make(boost::hana::remove_if(
        list, []<class Kept>(const Kept&) { return boost::hana::bool_c<std::same_as<Kept, R>>; }));
  }

  template <class R>
  static constexpr bool contains = (std::same_as<Rules, std::remove_const_t<R>> || ...);

  static constexpr std::size_t size = sizeof...(Rules);

  /// The position of the first rewrite, at or after `From`, that can match an X; or `size`.
  template <class X, std::size_t From = 0>
  static constexpr std::size_t first_rewrite = [] {
    constexpr std::array<bool, size + 1> stops{detail::RewriteOf<Rules, X>..., true};
    std::size_t position = From;
    while (!stops[position]) ++position;
    return position;
  }();

  boost::hana::tuple<Rules...> list;

 private:
  template <class... Others>
  static constexpr RuleSet<Others...> make(const boost::hana::tuple<Others...>& others) {
    return {others};
  }
};

template <class S>
concept AnyRuleSet = requires(const S& set) {
  set.list;
  S::template contains<void>;
};

/// Whether `TheRule` matches at the root of an expression or assignment of type X. Where the rule
/// has a run-time guard, `explain` tells whether it then fired.
template <const auto& TheRule, class X>
inline constexpr bool matches =
    std::remove_cvref_t<decltype(TheRule)>::template can_match<std::remove_cvref_t<X>>();

}  // namespace WEFT_ABI
}  // namespace weft
