#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/function_ref.hpp>
#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/vertices/box.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::vertices {

/// Finds the boxes that meet a given one without trying them all: a tree of bounding boxes, in
/// which each node halves its boxes along one axis.
class BoxIndex {
 public:
  struct Entry {
    const Box* box;  // Not empty.
    Id id;
  };

  explicit BoxIndex(std::vector<Entry> entries) : entries_(std::move(entries)) {
    if (!entries_.empty()) build(0, entries_);
  }

  /// Returns how many boxes it had to look at.
  Index for_each_meeting(const Box& box, FunctionRef<void(Id)> visit) const {
    return entries_.empty() ? 0 : search(0, entries_, box, visit);
  }

 private:
  static constexpr std::size_t leaf_size = 4;

  // Node n has the children 2n + 1 and 2n + 2.
  void build(std::size_t node, std::span<Entry> entries) {
    Box hull = *entries[0].box;
    std::size_t split = 0;
    double most_across = 0;
    for (std::size_t axis = 0; axis < hull.size(); ++axis) {
      double extents = 0;
      for (const Entry& entry : entries) {
        const auto [start, stop] = (*entry.box)[axis];
        hull[axis] = {std::min(hull[axis].start, start), std::max(hull[axis].stop, stop)};
        extents += static_cast<double>(stop - start);
      }
      // Halving helps most along the axis where the most boxes lie side by side.
      const double across = static_cast<double>(hull[axis].stop - hull[axis].start) / extents;
      if (across > most_across) {
        most_across = across;
        split = axis;
      }
    }
    if (hulls_.size() <= node) hulls_.resize(node + 1);
    hulls_[node] = hull;
    if (entries.size() <= leaf_size) return;

    const std::size_t half = entries.size() / 2;
    if (!hull.empty()) {
      std::nth_element(
          entries.begin(), entries.begin() + half, entries.end(),
          [&](const Entry& a, const Entry& b) { return (*a.box)[split] < (*b.box)[split]; });
    }
    build(2 * node + 1, entries.first(half));
    build(2 * node + 2, entries.subspan(half));
  }

  Index search(std::size_t node, std::span<const Entry> entries, const Box& box,
               FunctionRef<void(Id)> visit) const {
    if (!meet(hulls_[node], box)) return 1;
    if (entries.size() > leaf_size) {
      const std::size_t half = entries.size() / 2;
      const Index first = search(2 * node + 1, entries.first(half), box, visit);
      return 1 + first + search(2 * node + 2, entries.subspan(half), box, visit);
    }
    for (const Entry& entry : entries) {
      if (meet(*entry.box, box)) visit(entry.id);
    }
    return 1 + std::ssize(entries);
  }

  std::vector<Entry> entries_;
  std::vector<Box> hulls_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::vertices
