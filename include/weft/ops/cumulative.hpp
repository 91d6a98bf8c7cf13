#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/kernels/running_products.hpp>
#include <weft/kernels/running_sums.hpp>
#include <weft/ops/along_axis.hpp>
#include <weft/ops/bitwise.hpp>
#include <weft/ops/comparison.hpp>
#include <weft/ops/complex.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/padding.hpp>
#include <weft/ops/views.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct CumSum : AlongAxis {
  static constexpr std::string_view name = "cumsum";
  static constexpr bool keeps_shape = true;
  static constexpr bool is_linear = true;
  template <std::size_t, class T>
  using input = TotalOf<T>;

  Dims shape(const Dims& x) const { return checked(name, x); }

  template <class T>
  void compute(const Strided<T>& sums, const Strided<const T>& x) const {
    running_sums(x.data, lines(name, x.shape), sums.data);
  }
  auto gradient(const auto& b) const { return flip(make(*this, flip(b.grad, axis)), axis); }
};

struct CumProd : AlongAxis {
  static constexpr std::string_view name = "cumprod";
  static constexpr bool keeps_shape = true;
  static constexpr bool takes_complex = true;
  static constexpr bool holomorphic = true;
  template <std::size_t, class T>
  using input = TotalOf<T>;

  Dims shape(const Dims& x) const { return checked(name, x); }
  template <class T>
  void compute(const Strided<T>& products, const Strided<const T>& x) const {
    running_products(x.data, lines(name, x.shape), products.data);
  }
  /// A line's first zero is taken as one, so that nothing divides by it. Nothing flows to what
  /// follows it.
  auto gradient(const auto& b) const {
    const auto later = [&](const auto& terms) {
      return flip(cumsum(flip(terms, axis), axis), axis);
    };
    const auto zeros = cumsum(b.x() == 0, axis);
    const auto is_first_zero = (b.x() == 0) & (zeros == 1);
    const auto around_it = later(b.grad * make(*this, where(is_first_zero, 1, b.x())));
    const auto before_it = later(b.grad * b.result) / where(zeros == 0, b.x(), 1);
    return where(zeros == 0, before_it, where(is_first_zero, around_it, 0));
  }
};

}  // namespace detail::inline WEFT_ABI::ops

namespace detail::inline WEFT_ABI {

/// Op along an axis, after its identity if that is to be included.
template <class Op, class X>
auto cumulative(X&& x, Index axis, bool includes_initial) {
  const Dims shape = x.shape();
  ops::Pad front{Dims::filled(shape.size(), 0), Dims::filled(shape.size(), 0)};
  front.before[checked_axis(Op::name, axis, shape)] = includes_initial ? 1 : 0;
  return make(front, make(Op{{axis}}, std::forward<X>(x)), std::same_as<Op, ops::CumProd>);
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// Running sums along an axis, with the types and the accuracy of `sum`.
template <Operand X>
constexpr auto cumsum(X&& x, Index axis) {
  return detail::make(detail::ops::CumSum{{axis}}, std::forward<X>(x));
}

/// Without an axis, `x` is flattened first.
template <Operand X>
constexpr auto cumsum(X&& x) {
  return cumsum(detail::flat(std::forward<X>(x)), 0);
}

template <Operand X>
constexpr auto cumprod(X&& x, Index axis) {
  return detail::make(detail::ops::CumProd{{axis}}, std::forward<X>(x));
}
template <Operand X>
constexpr auto cumprod(X&& x) {
  return cumprod(detail::flat(std::forward<X>(x)), 0);
}

/// The array API standard's forms, which need an axis for anything but a vector.
template <Operand X>
auto cumulative_sum(X&& x, Index axis, bool includes_initial = false) {
  return detail::cumulative<detail::ops::CumSum>(std::forward<X>(x), axis, includes_initial);
}
template <Operand X>
auto cumulative_sum(X&& x) {
  detail::require_axes("cumulative_sum", x, 1);
  return cumsum(std::forward<X>(x), 0);
}

template <Operand X>
auto cumulative_prod(X&& x, Index axis, bool includes_initial = false) {
  return detail::cumulative<detail::ops::CumProd>(std::forward<X>(x), axis, includes_initial);
}
template <Operand X>
auto cumulative_prod(X&& x) {
  detail::require_axes("cumulative_prod", x, 1);
  return cumprod(std::forward<X>(x), 0);
}

}  // namespace WEFT_ABI
}  // namespace weft
