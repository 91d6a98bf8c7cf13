#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <weft/core/view.hpp>
#include <weft/ops/factory.hpp>
#include <weft/plan/schedule.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// On anything but a tensor or a view, the storage is the operand's values in row-major order.
struct AsStrided {
  static constexpr std::string_view name = "as_strided";
  static constexpr OpKind kind = OpKind::opaque;

  /// The new layout over a storage of `size` elements, which it must not leave.
  Layout within(Index size, Index own_offset) const {
    if (strides.size() != target.size())
      fail(name, ": strides ", strides, " do not suit shape ", target);
    const Layout layout{target, strides, offset.value_or(own_offset)};
    const Footprint reach = checked_footprint(name, layout);
    if (reach.begin != reach.end && (reach.begin < 0 || reach.end > size)) {
      fail(name, ": shape ", target, " with strides ", strides, " and offset ", layout.offset,
           reach.begin < 0 ? " starts before" : " ends past", " a storage of ", size, " elements");
    }
    return layout;
  }

  Dims shape(const Dims& input) const { return within(input.product(), 0).shape; }

  template <class T>
  Value plan(Schedule& schedule, IndexSpan /*shape*/, const Value& input) const {
    const Value whole = schedule.contiguous(input, name);
    Layout layout = within(input.size(), 0);
    layout.offset += whole.layout().offset;
    return schedule.restrided(whole, layout);
  }

  friend bool operator==(const AsStrided&, const AsStrided&) = default;

  Dims target;
  Dims strides;
  std::optional<Index> offset;
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// Any layout over the storage of `x`, checked against that storage's bounds. Strides and offset
/// count elements; the offset counts from the start of the storage and defaults to that of `x`.
template <Operand X, detail::IndexArray A = Shape<0>>
auto as_strided(X&& x, const A& shape, const detail::ListLike<A>& strides,
                std::optional<Index> offset = {}) {
  return detail::make<detail::FixedRank<detail::length_of<A>>>(
      detail::ops::AsStrided{detail::to_shape(shape), strides.values, offset}, std::forward<X>(x));
}
template <Operand X, std::size_t M>
auto as_strided(X&& x, const detail::Braces<M>& shape, const detail::FixedList<M>& strides,
                std::optional<Index> offset = {}) {
  return as_strided(std::forward<X>(x), detail::to_shape(shape), strides, offset);
}

}  // namespace WEFT_ABI
}  // namespace weft
