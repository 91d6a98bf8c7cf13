#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include <weft/kernels/searching.hpp>
#include <weft/ops/bitwise.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/creation.hpp>
#include <weft/ops/extremes.hpp>
#include <weft/ops/ordering.hpp>
#include <weft/ops/padding.hpp>
#include <weft/ops/sorting.hpp>

// Looking values up in a sorted vector.
namespace weft {

enum class Side : unsigned char { left, right };

template <class Counts, class Edges>
struct Histogram {
  Counts counts;
  Edges edges;
};

namespace detail::inline WEFT_ABI::ops {

template <class T>
void check_rising(std::string_view operation, std::span<const T> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!(values[i > 0 ? i - 1 : 0] <= values[i]))
      fail(operation, ": its edges or points must rise, but number ", i, " is lower or NaN");
  }
}

struct SearchSorted {
  static constexpr std::string_view name = "searchsorted";
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr ScalarRole scalars = ScalarRole::compared;
  static constexpr bool takes_complex = true;
  template <class...>
  using result = std::int64_t;

  template <std::size_t N, std::size_t M>
  static constexpr std::size_t rank() {
    static_assert(N == 1, "weft: searchsorted searches a vector.");
    return M;
  }
  static Dims shape(const Dims& sorted, const Dims& values) {
    if (sorted.size() != 1) fail(name, ": shape ", sorted, " is not that of a vector");
    return values;
  }
  template <class T>
  void compute(const Strided<std::int64_t>& places, const Strided<const T>& sorted,
               const Strided<const T>& values) const {
    if (!checked_for.empty()) {
      if constexpr (Complex<T>) {
        fail(checked_for, ": its positions must be real");
      } else {
        check_rising(checked_for, span_of(sorted));
      }
    }
    if (side == Side::right)
      return search_sorted<true>(span_of(sorted), span_of(values), places.data);
    search_sorted<false>(span_of(sorted), span_of(values), places.data);
  }
  void describe_loops(auto& loops) const {
    loops.match_axes(1, loops.parallel);
    loops.flops = 1 + std::log2(static_cast<double>(loops.shape(0)[0] + 1));
  }
  friend bool operator==(const SearchSorted&, const SearchSorted&) = default;

  Side side;
  std::string_view checked_for = {};  // If set, the function that refuses an unsorted vector.
};

struct CountBetween {
  static constexpr std::string_view name = "histogram";
  static constexpr OpKind kind = OpKind::opaque;
  template <std::size_t, class... Ts>
  using input = Unpacked<QuotientOf<Promoted<Ts...>>>;
  template <class...>
  using result = std::int64_t;

  static Dims shape(const Dims& edges, const Dims& /*values*/) {
    if (edges.size() != 1 || edges[0] < 2) fail(name, ": edges of shape ", edges, " make no bin");
    return {edges[0] - 1};
  }
  template <std::floating_point T>
  void compute(const Strided<std::int64_t>& counts, const Strided<const T>& edges,
               const Strided<const T>& values) const {
    if (std::isnan(edges.data[0]))
      fail(name, ": its first edge is NaN; give low and high for values that are not all finite");
    check_rising(name, span_of(edges));
    count_between(span_of(edges), span_of(values), counts.data);
  }
};

}  // namespace detail::inline WEFT_ABI::ops

