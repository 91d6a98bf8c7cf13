#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/kernels/reduce/extreme.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/math.hpp>
#include <weft/ops/ordering.hpp>
#include <weft/ops/totals.hpp>
#include <weft/ops/views.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// The shift that keeps the exponentials of a logsumexp in range.
struct FiniteMax : Reduce {
  static constexpr std::string_view name = "logsumexp";
  template <std::size_t, class T>
  using input = FloatFor<T>;
  template <class T>
  constexpr FiniteMaxFold<T> fold() const {
    return {};
  }
  static constexpr bool is_flat = true;  // It cancels.
};

/// The logarithm of a logsumexp's sum, which is zero where every value is masked. No gradient
/// passes there.
struct LogOfSum : Log {
  static constexpr bool takes_complex = false;
  auto gradient(const auto& b) const { return b.grad / where(b.x() == 0, infinity, b.x()); }
};

/// A sum of squares, divided by the count if `Divides`, and its root if `Roots`.
template <bool Divides, bool Roots>
struct SecondMoment : Reduce {
  static constexpr std::string_view name = !Divides ? "norm" : Roots ? "stddev" : "var";
  static constexpr bool takes_ddof = Divides;
  template <class T>
  static constexpr bool is_composed_for = Complex<T>;
  template <class Ranks>
  auto compose(const auto& z) const {
    return make<Ranks>(*this, make(Abs{}, z));
  }

  template <std::size_t, class T>
  using input = QuotientOf<T>;
  template <class T>
  constexpr MomentFold<T, Terms::squares> fold() const {
    return {{}, {Divides, Roots, ddof}};
  }
  /// Like abs, a root has the gradient zero at zero.
  auto gradient(const auto& b) const {
    const auto share = Divides ? kept(b, b.grad) / divisor(b.shape()) : kept(b, b.grad);
    if constexpr (Roots) {
      return share * (b.x() / kept(b, where(b.result == 0, infinity, b.result)));
    } else {
      return 2 * share * b.x();
    }
  }
};

using EuclideanNorm = SecondMoment<false, true>;
using Variance = SecondMoment<true, false>;
using Deviation = SecondMoment<true, true>;

/// Op of the distances from the mean.
template <class Op, class X, class A, class... Options>
constexpr auto around_mean(X&& x, const A& axes, Options... options) {
  if constexpr (IndexArray<A> && requires { x.shape(); }) {
    checked_axes(Op::name, to_shape(axes), x.shape());
  }
  return rounded_once(std::forward<X>(x), [&]<class Y>(Y&& y) {
    const auto values = reusable(std::forward<Y>(y));
    // The centre is a plain mean, so that it is shared with a mean(x) in the same statement.
    return reduce<Op>(values - reduce_keeping<Mean>(values, axes), axes, options...);
  });
}

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// The mean squared distance from the mean, in two passes. It also takes ddof(n).
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
constexpr auto var(X&& x, const A& axes, Options... options) {
  return detail::ops::around_mean<detail::ops::Variance>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
constexpr auto var(X&& x, const detail::Braces<K>& axes, Options... options) {
  return var(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
constexpr auto var(X&& x) {
  return var(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
constexpr auto stddev(X&& x, const A& axes, Options... options) {
  return detail::ops::around_mean<detail::ops::Deviation>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
constexpr auto stddev(X&& x, const detail::Braces<K>& axes, Options... options) {
  return stddev(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
constexpr auto stddev(X&& x) {
  return stddev(std::forward<X>(x), none);
}

/// The Euclidean norm of the values along the axes.
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
constexpr auto norm(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::EuclideanNorm>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
constexpr auto norm(X&& x, const detail::Braces<K>& axes, Options... options) {
  return norm(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
constexpr auto norm(X&& x) {
  return norm(std::forward<X>(x), none);
}

/// log(sum(exp(x))) without overflow.
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
constexpr auto logsumexp(X&& x, const A& axes, Options... /*options*/) {
  detail::check_ddof<false, A, Options...>();
  return detail::rounded_once(std::forward<X>(x), [&]<class Y>(Y&& y) {
    const auto values = detail::reusable(std::forward<Y>(y));
    const auto shift = detail::reduce_keeping<detail::ops::FiniteMax>(values, axes);
    auto total = detail::reduce_keeping<detail::ops::Sum>(exp(values - shift), axes);
    auto kept = detail::make(detail::ops::LogOfSum{}, std::move(total)) + shift;
    if constexpr (detail::keeps_dims<A, Options...>) {
      return kept;
    } else if constexpr (detail::IndexArray<A>) {
      return squeeze(std::move(kept), axes);
    } else {
      return reshape(std::move(kept), {});
    }
  });
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
constexpr auto logsumexp(X&& x, const detail::Braces<K>& axes, Options... options) {
  return logsumexp(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
constexpr auto logsumexp(X&& x) {
  return logsumexp(std::forward<X>(x), none);
}

}  // namespace WEFT_ABI
}  // namespace weft
