#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/math.hpp>
#include <weft/kernels/math/fixed_divisor.hpp>
#include <weft/ops/map.hpp>
#include <weft/plan/bounded_sum.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// A map that has no meaning of its own on bools, and like NumPy's treats them as int8.
struct NumberMap : Map {
  template <std::size_t, class... Ts>
  using input =
      std::conditional_t<std::same_as<Promoted<Ts...>, bool>, std::int8_t, Promoted<Ts...>>;
};

struct Add : PlainMap {
  static constexpr std::string_view name = "add";
  static constexpr bool takes_complex = true;
  static constexpr SumStep sum_step = SumStep::add;
  template <class V>
  constexpr V operator()(V a, V b) const {
    return wrapping_add(a, b);
  }
  auto gradient(const auto& b) const { return b.grad; }
};

/// a + beta * b. Where b is the destination, the kernel that makes a can take this over.
template <class T>
struct AddScaled : Map {
  static constexpr std::string_view name = "add";
  static constexpr bool adds_scaled = true;
  static constexpr SumStep sum_step = SumStep::add;

  template <class V>
  V operator()(V a, V b) const {
    return wrapping_add(a, rounded(wrapping_multiply(V(beta), b)));
  }
  friend bool operator==(const AddScaled& a, const AddScaled& b) { return a.beta == b.beta; }

  T beta;
};

struct Subtract : PlainMap {
  static constexpr std::string_view name = "subtract";
  static constexpr bool takes_complex = true;
  template <class... Ts>
  static constexpr TypeFault fault =
      fault_if(std::same_as<Promoted<Ts...>, bool>, TypeFault::bool_subtraction);

  template <class V>
  constexpr V operator()(V a, V b) const {
    return wrapping_subtract(a, b);
  }
  auto gradient(const auto& b) const { return b.wrt == 0 ? b.grad : -b.grad; }
};

struct Multiply : PlainMap {
  static constexpr std::string_view name = "multiply";
  static constexpr bool takes_complex = true;
  static constexpr bool holomorphic = true;
  template <class V>
  constexpr V operator()(V a, V b) const {
    return wrapping_multiply(a, b);
  }
  /// The compiler would take the few bytes that go with a batch of floats one by one.
  template <Integer T, std::size_t W>
    requires(sizeof(T) == 1 && W >= 4 && W <= 8)
  [[gnu::always_inline]] static auto on_lanes(LaneArray<T, W> a, LaneArray<T, W> b) {
    const auto wide = [](const LaneArray<T, W>& x) {
      return lanes_as<std::uint16_t>(load_lanes<LaneVector<T, W>>(x.data()));
    };
    return std::bit_cast<LaneArray<T, W>>(lanes_as<T>(wide(a) * wide(b)));
  }
  auto gradient(const auto& b) const { return b.grad * b.inputs[1 - b.wrt]; }
};

struct Divide : PlainMap {
  static constexpr std::string_view name = "divide";
  static constexpr bool takes_complex = true;
  static constexpr bool holomorphic = true;
  static constexpr int cycles = 4;
  template <std::size_t, class... Ts>
  using input = QuotientOf<Promoted<Ts...>>;

  template <class V>
  constexpr V operator()(V a, V b) const {
    return math::divide(a, b);
  }
  auto gradient(const auto& b) const {
    return b.wrt == 0 ? b.grad / b.inputs[1] : -b.grad * b.result / b.inputs[1];
  }
};

struct Fma : Map {
  static constexpr std::string_view name = "fma";
  static constexpr int cycles = math::has_fma ? 1 : 200;
  template <std::size_t, class... Ts>
  using input = QuotientOf<Promoted<Ts...>>;

  template <FloatBatch V>
  V operator()(V a, V b, V c) const {
    if constexpr (math::has_fma) {
      return math::multiply_add(a, b, c);
    } else {
      return math::per_lane([](auto x, auto y, auto z) { return std::fma(x, y, z); }, a, b, c);
    }
  }
  auto gradient(const auto& b) const { return b.wrt == 2 ? b.grad : b.grad * b.inputs[1 - b.wrt]; }
};

struct Negative : PlainMap {
  static constexpr std::string_view name = "negative";
  static constexpr bool takes_complex = true;
  template <class... Ts>
  static constexpr TypeFault fault =
      fault_if(std::same_as<Promoted<Ts...>, bool>, TypeFault::bool_subtraction);

  template <class V>
  constexpr V operator()(V x) const {
    // xsimd 8 negates by subtracting from zero, which gives zero the wrong sign.
    if constexpr (FloatBatch<V>) {
      return x ^ V(-0.0F);
    } else {
      return wrapping_negate(x);
    }
  }
  auto gradient(const auto& b) const { return -b.grad; }
};

struct Square : NumberMap {
  static constexpr std::string_view name = "square";
  static constexpr bool is_plain = true;
  static constexpr bool takes_complex = true;
  static constexpr bool holomorphic = true;
  template <class V>
  constexpr V operator()(V x) const {
    return wrapping_multiply(x, x);
  }
  auto gradient(const auto& b) const { return 2 * b.x() * b.grad; }
};

/// The body of Op on integers, where its second operand is a plain scalar.
template <class Op, Integer T, class Second>
struct ByConstant {
  static constexpr std::string_view name = Op::name;
  static constexpr int cycles = 6;
  static constexpr bool takes_batches = true;

  T operator()(T a) const { return on_lanes(LaneArray<T, 2>{{{a, a}}})[0]; }
  template <std::size_t W>
  [[gnu::always_inline]] LaneArray<T, W> on_lanes(const LaneArray<T, W>& a) const {
    return Op::by_constant(a, second);
  }