namespace detail::inline WEFT_ABI {

template <class T>
using EdgeType = Unpacked<QuotientOf<T>>;

/// `low` and `high` are 0-d doubles.
template <class X, class End>
auto histogram_between(const X& x, Index bins, const End& low, const End& high) {
  if (bins < 1 || bins >= max_elements) fail("histogram: ", bins, " is no number of bins");
  const auto margin = where(low == high, 0.5, 0.0);
  const auto first = settled(low - margin), last = settled(high + margin);
  const auto steps = beside<End>(arange<double>(bins + 1));
  const auto edges = where(steps == bins, last, steps * ((last - first) / bins) + first);
  const auto values = as_type<EdgeType>(x);
  return histogram(values, cast_like(edges, values));
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// Where each value would go into a sorted vector: before any equal ones, or after them.
template <Operand Sorted, OperandOrScalar X>
constexpr auto searchsorted(Sorted&& sorted, X&& values, Side side = Side::left) {
  return detail::make(detail::ops::SearchSorted{side}, std::forward<Sorted>(sorted),
                      std::forward<X>(values));
}

/// Whether each element of `x` equals any of `candidates`.
template <Operand X, Operand Candidates>
auto isin(const X& x, const Candidates& candidates) {
  // With so few, comparing in vectors with each is faster than a search.
  constexpr Index few = 16;
  if (candidates.size() <= few) {
    const auto column = detail::shaped<2>(candidates, {candidates.size(), 1});
    const auto found = any(column == detail::flat(x), 0);
    return detail::settled(detail::shaped<detail::rank_of<X>>(found, x.shape()));
  }
  const auto values = detail::settled(x);
  const auto sorted = detail::settled(sort(detail::flat(candidates)));
  const auto places = detail::settled(searchsorted(sorted, values));
  return detail::settled((places < sorted.size()) &
                         (take(pad(sorted, {{0, 1}}), places, 0) == values));
}
template <Operand X, Element T, std::size_t K>
auto isin(const X& x, const detail::ValueList<T, K>& candidates) {
  return isin(x, detail::listed_vector(candidates));
}

/// The counts between rising edges. Each bin has its lower edge, and the last its upper one too.
template <Operand X, Operand Edges>
auto histogram(const X& x, const Edges& edges) {
  auto kept = detail::settled(detail::beside<X>(edges));
  auto counts = detail::settled(detail::make(detail::ops::CountBetween{}, kept, x));
  return Histogram<decltype(counts), decltype(kept)>{std::move(counts), std::move(kept)};
}
template <Operand X, std::size_t K>
auto histogram(const X& x, const detail::ValueList<double, K>& edges) {
  return histogram(x, detail::listed_vector(edges));
}

/// The same in equal bins. Values outside them are not counted.
template <Operand X>
auto histogram(const X& x, Index bins, double low, double high) {
  if (!(low <= high) || !std::isfinite(low) || !std::isfinite(high))
    detail::fail("histogram: the ends of its range must be finite and in order");
  return detail::histogram_between(x, bins, Tensor<double, 0>(low), Tensor<double, 0>(high));
}

/// The bins reach from the least value to the largest.
template <Operand X>
auto histogram(const X& x, Index bins = 10) {
  if (x.size() == 0) return histogram(x, bins, 0, 1);
  const auto values = detail::settled(x);
  return detail::histogram_between(values, bins, detail::settled(cast<double>(min(values))),
                                   detail::settled(cast<double>(max(values))));
}
/// A number of bins is no width.
template <Operand X>
void histogram(const X& x, std::floating_point auto bins) = delete;

/// The line through the points (xp, fp), at `x`. It is level beyond both ends, and `xp` must rise.
template <OperandOrScalar X, Operand Xp, Operand Fp>
auto interp(const X& x, const Xp& xp, const Fp& fp) {
  if constexpr (Scalar<X>) {
    return interp(Tensor<X, 0>(x), xp, fp);
  } else {
    const Index count = xp.size();
    if (count == 0 || Dims(xp.shape()) != Dims{count} || Dims(fp.shape()) != Dims{count})
      detail::fail("interp: shapes ", xp.shape(), " and ", fp.shape(),
                   " are not those of equal vectors with a point");
    const auto in_double = [](const auto& operand) {
      return detail::settled(detail::as_type<detail::InDouble>(operand));
    };
    const auto at = in_double(x);
    const auto knots = in_double(xp);
    const auto heights = in_double(fp);
    const auto after =
        detail::settled(detail::make(detail::ops::SearchSorted{Side::right, "interp"}, knots, at));
    const auto left = detail::settled(maximum(after - 1, 0));
    const auto right = detail::settled(minimum(after, count - 1));
    const auto x0 = detail::settled(take(knots, left, 0));
    const auto y0 = detail::settled(take(heights, left, 0));
    const auto y1 = detail::settled(take(heights, right, 0));
    const auto x1 = detail::settled(take(knots, right, 0));
    // No line can start from an infinity, so there it is drawn back from its other end.
    const auto is_back = detail::settled(isinf(x0) || isinf(y0));
    const auto is_level =
        detail::settled((left == right || at == x0 || (y0 == y1 && is_back)) && !isnan(at));
    const auto slope = (y1 - y0) / where(is_level, 1, x1 - x0);
    return detail::settled(
        where(is_level, y0, slope * (at - where(is_back, x1, x0)) + where(is_back, y1, y0)));
  }
}

}  // namespace WEFT_ABI
}  // namespace weft
