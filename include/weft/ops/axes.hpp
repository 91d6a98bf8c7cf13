#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/ops/composing.hpp>

// More views: of moved axes, of diagonals, and of broadcasts.
namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// Removes two axes, and adds a last one along their diagonal.
struct Diagonal : ViewOp {
  static constexpr std::string_view name = "diagonal";
  static constexpr bool takes_part = true;

  bool apply(Layout& layout) const {
    const AxisSet both = checked_axes(name, {down, across}, layout.shape);
    const std::size_t rows = checked_axis(name, down, layout.shape);
    const std::size_t columns = checked_axis(name, across, layout.shape);
    const Index height = layout.shape[rows], width = layout.shape[columns];
    const Index k = std::clamp(offset, -height, width);
    const Index length = k < 0 ? std::min(height + k, width) : std::min(height, width - k);
    Layout result{{}, {}, layout.offset};
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      if (!both.contains(axis)) result.add_axis(layout.shape[axis], layout.strides[axis]);
    }
    result.add_axis(length, layout.strides[rows] + layout.strides[columns]);
    if (length > 0)
      result.offset += k < 0 ? -k * layout.strides[rows] : k * layout.strides[columns];
    layout = result;
    return true;
  }
  [[gnu::always_inline]] constexpr bool apply_fixed(const FixedLayout<2>& from,
                                                    FixedLayout<1>& to) const {
    to = {{std::min(from.shape[0], from.shape[1])}, {from.strides[0] + from.strides[1]}, 0};
    return offset == 0 && down == 0 && across == 1;
  }

  friend bool operator==(const Diagonal&, const Diagonal&) = default;

  Index offset;
  Index down;
  Index across;
};

struct MainDiagonal : ChangedRank<2, 2, 1> {
  static constexpr Dims known_shape(std::size_t /*rank*/, const Dims& x) {
    Dims result = x.part(2, x.size());
    result.push_back(std::min(x[0], x[1]));
    return result;
  }
};

}  // namespace detail::inline WEFT_ABI::ops

namespace detail::inline WEFT_ABI {

inline Dims order_after_moving(const Dims& shape, const Dims& from, const Dims& to) {
  if (from.size() != to.size()) fail("moveaxis: axes ", from, " and ", to, " differ in number");
  const AxisSet moved = checked_axes("moveaxis", from, shape);
  const AxisSet taken = checked_axes("moveaxis", to, shape);
  Dims order = shape;
  for (std::size_t k = 0; k < from.size(); ++k)
    order[checked_axis("moveaxis", to[k], shape)] =
        static_cast<Index>(checked_axis("moveaxis", from[k], shape));
  for (std::size_t axis = 0, next = 0; axis < shape.size(); ++axis) {
    if (taken.contains(axis)) continue;
    while (moved.contains(next)) ++next;
    order[axis] = static_cast<Index>(next++);
  }
  return order;
}

}  // namespace detail::inline WEFT_ABI

/// Whether the first two axes of a grid are y and x, as in an image, or follow its vectors.
enum class Indexing : unsigned char { xy, ij };

