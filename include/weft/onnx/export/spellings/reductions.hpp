#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string_view>
#include <utility>

#include <weft/onnx/export/standard.hpp>

// Reductions, and other operations on whole lines. The standard does not say what an order makes
// of NaN, so NaN is always looked for separately.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline Array reduced(std::string_view standard_op, const ops::Reduce& op, const Array& x) {
  const Dims axes = op.resolved_axes(x.shape());
  if (axes.empty()) return x;
  return standard(standard_op, {x, literal(axes)}, x.dtype(), op.shape(x.shape()),
                  {{"keepdims", Index{op.keep}}});
}

/// A matrix with one row for each result.
inline Array reduced_rows(const ops::Reduce& op, const Array& x) {
  const AxisSet gone = op.reduced(x.shape());
  Dims kept;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!gone.contains(axis)) kept.push_back(static_cast<Index>(axis));
  }
  const Index rows = op.shape(x.shape()).product();
  return with_shape(with_axes(x, joined(kept, op.resolved_axes(x.shape()))),
                    {rows, x.size() / rows});
}

// ONNX Runtime's ReduceSum and ReduceProd saturate integers, where weft wraps.
inline Array spell(const ops::Sum& op, const Application& a) {
  if (a.takes_floats()) return reduced("ReduceSum", op, a[0]);
  return with_shape(slice(cumsum(reduced_rows(op, a[0]), 1), all, -1), a.shape);
}
inline Array spell(const ops::Prod& op, const Application& a) {
  if (a.takes_floats()) return reduced("ReduceProd", op, a[0]);
  Array rows = cast(reduced_rows(op, a[0]), DType::int64);
  for (Index length = rows.shape()[1]; length > 1; length = rows.shape()[1]) {
    rows = padded_along(rows, 1, 0, length % 2, Array(true));
    rows = slice_along(rows, 1, range(0, none, 2)) * slice_along(rows, 1, range(1, none, 2));
  }
  return cast(with_shape(rows, a.shape), a.dtype);
}
inline Array spell(const ops::Mean& op, const Application& a) {
  return reduced("ReduceMean", op, a[0]);
}

/// Dividing before the sum keeps that in range wherever the result is.
template <bool Divides, bool Roots>
Array spell(const ops::SecondMoment<Divides, Roots>& op, const Application& a) {
  const auto divisor = static_cast<double>(Divides ? op.divisor(a[0].shape()) : 1);
  if (divisor == 0) return reduced("ReduceSum", op, abs(a[0])) / 0;
  if (!Roots) return reduced("ReduceSum", op, a[0] * (a[0] / divisor));
  const Array scaled = Divides ? a[0] / std::sqrt(divisor) : a[0];
  return op.resolved_axes(a[0].shape()).empty() ? abs(scaled) : reduced("ReduceL2", op, scaled);
}

inline Array extreme(std::string_view standard_op, const ops::Reduce& op, const Array& x) {
  Array best = cast(reduced(standard_op, op, as_number(x)), x.dtype());
  if (!is_floating(x.dtype())) return best;
  return where(reduced("ReduceMax", op, as_number(isnan(x))), not_a_number, best);
}
inline Array spell(const ops::Max& op, const Application& a) {
  return extreme("ReduceMax", op, a[0]);
}
inline Array spell(const ops::Min& op, const Application& a) {
  return extreme("ReduceMin", op, a[0]);
}
template <bool IsMax>
Array spell(const ops::NanExtremum<IsMax>& op, const Application& a) {
  return op.spelled(a[0]);
}
inline Array spell(const ops::Any& op, const Application& a) {
  return extreme("ReduceMax", op, a[0]);
}
inline Array spell(const ops::All& op, const Application& a) {
  return extreme("ReduceMin", op, a[0]);
}
inline Array spell(const ops::FiniteMax& op, const Application& a) {
  const Array best = extreme("ReduceMax", op, a[0]);
  return where(isfinite(best), best, 0);
}

inline Array position_of_extreme(std::string_view standard_op, const ops::Reduce& op,
                                 const Application& a) {
  const Array rows = reduced_rows(op, a[0]);
  const auto search = [&](std::string_view which, const Array& x) {
    return standard(which, {as_number(x)}, a.dtype, {a.shape.product()},
                    {{"axis", Index{1}}, {"keepdims", Index{0}}});
  };
  const Array best = search(standard_op, rows);
  if (!a.takes_floats()) return with_shape(best, a.shape);
  return with_shape(where(any(isnan(rows), 1), search("ArgMax", isnan(rows)), best), a.shape);
}
inline Array spell(const ops::ArgMax& op, const Application& a) {
  return position_of_extreme("ArgMax", op, a);
}
inline Array spell(const ops::ArgMin& op, const Application& a) {
  return position_of_extreme("ArgMin", op, a);
}

