#pragma once

#include <numbers>
#include <string_view>
#include <utility>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/math.hpp>

// Angles and hyperbolic functions. sin, cos and tanh are in math.hpp.
namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct Tan : AnalyticMap {
  static constexpr std::string_view name = "tan";
  static constexpr int cycles = 18;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::tan(x); }
  auto gradient(const auto& b) const { return b.grad * (1 + square(b.result)); }
};

struct Asin : AnalyticMap {
  static constexpr std::string_view name = "asin";
  static constexpr int cycles = 22;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::asin(x); }
  auto gradient(const auto& b) const { return b.grad / sqrt((1 - b.x()) * (1 + b.x())); }
};

struct Acos : AnalyticMap {
  static constexpr std::string_view name = "acos";
  static constexpr int cycles = 22;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::acos(x); }
  auto gradient(const auto& b) const { return -b.grad / sqrt((1 - b.x()) * (1 + b.x())); }
};

struct Atan : AnalyticMap {
  static constexpr std::string_view name = "atan";
  static constexpr int cycles = 16;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::atan(x); }
  auto gradient(const auto& b) const { return b.grad / (1 + square(b.x())); }
};

struct Sinh : AnalyticMap {
  static constexpr std::string_view name = "sinh";
  static constexpr int cycles = 18;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::sinh(x); }
  auto gradient(const auto& b) const { return b.grad * cosh(b.x()); }
};

struct Cosh : AnalyticMap {
  static constexpr std::string_view name = "cosh";
  static constexpr int cycles = 14;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::cosh(x); }
  auto gradient(const auto& b) const { return b.grad * sinh(b.x()); }
};

struct Asinh : AnalyticMap {
  static constexpr std::string_view name = "asinh";
  static constexpr int cycles = 26;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::asinh(x); }
  auto gradient(const auto& b) const { return b.grad / sqrt(square(b.x()) + 1); }
};

struct Acosh : AnalyticMap {
  static constexpr std::string_view name = "acosh";
  static constexpr int cycles = 22;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::acosh(x); }
  auto gradient(const auto& b) const { return b.grad / (sqrt(b.x() - 1) * sqrt(b.x() + 1)); }
};

struct Atanh : AnalyticMap {
  static constexpr std::string_view name = "atanh";
  static constexpr int cycles = 20;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::atanh(x); }
  auto gradient(const auto& b) const { return b.grad / ((1 - b.x()) * (1 + b.x())); }
};

/// At the origin these two have the gradient zero, as abs does.
struct Hypot : FloatMap {
  static constexpr std::string_view name = "hypot";
  static constexpr int cycles = 8;
  template <FloatBatch V>
  [[gnu::always_inline]] V operator()(V a, V b) const {
    return math::hypot(a, b);
  }
  auto gradient(const auto& b) const {
    return b.grad * (b.inputs[b.wrt] / where(b.result == 0, 1, b.result));
  }
};

struct Atan2 : FloatMap {
  static constexpr std::string_view name = "atan2";
  static constexpr int cycles = 20;
  template <FloatBatch V>
  [[gnu::always_inline]] V operator()(V y, V x) const {
    return math::atan2(y, x);
  }
  auto gradient(const auto& b) const {
    const auto distance = hypot(b.inputs[0], b.inputs[1]);
    const auto radius = where(distance == 0, 1, distance);
    return (b.wrt == 0 ? b.grad : -b.grad) * (b.inputs[1 - b.wrt] / radius / radius);
  }
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

template <Operand X>
constexpr auto tan(X&& x) {
  return detail::make(detail::ops::Tan{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto asin(X&& x) {
  return detail::make(detail::ops::Asin{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto acos(X&& x) {
  return detail::make(detail::ops::Acos{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto atan(X&& x) {
  return detail::make(detail::ops::Atan{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto sinh(X&& x) {
  return detail::make(detail::ops::Sinh{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto cosh(X&& x) {
  return detail::make(detail::ops::Cosh{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto asinh(X&& x) {
  return detail::make(detail::ops::Asinh{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto acosh(X&& x) {
  return detail::make(detail::ops::Acosh{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto atanh(X&& x) {
  return detail::make(detail::ops::Atanh{}, std::forward<X>(x));
}

/// sqrt(a * a + b * b) without overflow.
template <class A, class B>
  requires Operands<A, B>
constexpr auto hypot(A&& a, B&& b) {
  return detail::make(detail::ops::Hypot{}, std::forward<A>(a), std::forward<B>(b));
}

/// The angle of the point (x, y), from -pi to pi.
template <class Y, class X>
  requires Operands<Y, X>
constexpr auto atan2(Y&& y, X&& x) {
  return detail::make(detail::ops::Atan2{}, std::forward<Y>(y), std::forward<X>(x));
}

template <Operand X>
constexpr auto deg2rad(X&& x) {
  return detail::rounded_once(std::forward<X>(x), []<class Y>(Y&& y) {
    return std::forward<Y>(y) * (std::numbers::pi / 180);
  });
}

template <Operand X>
constexpr auto rad2deg(X&& x) {
  return detail::rounded_once(std::forward<X>(x), []<class Y>(Y&& y) {
    return std::forward<Y>(y) * (180 / std::numbers::pi);
  });
}

}  // namespace WEFT_ABI
}  // namespace weft
