#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/operand.hpp>
#include <weft/core/view.hpp>
#include <weft/interop/foreign_strides.hpp>
#include <weft/interop/xtensor_traits.hpp>

namespace weft {

namespace detail {

template <std::size_t N, StridedXtensor X>
auto view_xtensor(X& viewed) {
  // An adaptor of a const container declares a mutable data(), which does not compile.
  std::conditional_t<std::is_const_v<typename X::storage_type>, const X, X>& x = viewed;
  if (x.dimension() != N) {
    fail("view: the xtensor expression has rank ", x.dimension(), ", not ", N);
  }
  Shape<N> shape{};
  for (std::size_t axis = 0; axis != N; ++axis) shape[axis] = to_index(x.shape()[axis]);
  // The offset of an empty view may lie outside the memory.
  if (checked_count("view", shape) == 0) return weft::view(x.data(), shape);

  const Shape<N> strides =
      foreign_strides("view", shape, [&](std::size_t axis) { return x.strides()[axis]; });
  return weft::view(x.data() + x.data_offset(), shape, strides);
}

template <StridedXtensor X>
  requires HasStaticRank<X>
struct Adapter<X> {
  static auto view(X& x) { return view_xtensor<XtensorRank<X>::value>(x); }
  static auto view(const X& x) { return view_xtensor<XtensorRank<X>::value>(x); }
};

}  // namespace detail

// Both functions accept every xtensor expression and refuse with a sentence. A constraint would
// instead hand the call to xt::view, which argument-dependent lookup also finds.

/// A view of the memory behind an xtensor container, adaptor or strided view. It borrows as
/// std::span does, and throws if the rank is not N.
template <std::size_t N, detail::XtensorExpression X>
auto view(X&& x) {
  static_assert(detail::StridedXtensor<X>,
                "weft: view needs an xtensor expression that is strided memory of bools, integers "
                "or floats; evaluate it into a container first.");
  static_assert(detail::borrows_values<X>(),
                "weft: a view would outlive this temporary xtensor container; give it a name.");
  if constexpr (detail::HasStaticRank<X>) {
    static_assert(detail::XtensorRank<X>::value == N,
                  "weft: the N of view<N> is not the rank of this xtensor expression.");
  }
  return detail::view_xtensor<N>(x);
}

/// The same, with the rank taken from the type.
template <detail::XtensorExpression X>
auto view(X&& x) {
  static_assert(detail::HasStaticRank<X>,
                "weft: this xtensor type has no static rank; write view<N>(x).");
  return weft::view<detail::XtensorRank<X>::value>(std::forward<X>(x));
}

}  // namespace weft
