#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include <weft/onnx/table.hpp>

// Operators whose results' shapes depend on values. They read those values while importing, and
// what they select is taken with ordinary operations, so that gradients pass.
namespace weft::detail::inline WEFT_ABI::onnx {

/// The row-major positions of the elements that are not zero.
inline Integers true_positions(const OnnxValue& x) {
  const Integers flags = values_of<Index>(cast<bool>(x.array()));
  Integers found;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i] != 0) found.push_back(static_cast<Index>(i));
  }
  return found;
}

inline OnnxValue import_non_zero(const Call& call) {
  call.compute_inputs();
  const Dims shape = call[0].shape();
  const Integers found = true_positions(call[0]);
  const Dims strides = row_major(shape).strides;
  Integers indices;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (const Index position : found) indices.push_back(position / strides[axis] % shape[axis]);
  }
  return OnnxValue(reshape(array_of(indices), {std::ssize(shape), std::ssize(found)}));
}

/// The operand along its attribute `axis`, or else flattened.
struct SelectionLines {
  explicit SelectionLines(const Call& call)
      : array(call.attributes.has("axis") ? call[0].array()
                                          : reshape(call[0].array(), {call[0].size()})),
        axis(call.attributes.integer("axis", 0)) {}

  Array array;
  Index axis;
};

inline OnnxValue import_compress(const Call& call) {
  if (call[1].rank() != 1) fail("a condition of shape ", call[1].shape(), " is no vector");
  call.compute_inputs();
  const SelectionLines x(call);
  return call[0].moved(take(x.array, array_of(true_positions(call[1])), x.axis));
}

/// The numbers of the rows of a matrix, in groups of equal rows, in ascending order with NaN last.
template <class T>
std::vector<Integers> equal_rows_as(const Array& matrix) {
  const std::vector<T> values = values_of<T>(matrix);
  const Index width = matrix.shape()[1];
  const auto precedes = [&](Index a, Index b) {
    const auto row = [&](Index number) { return values.begin() + number * width; };
    return std::lexicographical_compare(row(a), row(a + 1), row(b), row(b + 1), [](T p, T q) {
      return p < q || (std::isnan(q) && !std::isnan(p));
    });
  };
  Integers order(table_size(matrix.shape()[0]));
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return a < b ? !precedes(b, a) : precedes(a, b); });
  std::vector<Integers> groups;
  for (const Index row : order) {
    if (groups.empty() || precedes(groups.back()[0], row)) groups.emplace_back();
    groups.back().push_back(row);
  }
  return groups;
}

/// Complex numbers are ordered by their real parts first, as in NumPy.
inline std::vector<Integers> equal_rows(const Array& matrix) {
  if (is_complex(matrix.dtype()))
    return equal_rows_as<double>(as_matrix(stack(Arrays{real(matrix), imag(matrix)}, -1), 1));
  if (is_floating(matrix.dtype())) return equal_rows_as<double>(matrix);
  return matrix.dtype() == DType::uint64 ? equal_rows_as<std::uint64_t>(matrix)
                                         : equal_rows_as<Index>(matrix);
}

inline Values import_unique(const Call& call) {
  call.compute_inputs();
  const SelectionLines x(call);
  const Array rows = as_matrix(move_axis(x.array, x.axis, 0), 1);
  std::vector<Integers> groups = equal_rows(rows);
  if (!call.attributes.flag("sorted", true)) std::sort(groups.begin(), groups.end());
  Integers firsts;
  Integers counts;
  Integers inverse(table_size(rows.shape()[0]));
  for (const Integers& group : groups) {
    for (const Index row : group) inverse[static_cast<std::size_t>(row)] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  const Array indices = array_of(firsts);
  return {call[0].moved(take(x.array, indices, x.axis)), OnnxValue(indices),
          OnnxValue(array_of(inverse)), OnnxValue(array_of(counts))};
}

/// In float32, so that an overlap that is meant to equal the threshold does.
struct BoundingBox {
  BoundingBox(const float* given, bool is_centred) {
    for (const std::size_t k : {0U, 1U}) {
      low[k] = is_centred ? given[k] - given[k + 2] / 2 : std::min(given[k], given[k + 2]);
      high[k] = is_centred ? given[k] + given[k + 2] / 2 : std::max(given[k], given[k + 2]);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  /// Intersection over union.
  float overlap(const BoundingBox& other) const {
    float shared = 1;
    for (const std::size_t k : {0U, 1U})
      shared *= std::max(std::min(high[k], other.high[k]) - std::max(low[k], other.low[k]), 0.0F);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  float low[2];
  float high[2];
};

inline OnnxValue import_non_max_suppression(const Call& call) {
  const Dims shape = call[1].shape();
  if (shape.size() != 3 || call[0].shape() != Dims{shape[0], shape[2], 4})
    fail("boxes ", call[0].shape(), " do not suit scores ", shape);
  call.compute_inputs();
  const Index most = call.has(2) ? call[2].integer() : 0;
  const double most_overlap = call.has(3) ? call[3].real() : 0;
  const double least_score = call.has(4) ? call[4].real() : 0;
  const bool is_centred = call.attributes.flag("center_point_box");
  const std::vector<float> corners = values_of<float>(call[0].array());
  const std::vector<float> scores = values_of<float>(call[1].array());

  Integers selected;
  for (Index line = 0; !scores.empty() && line < shape[0] * shape[1]; ++line) {
    const Index image = line / shape[1];
    const float* const score = scores.data() + line * shape[2];
    Integers candidates;
    for (Index i = 0; i < shape[2]; ++i) {
      if (call.has(4) ? score[i] > least_score : !std::isnan(score[i])) candidates.push_back(i);
    }
    std::sort(candidates.begin(), candidates.end(),
              [&](Index a, Index b) { return score[a] != score[b] ? score[a] > score[b] : a < b; });
    std::vector<BoundingBox> kept;
    for (const Index i : candidates) {
      if (std::ssize(kept) >= most) break;
      const BoundingBox box(corners.data() + 4 * (image * shape[2] + i), is_centred);
      const auto hides = [&](const BoundingBox& better) {
        return better.overlap(box) > most_overlap;
      };
      if (std::any_of(kept.begin(), kept.end(), hides)) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {image, line % shape[1], i});
    }
  }
  return OnnxValue(reshape(array_of(selected), {std::ssize(selected) / 3, 3}));
}

WEFT_COMPILED void add_selection(Table& table) {
  table.add("NonZero", 1, "", import_non_zero);
  table.add("Compress", 2, "axis", import_compress);
  table.add("Unique", 1, "axis sorted", import_unique);
  table.add("NonMaxSuppression", 5, "center_point_box", import_non_max_suppression);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
