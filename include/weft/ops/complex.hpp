#pragma once

#include <complex>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/ops/trigonometry.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// A map that needs no kernel for real operands.
struct ComplexMap : Map {
  static constexpr bool takes_complex = true;
  template <class T>
  static constexpr bool is_composed_for = !Complex<T>;
  template <class Ranks>
  static auto compose(const auto& x) {
    return x;
  }
};

struct Real : ComplexMap {
  static constexpr std::string_view name = "real";
  auto operator()(AnyComplexBatch auto z) const { return z.re; }
  auto gradient(const auto& b) const { return b.grad; }
};

struct Conj : ComplexMap {
  static constexpr std::string_view name = "conj";
  auto operator()(AnyComplexBatch auto z) const { return math::conj(z); }
  auto gradient(const auto& b) const { return conj(b.grad); }
};

/// The complex numbers with these parts.
struct FromParts : Map {
  static constexpr std::string_view name = "complex";
  template <std::size_t, class... Ts>
  using input = RealOf<ComplexFor<Promoted<Ts...>>>;
  template <FloatBatch V>
  auto operator()(V re, V im) const {
    return ComplexBatch<typename V::value_type>(re, im);
  }
  auto gradient(const auto& b) const { return b.wrt == 0 ? real(b.grad) : imag(b.grad); }
};

struct Imag : ComplexMap {
  static constexpr std::string_view name = "imag";
  template <class Ranks, class X>
  static auto compose(const X& x) {
    if constexpr (Typed<X>) {
      return where(false, x, false);
    } else {
      return zeros_like(x);
    }
  }
  auto operator()(AnyComplexBatch auto z) const { return z.im; }
  auto gradient(const auto& b) const { return make(FromParts{}, 0, b.grad); }
};

/// What a real linear operation of one operand does with a complex one: it takes each part alone.
template <class Ranks, class Op, class Z>
auto part_by_part(const Op& op, const Z& z) {
  return make(FromParts{}, make<Ranks>(op, make(Real{}, z)), make<Ranks>(op, make(Imag{}, z)));
}

/// The same for a product of two, which is four real ones.
template <class Ranks, class Op, class A, class B>
auto part_by_part(const Op& op, const A& a, const B& b) {
  const auto product = [&](auto left, auto right) {
    return make<Ranks>(op, make(left, a), make(right, b));
  };
  return make(FromParts{}, product(Real{}, Real{}) - product(Imag{}, Imag{}),
              product(Real{}, Imag{}) + product(Imag{}, Real{}));
}

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

template <Operand X>
constexpr auto real(X&& x) {
  return detail::make(detail::ops::Real{}, std::forward<X>(x));
}

/// Zeros for a real operand.
template <Operand X>
constexpr auto imag(X&& x) {
  return detail::make(detail::ops::Imag{}, std::forward<X>(x));
}

template <Operand X>
constexpr auto conj(X&& x) {
  return detail::make(detail::ops::Conj{}, std::forward<X>(x));
}

/// The argument, from -pi to pi.
template <Operand X>
auto angle(X&& x) {
  const auto z = detail::reusable(std::forward<X>(x));
  return atan2(imag(z), real(z));
}

}  // namespace WEFT_ABI
}  // namespace weft
