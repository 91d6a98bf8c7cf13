#pragma once

#include <type_traits>
#include <utility>

#include <weft/core/fixed.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/bitwise.hpp>

// Compound assignments write through, broadcasting the right side to the destination's shape.
namespace weft {
namespace detail::inline WEFT_ABI {

/// How a tier runs them: `apply<Op>(symbol, destination, x)` and `reduce(destination, x)`.
template <class Tier>
struct Updater;

template <class D, class X>
struct UpdaterFor : Updater<typename HighestTier<TierOf<D>, TierOf<X>>::type> {
  static_assert(std::is_lvalue_reference_v<D> || std::is_same_v<TierOf<D>, TypedTier>,
                "weft: an Array is a value, so a slice of one cannot be written to; use put.");
};

/// What a compound assignment gives: its destination, with the new values if that is a copy.
template <class D>
[[gnu::always_inline]] constexpr D after_update(D& destination) {
  if constexpr (FreshPart<D>) {
    return destination.read_again();
  } else {
    return std::forward<D>(destination);
  }
}

template <class X, class Tier>
concept UpToTier = OperandOrScalar<X> && TierOf<X>::priority <= Tier::priority;

/// The compound assignments of what `defer` returns, from its `update<Op>(symbol, x)`.
template <class Deferred, class Tier>
class DeferredUpdates {
 public:
  template <UpToTier<Tier> X>
  [[nodiscard]] auto operator+=(X&& x) const {
    return self().template update<ops::Add>("+=", std::forward<X>(x));
  }
  template <UpToTier<Tier> X>
  [[nodiscard]] auto operator-=(X&& x) const {
    return self().template update<ops::Subtract>("-=", std::forward<X>(x));
  }
  template <UpToTier<Tier> X>
  [[nodiscard]] auto operator*=(X&& x) const {
    return self().template update<ops::Multiply>("*=", std::forward<X>(x));
  }
  template <UpToTier<Tier> X>
  [[nodiscard]] auto operator/=(X&& x) const {
    return self().template update<ops::Divide>("/=", std::forward<X>(x));
  }
  template <UpToTier<Tier> X>
  [[nodiscard]] auto operator%=(X&& x) const {
    return self().template update<ops::Mod>("%=", std::forward<X>(x));
  }
  template <UpToTier<Tier> X>
  [[nodiscard]] auto operator&=(X&& x) const {
    return self().template update<ops::BitwiseAnd>("&=", std::forward<X>(x));
  }
  template <UpToTier<Tier> X>
  [[nodiscard]] auto operator|=(X&& x) const {
    return self().template update<ops::BitwiseOr>("|=", std::forward<X>(x));
  }
  template <UpToTier<Tier> X>
  [[nodiscard]] auto operator^=(X&& x) const {
    return self().template update<ops::BitwiseXor>("^=", std::forward<X>(x));
  }

 private:
  friend Deferred;
  DeferredUpdates() = default;

  const Deferred& self() const { return static_cast<const Deferred&>(*this); }
};

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

template <Operand D, OperandOrScalar X>
[[gnu::always_inline]] constexpr D operator+=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::template apply<detail::ops::Add>("+=", destination, std::forward<X>(x));
  return detail::after_update<D>(destination);
}
template <Operand D, OperandOrScalar X>
[[gnu::always_inline]] constexpr D operator-=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::template apply<detail::ops::Subtract>("-=", destination,
                                                                  std::forward<X>(x));
  return detail::after_update<D>(destination);
}
template <Operand D, OperandOrScalar X>
[[gnu::always_inline]] constexpr D operator*=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::template apply<detail::ops::Multiply>("*=", destination,
                                                                  std::forward<X>(x));
  return detail::after_update<D>(destination);
}
template <Operand D, OperandOrScalar X>
[[gnu::always_inline]] constexpr D operator/=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::template apply<detail::ops::Divide>("/=", destination,
                                                                std::forward<X>(x));
  return detail::after_update<D>(destination);
}
template <Operand D, OperandOrScalar X>
[[gnu::always_inline]] constexpr D operator%=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::template apply<detail::ops::Mod>("%=", destination, std::forward<X>(x));
  return detail::after_update<D>(destination);
}
template <Operand D, OperandOrScalar X>
[[gnu::always_inline]] constexpr D operator&=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::template apply<detail::ops::BitwiseAnd>("&=", destination,
                                                                    std::forward<X>(x));
  return detail::after_update<D>(destination);
}
template <Operand D, OperandOrScalar X>
[[gnu::always_inline]] constexpr D operator|=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::template apply<detail::ops::BitwiseOr>("|=", destination,
                                                                   std::forward<X>(x));
  return detail::after_update<D>(destination);
}
template <Operand D, OperandOrScalar X>
[[gnu::always_inline]] constexpr D operator^=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::template apply<detail::ops::BitwiseXor>("^=", destination,
                                                                    std::forward<X>(x));
  return detail::after_update<D>(destination);
}

/// std::complex deduces the type of its own right sides, so a 0-d operand would not convert.
template <detail::Complex Z, detail::ZeroD X>
Z& operator+=(Z& destination, const X& x) {
  return destination += static_cast<Z>(x.operator detail::Unpacked<typename X::value_type>());
}

template <detail::Complex Z, detail::ZeroD X>
Z& operator-=(Z& destination, const X& x) {
  return destination -= static_cast<Z>(x.operator detail::Unpacked<typename X::value_type>());
}

template <detail::Complex Z, detail::ZeroD X>
Z& operator*=(Z& destination, const X& x) {
  return destination *= static_cast<Z>(x.operator detail::Unpacked<typename X::value_type>());
}

template <detail::Complex Z, detail::ZeroD X>
Z& operator/=(Z& destination, const X& x) {
  return destination /= static_cast<Z>(x.operator detail::Unpacked<typename X::value_type>());
}

/// Adds `x` after summing it over the axes along which the destination would be broadcast.
template <Operand D, OperandOrScalar X>
D operator<<=(D&& destination, X&& x) {
  detail::UpdaterFor<D, X>::reduce(destination, std::forward<X>(x));
  return detail::after_update<D>(destination);
}

}  // namespace WEFT_ABI
}  // namespace weft
