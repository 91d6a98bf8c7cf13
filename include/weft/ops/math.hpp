#pragma once

#include <cstddef>
#include <numbers>
#include <string_view>
#include <utility>

#include <weft/kernels/math.hpp>
#include <weft/ops/map.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// A map that computes in floats whatever it is given, so that it only ever sees batches.
struct FloatMap : Map {
  template <std::size_t, class... Ts>
  using input = FloatFor<Promoted<Ts...>>;
};

/// One that complex numbers have too.
struct AnalyticMap : FloatMap {
  static constexpr bool takes_complex = true;
  static constexpr bool holomorphic = true;
};

struct Exp : AnalyticMap {
  static constexpr std::string_view name = "exp";
  static constexpr int cycles = 8;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::exp(x); }
  auto gradient(const auto& b) const { return b.grad * b.result; }
};

struct Expm1 : AnalyticMap {
  static constexpr std::string_view name = "expm1";
  static constexpr int cycles = 12;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::expm1(x); }
  auto gradient(const auto& b) const { return b.grad * exp(b.x()); }
};

struct Log : AnalyticMap {
  static constexpr std::string_view name = "log";
  static constexpr int cycles = 12;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::log(x); }
  auto gradient(const auto& b) const { return b.grad / b.x(); }
};

struct Log1p : AnalyticMap {
  static constexpr std::string_view name = "log1p";
  static constexpr int cycles = 14;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::log1p(x); }
  auto gradient(const auto& b) const { return b.grad / (b.x() + 1); }
};

struct Log2 : AnalyticMap {
  static constexpr std::string_view name = "log2";
  static constexpr int cycles = 16;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::log2(x); }
  auto gradient(const auto& b) const { return std::numbers::log2e * b.grad / b.x(); }
};

struct Log10 : AnalyticMap {
  static constexpr std::string_view name = "log10";
  static constexpr int cycles = 16;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::log10(x); }
  auto gradient(const auto& b) const { return std::numbers::log10e * b.grad / b.x(); }
};

struct LogAddExp : FloatMap {
  static constexpr std::string_view name = "logaddexp";
  static constexpr int cycles = 24;
  template <FloatBatch V>
  [[gnu::always_inline]] V operator()(V a, V b) const {
    return math::logaddexp(a, b);
  }
  auto gradient(const auto& b) const {
    const auto &own = b.inputs[b.wrt], &other = b.inputs[1 - b.wrt];
    return b.grad * sigmoid(where(own == other, 0, own - other));
  }
};

struct Sqrt : AnalyticMap {
  static constexpr std::string_view name = "sqrt";
  static constexpr int cycles = 8;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::sqrt(x); }
  auto gradient(const auto& b) const { return b.grad / (2 * b.result); }
};

struct Rsqrt : FloatMap {
  static constexpr std::string_view name = "rsqrt";
  static constexpr int cycles = 8;
  [[gnu::always_inline]] auto operator()(FloatBatch auto x) const { return math::rsqrt(x); }
  auto gradient(const auto& b) const { return -0.5 * b.grad * b.result / b.x(); }
};

struct Sin : AnalyticMap {
  static constexpr std::string_view name = "sin";
  static constexpr int cycles = 14;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::sin(x); }
  auto gradient(const auto& b) const { return b.grad * cos(b.x()); }
};

struct Cos : AnalyticMap {
  static constexpr std::string_view name = "cos";
  static constexpr int cycles = 14;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::cos(x); }
  auto gradient(const auto& b) const { return -b.grad * sin(b.x()); }
};

/// The derivative of the sigmoid. One taken from the result would cancel to zero as that nears one.
struct SigmoidSlope : AnalyticMap {
  static constexpr std::string_view name = "sigmoid_slope";
  static constexpr int cycles = 12;
  template <FloatBatch V>
  [[gnu::always_inline]] V operator()(V x) const {
    const V odds = rounded(math::exp_of_bounded(-math::abs(x)));
    return math::divide(odds, (odds + V(1)) * (odds + V(1)));
  }
  template <AnyComplexBatch V>
  V operator()(V z) const {
    const V odds = math::exp(blend(z.re > 0, -z, z));
    return math::divide(odds, (odds + V(1)) * (odds + V(1)));
  }
  auto gradient(const auto& b) const { return -b.grad * b.result * tanh(b.x() * 0.5); }
};

