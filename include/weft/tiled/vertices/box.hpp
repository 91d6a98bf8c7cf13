#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <string>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/core/isa.hpp>

namespace weft::tiled {

/// Positions along one axis, from `start` up to but not including `stop`.
struct Interval {
  Index start;
  Index stop;
  friend auto operator<=>(const Interval&, const Interval&) = default;
};

}  // namespace weft::tiled

namespace weft::detail::inline WEFT_ABI::manycore::vertices {

/// A rectangular part of a tensor. Boxes that are compared have the same rank.
using Box = std::vector<tiled::Interval>;

inline Box box_of(const Dims& shape) {
  Box box;
  for (const Index extent : shape) box.push_back({0, extent});
  return box;
}

inline Dims shape_of(const Box& box) {
  Dims shape;
  for (const auto [start, stop] : box) shape.push_back(stop - start);
  return shape;
}

inline Index volume(const Box& box) {
  Index count = 1;
  for (const auto [start, stop] : box) count *= stop - start;
  return count;
}

inline bool meet(const Box& a, const Box& b) {
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (std::max(a[axis].start, b[axis].start) >= std::min(a[axis].stop, b[axis].stop))
      return false;
  }
  return true;
}

/// Of boxes that meet.
inline Box intersection(Box a, const Box& b) {
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    a[axis] = {std::max(a[axis].start, b[axis].start), std::min(a[axis].stop, b[axis].stop)};
  }
  return a;
}

/// As NumPy indexes: [0:2, 4:8].
inline std::string text_of(const Box& box) {
  std::string text;
  for (const auto [start, stop] : box) text += join(text.empty() ? "" : ", ", start, ":", stop);
  return join("[", text, "]");
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::vertices
