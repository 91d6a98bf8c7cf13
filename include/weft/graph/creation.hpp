#pragma once

#include <array>
#include <vector>

#include <weft/graph/factory.hpp>
#include <weft/ops/creation.hpp>

// Making and converting Arrays whose element type is a run-time value.
namespace weft::inline WEFT_ABI {

inline Array cast(const Array& x, DType dtype) {
  return detail::graph::built_from(std::array{detail::graph::variable_address(x)},
                                   detail::graph::cast_node(detail::graph::operand_node(x), dtype));
}

/// It is lazy, and takes no memory where a loop can read the scalar itself.
template <Scalar S>
Array full(const Dims& shape, S value, DType dtype) {
  const detail::graph::Argument scalar(value);
  if (detail::Inexact<S> && scalar.category() > detail::category(dtype)) {
    detail::fail("full: storing ", detail::Complex<S> ? "a complex number" : "a float", " in ",
                 name_of(dtype), " needs an explicit cast");
  }
  return broadcast_to(detail::graph::Handle::array(scalar.as(dtype, "full")), shape);
}

template <detail::Integer I, Scalar S>
Array full(const std::vector<I>& shape, S value, DType dtype) {
  return full(detail::to_shape(shape), value, dtype);
}

template <detail::AnyArray A, Scalar S>
Array full_like(const A& x, S value) {
  return full(x.shape(), value, x.dtype());
}
template <detail::AnyArray A>
Array zeros_like(const A& x) {
  return full_like(x, false);
}
template <detail::AnyArray A>
Array empty_like(const A& x) {
  return zeros_like(x);
}

template <detail::AnyArray A>
Array ones_like(const A& x) {
  return full_like(x, true);
}

}  // namespace weft::inline WEFT_ABI
