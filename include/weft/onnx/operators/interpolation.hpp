#pragma once

#include <cstddef>

#include <weft/onnx/operators/elementwise.hpp>

namespace weft::detail::inline WEFT_ISA::onnx {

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
    const std::size_t size = table_size(checked_count("taps", {outputs, taps_each}));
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
  const Array cells = take(x, reshape(array_of(taps.cells), shape), axis);
  const Array weights = cast(reshape(array_of(taps.weights), shape), x.dtype());
  return sum(cells * placed_at(weights, static_cast<std::size_t>(axis), cells.rank()), axis + 1);
}

}  // namespace weft::detail::inline WEFT_ISA::onnx
