#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/view.hpp>
#include <weft/kernels/sort/order_statistics.hpp>
#include <weft/ops/bitwise.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/ordering.hpp>
#include <weft/ops/sorting.hpp>
#include <weft/ops/totals.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct Partition : AlongAxis {
  static constexpr std::string_view name = "partition";
  static constexpr bool keeps_shape = true;

  Dims shape(const Dims& x) const {
    const Index extent = x[checked_axis(name, axis, x)];
    if (place < -extent || place >= extent)
      fail(name, ": index ", place, " is out of range for axis ", axis, " of shape ", x);
    return x;
  }
  template <class T>
  void compute(const Strided<T>& parted, const Strided<const T>& x) const {
    const Lines along = lines(name, x.shape);
    const Index rank = from_start(place, along.length);
    sort_lines(x.data, along, parted.data, {&rank, 1});
  }
  /// Sorting both tells where each value went.
  auto gradient(const auto& b) const {
    const auto by_rank = take_along_axis(b.grad, argsort(b.result, axis), axis);
    return make(AddAlongAxis<TakeAlongAxis>{{axis}, b.shape()}, by_rank, argsort(b.x(), axis));
  }
  friend bool operator==(const Partition&, const Partition&) = default;

  Index place;
};

/// Of a matrix and a vector of fractions: a row for each fraction, with a value for each row.
struct Quantiles {
  static constexpr std::string_view name = "quantile";
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool keeps_first_type = true;
  template <std::size_t I, class T, class>
  using input = std::conditional_t<I == 0, QuotientOf<T>, double>;

  static Dims shape(const Dims& rows, const Dims& fractions) { return {fractions[0], rows[0]}; }
  template <std::floating_point T>
  void compute(const Strided<T>& results, const Strided<const T>& rows,
               const Strided<const double>& fractions) const {
    for (const double fraction : span_of(fractions)) {
      if (!(fraction >= 0 && fraction <= 1)) fail(name, ": each fraction must lie between 0 and 1");
    }
    quantiles_of_rows(rows.data, rows.shape[0], rows.shape[1], span_of(fractions), skips_nan,
                      results.data);
  }

  /// For each row and fraction, the places of the two values that it lies between.
  template <class A>
  struct Bracket {
    A low;
    A high;
    A share;  // Of the higher.
    A steps;  // From the least value to the largest.
  };
  template <class A>
  Bracket<A> bracket(const A& rows, const A& fractions) const {
    const A steps = maximum(sum(!isnan(rows), 1, keepdims) - 1, 0);
    const A place = fractions * steps;
    const A below = cast<std::int64_t>(place), order = argsort(rows, 1);
    return {take_along_axis(order, below, 1), take_along_axis(order, minimum(below + 1, steps), 1),
            place - below, steps};
  }
  void describe_loops(auto& loops) const { loops.match(0, 0, 1); }
  auto gradient(const auto& b) const {
    if (b.x().size() == 0) return zeros_like(b.inputs[b.wrt]);
    const auto [low, high, share, steps] = bracket(b.x(), b.inputs[1]);
    const auto grad = transpose(b.grad);
    if (b.wrt == 1)
      return grad * steps * (take_along_axis(b.x(), high, 1) - take_along_axis(b.x(), low, 1));
    const AddAlongAxis<TakeAlongAxis> spread{{1}, b.shape()};
    return make(spread, grad * (1 - share), low) + make(spread, grad * share, high);
  }
  friend bool operator==(const Quantiles&, const Quantiles&) = default;

  bool skips_nan;
};

}  // namespace detail::inline WEFT_ABI::ops

