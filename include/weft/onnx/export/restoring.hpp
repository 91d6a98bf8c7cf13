#pragma once

#include <cstddef>
#include <utility>

#include <weft/onnx/export/spellings/custom.hpp>
#include <weft/onnx/export/standard.hpp>

// Applying an operation that was read from a file. Those that only the library makes trust their
// attributes to suit their operands, so here that is checked first.
namespace weft::detail::inline WEFT_ISA::onnx::saving {

inline void expect_shape(const Array& operand, const Dims& shape) {
  if (operand.shape() != shape)
    fail("its attributes call for an operand of shape ", shape, ", not ", operand.shape());
}

inline const Dims& checked(const Dims& shape) {
  checked_count("shape", shape);
  return shape;
}

inline void check_inside(const Layout& part, const Array& whole) {
  ops::AsStrided{part.shape, part.strides, part.offset}.within(whole.size(), 0);
}

/// A public operation checks its own operands.
template <class Op>
void check(const Op& /*op*/, const Arrays& /*x*/) {}

inline void check(const ops::IsLastUse& op, const Arrays& /*x*/) { checked({op.extent}); }
inline void check(const ops::ReadPart& op, const Arrays& x) { check_inside(op.part, x[0]); }
template <bool Adds>
void check(const ops::UpdatePart<Adds>& op, const Arrays& x) {
  check_inside(op.part, x[0]);
  if (!Adds && overlaps_itself(op.part)) fail("the part that it sets overlaps itself");
}
inline void check(const ops::AddAlongAxis<ops::TakeAlongAxis>& op, const Arrays& x) {
  expect_shape(x[0], ops::TakeAlongAxis{{op.axis}}.shape(checked(op.source), x[1].shape()));
}
inline void check(const ops::Col2im<ops::Im2col>& op, const Arrays& x) {
  expect_shape(x[0], op.forward.shape(checked(op.images)));
}
inline void check(const ops::AveragePoolGradient<ops::Pool<true>>& op, const Arrays& x) {
  expect_shape(x[0], op.forward.shape(checked(op.images)));
}
inline void check(const ops::ConvGradient<ops::Conv2d, 0>& op, const Arrays& x) {
  expect_shape(x[0], op.forward.shape(checked(op.own_shape), x[1].shape()));
}
inline void check(const ops::ConvGradient<ops::Conv2d, 1>& op, const Arrays& x) {
  expect_shape(x[1], op.forward.shape(x[0].shape(), checked(op.own_shape)));
}
template <bool Back>
void check(const ops::MaxPoolRoute<Back>& op, const Arrays& x) {
  const Dims pooled = ops::Pool<false>{op.taps, op.options}.shape(x[0].shape());
  expect_shape(x[1], Back ? pooled : x[0].shape());
}

template <class Op, std::size_t... Is>
Array restored(const Op& op, const Arrays& x, std::index_sequence<Is...> /*operands*/) {
  check(op, x);
  return make(op, x[Is]...);
}

/// The storage is the operand's values, whatever they may be a view of.
inline Array restored(const ops::AsStrided& op, const Arrays& x, std::index_sequence<0> /*one*/) {
  return make(op, reshape(x[0], {x[0].size()}));
}

inline Array restored(const OutputOf<CheckRange>& op, const Arrays& x,
                      std::index_sequence<0> /*one*/) {
  if (!info(element_type(static_cast<Index>(op.custom.type))).is_integer())
    fail("its type is no integer type");
  return apply_custom(op.custom, x)[0];
}

inline Array restored(const OutputOf<graph::StackPointers>& op, const Arrays& x,
                      std::index_sequence<0> /*one*/) {
  if (op.output != 0 && op.output != 1) fail("side ", op.output, " is neither 0 nor 1");
  return apply_custom(op.custom, x)[static_cast<std::size_t>(op.output)];
}

}  // namespace weft::detail::inline WEFT_ISA::onnx::saving
