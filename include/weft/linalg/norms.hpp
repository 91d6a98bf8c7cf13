#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/linalg/decompositions.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::matrices {

struct Nuclear {};

/// The largest of sizes along some axes, which is zero if there are none.
template <class X, class A, class... Options>
auto largest(const X& sizes, const A& axes, Options... options) {
  return sizes.size() == 0 ? settled(sum(sizes, axes, options...))
                           : settled(max(sizes, axes, options...));
}

template <class X, class... Options>
auto with_matrix_axes(X&& x, Options... /*options*/) {
  if constexpr (sizeof...(Options) > 0) {
    return settled(expand_dims(std::forward<X>(x), {-2, -1}));
  } else {
    return settled(std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA::matrices

namespace linalg {

/// As the order of `matrix_norm`, the sum of the singular values.
inline constexpr detail::matrices::Nuclear nuclear;

inline namespace WEFT_ABI {

using weft::cross;
using weft::matmul;
using weft::matrix_transpose;
using weft::outer;
using weft::vecdot;

/// These two take the last two axes, where those of namespace weft take the first two.
template <Operand X>
auto diagonal(X&& x, Index k = 0) {
  return weft::diagonal(std::forward<X>(x), k, -2, -1);
}
template <Operand X>
auto trace(X&& x, Index k = 0) {
  return weft::trace(std::forward<X>(x), k, -2, -1);
}

/// The norm of any order along the axes. Order 0 counts what is not zero.
template <Operand X, detail::AxesOrOption A = Shape<0>, std::same_as<detail::KeepDims>... Keep>
  requires(!detail::ReduceOption<A>)
auto vector_norm(const X& x, const A& axes, double order = 2, Keep... keep) {
  using detail::settled;
  if (order == 2) return settled(weft::norm(x, axes, keep...));
  if (std::isnan(order)) detail::fail("vector_norm: the order is NaN");
  const auto sizes = settled(abs(detail::as_type<detail::QuotientOf>(x)));
  if (order == 0) return settled(detail::cast_like(count_nonzero(sizes, axes, keep...), sizes));
  if (order == 1) return settled(sum(sizes, axes, keep...));
  const auto extreme = [&](auto... kept) {
    return order > 0 ? detail::matrices::largest(sizes, axes, kept...)
                     : settled(min(sizes, axes, kept...));
  };
  if (std::isinf(order)) return extreme(keep...);
  // Scaled, so that no power leaves the range.
  const auto peak = detail::as_type<detail::Unpacked>(extreme(keepdims));
  const auto scale = settled(where(isfinite(peak) && peak > 0, peak, 1));
  const auto norms = pow(sum(pow(sizes / scale, order), axes, keepdims), 1 / order) * scale;
  return settled(detail::cast_like(sum(norms, axes, keep...), sizes));
}
template <Operand X, std::size_t K, std::same_as<detail::KeepDims>... Keep>
auto vector_norm(const X& x, const detail::Braces<K>& axes, double order = 2, Keep... keep) {
  return vector_norm(x, detail::to_shape(axes), order, keep...);
}
template <Operand X>
auto vector_norm(const X& x, std::floating_point auto order) {
  return vector_norm(x, none, order);
}
template <Operand X>
auto vector_norm(const X& x) {
  return detail::settled(weft::norm(x));
}

/// The Frobenius norm of the last two axes.
template <Operand X, std::same_as<detail::KeepDims>... Keep>
auto matrix_norm(const X& x, Keep... keep) {
  const detail::matrices::Extents extents("matrix_norm", x);
  return detail::settled(weft::norm(x, {-2, -1}, keep...));
}

template <Operand X, std::same_as<detail::KeepDims>... Keep>
auto matrix_norm(const X& x, detail::matrices::Nuclear /*order*/, Keep... keep) {
  return detail::matrices::with_matrix_axes(sum(svdvals(x), -1), keep...);
}

/// The largest column sum for order 1, singular value for 2 and row sum for infinity; and for their
/// negatives, the smallest.
template <Operand X, std::same_as<detail::KeepDims>... Keep>
auto matrix_norm(const X& x, double order, Keep... keep) {
  const detail::matrices::Extents extents("matrix_norm", x);
  const double size = std::abs(order);
  if (size != 1 && size != 2 && !std::isinf(size))
    detail::fail("matrix_norm: the order must be 1, 2, infinity or the negative of one of these");
  const auto candidates =
      size == 2
          ? svdvals(x)
          : detail::settled(sum(abs(detail::as_type<detail::QuotientOf>(x)), size == 1 ? -2 : -1));
  return detail::matrices::with_matrix_axes(
      order > 0 ? detail::matrices::largest(candidates, -1) : detail::settled(min(candidates, -1)),
      keep...);
}

/// As in NumPy the second argument is the order, of a vector's norm or of a matrix's. That of
/// weft::norm is an axis.
template <Operand X>
auto norm(const X& x, double order) {
  const Dims shape = x.shape();
  if (shape.size() != 1 && shape.size() != 2)
    detail::fail("linalg::norm: an order needs a vector or a matrix, not shape ", shape);
  if constexpr (detail::rank_of<X> == 2 || !detail::Typed<X>) {
    if (shape.size() == 2) return matrix_norm(x, order);
  }
  return vector_norm(x, none, order);
}
template <Operand X>
auto norm(const X& x) {
  return vector_norm(x);
}

/// The largest singular value over the smallest.
template <Operand X>
auto cond(const X& x) {
  const auto values = svdvals(detail::as_type<detail::Unpacked>(x));
  const auto smallest = min(values, -1);
  return detail::settled(
      detail::cast_like(where(smallest == 0, detail::ops::infinity, max(values, -1) / smallest),
                        real(detail::as_type<detail::QuotientOf>(x))));
}

}  // namespace WEFT_ABI
}  // namespace linalg
}  // namespace weft
