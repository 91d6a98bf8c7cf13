#pragma once

#include <bit>
#include <cstddef>

#include <weft/onnx/export/spellings/reductions.hpp>

// Selection, searches in sorted values, and sliding sums.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

inline Array spell(const ops::Partition& op, const Application& a) { return sort(a[0], op.axis); }

inline Array spell(const ops::Quantiles& op, const Application& a) {
  const Array fractions = a[1] + refusing(Array(Index{0}), !((a[1] >= 0) & (a[1] <= 1)));
  const auto [low, high, share, steps] = op.bracket(a[0], fractions);
  const Array below = take_along_axis(a[0], low, 1), above = take_along_axis(a[0], high, 1);
  const Array value =
      where((share == 0) | (below == above), below, below * (1 - share) + above * share);
  const Array is_spoiled = any(isnan(a[0]), 1, keepdims) & !op.skips_nan;
  return cast(transpose(where(is_spoiled, not_a_number, value)), a.dtype);
}

/// A binary search, which takes the bits of each place from the highest down.
inline Array spell(const ops::SearchSorted& op, const Application& a) {
  const Index count = a[0].size();
  Array places = full(a.shape, 0, DType::int64);
  for (auto step = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(count))); step > 0;
       step /= 2) {
    const Array entry = take(a[0], minimum(places + step, count) - 1, 0);
    const Array passes = op.side == Side::right ? (entry <= a[1]) | isnan(a[1])
                                                : (entry < a[1]) | (isnan(a[1]) & !isnan(entry));
    places = where(passes, minimum(places + step, count), places);
  }
  return places;
}

inline Array spell(const ops::CountBetween& /*op*/, const Application& a) {
  const Array values = flattened(a[1]);
  const Array bins = clip(searchsorted(a[0], values, Side::right) - 1, 0, a.shape[0] - 1);
  const Array is_inside = (values >= slice(a[0], 0)) & (values <= slice(a[0], -1));
  return scatter_add(full(a.shape, 0, a.dtype), bins, is_inside);
}

inline Array spell(const ops::Correlate& op, const Application& a) {
  const auto windows = [&](const Array& x) {
    return as_strided_on(padded_along(x, 0, op.before, op.after),
                         {{a.shape[0], a[1].size()}, {1, 1}});
  };
  if (!a.takes_floats() || op.before + op.after == 0) return dot(windows(a[0]), a[1]);
  return sum(windows(a[0]) * where(windows(ones_like(a[0])) == 1, a[1], 0), 1);
}

inline Array spell(const ops::UnlessAllNan& /*op*/, const Application& a) {
  return refusing(a[0], a[1]);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
