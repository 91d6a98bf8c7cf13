#pragma once

#include <cstddef>

#include <weft/graph/array.hpp>
#include <weft/ops/views.hpp>

namespace weft::inline WEFT_ABI {

/// What an operation's `gradient` is given. It returns what flows to operand `wrt`, which is then
/// summed over any axes that the operand was broadcast along, and cast to the operand's type.
struct Backward {
  Array grad;  // Of the result.
  Array result;
  const Arrays& inputs;
  std::size_t wrt;
  Index values_before = 0;  // In the operands before `wrt`.

  const Array& x() const { return inputs[0]; }
  Dims shape() const { return inputs[wrt].shape(); }

  /// `value` reshaped, if it has another shape.
  template <detail::AnyArray A>
  static Array as(const A& value, const Dims& shape) {
    return value.shape() == shape ? value : reshape(value, shape);
  }
};

}  // namespace weft::inline WEFT_ABI
