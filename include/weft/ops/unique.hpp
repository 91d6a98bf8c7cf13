#pragma once

#include <utility>

#include <weft/ops/bitwise.hpp>
#include <weft/ops/comparison.hpp>
#include <weft/ops/cumulative.hpp>
#include <weft/ops/padding.hpp>
#include <weft/ops/selecting.hpp>
#include <weft/ops/sorting.hpp>

// The distinct values of an operand, which is flattened first.
namespace weft {

template <class Values, class Counts>
struct UniqueCounts {
  Values values;
  Counts counts;
};

/// take(values, inverse_indices) is the operand.
template <class Values, class Inverse>
struct UniqueInverse {
  Values values;
  Inverse inverse_indices;
};

template <class Values, class Places, class Inverse>
struct UniqueAll {
  Values values;
  Places indices;  // Of each value's first occurrence.
  Inverse inverse_indices;
  Places counts;
};

namespace detail::inline WEFT_ABI {

/// True at the first of each run of neighbours that do not `differ`.
template <class X, class Differ>
auto run_starts(const X& sorted, const Differ& differ) {
  const auto changes =
      differ(part_along(sorted, 0, range(0, -1)), part_along(sorted, 0, range(1, none)));
  return settled(pad(changes, {{sorted.size() > 0 ? 1 : 0, 0}}, true));
}
template <class X>
auto run_starts(const X& sorted) {
  return run_starts(sorted, [](const auto& before, const auto& after) { return before != after; });
}

template <class X>
auto run_lengths(const X& starts, Index total) {
  return settled(part_along(pad(starts, {{0, 1}}, total), 0, range(1, none)) - starts);
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// Sorted. All NaN count as one value here, and as different ones in the functions below.
template <Operand X>
auto unique(const X& x) {
  const auto sorted = detail::settled(sort(detail::flat(x)));
  const auto differ = [](const auto& before, const auto& after) {
    return (before != after) & !isnan(before);
  };
  return extract(detail::run_starts(sorted, differ), sorted);
}

template <Operand X>
auto unique_values(const X& x) {
  const auto sorted = detail::settled(sort(detail::flat(x)));
  return extract(detail::run_starts(sorted), sorted);
}

template <Operand X>
auto unique_counts(const X& x) {
  const auto sorted = detail::settled(sort(detail::flat(x)));
  const auto starts = flatnonzero(detail::run_starts(sorted));
  auto values = detail::settled(take(sorted, starts, 0));
  auto counts = detail::run_lengths(starts, x.size());
  return UniqueCounts<decltype(values), decltype(counts)>{std::move(values), std::move(counts)};
}

template <Operand X>
auto unique_all(const X& x) {
  const auto given = detail::settled(detail::flat(x));
  const auto order = detail::settled(argsort(given));
  const auto is_start = detail::settled(detail::run_starts(detail::settled(take(given, order, 0))));
  const auto starts = flatnonzero(is_start);
  auto firsts = detail::settled(take(order, starts, 0));
  auto values = detail::settled(take(given, firsts, 0));
  auto inverse = detail::settled(
      detail::shaped<detail::rank_of<X>>(put(order, order, cumsum(is_start, 0) - 1), x.shape()));
  auto counts = detail::run_lengths(starts, x.size());
  return UniqueAll<decltype(values), decltype(counts), decltype(inverse)>{
      std::move(values), std::move(firsts), std::move(inverse), std::move(counts)};
}

template <Operand X>
auto unique_inverse(const X& x) {
  auto found = unique_all(x);
  return UniqueInverse<decltype(found.values), decltype(found.inverse_indices)>{
      std::move(found.values), std::move(found.inverse_indices)};
}

}  // namespace WEFT_ABI
}  // namespace weft
