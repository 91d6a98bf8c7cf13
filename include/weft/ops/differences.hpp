#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/comparison.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/joining.hpp>

namespace weft {
inline namespace WEFT_ABI {

/// Each entry along an axis, less the one before it. Of bools, whether they differ.
template <Operand X>
auto diff(X&& x, Index axis = -1) {
  detail::extent_of("diff", x, axis);
  const auto values = detail::reusable(std::forward<X>(x));
  auto after = detail::part_along(values, axis, range(1, none));
  auto before = detail::part_along(values, axis, range(0, -1));
  if constexpr (!detail::Typed<X>) {
    return &detail::element_of(values) == &detail::dtype_of<bool> ? after != before
                                                                  : after - before;
  } else if constexpr (std::same_as<typename decltype(after)::value_type, bool>) {
    return std::move(after) != std::move(before);
  } else {
    return std::move(after) - std::move(before);
  }
}

/// The same, `order` times over.
template <Operand X>
auto diff(const X& x, Index axis, Index order) {
  if (order < 0) detail::fail("diff: the order ", order, " is negative");
  const Index times = std::min(order, detail::extent_of("diff", x, axis));
  auto result = times == 0 ? detail::settled(x) : detail::settled(diff(x, axis));
  for (Index done = 1; done < times; ++done) result = detail::settled(diff(result, axis));
  return result;
}

/// The slope along an axis, from both neighbours and at the ends from one. `spacing` is the step
/// between samples, or a vector of their coordinates.
template <Operand X, OperandOrScalar Spacing>
auto gradient(X&& x, const Spacing& spacing, detail::Integer auto given_axis) {
  const Index axis = detail::to_index(given_axis);
  const Dims shape = x.shape();
  const Index extent = detail::extent_of("gradient", x, axis);
  if (extent < 2)
    detail::fail("gradient: axis ", axis, " of shape ", shape, " has fewer than two samples");
  const auto y = detail::as_type<detail::QuotientOf>(std::forward<X>(x));
  const auto part = [&](const auto& whole, auto start, auto stop) {
    return detail::part_along(whole, axis, range(start, stop));
  };
  if constexpr (Scalar<Spacing>) {
    return concatenate((part(y, 1, 2) - part(y, 0, 1)) / spacing,
                       (part(y, 2, none) - part(y, 0, -2)) * 0.5 / spacing,
                       (part(y, -1, none) - part(y, -2, -1)) / spacing, axis);
  } else {
    if (Dims(spacing.shape()) != Dims{extent})
      detail::fail("gradient: coordinates of shape ", spacing.shape(), " do not suit axis ", axis,
                   " of shape ", shape);
    Dims line = Dims::filled(shape.size(), 1);
    line[detail::checked_axis("gradient", axis, shape)] = extent - 1;
    const auto steps = detail::settled(detail::shaped<detail::rank_of<X>>(
        detail::cast_like(diff(detail::as_type<detail::QuotientOf>(detail::beside<X>(spacing))), y),
        line));
    const auto slopes = detail::settled(diff(y, axis) / steps);
    // The slope on each side counts as much as the other side is long.
    const auto before = part(steps, 0, -1), after = part(steps, 1, none);
    const auto inner =
        (part(slopes, 0, -1) * after + part(slopes, 1, none) * before) / (before + after);
    return detail::settled(concatenate(part(slopes, 0, 1), inner, part(slopes, -1, none), axis));
  }
}

/// Of a vector, its slope. Of a typed operand with more axes, a std::array of the slopes along
/// each.
template <Operand X, OperandOrScalar Spacing = double>
auto gradient(X&& x, const Spacing& spacing = 1.0) {
  if constexpr (detail::rank_of<X> > 1) {
    return [&]<std::size_t... Axes>(std::index_sequence<Axes...>) {
      return std::array{detail::settled(gradient(x, spacing, Axes))...};
    }(std::make_index_sequence<detail::rank_of<X>>{});
  } else {
    if (Dims(x.shape()).size() != 1) detail::fail("gradient: shape ", x.shape(), " needs an axis");
    return gradient(std::forward<X>(x), spacing, 0);
  }
}

/// A std::array of the slopes along each axis, with a spacing for each.
template <Operand X, OperandOrScalar First, OperandOrScalar Second, OperandOrScalar... Rest>
  requires(!detail::Integer<Second> || sizeof...(Rest) > 0)
auto gradient(const X& x, const First& first, const Second& second, const Rest&... rest) {
  detail::require_axes("gradient", x, 2 + sizeof...(Rest));
  Index axis = 0;
  return std::array{detail::settled(gradient(x, first, axis++)),
                    detail::settled(gradient(x, second, axis++)),
                    detail::settled(gradient(x, rest, axis++))...};
}

}  // namespace WEFT_ABI
}  // namespace weft
