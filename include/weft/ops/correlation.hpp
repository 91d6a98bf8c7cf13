#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/core/fixed.hpp>
#include <weft/kernels/correlate.hpp>
#include <weft/ops/axes.hpp>
#include <weft/ops/complex.hpp>
#include <weft/ops/joining.hpp>
#include <weft/ops/ordering.hpp>
#include <weft/ops/products.hpp>
#include <weft/ops/totals.hpp>

// Sums of products: of shifted vectors, along an axis, and of centred variables.
namespace weft {

/// Which sums of a convolution are kept: all, as many as the longer operand has values, or those in
/// which the two overlap completely.
enum class ConvolveMode : unsigned char { full, same, valid };

namespace detail::inline WEFT_ABI::ops {

/// The sum of a vector of taps times each window of a signal. Windows may overhang its ends, by
/// fewer cells than there are taps or sums. Those cells add nothing, even to a tap that is not
/// finite.
struct Correlate {
  static constexpr std::string_view name = "correlate";
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool is_linear = true;

  Dims shape(const Dims& signal, const Dims& taps) const {
    return {before + signal[0] + after - taps[0] + 1};
  }
  template <class T>
  void compute(const Strided<T>& sums, const Strided<const T>& signal,
               const Strided<const T>& taps) const {
    correlate_line(signal.data, signal.size(), before, taps.data, taps.size(), sums.data,
                   sums.size());
  }
  void describe_loops(auto& loops) const {
    loops.slide(0, 0, {loops.shape(0)[0], loops.extents[0], loops.shape(1)[0], 1, 1, before});
    loops.flops = 2;
    loops.head = [](auto&, auto parts, auto& operands) {
      return make(Correlate{parts[0].before[0], parts[0].after[0]}, operands[0], operands[1]);
    };
  }
  auto gradient(const auto& b) const {
    if (b.wrt == 1) return make(*this, b.x(), b.grad);
    const Index most = b.inputs[1].size() - 1;
    return make(Correlate{most - before, most - after}, b.grad, flip(b.inputs[1]));
  }

  friend bool operator==(const Correlate&, const Correlate&) = default;

