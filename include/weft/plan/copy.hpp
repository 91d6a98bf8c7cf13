#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include <weft/plan/loop.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class T>
Value value_of(const Strided<T>& array) {
  using Plain = std::remove_const_t<T>;
  return {&dtype_of<Plain>,
          nullptr,
          reinterpret_cast<std::byte*>(const_cast<Plain*>(array.data)),
          {array.shape, array.strides}};
}

[[gnu::noinline]] inline void copy_now(const Value& to, const Value& from) {
  std::array values{to, from};
  broadcast("copy", values[1].layout, to.shape());
  Loop({}, values).run({});
}

/// Copies with broadcasting between arrays that do not overlap.
template <class T>
void copy(const Strided<T>& to, const Strided<const T>& from) {
  copy_now(value_of(to), value_of(from));
}

/// The part of `array` that is `extent` long from `start` along one axis.
template <class T>
Strided<T> part_of(Strided<T> array, std::size_t axis, Index start, Index extent) {
  array.shape[axis] = extent;
  if (array.size() > 0) array.data += start * array.strides[axis];
  return array;
}

}  // namespace weft::detail::inline WEFT_ISA
