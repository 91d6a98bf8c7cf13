#pragma once

// With only <cstdlib>, an unqualified abs(x) in a user's function would be that of an int.
#include <stdlib.h>  // NOLINT(modernize-deprecated-headers)

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/arithmetic.hpp>
#include <weft/ops/factory.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct Map {
  static constexpr OpKind kind = OpKind::map;
  static constexpr bool takes_batches = true;
};

/// A map whose body is also right for one real number, in a constant expression too; and for the
/// compiler's vectors, if it takes and gives one type.
struct PlainMap : Map {
  static constexpr bool is_plain = true;
};

template <class To>
struct Cast : Map {
  static constexpr std::string_view name = "cast";
  static constexpr bool takes_complex = true;
  template <class From>
  constexpr To operator()(From value) const {
    return convert<To>(value);
  }
  template <class>
  using result = To;
  auto gradient(const auto& b) const { return b.grad; }
};

template <class Op>
inline constexpr bool is_cast = false;
template <class To>
inline constexpr bool is_cast<Cast<To>> = true;

template <class F>
struct UserMap {
  static constexpr std::string_view name = "map";
  static constexpr bool takes_complex = true;
  static constexpr OpKind kind = OpKind::map;
  static constexpr int cycles = 8;

  /// A generic body keeps floats in their type, as a plain scalar in an expression does: `x * 0.5`
  /// stays float.
  template <class V, class... Vs>
    requires std::is_invocable_v<const F&, V, Vs...>
  [[gnu::always_inline]] constexpr auto operator()(V first, Vs... others) const {
    const auto result = f(first, others...);
    if constexpr (requires {
                    requires std::floating_point<V> && std::floating_point<decltype(result)>;
                    f.template operator()<V>(V(first), Vs(others)...);
                  }) {
      return static_cast<V>(result);
    } else {
      return result;
    }
  }

  [[no_unique_address]] F f;
};

struct Where : PlainMap {
  static constexpr std::string_view name = "where";
  static constexpr bool takes_complex = true;
  static constexpr bool passes_values_on = true;
  static constexpr bool takes_wide_bools = true;  // As integers, they need no other lane width.
  template <std::size_t I, class, class A, class B>
  using input = std::conditional_t<I == 0, bool, Promoted<A, B>>;

  template <class Condition, class V>
  constexpr V operator()(Condition condition, V a, V b) const {
    if constexpr (InexactBatch<V>) {
      return blend(condition, a, b);
    } else if constexpr (std::same_as<V, bool>) {
      return b != (condition && a != b);  // GCC finds no vectors for a choice between masks.
    } else {
      return condition ? a : b;
    }
  }
  [[gnu::always_inline]] static auto on_lanes(const auto& masks, const auto& a, const auto& b)
      -> decltype(chosen_lanes(masks, a, b)) {
    return chosen_lanes(masks, a, b);
  }
  auto gradient(const auto& b) const {
    return b.wrt == 1 ? where(b.x(), b.grad, 0) : where(b.x(), 0, b.grad);
  }
};

}  // namespace detail::inline WEFT_ABI::ops

namespace detail::inline WEFT_ABI {

/// An operand or a scalar as bool: true where it is not zero.
template <class X>
constexpr auto truth(X&& x) {
  if constexpr (Scalar<X>) {
    return static_cast<bool>(x);
  } else if constexpr (requires {
                         requires std::same_as<typename std::remove_cvref_t<X>::value_type, bool>;
                       }) {
    return reusable(std::forward<X>(x));
  } else {
    return make(ops::Cast<bool>{}, std::forward<X>(x));
  }
}

/// Logical not, of a bool or of a mask.
template <class V>
[[gnu::always_inline]] constexpr V negated(V truth) {
  if constexpr (std::same_as<V, bool>) {
    return !truth;
  } else {
    return ~truth;
  }
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// Floats saturate into integers, and NaN becomes 0; integers wrap. A complex number that is to be
/// real loses its imaginary part.
template <Element T, Operand X>
constexpr auto cast(X&& x) {
  return detail::make(detail::ops::Cast<T>{}, std::forward<X>(x));
}

/// Applies `f` to each element of the operands, broadcast and promoted together. Floats come as
/// xsimd batches only if its parameters name those. It may be called from several threads, in any
/// order.
template <std::copy_constructible F, class... Xs>
  requires Operands<Xs...>
constexpr auto map(F f, Xs&&... xs) {
  return detail::make(detail::ops::UserMap<F>{std::move(f)}, std::forward<Xs>(xs)...);
}

/// `a` where the condition is not zero, `b` elsewhere.
template <class C, class A, class B>
  requires Operands<C, A, B>
constexpr auto where(C&& condition, A&& a, B&& b) {
  // Only a and b decide the type of a scalar among them, so the condition goes in as bool.
  return detail::make(detail::ops::Where{}, detail::truth(std::forward<C>(condition)),
                      std::forward<A>(a), std::forward<B>(b));
}

}  // namespace WEFT_ABI
}  // namespace weft
