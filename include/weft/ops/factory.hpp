#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/braces.hpp>
#include <weft/core/operand.hpp>
#include <weft/ops/operation.hpp>

namespace weft {
namespace detail::inline WEFT_ABI {

/// How a tier makes a node: `template <class Ranks> static auto make(op, args...)`, where
/// `Ranks::rank<...>()` gives a typed result's rank. Each tier specialises this.
template <class Tier>
struct Factory;

template <class First, class... Rest>
struct HighestTier : std::type_identity<First> {};
template <class A, class B, class... Rest>
struct HighestTier<A, B, Rest...>
    : HighestTier<std::conditional_t<(A::priority >= B::priority), A, B>, Rest...> {};

template <class... Xs>
using FactoryFor = Factory<typename HighestTier<TierOf<Xs>...>::type>;

namespace ops {
/// Never called. Lookup finds it for the operations of this namespace alone.
void is_built_in(const auto& op);
}  // namespace ops

/// A result rank that the call's spelling fixes, as the braces of a reshape do.
template <std::size_t N>
struct FixedRank {
  template <std::size_t...>
  static constexpr std::size_t rank() {
    return N;
  }
};

/// The first operand's rank, with `Named` of its axes named by the call, `Removed` taken away and
/// `Added` put in.
template <std::size_t Named, std::size_t Removed, std::size_t Added = 0>
struct ChangedRank {
  template <std::size_t N, std::size_t...>
  static constexpr std::size_t rank() {
    static_assert(Named <= N, "weft: more axes or indices were given than the operand has axes.");
    return Named <= N ? N - Removed + Added : 0;
  }
};

/// The one factory behind every public function. The arguments decide what it returns: a typed
/// expression, a view or a pattern. A part of a Fixed can be written while it keeps its const.
template <class Ranks = void, class Op, class... Xs>
[[gnu::always_inline]] constexpr decltype(auto) make(Op op, Xs&&... xs) {
  return FactoryFor<Xs...>::template make<std::conditional_t<std::is_void_v<Ranks>, Op, Ranks>>(
      std::move(op), std::forward<Xs>(xs)...);
}

/// An operand that is cheap to copy and safe to use twice, for functions built from others.
template <class X>
constexpr auto reusable(X&& x) {
  return FactoryFor<X>::reusable(std::forward<X>(x));
}

}  // namespace detail::inline WEFT_ABI

/// Operands and scalars, of which at least one is an operand.
template <class... Xs>
concept Operands = (OperandOrScalar<Xs> && ...) && (Operand<Xs> || ...);

inline namespace WEFT_ABI {

/// Applies an operation of your own, as the built-in functions apply theirs.
template <Operation Op, class... Xs>
  requires Operands<Xs...>
constexpr auto apply_op(Op op, Xs&&... xs) {
  return detail::make(std::move(op), std::forward<Xs>(xs)...);
}

}  // namespace WEFT_ABI
}  // namespace weft