namespace detail::inline WEFT_ABI {

template <class X, class Q, class A, class... Options>
auto quantiles(std::string_view operation, bool skips_nan, X&& x, const Q& q, const A& axes,
               Options... options) {
  if constexpr (Scalar<Q>) {
    return quantiles(operation, skips_nan, std::forward<X>(x), Tensor<double, 0>(q), axes,
                     options...);
  } else {
    ops::Reduce over = reduction<ops::Sum>(axes, options...);
    over.label = operation;
    const Dims shape = x.shape(), folded = over.resolved_axes(shape);
    Dims order = first_axes(shape.size());
    Index length = 1;
    for (std::size_t k = folded.size(); k-- > 0;) {
      order = order.without(static_cast<std::size_t>(folded[k]));
      length *= shape[static_cast<std::size_t>(folded[k])];
    }
    order.append(folded);
    Dims result = q.shape();
    result.append(over.shape(shape));
    constexpr std::size_t rank = rank_of<Q> + rank_of<decltype(sum(x, axes, options...))>;
    auto rows =
        shaped<2>(with_order(std::forward<X>(x), order), {over.shape(shape).product(), length});
    return shaped<rank>(make(ops::Quantiles{skips_nan}, std::move(rows), settled(flat(q))), result);
  }
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// The `k`-th value is where `sort` would put it, with none larger before it and none smaller
/// after.
template <Operand X>
constexpr auto partition(X&& x, Index k, Index axis = -1) {
  return detail::make(detail::ops::Partition{{axis}, k}, std::forward<X>(x));
}

/// Linear between the two nearest values. The axes of `q` come first in the result, and a NaN or an
/// empty axis gives NaN.
template <Operand X, OperandOrScalar Q, detail::AxesOrOption A = Shape<0>,
          detail::ReduceOption... Options>
auto quantile(X&& x, const Q& q, const A& axes, Options... options) {
  return detail::quantiles("quantile", false, std::forward<X>(x), q, axes, options...);
}
template <Operand X, OperandOrScalar Q, std::size_t K, detail::ReduceOption... Options>
auto quantile(X&& x, const Q& q, const detail::Braces<K>& axes, Options... options) {
  return quantile(std::forward<X>(x), q, detail::to_shape(axes), options...);
}
template <Operand X, OperandOrScalar Q>
auto quantile(X&& x, const Q& q) {
  return quantile(std::forward<X>(x), q, none);
}
template <Operand X, std::size_t K, detail::AxesOrOption... Rest>
auto quantile(X&& x, const detail::ValueList<double, K>& q, const Rest&... rest) {
  return quantile(std::forward<X>(x), detail::listed_vector(q), rest...);
}
template <Operand X, std::size_t Q, std::size_t K, detail::ReduceOption... Options>
auto quantile(X&& x, const detail::ValueList<double, Q>& q, const detail::Braces<K>& axes,
              Options... options) {
  return quantile(std::forward<X>(x), q, detail::to_shape(axes), options...);
}

/// The same without the NaN.
template <Operand X, OperandOrScalar Q, detail::AxesOrOption A = Shape<0>,
          detail::ReduceOption... Options>
auto nanquantile(X&& x, const Q& q, const A& axes, Options... options) {
  return detail::quantiles("nanquantile", true, std::forward<X>(x), q, axes, options...);
}
template <Operand X, OperandOrScalar Q, std::size_t K, detail::ReduceOption... Options>
auto nanquantile(X&& x, const Q& q, const detail::Braces<K>& axes, Options... options) {
  return nanquantile(std::forward<X>(x), q, detail::to_shape(axes), options...);
}
template <Operand X, OperandOrScalar Q>
auto nanquantile(X&& x, const Q& q) {
  return nanquantile(std::forward<X>(x), q, none);
}
template <Operand X, std::size_t K, detail::AxesOrOption... Rest>
auto nanquantile(X&& x, const detail::ValueList<double, K>& q, const Rest&... rest) {
  return nanquantile(std::forward<X>(x), detail::listed_vector(q), rest...);
}
template <Operand X, std::size_t Q, std::size_t K, detail::ReduceOption... Options>
auto nanquantile(X&& x, const detail::ValueList<double, Q>& q, const detail::Braces<K>& axes,
                 Options... options) {
  return nanquantile(std::forward<X>(x), q, detail::to_shape(axes), options...);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto median(X&& x, const A& axes, Options... options) {
  return detail::quantiles("median", false, std::forward<X>(x), 0.5, axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto median(X&& x, const detail::Braces<K>& axes, Options... options) {
  return median(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto median(X&& x) {
  return median(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanmedian(X&& x, const A& axes, Options... options) {
  return detail::quantiles("nanmedian", true, std::forward<X>(x), 0.5, axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanmedian(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanmedian(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanmedian(X&& x) {
  return nanmedian(std::forward<X>(x), none);
}

}  // namespace WEFT_ABI
}  // namespace weft
