#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include <weft/onnx/table.hpp>

// Operators that make a tensor from little or nothing.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Those with a tensor never come here, since loading turns them into constants.
inline OnnxValue import_constant(const Call& call) {
  const Attributes& given = call.attributes;
  if (given.all.size() != 1) fail("it needs exactly one attribute");
  if (given.has("value_int")) return OnnxValue(Array(given.integer("value_int")));
  if (given.has("value_float"))
    return OnnxValue(Array(static_cast<float>(given.real("value_float"))));
  if (given.has("value_ints")) return OnnxValue(array_of(given.integers("value_ints")));
  if (given.has("value_floats"))
    return OnnxValue(cast<float>(array_of(given.reals("value_floats"))));
  return given.tensor("value");
}

inline OnnxValue import_constant_of_shape(const Call& call) {
  const OnnxValue fill =
      call.attributes.has("value") ? call.attributes.tensor("value") : OnnxValue(Array(0.0F));
  return fill.moved(broadcast_to(fill.scalar(), call[0].dims()));
}

inline Index range_length(const Call& call) {
  if (is_floating(call[0].dtype())) {
    const double steps = (call[1].real() - call[0].real()) / call[2].real();
    if (!std::isfinite(steps)) fail("its number of elements is not finite");
    return convert<Index>(std::max(std::ceil(steps), 0.0));
  }
  const Index step = call[2].integer();
  Index distance = 0;
  if (step == 0) fail("its delta is zero");
  if (__builtin_sub_overflow(call[1].integer(), call[0].integer(), &distance))
    unsupported("a range over more than 2^63");
  if (distance == 0 || (distance < 0) != (step < 0)) return 0;
  return std::min((distance < 0 ? distance + 1 : distance - 1) / step, max_elements) + 1;
}

inline OnnxValue import_range(const Call& call) {
  for (const OnnxValue& operand : call.inputs) check_same_type(call[0], operand);
  const Array steps = positions(range_length(call));
  return call[0].computed(call[0].scalar() + steps * call[2].scalar());
}

inline OnnxValue import_eye_like(const Call& call) {
  const Dims shape = call[0].shape();
  if (shape.size() != 2) fail("shape ", shape, " is no matrix");
  const ElementType type =
      element_type(call.attributes.integer("dtype", static_cast<Index>(call[0].type())));
  const Array is_one =
      positions(shape[1]) - positions(shape[0], 1) == call.attributes.integer("k", 0);
  return {narrowed(is_one, type), type};
}

inline OnnxValue import_one_hot(const Call& call) {
  const auto depth = convert<Index>(call[1].real());
  Array given = cast<std::int64_t>(call[0].array());
  if (is_floating(call[0].dtype())) given = where(isnan(call[0].array()), depth, given);
  const Array labels = call.node.opset < 11 ? given : where(given < 0, given + depth, given);
  const Array values = call[2].array();
  if (values.shape() != Dims{2}) fail("it needs two values, not shape ", values.shape());
  const Array column = expand_dims(labels, call.attributes.integer("axis", -1));
  const std::size_t axis =
      checked_axis("axis", call.attributes.integer("axis", -1), column.shape());
  const Array is_hot = column == positions(depth, column.rank() - 1 - axis);
  return call[2].moved(where(is_hot, pick(values, 0, 1), pick(values, 0, 0)));
}

/// a - b cos(t) + c cos(2 t), where t goes once around over the window.
inline OnnxValue cosine_window(const Call& call, double a, double b, double c) {
  const Index size = call[0].integer();
  const auto period = static_cast<double>(size) - (call.attributes.flag("periodic", true) ? 0 : 1);
  const Array angle = 2 * std::numbers::pi / period * positions(size);
  const ElementType type = element_type(call.attributes.integer("output_datatype", 1));
  return {narrowed(a - b * cos(angle) + c * cos(2 * angle), type), type};
}

inline OnnxValue import_hamming_window(const Call& call) {
  const bool is_exact = call.node.opset < 29;
  return cosine_window(call, call.attributes.real("alpha", is_exact ? 25.0 / 46 : 0.54F),
                       call.attributes.real("beta", is_exact ? 21.0 / 46 : 0.46F), 0);
}

WEFT_COMPILED void add_creation(Table& table) {
  table.add("Constant", 0, "value value_float value_floats value_int value_ints", import_constant);
  table.add("ConstantOfShape", 1, "value", import_constant_of_shape);
  table.add("Range", 3, "stash_type", import_range);
  table.add("EyeLike", 1, "dtype k", import_eye_like);
  table.add("OneHot", 3, "axis", import_one_hot);
  table.add("HannWindow", 1, "output_datatype periodic",
            [](const Call& call) { return cosine_window(call, 0.5, 0.5, 0); });
  table.add("BlackmanWindow", 1, "output_datatype periodic",
            [](const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); });
  table.add("HammingWindow", 1, "alpha beta output_datatype periodic", import_hamming_window);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
