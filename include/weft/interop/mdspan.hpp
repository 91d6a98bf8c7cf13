#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include <weft/core/operand.hpp>
#include <weft/core/view.hpp>
#include <weft/interop/foreign_strides.hpp>

namespace weft {
namespace detail {

/// std::mdspan and its relatives, if their accessor hands out plain references to plain memory.
template <class M>
concept MdspanLike = requires(const M& m) {
  requires Element<std::remove_const_t<typename M::element_type>>;
  requires std::same_as<typename M::reference, typename M::element_type&>;
  requires std::same_as<std::remove_cvref_t<decltype(m.data_handle())>, typename M::element_type*>;
  typename std::integral_constant<std::size_t, M::rank()>;
  m.extent(0);
  m.mapping();
  { m.is_strided() } -> std::convertible_to<bool>;
};

/// Whether the accessor is its library's default, for which `access(p, i)` is `p[i]`.
template <class M>
inline constexpr bool has_default_accessor = false;

template <template <class...> class Mdspan, class T, class Extents, class Layout, class Accessor>
  requires std::same_as<typename Mdspan<T, Extents, Layout>::accessor_type, Accessor>
inline constexpr bool has_default_accessor<Mdspan<T, Extents, Layout, Accessor>> = true;

template <class M>
concept HasOwnAccessor =
    !has_default_accessor<M> &&
    (requires(const M& m) { m.accessor(); } || requires { typename M::accessor_type; });

/// Nothing but asking for every element can show that an accessor leads to strided memory.
template <MdspanLike M>
auto view_through_accessor(const M& m, const Shape<M::rank()>& shape) {
  using Position = Shape<M::rank()>;
  const auto address = [&](const Position& position) {
    const auto offset = static_cast<std::size_t>(std::apply(m.mapping(), position));
    if constexpr (requires { m.accessor(); }) {
      return &m.accessor().access(m.data_handle(), offset);
    } else {
      return &typename M::accessor_type{}.access(m.data_handle(), offset);
    }
  };
  auto* const first = address({});
  // As integers, since the elements need not lie in one array.
  const auto bytes_to = [&](const Position& position) {
    return static_cast<Index>(reinterpret_cast<std::uintptr_t>(address(position)) -
                              reinterpret_cast<std::uintptr_t>(first));
  };
  constexpr Index width = size_of<typename M::element_type>;
  const Position strides = foreign_strides("view", shape, [&](std::size_t axis) {
    Position next{};
    next[axis] = 1;
    return bytes_to(next) / width;
  });
  auto values = weft::view(first, shape, strides);

  Position position{};
  for (Index left = values.size(); left > 0; --left) {
    Index offset = 0;
    for (std::size_t axis = 0; axis != shape.size(); ++axis)
      offset += position[axis] * strides[axis];
    if (bytes_to(position) != offset * width)
      fail("view: the mdspan's accessor does not lead to strided memory; copy it into a Tensor");
    for (std::size_t axis = shape.size(); axis-- > 0 && ++position[axis] == shape[axis];)
      position[axis] = 0;
  }
  return values;
}

template <MdspanLike M>
struct Adapter<M> {
  static auto view(const M& m) {
    constexpr std::size_t rank = M::rank();
    if (!m.is_strided()) fail("view: the mdspan's layout is not strided");
    Shape<rank> shape{};
    Shape<rank> strides{};
    if constexpr (rank > 0) {
      for (std::size_t axis = 0; axis != rank; ++axis) shape[axis] = to_index(m.extent(axis));
      strides = foreign_strides("view", shape, [&](std::size_t axis) { return m.stride(axis); });
    }
    if constexpr (HasOwnAccessor<M>) {
      if (element_count(shape) > 0) return view_through_accessor(m, shape);
    }
    // A layout need not put the first element at the handle; a reversed one cannot.
    const Index offset =
        element_count(shape) == 0 ? 0 : to_index(std::apply(m.mapping(), Shape<rank>{}));
    return weft::view(m.data_handle() + offset, shape, strides);
  }
};

}  // namespace detail

/// A view of the same memory as an mdspan, in any strided layout.
template <detail::MdspanLike M>
auto view(const M& mdspan) {
  return detail::Adapter<M>::view(mdspan);
}

}  // namespace weft
