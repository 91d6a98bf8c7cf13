#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/map.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// A map on integers and bools. The bools may arrive as the masks of a float comparison.
struct BitMap : Map {
  static constexpr bool takes_masks = true;
  template <class... Ts>
  static constexpr TypeFault fault = fault_if(Inexact<Promoted<Ts...>>, TypeFault::float_bits);
};

struct BitwiseAnd : BitMap {
  static constexpr std::string_view name = "and";
  template <class V>
  constexpr V operator()(V a, V b) const {
    return static_cast<V>(a & b);
  }
};

struct BitwiseOr : BitMap {
  static constexpr std::string_view name = "or";
  template <class V>
  constexpr V operator()(V a, V b) const {
    return static_cast<V>(a | b);
  }
};

struct BitwiseXor : BitMap {
  static constexpr std::string_view name = "xor";
  template <class V>
  constexpr V operator()(V a, V b) const {
    if constexpr (std::integral<V>) {
      return static_cast<V>(a ^ b);
    } else {
      return (a | b) & negated(a & b);  // On AVX-512, xsimd 8 computes the masks' own ^ as |.
    }
  }
};

struct Invert : BitMap {
  static constexpr std::string_view name = "not";
  template <class V>
  constexpr V operator()(V x) const {
    if constexpr (Integer<V>) {
      return static_cast<V>(~x);
    } else {
      return negated(x);
    }
  }
};

struct Shift : NumberMap {
  template <class... Ts>
  static constexpr TypeFault fault = BitMap::fault<Ts...>;

  /// A negative count is too far as well, as in NumPy.
  template <class V>
  static bool too_far(V count) {
    return static_cast<std::make_unsigned_t<V>>(count) >= 8 * sizeof(V);
  }
};

/// The body of a shift of bytes by a plain scalar. Vectors lack it, but multiply 16 bits.
template <class Op, Integer T, int Dropped>
struct ByFactor {
  static constexpr std::string_view name = Op::name;
  static constexpr bool takes_batches = true;

  T operator()(T a) const {
    return static_cast<T>(static_cast<std::int16_t>(a * factor) >> Dropped);
  }

  std::int16_t factor;
};

struct LeftShift : Shift {
  static constexpr std::string_view name = "left_shift";
  template <class V>
  V operator()(V a, V b) const {
    return too_far(b) ? V{0} : static_cast<V>(static_cast<Wrapping<V>>(a) << b);
  }
  template <Integer T>
    requires(sizeof(T) == 1)
  static ByFactor<LeftShift, T, 0> with_constant(T count) {
    return {static_cast<std::int16_t>(too_far(count) ? 0 : 1 << count)};
  }
};

struct RightShift : Shift {
  static constexpr std::string_view name = "right_shift";
  template <class V>
  V operator()(V a, V b) const {
    if (!too_far(b)) return static_cast<V>(a >> b);
    return static_cast<V>(std::is_signed_v<V> ? a >> (8 * sizeof(V) - 1) : 0);
  }
  template <Integer T>
    requires(sizeof(T) == 1)
  static ByFactor<RightShift, T, 8> with_constant(T count) {
    return {static_cast<std::int16_t>(too_far(count) ? 1 : 256 >> count)};
  }
};

}  // namespace detail::inline WEFT_ABI::ops

namespace detail {

template <class A, class B>
concept PlainCondition = (Scalar<A> && ZeroD<B>) || (ZeroD<A> && Scalar<B>);

}  // namespace detail

inline namespace WEFT_ABI {

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator&(A&& a, B&& b) {
  return detail::make(detail::ops::BitwiseAnd{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator|(A&& a, B&& b) {
  return detail::make(detail::ops::BitwiseOr{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator^(A&& a, B&& b) {
  return detail::make(detail::ops::BitwiseXor{}, std::forward<A>(a), std::forward<B>(b));
}

template <Operand X>
constexpr auto operator~(X&& x) {
  return detail::make(detail::ops::Invert{}, std::forward<X>(x));
}

/// The shifts have no operators, since <<= is the reducing assignment.
template <class A, class B>
  requires Operands<A, B>
constexpr auto left_shift(A&& a, B&& b) {
  return detail::make(detail::ops::LeftShift{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto right_shift(A&& a, B&& b) {
  return detail::make(detail::ops::RightShift{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto logical_and(A&& a, B&& b) {
  return detail::truth(std::forward<A>(a)) & detail::truth(std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto logical_or(A&& a, B&& b) {
  return detail::truth(std::forward<A>(a)) | detail::truth(std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
constexpr auto logical_xor(A&& a, B&& b) {
  return detail::truth(std::forward<A>(a)) ^ detail::truth(std::forward<B>(b));
}

template <Operand X>
constexpr auto logical_not(X&& x) {
  return ~detail::truth(std::forward<X>(x));
}

/// Elementwise, so both sides are always evaluated. But between a plain scalar and a 0-d operand
/// these are C++'s own, so that `i < n && norm(v[i]) > 0` stops early.
template <class A, class B>
  requires Operands<A, B> && (!detail::PlainCondition<A, B>)
constexpr auto operator&&(A&& a, B&& b) {
  return logical_and(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B> && (!detail::PlainCondition<A, B>)
constexpr auto operator||(A&& a, B&& b) {
  return logical_or(std::forward<A>(a), std::forward<B>(b));
}

template <Operand X>
constexpr auto operator!(X&& x) {
  return logical_not(std::forward<X>(x));
}

}  // namespace WEFT_ABI
}  // namespace weft
