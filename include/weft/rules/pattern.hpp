#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <weft/core/children.hpp>
#include <weft/ops/factory.hpp>

// A pattern is an expression over placeholders, built by the same functions as any other. It
// matches by operation and structure; attributes such as axes are for the rule's guard to read.
namespace weft {

inline constexpr std::size_t any_rank = static_cast<std::size_t>(-1);

namespace detail {

struct PatternTier {
  static constexpr int priority = 2;
};

/// An operation applied to operands, as opposed to a leaf.
template <class X>
concept AnyNode = requires { typename X::Operation; };

template <class X, OpKind Kind>
concept NodeOfKind = AnyNode<X> && X::Operation::kind == Kind;

template <class X, class Op>
concept NodeOf = AnyNode<X> && std::same_as<typename X::Operation, Op>;

/// A plain scalar inside an expression.
template <class X>
concept NumberLeaf = requires { requires X::is_number; };

template <class X, std::size_t I>
using ArgOf = std::remove_cvref_t<decltype(child<I>(std::declval<X>().args))>;

/// The same as its parent holds it, which may be in a box.
template <class X, std::size_t I>
using StoredArg = std::remove_cvref_t<decltype(stored_child<I>(std::declval<X>().args))>;

namespace patterns {

/// Matches what `Test::accepts<X>`, and binds it. Where one appears twice, both must be equal.
template <int Id, class Test>
struct Placeholder : OperandBase {};

template <class Op, class... Args>
struct Applied : OperandBase {
  Children<Args...> args;
};

/// Matches a plain scalar of this value.
struct Literal {
  double value;
};

/// Matches both; the first is a placeholder that names what the second describes.
template <class First, class Second>
struct Both : OperandBase {
  Children<First, Second> parts;
};

template <class First, class Second>
struct Either : OperandBase {
  Children<First, Second> parts;
};

/// A node that `Test` accepts, one of whose operands matches `Inner` directly or through nodes
/// that `Through` accepts. It binds nothing.
template <class Test, class Through, class Inner>
struct Above : OperandBase {};

template <std::size_t Rank, class T>
struct HasType {
  template <class X>
  static constexpr bool accepts = (Rank == any_rank || X::rank == Rank) &&
                                  (std::is_void_v<T> || std::same_as<typename X::value_type, T>);
};

struct IsNumber {
  template <class X>
  static constexpr bool accepts = NumberLeaf<X>;
};

template <OpKind... Kinds>
struct OfKind {
  template <class X>
  static constexpr bool accepts = (NodeOfKind<X, Kinds> || ...);
};

template <class S>
constexpr auto as_pattern(const S& argument) {
  if constexpr (Scalar<S>) {
    return Literal{static_cast<double>(argument)};
  } else {
    static_assert(std::same_as<TierOf<S>, PatternTier>,
                  "weft: a pattern holds placeholders and plain scalars, not tensors.");
    return argument;
  }
}

/// An operation over patterns, for those whose public function also wants attributes.
template <class Op, class... Args>
constexpr auto applied(const Args&... args) {
  return Applied<Op, decltype(as_pattern(args))...>{{}, {{as_pattern(args)}...}};
}

template <class First, class Second>
constexpr Either<First, Second> either(const First& first, const Second& second) {
  return {{}, {{first}, {second}}};
}

}  // namespace patterns

template <int Id, class Test>
struct TierTrait<patterns::Placeholder<Id, Test>> : std::type_identity<PatternTier> {};
template <class Op, class... Args>
struct TierTrait<patterns::Applied<Op, Args...>> : std::type_identity<PatternTier> {};
template <class First, class Second>
struct TierTrait<patterns::Both<First, Second>> : std::type_identity<PatternTier> {};
template <class First, class Second>
struct TierTrait<patterns::Either<First, Second>> : std::type_identity<PatternTier> {};
template <class Test, class Through, class Inner>
struct TierTrait<patterns::Above<Test, Through, Inner>> : std::type_identity<PatternTier> {};

inline namespace WEFT_ABI {

template <>
struct Factory<PatternTier> {
  template <class Ranks, class Op, class... Xs>
  static constexpr auto make(const Op& /*op*/, const Xs&... xs) {
    return patterns::applied<Op>(xs...);
  }
  template <class X>
  static constexpr X reusable(const X& x) {
    return x;
  }
};

}  // namespace WEFT_ABI
}  // namespace detail

template <class P>
concept Pattern = detail::Native<P> && std::same_as<detail::TierOf<P>, detail::PatternTier>;

/// Stands for any operand, or for any of the given rank and element type.
template <int Id, std::size_t Rank = any_rank, class T = void>
inline constexpr detail::patterns::Placeholder<Id, detail::patterns::HasType<Rank, T>> placeholder;

/// Stands for a plain scalar; the match gives its `value`.
template <int Id>
inline constexpr detail::patterns::Placeholder<Id, detail::patterns::IsNumber> scalar_placeholder;

/// Matches as `pattern` does, and binds the whole of it to `name`.
template <int Id, class Test, Pattern P>
constexpr auto named(detail::patterns::Placeholder<Id, Test> name, const P& pattern) {
  return detail::patterns::Both<decltype(name), P>{{}, {{name}, {pattern}}};
}

}  // namespace weft
