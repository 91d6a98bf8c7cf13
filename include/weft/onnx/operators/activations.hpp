#pragma once

#include <cstddef>
#include <numbers>

#include <weft/onnx/operators/activation_formulas.hpp>
#include <weft/onnx/operators/elementwise.hpp>
#include <weft/onnx/operators/log_probabilities.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline Array gelu_as_asked(const Array& x, const Attributes& attributes) {
  if (attributes.choice("approximate", {"none", "tanh"}) == "none") return gelu(x);
  // (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel.
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(scale * (x + 0.044715 * square(x) * x));
}

inline Array swish(const Array& x, const Attributes& attributes) {
  return x * sigmoid(attributes.real("alpha", 1) * x);
}

/// An activation of the first operand, times the second.
inline Importer gated(Array (*activation)(const Array&, const Attributes&)) {
  return [activation](const Call& call) {
    check_same_type(call[0], call[1]);
    if (call[0].shape() != call[1].shape())
      fail("shapes ", call[0].shape(), " and ", call[1].shape(), " differ");
    const Array gate = activation(call[0].stored(), call.attributes);
    return Values{call[0].computed_in_order(gate * call[1].in_order(call[0].order()))};
  };
}

inline OnnxValue import_prelu(const Call& call) {
  check_same_type(call[0], call[1]);
  OnnxValue slope = call[1];
  if (call.node.opset < 7 && slope.rank() == 1 && call[0].rank() > 1)
    slope = slope.moved(placed_at(slope.array(), 1, call[0].rank()));  // One for each channel.
  const Aligned operands({call[0], slope});
  const Array& x = operands[0];
  return operands.result(where(x < 0, operands[1] * x, x), call[0].type());
}

/// Before opset 13 these work on all the axes from `axis` on, as if they were one.
inline Importer along_axis(Array (*function)(const Array&, Index)) {
  return [function](const Call& call) {
    const OnnxValue& x = call[0];
    const Index given = call.attributes.integer("axis", call.node.opset < 13 ? 1 : -1);
    const std::size_t axis = x.axis(given);
    if (call.node.opset >= 13 || axis + 1 == x.rank())
      return Values{x.computed_in_order(function(x.stored(), x.stored_axis(given)))};
    return Values{x.computed(reshape(function(as_matrix(x.array(), axis), 1), x.shape()))};
  };
}

inline Array hardmax(const Array& x, Index axis) {
  if (x.size() == 0) return x;
  const std::size_t trailing = x.rank() - 1 - checked_axis("axis", axis, x.shape());
  return argmax(x, axis, keepdims) == positions(extent_along(x, axis), trailing);
}

WEFT_COMPILED void add_activations(Table& table) {
  using In = const Array&;
  using With = const Attributes&;
  table.add("Relu", 1, "", unary([](In x) { return relu(x); }));
  table.add("Sigmoid", 1, "", unary([](In x) { return sigmoid(x); }));
  table.add("Softplus", 1, "", unary(softplus));
  table.add("Softsign", 1, "", unary(softsign));
  table.add("Mish", 1, "", unary([](In x) { return x * tanh(softplus(x)); }));
  table.add("HardSwish", 1, "", unary([](In x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }));
  table.add("Gelu", 1, "approximate", unary(gelu_as_asked));
  table.add("Swish", 1, "alpha", unary(swish));
  table.add("GeGLU", 2, "approximate", gated(gelu_as_asked));
  table.add("SwiGLU", 2, "alpha", gated(swish));
  table.add("PRelu", 2, "", import_prelu);
  table.add("LeakyRelu", 1, "alpha",
            unary([](In x, With given) { return leaky_relu(x, given.real("alpha", 0.01F)); }));
  table.add("Elu", 1, "alpha",
            unary([](In x, With given) { return elu(x, given.real("alpha", 1)); }));
  table.add("ThresholdedRelu", 1, "alpha",
            unary([](In x, With given) { return thresholded_relu(x, given.real("alpha", 1)); }));
  table.add("Selu", 1, "alpha gamma", unary([](In x, With given) {
              return given.real("gamma", 1.0507009873554805F) *
                     elu(x, given.real("alpha", 1.6732632423543772F));
            }));
  table.add("Celu", 1, "alpha", unary([](In x, With given) {
              const double alpha = given.real("alpha", 1);
              return where(x < 0, alpha * expm1(minimum(x, 0) / alpha), x);
            }));
  table.add("HardSigmoid", 1, "alpha beta", unary([](In x, With given) {
              return hard_sigmoid(x, given.real("alpha", 0.2F), given.real("beta", 0.5));
            }));
  table.add("Shrink", 1, "bias lambd", unary([](In x, With given) {
              const Array bias = number_beside(x, given.real("bias", 0));
              const double bound = given.real("lambd", 0.5);
              return where(x < number_beside(x, -bound), x + bias,
                           where(x > number_beside(x, bound), x - bias, 0));
            }));
  table.add("Softmax", 1, "axis",
            along_axis([](In x, Index axis) { return weft::softmax(x, axis); }));
  table.add("LogSoftmax", 1, "axis", along_axis(log_probabilities));
  table.add("Hardmax", 1, "axis", along_axis(hardmax));
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