struct Tanh : AnalyticMap {
  static constexpr std::string_view name = "tanh";
  static constexpr int cycles = 10;
  [[gnu::always_inline]] auto operator()(InexactBatch auto x) const { return math::tanh(x); }
  auto gradient(const auto& b) const { return b.grad * (4 * make(SigmoidSlope{}, 2 * b.x())); }
};

struct Sigmoid : FloatMap {
  static constexpr std::string_view name = "sigmoid";
  static constexpr int cycles = 10;
  [[gnu::always_inline]] auto operator()(FloatBatch auto x) const { return math::sigmoid(x); }
  auto gradient(const auto& b) const { return b.grad * make(SigmoidSlope{}, b.x()); }
};

struct Erf : FloatMap {
  static constexpr std::string_view name = "erf";
  static constexpr int cycles = 16;
  [[gnu::always_inline]] auto operator()(FloatBatch auto x) const { return math::erf(x); }
  auto gradient(const auto& b) const {
    return 2 * std::numbers::inv_sqrtpi * b.grad * exp(-square(b.x()));
  }
};

struct Gelu : FloatMap {
  static constexpr std::string_view name = "gelu";
  static constexpr int cycles = 24;
  [[gnu::always_inline]] auto operator()(FloatBatch auto x) const { return math::gelu(x); }
  auto gradient(const auto& b) const {
    // Beyond this bound the density is zero, and an infinity would make its term NaN.
    const auto scaled = clip(b.x(), -40, 40) * (std::numbers::sqrt2 / 2);
    // In the negative tail the sum with erf cancels, but the result is x times the same
    // probability.
    const auto below = where(b.x() < -1, b.result / minimum(b.x(), -1), 0.5 + 0.5 * erf(scaled));
    return b.grad * (below + std::numbers::inv_sqrtpi * scaled * exp(-square(scaled)));
  }
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

template <Operand X>
constexpr auto exp(X&& x) {
  return detail::make(detail::ops::Exp{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto expm1(X&& x) {
  return detail::make(detail::ops::Expm1{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto log(X&& x) {
  return detail::make(detail::ops::Log{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto log1p(X&& x) {
  return detail::make(detail::ops::Log1p{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto log2(X&& x) {
  return detail::make(detail::ops::Log2{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto log10(X&& x) {
  return detail::make(detail::ops::Log10{}, std::forward<X>(x));
}

/// log(exp(a) + exp(b)) without overflow.
template <class A, class B>
  requires Operands<A, B>
constexpr auto logaddexp(A&& a, B&& b) {
  return detail::make(detail::ops::LogAddExp{}, std::forward<A>(a), std::forward<B>(b));
}

template <Operand X>
constexpr auto sqrt(X&& x) {
  return detail::make(detail::ops::Sqrt{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto rsqrt(X&& x) {
  return detail::make(detail::ops::Rsqrt{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto sin(X&& x) {
  return detail::make(detail::ops::Sin{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto cos(X&& x) {
  return detail::make(detail::ops::Cos{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto tanh(X&& x) {
  return detail::make(detail::ops::Tanh{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto sigmoid(X&& x) {
  return detail::make(detail::ops::Sigmoid{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto erf(X&& x) {
  return detail::make(detail::ops::Erf{}, std::forward<X>(x));
}

/// The exact form, x * (1 + erf(x / sqrt(2))) / 2.
template <Operand X>
constexpr auto gelu(X&& x) {
  return detail::make(detail::ops::Gelu{}, std::forward<X>(x));
}

}  // namespace WEFT_ABI
}  // namespace weft
