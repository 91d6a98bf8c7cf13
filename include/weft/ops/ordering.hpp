#pragma once

#include <bit>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/math.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/comparison.hpp>
#include <weft/ops/complex.hpp>
#include <weft/ops/map.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// Picks one of two operands; where they tie, each gets half of the gradient.
struct OneOfTwo : PlainMap {
  auto gradient(const auto& b) const {
    const auto share = where(b.inputs[0] == b.inputs[1], b.grad * 0.5, b.grad);
    return where(b.inputs[b.wrt] == b.result, share, 0);
  }
};

struct Maximum : OneOfTwo {
  static constexpr std::string_view name = "maximum";
  static constexpr ScalarRole scalars = ScalarRole::lower_bound;
  static constexpr SumStep sum_step = SumStep::maximum;
  template <class V>
  constexpr V operator()(V a, V b) const {
    if constexpr (FloatBatch<V>) {
      return math::maximum(a, b);
    } else if constexpr (std::same_as<V, bool>) {
      return a || b;
    } else {
      return b > a || b != b ? b : a;
    }
  }
};

struct Minimum : OneOfTwo {
  static constexpr std::string_view name = "minimum";
  static constexpr ScalarRole scalars = ScalarRole::upper_bound;
  static constexpr SumStep sum_step = SumStep::minimum;
  template <class V>
  constexpr V operator()(V a, V b) const {
    if constexpr (FloatBatch<V>) {
      return math::minimum(a, b);
    } else if constexpr (std::same_as<V, bool>) {
      return a && b;
    } else {
      return b < a || b != b ? b : a;
    }
  }
};

struct Relu : Map {
  static constexpr std::string_view name = "relu";
  static constexpr SumStep sum_step = SumStep::relu;
  template <class V>
  V operator()(V x) const {
    return Maximum{}(x, V(0));
  }
  auto gradient(const auto& b) const { return where(b.result > 0, b.grad, 0); }
};

struct Abs : PlainMap {
  static constexpr std::string_view name = "abs";
  static constexpr bool takes_complex = true;
  template <class V>
  constexpr V operator()(V x) const {
    if constexpr (FloatBatch<V>) {
      return math::abs(x);
    } else if constexpr (std::is_unsigned_v<V>) {
      return x;
    } else if constexpr (Integer<V>) {
      return x < 0 ? wrapping_negate(x) : x;
    } else {
      using Bits =
          std::conditional_t<std::floating_point<V>, SignedOfSize<sizeof(V)>, decltype(x < 0)>;
      return std::bit_cast<V>(std::bit_cast<Bits>(x) & ~std::bit_cast<Bits>(-V{}));
    }
  }
  template <class T>
  Batch<T> operator()(ComplexBatch<T> z) const {
    return math::abs(z);
  }
  auto gradient(const auto& b) const { return b.grad * sign(b.x()); }
};

struct Sign : Map {
  static constexpr std::string_view name = "sign";
  template <class T>
  static constexpr bool is_composed_for = Complex<T>;
  template <class Ranks>
  static auto compose(const auto& z) {
    const auto re = make(Real{}, z), im = make(Imag{}, z);
    const auto pole = [](const auto& part) { return where(part > 0, 1.F, -1.F) * isinf(part); };
    return where(isinf(re) != isinf(im), make(FromParts{}, pole(re), pole(im)),
                 z / where(z == 0, 1, make(Abs{}, z)));
  }
  template <class V>
  V operator()(V x) const {
    if constexpr (FloatBatch<V>) {
      const V zero_or_nan = math::abs(x);
      return xsimd::select(x > V(0), V(1), xsimd::select(x < V(0), V(-1), zero_or_nan));
    } else if constexpr (std::is_signed_v<V>) {
      return static_cast<V>((x > 0) - (x < 0));
    } else {
      return x != 0;
    }
  }
  static constexpr bool is_flat = true;
};

struct Floor : Map {
  static constexpr std::string_view name = "floor";
  template <class V>
  V operator()(V x) const {
    if constexpr (FloatBatch<V>) {
      return math::floor(x);
    } else {
      return x;
    }
  }
  static constexpr bool is_flat = true;
};

struct Ceil : Map {
  static constexpr std::string_view name = "ceil";
  template <class V>
  V operator()(V x) const {
    if constexpr (FloatBatch<V>) {
      return math::ceil(x);
    } else {
      return x;
    }
  }
  static constexpr bool is_flat = true;
};

struct Trunc : Map {
  static constexpr std::string_view name = "trunc";
  template <class V>
  V operator()(V x) const {
    if constexpr (FloatBatch<V>) {
      return math::trunc(x);
    } else {
      return x;
    }
  }
  static constexpr bool is_flat = true;
};

struct Round : Map {
  static constexpr std::string_view name = "round";
  static constexpr bool takes_complex = true;
  template <class V>
  V operator()(V x) const {
    if constexpr (InexactBatch<V>) {
      return math::round(x);
    } else {
      return x;
    }
  }
  static constexpr bool is_flat = true;
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// Elementwise; NaN propagates. `max` is the reduction.
template <class A, class B>
  requires Operands<A, B>
constexpr auto maximum(A&& a, B&& b) {
  return detail::make(detail::ops::Maximum{}, std::forward<A>(a), std::forward<B>(b));
}

/// Elementwise; NaN propagates. `min` is the reduction.
template <class A, class B>
  requires Operands<A, B>
constexpr auto minimum(A&& a, B&& b) {
  return detail::make(detail::ops::Minimum{}, std::forward<A>(a), std::forward<B>(b));
}

template <Operand X, OperandOrScalar Low, OperandOrScalar High>
constexpr auto clip(X&& x, Low&& low, High&& high) {
  return minimum(maximum(std::forward<X>(x), std::forward<Low>(low)), std::forward<High>(high));
}

template <Operand X>
constexpr auto relu(X&& x) {
  return detail::make(detail::ops::Relu{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto abs(X&& x) {
  return detail::make(detail::ops::Abs{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto sign(X&& x) {
  return detail::make(detail::ops::Sign{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto floor(X&& x) {
  return detail::make(detail::ops::Floor{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto ceil(X&& x) {
  return detail::make(detail::ops::Ceil{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto trunc(X&& x) {
  return detail::make(detail::ops::Trunc{}, std::forward<X>(x));
}

/// Halves go to the even neighbour.
template <Operand X>
constexpr auto round(X&& x) {
  return detail::make(detail::ops::Round{}, std::forward<X>(x));
}

}  // namespace WEFT_ABI
}  // namespace weft
