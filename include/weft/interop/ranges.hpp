#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include <weft/core/fixed.hpp>
#include <weft/core/view.hpp>
#include <weft/interop/eigen.hpp>
#include <weft/interop/xtensor_traits.hpp>
#include <weft/io/kept_alive.hpp>

// A range never becomes an operand by itself, since a vector of integers may as well be a shape or
// a list of axes.
namespace weft {
namespace detail {

/// std::vector, std::span, std::array and the like, but nothing that has a shape of its own.
template <class R>
concept FlatRange = !Operand<R> && !XtensorExpression<R> && !EigenExpression<R> &&
                    std::is_class_v<std::remove_cvref_t<R>> && std::ranges::contiguous_range<R> &&
                    std::ranges::sized_range<R> && Element<std::ranges::range_value_t<R>>;

template <FlatRange R, std::size_t N>
auto view_range(R&& range, const Shape<N>& shape) {
  if constexpr (std::ranges::borrowed_range<R>) {
    if (checked_count("view", shape) != std::ranges::ssize(range)) {
      fail("view: ", std::ranges::size(range), " elements cannot have shape ", shape);
    }
    return weft::view(std::ranges::data(range), shape);
  } else {
    const auto owner = std::make_shared<R>(std::forward<R>(range));
    return kept_alive(view_range(*owner, shape), owner);
  }
}

}  // namespace detail

/// A view of a contiguous range. A temporary container is moved into the view, which keeps it.
template <detail::FlatRange R>
auto view(R&& range) {
  const Shape<1> shape{std::ranges::ssize(range)};
  return detail::view_range(std::forward<R>(range), shape);
}

/// A view of a named range of Fixed values, such as a std::vector of points, with one more axis.
// Contiguity comes last: asking it of some xtensors is an error.
template <std::ranges::borrowed_range R>
  requires detail::is_fixed<std::ranges::range_value_t<R>> && std::ranges::contiguous_range<R>
auto view(R&& range) {
  using Entry = std::ranges::range_value_t<R>;
  Dims shape = Entry::shape();
  shape.insert(0, std::ranges::ssize(range));
  return view(std::ranges::empty(range) ? nullptr : std::ranges::data(range)->data(),
              detail::to_shape<Entry::rank + 1>(shape));
}

/// A flat range in row-major order. Throws unless the shape has as many elements as the range.
template <detail::FlatRange R, detail::IndexArray A = Shape<0>>
auto view(R&& range, const A& shape) {
  return detail::view_range(std::forward<R>(range), detail::to_shape(shape));
}

template <detail::FlatRange R, std::size_t N>
auto view(R&& range, const detail::Braces<N>& shape) {
  return detail::view_range(std::forward<R>(range), detail::to_shape(shape));
}

}  // namespace weft
