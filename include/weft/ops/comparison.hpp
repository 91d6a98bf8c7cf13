#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/kernels/math.hpp>
#include <weft/ops/map.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// Promotion would take uint64 and a signed integer to double, which cannot tell them all apart.
template <class A, class B>
concept MixedSigns = Integer<A> && Integer<B> && std::floating_point<Promoted<A, B>>;

struct Comparison : PlainMap {
  static constexpr ScalarRole scalars = ScalarRole::compared;
  static constexpr bool gives_masks = true;  // Of the compiler's vectors of integers too.
  template <std::size_t I, class A, class B>
  using input = std::conditional_t<
      MixedSigns<A, B>,
      std::conditional_t<std::is_signed_v<Nth<I, A, B>>, std::int64_t, std::uint64_t>,
      Promoted<A, B>>;
};

struct Equal : Comparison {
  static constexpr std::string_view name = "equal";
  static constexpr bool takes_complex = true;
  template <class A, class B>
  constexpr auto operator()(A a, B b) const {
    if constexpr (std::same_as<A, B>) {
      return a == b;
    } else {
      return std::cmp_equal(a, b);
    }
  }
};

struct Less : Comparison {
  static constexpr std::string_view name = "less";
  template <class A, class B>
  constexpr auto operator()(A a, B b) const {
    if constexpr (std::same_as<A, B>) {
      return a < b;
    } else {
      return std::cmp_less(a, b);
    }
  }
};

struct LessEqual : Comparison {
  static constexpr std::string_view name = "less_equal";
  template <class A, class B>
  constexpr auto operator()(A a, B b) const {
    if constexpr (std::same_as<A, B>) {
      return a <= b;
    } else {
      return std::cmp_less_equal(a, b);
    }
  }
};

struct NotEqual : Comparison {
  static constexpr std::string_view name = "not_equal";
  static constexpr bool takes_complex = true;
  constexpr auto operator()(auto a, auto b) const { return negated(Equal{}(a, b)); }
};

struct Greater : Comparison {
  static constexpr std::string_view name = "greater";
  constexpr auto operator()(auto a, auto b) const { return Less{}(b, a); }
};

struct GreaterEqual : Comparison {
  static constexpr std::string_view name = "greater_equal";
  constexpr auto operator()(auto a, auto b) const { return LessEqual{}(b, a); }
};

struct IsNan : Map {
  static constexpr std::string_view name = "isnan";
  static constexpr bool takes_complex = true;
  auto operator()(auto x) const { return NotEqual{}(x, x); }
};

struct IsFinite : Map {
  static constexpr std::string_view name = "isfinite";
  static constexpr bool takes_complex = true;
  template <class V>
  auto operator()(V x) const {
    if constexpr (FloatBatch<V>) {
      return math::abs(x) < V(std::numeric_limits<typename V::value_type>::infinity());
    } else if constexpr (AnyComplexBatch<V>) {
      return (*this)(x.re) & (*this)(x.im);
    } else {
      return true;
    }
  }
};

struct IsInf : Map {
  static constexpr std::string_view name = "isinf";
  static constexpr bool takes_complex = true;
  template <class V>
  auto operator()(V x) const {
    if constexpr (FloatBatch<V>) {
      return math::abs(x) == V(std::numeric_limits<typename V::value_type>::infinity());
    } else if constexpr (AnyComplexBatch<V>) {
      return (*this)(x.re) | (*this)(x.im);
    } else {
      return false;
    }
  }
};

struct IsClose : Map {
  static constexpr std::string_view name = "isclose";
  static constexpr bool takes_complex = true;
  template <std::size_t, class... Ts>
  using input = QuotientOf<Promoted<Ts...>>;

  template <InexactBatch V>
  auto operator()(V a, V b) const {
    using T = RealOf<typename V::value_type>;
    const Batch<T> tolerance =
        Batch<T>(static_cast<T>(atol)) + rounded(Batch<T>(static_cast<T>(rtol)) * math::abs(b));
    return ((math::abs(a - b) <= tolerance) & IsFinite{}(b)) | (a == b);
  }

  double rtol;
  double atol;
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator==(A&& a, B&& b) {
  return detail::make(detail::ops::Equal{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator!=(A&& a, B&& b) {
  return detail::make(detail::ops::NotEqual{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator<(A&& a, B&& b) {
  return detail::make(detail::ops::Less{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator<=(A&& a, B&& b) {
  return detail::make(detail::ops::LessEqual{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator>(A&& a, B&& b) {
  return detail::make(detail::ops::Greater{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator>=(A&& a, B&& b) {
  return detail::make(detail::ops::GreaterEqual{}, std::forward<A>(a), std::forward<B>(b));
}

template <Operand X>
constexpr auto isnan(X&& x) {
  return detail::make(detail::ops::IsNan{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto isfinite(X&& x) {
  return detail::make(detail::ops::IsFinite{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto isinf(X&& x) {
  return detail::make(detail::ops::IsInf{}, std::forward<X>(x));
}

/// |a - b| <= atol + rtol * |b|. An infinity is close only to itself, and NaN to nothing.
template <class A, class B>
  requires Operands<A, B>
constexpr auto isclose(A&& a, B&& b, double rtol = 1e-5, double atol = 1e-8) {
  return detail::make(detail::ops::IsClose{{}, rtol, atol}, std::forward<A>(a), std::forward<B>(b));
}

}  // namespace WEFT_ABI
}  // namespace weft
