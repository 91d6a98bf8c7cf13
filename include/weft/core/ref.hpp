#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include <weft/core/fixed.hpp>

namespace weft {
namespace detail {

/// Whether X has memory that outlasts it, of which a View<T, N> can be made.
template <class X, class T, std::size_t N>
concept Lends = requires(X&& x) {
  requires Adapted<X>;
  { Adapter<std::remove_cvref_t<X>>::view(x) } -> std::convertible_to<View<T, N>>;
} || requires(X&& x) {
  requires Inline<X> && std::is_lvalue_reference_v<X>;
  { view(x) } -> std::convertible_to<View<T, N>>;
} || requires(X&& x) {
  requires !std::is_const_v<T>;
  { std::forward<X>(x).origin() } -> std::convertible_to<View<T, N>>;
} || (std::convertible_to<X, View<T, N>> && (std::is_lvalue_reference_v<X> || !AnyTensor<X>));

/// An Array may turn out to have any type and rank.
template <class X, class T, std::size_t N>
concept MayHold = (Native<X> && !Typed<X>) || Lends<X, const T, N> || requires {
  requires Typed<X> && std::remove_cvref_t<X>::rank == N;
  requires std::same_as<typename std::remove_cvref_t<X>::value_type, T>;
};

}  // namespace detail

/// A parameter that takes any operand of one element type and rank, in a function that is no
/// template. It is a View of what has memory. With a const T it holds the values of anything else.
template <class T, std::size_t N>
  requires Element<std::remove_const_t<T>>
class Ref : public View<T, N> {
  using Own = std::remove_const_t<T>;

 public:
  template <OperandOrForeign X, class Isa = detail::ThisIsa>
    requires(!std::same_as<std::remove_cvref_t<X>, Ref> &&
             (std::is_const_v<T> ? detail::MayHold<X, Own, N> : detail::Lends<X, T, N>))
  Ref(X&& source) : View<T, N>(viewed(std::forward<X>(source))) {}

  Ref(detail::NestedList<Own, N> values)
    requires std::is_const_v<T>
      : View<T, N>(Tensor<Own, N>(values)) {}

  Ref(const Ref&) = default;
  Ref(Ref&&) noexcept = default;
  ~Ref() = default;

  /// As for a View: write slice(r) = s.
  Ref& operator=(const Ref&) = delete;

  /// Writes through, broadcasting the source.
  template <class X = detail::Braced<Own, N>, class Isa = detail::ThisIsa>
    requires(!std::same_as<std::remove_cvref_t<X>, Ref>)
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  const Ref& operator=(X&& source) const {
    view(*this) = std::forward<X>(source);
    return *this;
  }

 private:
  template <class X, class Isa = detail::ThisIsa>
  static View<T, N> viewed(X&& source) {
    if constexpr (!detail::Lends<X, T, N>) {
      return Tensor<Own, N>(std::forward<X>(source));
    } else if constexpr (detail::Adapted<X>) {
      return detail::Adapter<std::remove_cvref_t<X>>::view(source);
    } else if constexpr (detail::FreshPart<X>) {
      return std::forward<X>(source).origin();
    } else if constexpr (detail::Inline<X>) {
      return view(source);
    } else {
      return std::forward<X>(source);
    }
  }
};

}  // namespace weft
