#pragma once

#include <cstddef>
#include <span>

#include <weft/core/dims.hpp>
#include <weft/core/index.hpp>

namespace weft {

/// What a kernel sees of a tensor: unowned memory of run-time rank. Strides count elements.
template <class T>
struct Strided {
  T* data = nullptr;
  Dims shape;
  Dims strides;

  std::size_t rank() const { return shape.size(); }
  Index size() const { return shape.product(); }
};

namespace detail {

/// The values of an operand that is row-major.
template <class T>
std::span<T> span_of(const Strided<T>& values) {
  return {values.data, static_cast<std::size_t>(values.size())};
}

}  // namespace detail
}  // namespace weft