  Index before;
  Index after;
};

}  // namespace detail::inline WEFT_ABI::ops

namespace detail::inline WEFT_ABI {

/// `taps` slid along `signal`. The shorter of the two is made to slide, which reverses the result.
template <class A, class B>
auto slid_along(std::string_view operation, const A& signal, const B& taps, ConvolveMode mode,
                bool leans_right) {
  require_axes(operation, signal, 1);
  require_axes(operation, taps, 1);
  const Index shorter = std::min(signal.size(), taps.size());
  if (shorter == 0) fail(operation, ": an operand is empty");
  const bool swaps = signal.size() < taps.size();
  const Index overhang = mode == ConvolveMode::full   ? 2 * (shorter - 1)
                         : mode == ConvolveMode::same ? shorter - 1
                                                      : 0;
  // Which side has the odd cell of `same` is as in NumPy.
  const Index before = (overhang + (swaps && !leans_right ? 0 : 1)) / 2;
  const auto slide = [&](const auto& longer, const auto& window) {
    return make(ops::Correlate{before, overhang - before}, longer, window);
  };
  return swaps ? settled(flip(slide(taps, signal))) : settled(slide(signal, taps));
}

/// A matrix of doubles with a row for each variable.
template <class X>
auto variables_in(std::string_view operation, const X& x, bool of_rows) {
  const Dims shape = x.shape();
  if (shape.size() != 1 && shape.size() != 2)
    fail(operation, ": shape ", shape, " is neither a vector nor a matrix");
  const auto matrix =
      shaped<2>(as_type<InDouble>(x), shape.size() == 1 ? Dims{1, shape[0]} : shape);
  return with_order(matrix, of_rows || shape.size() == 1 ? Dims{0, 1} : Dims{1, 0});
}

template <class X>
auto covariances(const X& rows, Index lost_freedom) {
  const auto centred = settled(rows - mean(rows, 1, keepdims));
  const auto divisor =
      static_cast<double>(std::max<Index>(extent_of("cov", rows, 1) - lost_freedom, 0));
  return settled(dot(centred, transpose(conj(centred))) / divisor);
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// The convolution of two vectors, by direct sums.
template <Operand A, Operand B>
auto convolve(const A& a, const B& b, ConvolveMode mode = ConvolveMode::full) {
  return detail::slid_along("convolve", a, flip(b), mode, false);
}
template <Operand A, std::size_t K>
auto convolve(const A& a, const detail::ValueList<double, K>& b,
              ConvolveMode mode = ConvolveMode::full) {
  return convolve(a, detail::listed_vector(b), mode);
}

/// The same without reversing `b`, which is conjugated.
template <Operand A, Operand B>
auto correlate(const A& a, const B& b, ConvolveMode mode = ConvolveMode::valid) {
  return detail::slid_along("correlate", a, conj(b), mode, true);
}
template <Operand A, std::size_t K>
auto correlate(const A& a, const detail::ValueList<double, K>& b,
               ConvolveMode mode = ConvolveMode::valid) {
  return correlate(a, detail::listed_vector(b), mode);
}

/// The sum of conj(a) * b along an axis.
template <Operand A, Operand B>
auto vecdot(A&& a, B&& b, Index axis = -1) {
  const auto left = moveaxis(detail::beside<B>(std::forward<A>(a)), axis, -1);
  const auto right = moveaxis(detail::beside<A>(std::forward<B>(b)), axis, -1);
  if (detail::extent_of("vecdot", left, -1) != detail::extent_of("vecdot", right, -1))
    detail::fail("vecdot: the operands have ", detail::extent_of("vecdot", left, -1), " and ",
                 detail::extent_of("vecdot", right, -1), " values along axis ", axis);
  const auto terms = detail::as_type<detail::Unpacked>(conj(left), right) * right;
  return detail::cast_like(sum(terms, -1), detail::as_type<detail::Unchanged>(left, right));
}

/// The cross product of vectors of three along an axis.
template <Operand A, Operand B>
auto cross(const A& a, const B& b, Index axis = -1) {
  if (detail::extent_of("cross", a, axis) != 3 || detail::extent_of("cross", b, axis) != 3)
    detail::fail("cross: shapes ", a.shape(), " and ", b.shape(),
                 " do not have 3 values along axis ", axis);
  const auto left = moveaxis(detail::reusable(a), axis, 0);
  const auto right = moveaxis(detail::reusable(b), axis, 0);
  const auto crossed = [&](Index i, Index j) {
    return slice(left, i) * slice(right, j) - slice(left, j) * slice(right, i);
  };
  return detail::settled(stack(crossed(1, 2), crossed(2, 0), crossed(0, 1), axis));
}

template <Operand A, Operand B>
  requires(detail::AnyFixed<A> && detail::AnyFixed<B> && A::rank == 1 && B::rank == 1)
[[gnu::always_inline]] constexpr auto cross(const A& a, const B& b, Index axis = -1) {
  if constexpr (A::size() != 3 || B::size() != 3) {
    detail::refuse<detail::Sentence("weft: cross: shapes ", A::shape(), " and ", B::shape(),
                                    " do not both have 3 values")>();
  }
  if (axis != 0 && axis != -1) detail::checked_axis("cross", axis, A::shape());
  const auto crossed = [&](Index i, Index j) __attribute__((always_inline)) {
    return slice(a, i) * slice(b, j) - slice(a, j) * slice(b, i);
  };
  return stack(crossed(1, 2), crossed(2, 0), crossed(0, 1));
}

/// A range of a Fixed is checked when it runs, and gives a Fixed too.
template <Operand A, Operand B>
  requires(detail::Inline<A> && detail::Inline<B> &&
           !(detail::AnyFixed<A> && detail::AnyFixed<B>) && A::rank == 1 && B::rank == 1)
constexpr auto cross(const A& a, const B& b, Index axis = -1) {
  if (a.size() != 3 || b.size() != 3)
    detail::fail("cross: shapes ", a.shape(), " and ", b.shape(), " do not both have 3 values");
  return cross(Fixed<typename A::value_type, 3>(a), Fixed<typename B::value_type, 3>(b), axis);
}

/// The sum of the `k`-th diagonal of two axes.
template <Operand X>
auto trace(X&& x, Index k, Index first = 0, Index second = 1) {
  return sum(diagonal(std::forward<X>(x), k, first, second), -1);
}

template <Operand X>
constexpr auto trace(X&& x) {
  return sum(diagonal(std::forward<X>(x)), -1);
}

/// The covariances of the rows of a matrix, or of its columns. A vector gives its variance.
template <Operand X>
auto cov(const X& x, bool of_rows = true, detail::Ddof freedom = ddof(1)) {
  constexpr std::size_t rank = detail::rank_of<X> == 2 ? 2 : 0;
  const auto rows = detail::variables_in("cov", x, of_rows);
  const Index count = Dims(rows.shape())[0];
  return detail::settled(
      detail::shaped<rank>(detail::covariances(rows, freedom.value),
                           Dims(x.shape()).size() == 2 ? Dims{count, count} : Dims{}));
}
template <Operand X>
auto cov(const X& x, detail::Ddof freedom) {
  return cov(x, true, freedom);
}

/// The same for the variables of `x` followed by those of `y`.
template <Operand X, Operand Y>
auto cov(const X& x, const Y& y, bool of_rows = true, detail::Ddof freedom = ddof(1)) {
  return cov(
      concatenate(detail::variables_in("cov", x, of_rows), detail::variables_in("cov", y, of_rows)),
      true, freedom);
}

/// Pearson's coefficients, for the same arguments as `cov`.
template <Operand X>
auto corrcoef(const X& x, bool of_rows = true) {
  const auto covariances = detail::covariances(detail::variables_in("corrcoef", x, of_rows), 0);
  const auto spreads = detail::settled(sqrt(diagonal(covariances)));
  const auto coefficients = clip(covariances / expand_dims(spreads, 1) / spreads, -1, 1);
  constexpr std::size_t rank = detail::rank_of<X> == 2 ? 2 : 0;
  return detail::settled(detail::shaped<rank>(
      coefficients, Dims(x.shape()).size() == 2 ? Dims(covariances.shape()) : Dims{}));
}
template <Operand X, Operand Y>
auto corrcoef(const X& x, const Y& y, bool of_rows = true) {
  return corrcoef(concatenate(detail::variables_in("corrcoef", x, of_rows),
                              detail::variables_in("corrcoef", y, of_rows)));
}

}  // namespace WEFT_ABI
}  // namespace weft