inline namespace WEFT_ABI {

template <Operand X, detail::IndexArray A = Shape<0>>
auto permute_dims(X&& x, const A& axes) {
  return transpose(std::forward<X>(x), axes);
}
template <Operand X, std::size_t K>
auto permute_dims(X&& x, const detail::Braces<K>& axes) {
  return transpose(std::forward<X>(x), axes);
}

/// Moves one axis or several to new positions. The others keep their order.
template <Operand X, detail::IndexArray A>
  requires(!detail::Integer<A>)
auto moveaxis(X&& x, const A& from, const A& to) {
  const Dims order =
      detail::order_after_moving(x.shape(), detail::to_shape(from), detail::to_shape(to));
  return detail::with_order(std::forward<X>(x), order);
}
template <Operand X, std::size_t K>
auto moveaxis(X&& x, const detail::Braces<K>& from, const detail::Braces<K>& to) {
  return moveaxis(std::forward<X>(x), detail::to_shape(from), detail::to_shape(to));
}
template <Operand X>
auto moveaxis(X&& x, Index from, Index to) {
  return moveaxis(std::forward<X>(x), Shape<1>{from}, Shape<1>{to});
}

template <Operand X>
auto swapaxes(X&& x, Index first, Index second) {
  const Dims shape = x.shape();
  Dims order = detail::first_axes(shape.size());
  std::swap(order[detail::checked_axis("swapaxes", first, shape)],
            order[detail::checked_axis("swapaxes", second, shape)]);
  return detail::with_order(std::forward<X>(x), order);
}

/// Swaps the last two axes.
template <Operand X>
constexpr auto matrix_transpose(X&& x) {
  if constexpr (detail::rank_of<X> == 2) {
    return transpose(std::forward<X>(x));
  } else {
    if (const Dims shape = x.shape(); shape.size() < 2)
      detail::fail("matrix_transpose: shape ", shape, " has fewer than two axes");
    return swapaxes(std::forward<X>(x), -1, -2);
  }
}

template <Operand X>
constexpr decltype(auto) ravel(X&& x) {
  return detail::flat(std::forward<X>(x));
}

/// The `k`-th diagonal of two axes, as a last axis. Of a tensor it is a view that can be written.
template <Operand X>
decltype(auto) diagonal(X&& x, Index k, Index first = 0, Index second = 1) {
  return detail::make<detail::ChangedRank<2, 2, 1>>(detail::ops::Diagonal{{}, k, first, second},
                                                    std::forward<X>(x));
}

template <Operand X>
constexpr decltype(auto) diagonal(X&& x) {
  return detail::make<detail::ops::MainDiagonal>(detail::ops::Diagonal{{}, 0, 0, 1},
                                                 std::forward<X>(x));
}

/// A std::vector of the slices along an axis, without that axis.
template <Operand X>
auto unstack(X&& x, Index axis = 0) {
  const Index count = detail::extent_of("unstack", x, axis);
  const auto whole = moveaxis(std::forward<X>(x), axis, 0);
  std::vector<decltype(slice(whole, 0))> parts;
  parts.reserve(static_cast<std::size_t>(count));
  for (Index i = 0; i < count; ++i) parts.push_back(slice(whole, i));
  return parts;
}

/// The shape that operands of these shapes broadcast to.
template <detail::IndexArray... Shapes>
Dims broadcast_shapes(const Shapes&... shapes) {
  Dims joint;
  ((joint = detail::broadcast_shapes("broadcast_shapes", joint, Dims(detail::to_shape(shapes)))),
   ...);
  return joint;
}

/// A std::tuple of the operands, each broadcast to their joint shape. Beside an Array, all
/// become Arrays.
template <Operand... Xs>
auto broadcast_arrays(Xs&&... xs) {
  constexpr std::size_t rank = std::max({std::size_t{0}, detail::rank_of<Xs>...});
  [[maybe_unused]] const Dims joint = weft::broadcast_shapes(xs.shape()...);
  if constexpr ((detail::Typed<Xs> && ...)) {
    return std::tuple{detail::stretched<rank>(std::forward<Xs>(xs), joint)...};
  } else {
    return std::tuple{
        detail::stretched<rank>(detail::beside<Xs...>(std::forward<Xs>(xs)), joint)...};
  }
}

/// A std::tuple of read-only grids, one for each vector of coordinates.
template <Indexing Order = Indexing::xy, Operand... Xs>
auto meshgrid(Xs&&... xs) {
  constexpr std::size_t rank = sizeof...(Xs);
  const auto axis_of = [](std::size_t k) {
    return Order == Indexing::xy && rank > 1 && k < 2 ? 1 - k : k;
  };
  Dims shape = Dims::filled(rank, 1);
  std::size_t k = 0;
  ((detail::require_axes("meshgrid", xs, 1), shape[axis_of(k++)] = xs.size()), ...);
  k = 0;
  const auto grid = [&]<class X>(X&& x) {
    Dims added = detail::first_axes(rank).without(axis_of(k++));
    auto line = detail::make<detail::FixedRank<rank>>(detail::ops::ExpandDims{{}, added},
                                                      std::forward<X>(x));
    return detail::stretched<rank>(std::move(line), shape);
  };
  return std::tuple<decltype(grid(std::forward<Xs>(xs)))...>{grid(std::forward<Xs>(xs))...};
}

}  // namespace WEFT_ABI
}  // namespace weft
