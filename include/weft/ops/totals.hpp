#pragma once

#include <cstddef>
#include <limits>
#include <string_view>
#include <utility>

#include <weft/kernels/reduce/moments.hpp>
#include <weft/kernels/reduce/product.hpp>
#include <weft/ops/complex.hpp>
#include <weft/ops/reduce.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

struct Sum : Reduce {
  static constexpr std::string_view name = "sum";
  static constexpr bool is_linear = true;
  template <std::size_t, class T>
  using input = TotalOf<T>;
  template <class T>
  constexpr SumFold<T> fold() const {
    return {};
  }
  void describe_loops(auto& loops) const { Reduce::describe_loops(loops, Combiner::add); }
  auto gradient(const auto& b) const { return broadcast_to(kept(b, b.grad), b.shape()); }
};

struct Prod : Reduce {
  static constexpr std::string_view name = "prod";
  static constexpr bool takes_complex = true;
  static constexpr bool holomorphic = true;
  template <std::size_t, class T>
  using input = TotalOf<T>;
  template <class T>
  constexpr ProductFold<T> fold() const {
    return {};
  }
  void describe_loops(auto& loops) const { Reduce::describe_loops(loops, Combiner::multiply); }
  /// The product of the others, without dividing by zero. Where just one of them is zero it stays
  /// a factor, for the sake of second derivatives.
  auto gradient(const auto& b) const {
    const Dims along = resolved_axes(b.shape());
    const auto is_zero = b.x() == 0;
    const auto other_zeros = sum(is_zero, along, keepdims) - is_zero;
    const auto zero = where(is_zero, b.x(), 0);
    const auto others = without_each(where(is_zero, 1, b.x()), along);
    const auto last_factor = where(other_zeros == 0, 1, sum(zero, along, keepdims) - zero);
    const auto vanishes = other_zeros > 1 || (other_zeros == 1 && abs(others) == infinity);
    return kept(b, b.grad) * where(vanishes, 0, others) * where(vanishes, 0, last_factor);
  }

 private:
  /// The product over each factor. The whole product may be out of range where that is not, but its
  /// square root is not, so then the roots are multiplied.
  static auto without_each(const auto& factors, const Dims& along) {
    const auto whole = prod(factors, along, keepdims);
    const auto is_normal = isfinite(whole) && isfinite(4 / whole);
    const auto roots = sqrt(abs(factors));
    const auto signs = prod(sign(factors), along, keepdims) / sign(factors);
    return where(is_normal, where(is_normal, whole, 1) / factors,
                 signs * square(prod(roots, along, keepdims) / roots));
  }
};

struct Mean : Reduce {
  static constexpr std::string_view name = "mean";
  static constexpr bool is_linear = true;

  template <std::size_t, class T>
  using input = QuotientOf<T>;
  template <class T>
  constexpr MomentFold<T, Terms::values> fold() const {
    return {{}, {.divides = true}};
  }
  void describe_loops(auto& loops) const {
    Reduce::describe_loops(loops, Combiner::add);
    loops.divisor = divisor(loops.shape(0));
    loops.head = [along = resolved_axes(loops.shape(0))](auto&, auto, auto& operands) {
      return sum(operands[0], along);
    };
  }
  auto gradient(const auto& b) const {
    return broadcast_to(kept(b, b.grad) / divisor(b.shape()), b.shape());
  }
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// Integers and bools sum to 64 bits. Floats sum accurately along every axis.
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto sum(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::Sum>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto sum(X&& x, const detail::Braces<K>& axes,
                                          Options... options) {
  return sum(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
[[gnu::always_inline]] constexpr auto sum(X&& x) {
  return sum(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto prod(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::Prod>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto prod(X&& x, const detail::Braces<K>& axes,
                                           Options... options) {
  return prod(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
[[gnu::always_inline]] constexpr auto prod(X&& x) {
  return prod(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto mean(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::Mean>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto mean(X&& x, const detail::Braces<K>& axes,
                                           Options... options) {
  return mean(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
[[gnu::always_inline]] constexpr auto mean(X&& x) {
  return mean(std::forward<X>(x), none);
}

}  // namespace WEFT_ABI
}  // namespace weft
