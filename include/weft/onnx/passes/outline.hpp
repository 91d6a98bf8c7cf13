#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <numbers>
#include <ranges>
#include <string_view>

#include <weft/core/process_wide.hpp>
#include <weft/onnx/passes/dataflow.hpp>

// A model's values as graph nodes without shapes or kernels, which is all that a pattern reads. So
// rules run once for a model, and not for each of its plans.
namespace weft::detail::inline WEFT_ABI::onnx {

inline constexpr const char* layer_norm_op = "spelled-out LayerNormalization";

struct Outline : graph::Operator {
  Outline(ValueId value, const ModelNode* maker)
      : Operator(Kind::custom, ""), id(value), node(maker) {}
  ValueId id;
  const ModelNode* node;
};

/// A constant that is a rounding of one of the numbers that rules name counts as that number.
inline graph::NodePtr outline_of_leaf(ValueId id, const ValueUses& flow) {
  const auto op = std::make_shared<Outline>(id, nullptr);
  if (const std::optional<double> number = flow.number(id)) {
    op->kind = Outline::Kind::constant;
    op->number = number;
    const double tolerance = flow.constant(id)->dtype() == DType::float64 ? 1e-15 : 2e-7;
    for (const double exact : {0.5, 1.0, 2.0, std::numbers::sqrt2, std::numbers::sqrt2 / 2}) {
      if (std::abs(*number - exact) <= tolerance * exact) op->number = exact;
    }
  }
  return graph::make_node(op, {}, {}, {});
}

/// Null unless patterns know the operator. `known` has an entry for each ValueId, and gains this
/// one.
inline graph::NodePtr outline_of(const ModelNode& node, const ValueUses& flow,
                                 std::span<graph::NodePtr> known) {
  static const auto& operations = lasting<std::map<std::string_view, const void*>>(
      {{"Add", &type_key<ops::Add>},
       {"Sub", &type_key<ops::Subtract>},
       {"Mul", &type_key<ops::Multiply>},
       {"Div", &type_key<ops::Divide>},
       {"Pow", &type_key<ops::Pow>},
       {"Sqrt", &type_key<ops::Sqrt>},
       {"Exp", &type_key<ops::Exp>},
       {"Log", &type_key<ops::Log>},
       {"Erf", &type_key<ops::Erf>},
       {"ReduceSum", &type_key<ops::Sum>},
       {"ReduceMean", &type_key<ops::Mean>},
       {layer_norm_op, &type_key<ops::LayerNorm>}});
  // Before opset 7, an axis may say how operands broadcast.
  if (!operations.contains(node.op) || !node.domain.empty() || node.attributes.has("axis") ||
      node.outputs.size() != 1 || node.outputs[0] == omitted) {
    return nullptr;
  }
  std::vector<graph::NodePtr> inputs;
  for (const ValueId id : node.inputs | std::views::take(node.op.starts_with("Reduce") ? 1 : 3)) {
    if (id == omitted) return nullptr;
    inputs.push_back(known[id] ? known[id] : known[id] = outline_of_leaf(id, flow));
  }
  const auto op = std::make_shared<Outline>(node.outputs[0], &node);
  op->type = operations.at(node.op);
  return known[op->id] = graph::make_node(op, inputs, {}, {});
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
