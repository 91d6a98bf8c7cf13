#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/kernels/reduce/extreme.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/math.hpp>
#include <weft/ops/totals.hpp>
#include <weft/ops/views.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::ops {

/// The shift that keeps the exponentials of a logsumexp in range.
struct FiniteMax : Reduce {
  static constexpr std::string_view name = "logsumexp";
  template <std::size_t, class T>
  using input = FloatFor<T>;
  template <class T>
  FiniteMaxFold<T> fold() const {
    return {};
  }
  static constexpr bool is_flat = true;  // It cancels.
};

// These differ from their bases only in the name that plans and errors show.
struct Variance : Mean {
  static constexpr std::string_view name = "var";
  static constexpr bool takes_ddof = true;
};
struct SumOfSquares : Sum {
  static constexpr std::string_view name = "norm";
};

/// The square of a value as a float, so that integers do not wrap.
struct FloatSquare : Square {
  template <std::size_t, class T>
  using input = QuotientOf<T>;
};

}  // namespace detail::inline WEFT_ISA::ops

inline namespace WEFT_ISA {

/// The mean squared distance from the mean, in two passes. It also takes ddof(n).
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
constexpr auto var(X&& x, const A& axes, Options... options) {
  const auto values = detail::reusable(std::forward<X>(x));
  // The centre is a plain mean, so that it is shared with a mean(x) in the same statement.
  if constexpr (detail::IndexArray<A> && requires { values.shape(); }) {
    detail::checked_axes("var", detail::to_shape(axes), values.shape());
  }
  const auto centre = detail::reduce_keeping<detail::ops::Mean>(values, axes);
  return detail::reduce<detail::ops::Variance>(square(values - centre), axes, options...);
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
  if constexpr (detail::IndexArray<A> && requires { Dims(x.shape()); }) {
    detail::checked_axes("stddev", detail::to_shape(axes), x.shape());
  }
  return sqrt(var(std::forward<X>(x), axes, options...));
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
  return sqrt(detail::reduce<detail::ops::SumOfSquares>(
      detail::make(detail::ops::FloatSquare{}, std::forward<X>(x)), axes, options...));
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
  const auto values = detail::reusable(std::forward<X>(x));
  const auto shift = detail::reduce_keeping<detail::ops::FiniteMax>(values, axes);
  auto kept = log(detail::reduce_keeping<detail::ops::Sum>(exp(values - shift), axes)) + shift;
  if constexpr (detail::keeps_dims<A, Options...>) {
    return kept;
  } else if constexpr (detail::IndexArray<A>) {
    return squeeze(std::move(kept), axes);
  } else {
    return reshape(std::move(kept), {});
  }
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
constexpr auto logsumexp(X&& x, const detail::Braces<K>& axes, Options... options) {
  return logsumexp(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
constexpr auto logsumexp(X&& x) {
  return logsumexp(std::forward<X>(x), none);
}

}  // namespace WEFT_ISA
}  // namespace weft