  Second second;
};

struct FloorDivide : NumberMap {
  static constexpr std::string_view name = "floor_divide";
  static constexpr int cycles = 60;
  template <class V>
  V operator()(V a, V b) const {
    if constexpr (FloatBatch<V>) {
      return math::floor_divide(a, b);
    } else {
      return divide_floored(a, b).quotient;
    }
  }
  template <Integer T>
  static ByConstant<FloorDivide, T, math::FixedDivisor<T>> with_constant(T divisor) {
    return {math::FixedDivisor<T>(divisor)};
  }
  [[gnu::always_inline]] static auto by_constant(const auto& a, const auto& divisor) {
    return divisor.quotients(a);
  }
  static constexpr bool is_flat = true;
};

struct Mod : NumberMap {
  static constexpr std::string_view name = "mod";
  static constexpr int cycles = 60;
  template <class V>
  V operator()(V a, V b) const {
    if constexpr (FloatBatch<V>) {
      return math::mod(a, b);
    } else {
      return divide_floored(a, b).remainder;
    }
  }
  template <Integer T>
  static ByConstant<Mod, T, math::FixedDivisor<T>> with_constant(T divisor) {
    return {math::FixedDivisor<T>(divisor)};
  }
  [[gnu::always_inline]] static auto by_constant(const auto& a, const auto& divisor) {
    return divisor.remainders(a);
  }
  auto gradient(const auto& b) const {
    return b.wrt == 0 ? b.grad : -b.grad * floor_divide(b.x(), b.inputs[1]);
  }
};

struct Pow : NumberMap {
  static constexpr std::string_view name = "pow";
  static constexpr bool takes_complex = true;
  static constexpr bool holomorphic = true;
  static constexpr int cycles = 80;
  template <class V>
  V operator()(V a, V b) const {
    if constexpr (FloatBatch<V> || AnyComplexBatch<V>) {
      return math::pow(a, b);
    } else {
      return on_lanes(LaneArray<V, 2>{{{a, a}}}, LaneArray<V, 2>{{{b, b}}})[0];
    }
  }
  template <Integer T, std::size_t W>
  [[gnu::always_inline]] static LaneArray<T, W> on_lanes(const LaneArray<T, W>& a,
                                                         const LaneArray<T, W>& b) {
    return math::integer_powers(a, b);
  }
  template <std::floating_point T>
  struct ToConstant : math::FixedPower<T> {
    static constexpr std::string_view name = Pow::name;
    static constexpr int cycles = Pow::cycles;
    static constexpr bool takes_batches = true;
  };
  /// The map of the first operand alone that a loop runs where the second is a plain scalar.
  template <std::floating_point T>
  static ToConstant<T> with_constant(T power) {
    return {math::FixedPower<T>(power)};
  }
  template <Integer T>
  static ByConstant<Pow, T, T> with_constant(T power) {
    return {power};
  }
  [[gnu::always_inline]] static auto by_constant(const auto& a, auto power) {
    return math::integer_powers(a, power);
  }
  auto gradient(const auto& b) const {
    const auto& power = b.inputs[1];
    if (b.wrt == 1) return b.grad * b.result * log(where(b.x() == 0, 1, b.x()));
    return b.grad * power * pow(b.x(), where(power == 0, 1, power - 1));
  }
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator+(A&& a, B&& b) {
  return detail::make(detail::ops::Add{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator-(A&& a, B&& b) {
  return detail::make(detail::ops::Subtract{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator*(A&& a, B&& b) {
  return detail::make(detail::ops::Multiply{}, std::forward<A>(a), std::forward<B>(b));
}

/// Integers divide to double; see floor_divide.
template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator/(A&& a, B&& b) {
  return detail::make(detail::ops::Divide{}, std::forward<A>(a), std::forward<B>(b));
}

/// a * b + c with one rounding, where the operators have two.
template <class A, class B, class C>
  requires Operands<A, B, C>
[[gnu::always_inline]] constexpr auto fma(A&& a, B&& b, C&& c) {
  return detail::make(detail::ops::Fma{}, std::forward<A>(a), std::forward<B>(b),
                      std::forward<C>(c));
}

template <Operand X>
constexpr auto operator-(X&& x) {
  return detail::make(detail::ops::Negative{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto square(X&& x) {
  return detail::make(detail::ops::Square{}, std::forward<X>(x));
}

/// Rounds down. An integer divided by zero gives 0.
template <class A, class B>
  requires Operands<A, B>
constexpr auto floor_divide(A&& a, B&& b) {
  return detail::make(detail::ops::FloorDivide{}, std::forward<A>(a), std::forward<B>(b));
}

/// Has the sign of `b`. An integer modulo zero gives 0.
template <class A, class B>
  requires Operands<A, B>
constexpr auto mod(A&& a, B&& b) {
  return detail::make(detail::ops::Mod{}, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires Operands<A, B>
[[gnu::always_inline]] constexpr auto operator%(A&& a, B&& b) {
  return detail::make(detail::ops::Mod{}, std::forward<A>(a), std::forward<B>(b));
}

/// An integer to a negative power is rounded toward zero.
template <class A, class B>
  requires Operands<A, B>
constexpr auto pow(A&& a, B&& b) {
  return detail::make(detail::ops::Pow{}, std::forward<A>(a), std::forward<B>(b));
}

}  // namespace WEFT_ABI
}  // namespace weft
