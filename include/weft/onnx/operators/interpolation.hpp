#pragma once

#include <cstddef>

#include <weft/onnx/operators/elementwise.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Keys's cubic kernel at a distance of at most 1, and between 1 and 2.
template <class T>
T cubic_near(const T& distance, double a) {
  return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
}
template <class T>
T cubic_far(const T& distance, double a) {
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

/// How each position along one axis of a result is made: as a weighted sum of `count` cells.
struct Taps {
  Taps(Index outputs, Index taps_each) : length(outputs), count(taps_each) {
    const std::size_t size = table_size(checked_count("taps", Dims{outputs, taps_each}));
    cells.reserve(size);
    weights.reserve(size);
  }

  void add(Index cell, double weight) {
    cells.push_back(cell);
    weights.push_back(weight);
  }

  Index length;
  Index count;
  Integers cells;
  Reals weights;
};

/// A single tap only picks, and so keeps the element type.
inline Array resampled(const Array& x, Index axis, const Taps& taps) {
  if (taps.count == 1) return take(x, array_of(taps.cells), axis);
  const Dims shape{taps.length, taps.count};
  const Array cells = reshape(array_of(taps.cells), shape);
  const Array weights = cast(reshape(array_of(taps.weights), shape), x.dtype());
  const auto weighted = [&](const Array& some_cells, const Array& their_weights) {
    const Array values = take(x, some_cells, axis);
    return values * placed_at(their_weights, static_cast<std::size_t>(axis), values.rank());
  };
  if (taps.count > 4) return sum(weighted(cells, weights), axis + 1);
  // A sum over so short an axis would be slower than one loop over all its terms.
  Array total = weighted(pick(cells, 1, 0), pick(weights, 1, 0));
  for (Index k = 1; k < taps.count; ++k)
    total = total + weighted(pick(cells, 1, k), pick(weights, 1, k));
  return total;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
