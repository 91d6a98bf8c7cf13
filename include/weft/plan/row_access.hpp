#pragma once

#include <algorithm>
#include <cstddef>

#include <weft/plan/nest.hpp>

// Which memory a nest touches for each row, a row being everything under one index of its leading
// axes.
namespace weft::detail::inline WEFT_ABI::passes {

/// An operand of a nest, in bytes.
struct RowAccess {
  [[gnu::cold]] RowAccess(const Nest& nest, std::size_t operand, std::size_t axes) {
    const Value& value = nest.values[operand];
    begin = value.region().origin;
    end = begin + value.dtype->size;
    for (std::size_t axis = 0; axis < nest.domain.size(); ++axis) {
      const Index step = nest.stride(operand, axis) * value.dtype->size;
      if (axis < axes) {
        if (nest.domain[axis] > 1) starts.add_axis(nest.domain[axis], step);
      } else if (step != 0) {
        // An Interleave's inputs are narrower than its domain.
        const Index extent =
            operand > 0 ? value.extent_from_end(nest.domain.size() - 1 - axis) : nest.domain[axis];
        within.add_axis(extent, step);
        (step < 0 ? begin : end) += (extent - 1) * step;
      }
    }
  }

  /// Whether no row of this meets another row of `other`, where neither meets itself.
  bool keeps_step_with(const RowAccess& other) const {
    if (starts != other.starts) return false;
    if (begin == other.begin && end == other.end && within == other.within) return true;
    Index reach = std::max(end, other.end) - std::min(begin, other.begin);
    for (std::size_t axis = starts.rank(); axis-- > 0;) {
      if (magnitude(starts.strides[axis]) < reach) return false;
      reach += (starts.shape[axis] - 1) * magnitude(starts.strides[axis]);
    }
    return true;
  }

  /// Whether, in a buffer, each row keeps to the next `bytes` bytes.
  bool follow_each_other(Index bytes) const {
    if (begin < 0 || end > bytes) return false;
    for (std::size_t axis = starts.rank(); axis-- > 0; bytes *= starts.shape[axis]) {
      if (starts.strides[axis] != bytes) return false;
    }
    return true;
  }

  Layout starts;
  Layout within;
  Index begin;  // Of the first row.
  Index end;
};

/// Whether whatever `other` touches of `writer`'s output, it touches in the same row. A gather
/// reads its source anywhere, and checks all its indices before the pass starts.
inline bool meet_only_within_rows(const Nest& writer, const Nest& other, std::size_t axes) {
  for (std::size_t k = 0; k < other.values.size(); ++k) {
    if (may_overlap(other.values[k], writer.output()) &&
        ((k > 0 && other.kind == Stage::Kind::gather) ||
         !RowAccess(other, k, axes).keeps_step_with(RowAccess(writer, 0, axes)))) {
      return false;
    }
  }
  return true;
}

}  // namespace weft::detail::inline WEFT_ABI::passes
