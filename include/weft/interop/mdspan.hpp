#pragma once

#include <concepts>
#include <cstddef>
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
