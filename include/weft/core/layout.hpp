#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <weft/core/dims.hpp>

namespace weft::detail {

/// Where a tensor's elements lie: element (i, j) is at offset + i * strides[0] + j * strides[1].
struct Layout {
  Dims shape;
  Dims strides;
  Index offset = 0;

  std::size_t rank() const { return shape.size(); }
  Index size() const { return shape.product(); }
  void add_axis(Index extent, Index stride) {
    shape.push_back(extent);
    strides.push_back(stride);
  }
  friend bool operator==(const Layout&, const Layout&) = default;
};

/// A Layout whose rank is known, and which can therefore live in registers.
template <std::size_t N>
struct FixedLayout {
  Shape<N> shape;
  Shape<N> strides;
  Index offset;
};

template <class List>
constexpr List row_major_strides(const List& shape) {
  List strides = shape;
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<Index>(shape[axis], 1);
  }
  return strides;
}

inline Layout row_major(const Dims& shape) { return {shape, row_major_strides(shape)}; }

template <class List>
constexpr bool is_row_major(const List& shape, const List& strides) {
  Index expected = 1;
  bool matches = true;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    matches = matches && (shape[axis] == 1 || strides[axis] == expected);
    expected *= shape[axis];
  }
  return matches || expected == 0;
}

inline bool is_row_major(const Layout& layout) {
  return is_row_major(layout.shape, layout.strides);
}

/// The offset of the element that comes `position`-th in row-major order.
template <class List>
constexpr Index offset_at(const List& shape, const List& strides, Index position) {
  Index offset = 0;
  for (std::size_t axis = shape.size(); position > 0 && axis-- > 0;) {
    offset += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return offset;
}

template <class A, class B>
[[noreturn, gnu::cold, gnu::noinline]] void refuse_broadcast(std::string_view operation, A a, B b) {
  fail(operation, ": shapes ", a, " and ", b, " do not broadcast together");
}

[[gnu::noinline]] constexpr Dims broadcast_shapes(std::string_view operation, const Dims& a,
                                                  const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = result[result.size() - shorter.size() + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      refuse_broadcast(operation, a, b);
    }
  }
  checked_count(operation, result);
  return result;
}

/// Stretches `layout` to `shape` with zero strides, or throws.
[[gnu::noinline]] inline void broadcast(std::string_view operation, Layout& layout,
                                        const Dims& shape) {
  if (layout.shape == shape) return;
  checked_count(operation, shape);
  Dims strides = Dims::filled(shape.size(), 0);
  bool fits = layout.rank() <= shape.size();
  for (std::size_t axis = 0; fits && axis < layout.rank(); ++axis) {
    const std::size_t to = shape.size() - layout.rank() + axis;
    if (layout.shape[axis] == shape[to]) {
      strides[to] = layout.strides[axis];
    } else {
      fits = layout.shape[axis] == 1;
    }
  }
  if (!fits) fail(operation, ": shape ", layout.shape, " does not broadcast to ", shape);
  layout.shape = shape;
  layout.strides = strides;
}

/// Axis `i` of the result is axis `order[i]` of `layout`.
[[gnu::noinline]] inline Layout permuted(const Layout& layout, const Dims& order) {
  Layout result{{}, {}, layout.offset};
  for (const Index axis : order) {
    const auto from = static_cast<std::size_t>(axis);
    result.add_axis(layout.shape[from], layout.strides[from]);
  }
  return result;
}

/// The axes from the longest stride to the shortest; equal ones keep their order.
[[gnu::noinline]] inline Dims memory_order(const Dims& strides) {
  const auto length = [&](Index axis) {
    return magnitude(strides[static_cast<std::size_t>(axis)]);
  };
  Dims order;
  for (Index axis = 0; axis < static_cast<Index>(strides.size()); ++axis) {
    std::size_t position = order.size();
    while (position > 0 && length(order[position - 1]) < length(axis)) --position;
    order.insert(position, axis);
  }
  return order;
}

/// Gives `layout` a shape with the same element count, keeping the row-major order of its
/// elements. Returns false, changing nothing, when no strides can express that.
[[gnu::noinline]] inline bool try_reshape(Layout& layout, const Dims& shape) {
  Dims strides = row_major_strides(shape);
  if (!is_row_major(layout)) {
    // From the innermost axis out, each new axis takes its extent from a run of old axes that
    // follow each other in memory. `left` elements of that run, `step` apart, are still unused.
    std::size_t old_axis = layout.rank();
    Index left = 1;
    Index step = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      while (left % shape[axis] != 0) {
        --old_axis;
        if (layout.shape[old_axis] == 1) continue;
        if (left == 1) step = layout.strides[old_axis];
        if (layout.strides[old_axis] != step * left) return false;
        left *= layout.shape[old_axis];
      }
      strides[axis] = step;
      step *= shape[axis];
      left /= shape[axis];
    }
  }
  layout.shape = shape;
  layout.strides = strides;
  return true;
}

}  // namespace weft::detail