inline Array spell(const ops::CumSum& op, const Application& a) {
  if (a.takes(DType::uint64)) return cast(make(op, cast(a[0], DType::int64)), a.dtype);
  return a.from("CumSum", {a[0], Array(resolved(op.axis, a[0]))});
}

/// In order, since a run of factors may overflow where no product from the start does.
inline Array running_products(const Array& x, Index axis) {
  const auto step = [](const Arrays& carried, const Arrays& now) {
    const Arrays product{carried[0] * now[0]};
    return std::pair{product, product};
  };
  const Array factors = move_axis(x, axis, 0);
  return move_axis(scan(step, {ones_like(slice(factors, 0))}, {factors}).second[0], 0, axis);
}

/// For integers, which wrap, each round doubles the run of factors that a product holds.
inline Array spell(const ops::CumProd& op, const Application& a) {
  if (a.takes(DType::uint64)) return cast(make(op, cast(a[0], DType::int64)), a.dtype);
  if (a.takes_floats()) return running_products(a[0], resolved(op.axis, a[0]));
  Array products = a[0];
  for (Index run = 1; run < extent_along(products, op.axis); run *= 2)
    products = products * padded_along(products, op.axis, run, -run, Array(true));
  return products;
}

/// The positions of the first `count` keys in a stable order. None may be NaN.
inline Array ranked(const Array& keys, Index axis, Index count, bool descends) {
  Dims shape = keys.shape();
  shape[checked_axis("axis", axis, shape)] = count;
  const Array numbers = keys.dtype() == DType::uint64
                            ? cast(keys, DType::int64) ^ std::numeric_limits<Index>::min()
                            : cast(keys, promoted(keys.dtype(), DType::int32));
  return standard("TopK", {numbers, literal(Dims{count})}, DType::int64, shape,
                  {{"axis", resolved(axis, keys)}, {"largest", Index{descends}}});
}

/// A second stable sort moves every NaN to the end.
inline Array spell(const ops::ArgSort& op, const Application& a) {
  const auto order = [&](const Array& keys) {
    return ranked(keys, op.axis, extent_along(keys, op.axis), false);
  };
  if (!a.takes_floats()) return order(a[0]);
  const Array is_nan = isnan(a[0]);
  const Array by_number = order(where(is_nan, 0, a[0]));
  return take_along_axis(by_number, order(take_along_axis(is_nan, by_number, op.axis)), op.axis);
}

/// The best k are among the first k NaNs and the best k numbers, so no line is sorted whole.
inline Array spell(const ops::ArgTopK& op, const Application& a) {
  const auto best = [&](const Array& keys) { return ranked(keys, op.axis, op.k, true); };
  if (!a.takes_floats()) return best(a[0]);
  const Array is_nan = isnan(a[0]);
  const Array nans = best(is_nan);
  const Array numbers = best(where(is_nan, -infinity, a[0]));
  const Array merit = concatenate(where(take_along_axis(is_nan, nans, op.axis), 2, 0),
                                  where(take_along_axis(is_nan, numbers, op.axis), 0, 1), op.axis);
  return take_along_axis(concatenate(nans, numbers, op.axis), best(merit), op.axis);
}

inline Array spell(const ops::Sort& op, const Application& a) {
  return take_along_axis(a[0], argsort(a[0], op.axis), op.axis);
}

template <bool Log>
Array spell(const ops::Softmax<Log>& op, const Application& a) {
  return a.as(Log ? "LogSoftmax" : "Softmax", {{"axis", resolved(op.axis, a[0])}});
}

/// The standard operator holds epsilon and the statistics as float32.
inline Array spell(const ops::LayerNorm& op, const Application& a) {
  if (a.takes(DType::float32))
    return a.as("LayerNormalization", {{"axis", Index{-1}}, {"epsilon", op.epsilon}});
  const Array centred = a[0] - mean(a[0], -1, keepdims);
  return centred * ops::reciprocal_spread(stddev(a[0], -1, keepdims), op.epsilon) * a[1] + a[2];
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
