#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/layout.hpp>

namespace weft::detail {

/// The offsets of a layout's lowest element and of one past its highest; equal if it is empty.
struct Footprint {
  Index begin = 0;
  Index end = 0;
};

inline Footprint footprint(IndexSpan shape, IndexSpan strides, Index offset) {
  Footprint reach{offset, offset + 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {offset, offset};
    const Index span = (shape[axis] - 1) * strides[axis];
    (span < 0 ? reach.begin : reach.end) += span;
  }
  return reach;
}

inline Footprint footprint(const Layout& layout) {
  return footprint(layout.shape, layout.strides, layout.offset);
}

/// The footprint of a layout given by the user, whose numbers could overflow.
inline Footprint checked_footprint(std::string_view operation, const Layout& layout) {
  checked_count(operation, layout.shape);
  const auto too_far = [](Index distance) {
    return distance > max_elements || distance < -max_elements;
  };
  bool overflows = too_far(layout.offset);
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    Index span = 0;
    overflows = overflows || too_far(layout.strides[axis]) ||
                __builtin_mul_overflow(layout.shape[axis], layout.strides[axis], &span) ||
                too_far(span);
  }
  if (overflows) {
    fail(operation, ": shape ", layout.shape, " with strides ", layout.strides, " and offset ",
         layout.offset, " reaches beyond 2^56 elements");
  }
  return footprint(layout);
}

/// Elements of some size, laid out around an address. Addresses in different allocations can be
/// compared only as integers.
struct Region {
  std::intptr_t origin;  // Of the element whose indices are all zero.
  Index element_size;
  IndexSpan shape;
  IndexSpan strides;

  std::intptr_t address(Index offset) const { return origin + offset * element_size; }
};

/// A greatest common divisor, of any sign, that is quickly found where steps are equal or zero.
inline Index common_period(Index period, Index step) {
  while (step != 0 && step != period) period = std::exchange(step, period % step);
  return period;
}

/// That of every step in bytes between two elements.
inline Index common_period(const Region& region) {
  Index period = 0;
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    if (region.shape[axis] != 1)
      period = common_period(period, region.strides[axis] * region.element_size);
  }
  return period;
}

/// Whether two sets of elements, the second `distance` bytes after the first, lie in each other's
/// gaps. Within each, all distances are sums of multiples of the two steps.
[[gnu::noinline]] inline bool interleave(Index step, Index other_step, Index distance,
                                         Index first_size, Index second_size) {
  const Index period = magnitude(common_period(step, other_step));
  if (period == 0 || distance == 0) return false;
  const Index rest = distance % period;
  const Index phase = rest < 0 ? rest + period : rest;
  return phase >= first_size && phase + second_size <= period;
}

/// False only if the regions surely share no byte: they lie apart, or they interleave as two
/// columns of a matrix do.
[[gnu::noinline]] inline bool may_overlap(const Region& a, const Region& b) {
  const Footprint in_a = footprint(a.shape, a.strides, 0);
  const Footprint in_b = footprint(b.shape, b.strides, 0);
  if (in_a.begin == in_a.end || in_b.begin == in_b.end) return false;
  if (a.address(in_a.end) <= b.address(in_b.begin)) return false;
  if (b.address(in_b.end) <= a.address(in_a.begin)) return false;
  return !interleave(common_period(a), common_period(b), b.origin - a.origin, a.element_size,
                     b.element_size);
}

[[gnu::cold]] inline bool visits_an_element_twice(const Layout& layout) {
  const Footprint reach = footprint(layout);
  if (layout.size() > reach.end - reach.begin) return true;
  std::vector<bool> seen(static_cast<std::size_t>(reach.end - reach.begin));
  for (Index position = 0; position < layout.size(); ++position) {
    const Index offset = layout.offset + offset_at(layout.shape, layout.strides, position);
    const auto cell = static_cast<std::size_t>(offset - reach.begin);
    if (seen[cell]) return true;
    seen[cell] = true;
  }
  return false;
}

/// Whether two indices name the same element. The answer is exact.
inline bool overlaps_itself(const Layout& layout) {
  if (is_row_major(layout)) return false;
  const Layout sorted = permuted(layout, memory_order(layout.strides));
  Index reach = 0;
  for (std::size_t axis = sorted.rank(); axis-- > 0;) {
    if (sorted.shape[axis] == 1) continue;
    const Index stride = magnitude(sorted.strides[axis]);
    // Axes that interleave may still miss each other; only counting tells.
    if (stride <= reach) return visits_an_element_twice(layout);
    reach += stride * (sorted.shape[axis] - 1);
  }
  return false;
}

}  // namespace weft::detail
