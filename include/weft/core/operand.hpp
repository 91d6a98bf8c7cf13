#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <weft/core/dtype.hpp>
#include <weft/core/index.hpp>

namespace weft {

template <Element T, std::size_t N>
class Tensor;

template <class T, std::size_t N>
  requires Element<std::remove_const_t<T>>
class View;

template <class T, std::size_t N>
  requires Element<std::remove_const_t<T>>
class Ref;

template <Element T, Index... Extents>
class Fixed;

/// The base of operands that live in weft::detail, through which lookup finds weft's operators.
/// It stands outside weft::detail for that alone, and is not for users' code.
struct OperandBase {};

namespace detail {

/// A tier is a family of operands. In a call that mixes tiers, the highest priority builds the
/// result. This one holds tensors, views and the expressions whose types spell them out.
struct TypedTier {
  static constexpr int priority = 0;
};

/// Specialised, with a member `type`, for everything that is an operand in its own right.
template <class X>
struct TierTrait {};

template <class T, std::size_t N>
struct TierTrait<Tensor<T, N>> : std::type_identity<TypedTier> {};

template <class T, std::size_t N>
struct TierTrait<View<T, N>> : std::type_identity<TypedTier> {};
template <class T, std::size_t N>
struct TierTrait<Ref<T, N>> : std::type_identity<TypedTier> {};

/// An operand whose values lie inside it, in row-major order, as a base of type InlineValues.
template <class X>
concept Inline = requires { typename std::remove_cvref_t<X>::InlineValues; };

template <Inline X>
struct TierTrait<X> : std::type_identity<TypedTier> {};

/// Specialised for other libraries' containers (X has no const or reference), with
/// `static auto view(X&)` and `static auto view(const X&)` that return a View. Only named
/// containers become operands, since a view would not keep a temporary one alive.
template <class X>
struct Adapter {};

template <class X>
concept Adapted =
    std::is_lvalue_reference_v<X> && requires(X x) { Adapter<std::remove_cvref_t<X>>::view(x); };

template <class X>
concept Native = requires { typename TierTrait<std::remove_cvref_t<X>>::type; };

template <class X>
using TierOf = typename std::conditional_t<Native<X>, TierTrait<std::remove_cvref_t<X>>,
                                           std::type_identity<TypedTier>>::type;

/// An operand whose element type and rank are part of its type.
template <class X>
concept Typed = Native<X> && std::same_as<TierOf<X>, TypedTier>;

template <class X>
inline constexpr bool is_tensor = false;
template <class T, std::size_t N>
inline constexpr bool is_tensor<Tensor<T, N>> = true;

template <class X>
inline constexpr bool is_view = false;
template <class T, std::size_t N>
inline constexpr bool is_view<View<T, N>> = true;
template <class T, std::size_t N>
inline constexpr bool is_view<Ref<T, N>> = true;

template <class X>
inline constexpr bool is_fixed = false;
template <class T, Index... Extents>
inline constexpr bool is_fixed<Fixed<T, Extents...>> = true;

template <class X>
concept AnyFixed = is_fixed<typename std::remove_cvref_t<X>::InlineValues>;

/// A typed operand without axes, which converts to its value.
template <class X>
concept ZeroD = Typed<X> && std::remove_cvref_t<X>::rank == 0;

template <class X>
concept AnyTensor = is_tensor<std::remove_cvref_t<X>>;

template <class X>
concept AnyView = is_view<std::remove_cvref_t<X>>;

/// How a tier's operands are assigned: `static void assign(destination, source)`. Each tier
/// specialises this, so that core includes none of them. It may have `wants_storage<Source, rank>`.
template <class Tier, class Isa>
struct Assigner;

/// The private parts of Tensor and View, for the library's own use.
struct Access;

}  // namespace detail

/// A tensor, a view, an expression or an Array.
template <class X>
concept Operand = detail::Native<X>;

/// Also another library's named container. Functions that the other library has too take one only
/// beside an Operand, so that its own expressions stay its own.
template <class X>
concept OperandOrForeign = Operand<X> || detail::Adapted<X>;

/// A plain number. It is weak: it takes the type of the tensors it is combined with.
template <class X>
concept Scalar = Element<std::remove_cvref_t<X>>;

template <class X>
concept OperandOrScalar = OperandOrForeign<X> || Scalar<X>;

}  // namespace weft
