#pragma once

#include <utility>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/bitwise.hpp>
#include <weft/ops/comparison.hpp>

// The operators under their names in the array API standard.
namespace weft {
inline namespace WEFT_ABI {

template <class A, class B>
  requires Operands<A, B>
constexpr auto add(A&& a, B&& b) {
  return std::forward<A>(a) + std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto subtract(A&& a, B&& b) {
  return std::forward<A>(a) - std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto multiply(A&& a, B&& b) {
  return std::forward<A>(a) * std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto divide(A&& a, B&& b) {
  return std::forward<A>(a) / std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto remainder(A&& a, B&& b) {
  return std::forward<A>(a) % std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto equal(A&& a, B&& b) {
  return std::forward<A>(a) == std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto not_equal(A&& a, B&& b) {
  return std::forward<A>(a) != std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto less(A&& a, B&& b) {
  return std::forward<A>(a) < std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto less_equal(A&& a, B&& b) {
  return std::forward<A>(a) <= std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto greater(A&& a, B&& b) {
  return std::forward<A>(a) > std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto greater_equal(A&& a, B&& b) {
  return std::forward<A>(a) >= std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto bitwise_and(A&& a, B&& b) {
  return std::forward<A>(a) & std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto bitwise_or(A&& a, B&& b) {
  return std::forward<A>(a) | std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto bitwise_xor(A&& a, B&& b) {
  return std::forward<A>(a) ^ std::forward<B>(b);
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto bitwise_left_shift(A&& a, B&& b) {
  return detail::make(detail::ops::LeftShift{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto bitwise_right_shift(A&& a, B&& b) {
  return detail::make(detail::ops::RightShift{}, std::forward<A>(a), std::forward<B>(b));
}

template <Operand X>
constexpr auto bitwise_invert(X&& x) {
  return detail::make(detail::ops::Invert{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto negative(X&& x) {
  return detail::make(detail::ops::Negative{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto positive(X&& x) {
  return detail::reusable(std::forward<X>(x));
}

/// 1 / x, and so never an integer.
template <Operand X>
constexpr auto reciprocal(X&& x) {
  return 1 / std::forward<X>(x);
}

}  // namespace WEFT_ABI
}  // namespace weft
