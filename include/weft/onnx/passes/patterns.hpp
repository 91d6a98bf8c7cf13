#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <optional>
#include <string_view>
#include <utility>

#include <weft/onnx/operators/standardize.hpp>
#include <weft/onnx/passes/dataflow.hpp>
#include <weft/onnx/table.hpp>

#ifndef WEFT_PRECOMPILED
#include <weft/onnx/table_definitions.hpp>
#endif

namespace weft::detail::inline WEFT_ISA::onnx {

/// Finds the operations that older opsets spell out, and that weft has one kernel for. It replaces
/// only the last node of each; the others stay for as long as something else reads them.
class Patterns {
 public:
  explicit Patterns(Document& document) : flow_(document) {}

  void fuse_all() const {
    for (Node* const node : flow_.nodes) {
      if (node->outputs.size() != 1 || !is_plain(*node)) continue;
      if (node->is("Div")) fuse_standardization(*node);
      if (node->is("Mul") && !fuse_gelu(*node)) absorb_operand(*node, 1);
      if (node->is("Add")) absorb_operand(*node, 2);
      if (node->is("Sub")) fuse_log_softmax(*node);
    }
  }

 private:
  static constexpr std::string_view layer_norm_op = "spelled-out LayerNormalization";

  /// Two operands, which broadcast as in NumPy.
  static bool is_plain(const Node& node) {
    return node.inputs.size() == 2 && node.attributes.all.empty();
  }

  const Node* binary(Id id, std::string_view op) const {
    const Node* const node = flow_.producer(id, op);
    return node != nullptr && is_plain(*node) ? node : nullptr;
  }

  bool is_number(Id id, double expected) const {
    const std::optional<double> number = flow_.number(id);
    if (!number) return false;
    const double tolerance = flow_.constant(id)->dtype() == DType::float64 ? 1e-15 : 2e-7;
    return std::abs(*number - expected) <= tolerance * expected;
  }

  /// x, if `id` is `x op number`, or `number op x` where the order does not matter.
  Id beside(Id id, std::string_view op, double number) const {
    const Node* const node = binary(id, op);
    if (node == nullptr) return omitted;
    if (is_number(node->inputs[1], number)) return node->inputs[0];
    const bool commutes = op == "Add" || op == "Mul";
    return commutes && is_number(node->inputs[0], number) ? node->inputs[1] : omitted;
  }

  /// Whether `id` is 1 + erf(x / sqrt(2)).
  bool is_gate_of(Id id, Id x) const {
    const Node* const erf = flow_.producer(beside(id, "Add", 1), "Erf");
    return erf != nullptr && x != omitted &&
           (beside(erf->input(0), "Div", std::numbers::sqrt2) == x ||
            beside(erf->input(0), "Mul", std::numbers::sqrt2 / 2) == x);
  }

  /// The product of x, one half and that gate, grouped in any way.
  bool fuse_gelu(Node& product) const {
    for (const std::size_t side : {0U, 1U}) {
      const Node* const inner = binary(product.inputs[side], "Mul");
      if (inner == nullptr) continue;
      std::array factors{inner->inputs[0], inner->inputs[1], product.inputs[1 - side]};
      std::ranges::sort(factors);
      do {
        if (!is_number(factors[1], 0.5) || !is_gate_of(factors[2], factors[0])) continue;
        product.op = "Gelu";
        product.inputs = {factors[0]};
        product.import = standard_operators().entries.at("Gelu").import;
        return true;
      } while (std::next_permutation(factors.begin(), factors.end()));
    }
    return false;
  }

  struct Reduction {
    Id operand = omitted;
    Integers axes = {};
  };

  /// One over constant axes, which it keeps.
  Reduction reduction_at(Id id, std::string_view op) const {
    const Node* const node = flow_.producer(id, op);
    if (node == nullptr || !node->attributes.flag("keepdims", true)) return {};
    const Value* const listed = flow_.constant(node->input(1));
    Integers axes = listed != nullptr ? listed->integers() : node->attributes.integers("axes");
    return axes.empty() ? Reduction{} : Reduction{node->input(0), std::move(axes)};
  }

  /// x - log(sum(exp(x))) along one axis.
  void fuse_log_softmax(Node& difference) const {
    const Node* const log = flow_.producer(difference.inputs[1], "Log");
    const Reduction sum = log != nullptr ? reduction_at(log->input(0), "ReduceSum") : Reduction{};
    const Node* const exp = flow_.producer(sum.operand, "Exp");
    if (exp == nullptr || exp->input(0) != difference.inputs[0] || sum.axes.size() != 1) return;
    difference.op = "LogSoftmax";
    difference.opset = 13;  // From here on, its axis is a single one.
    difference.inputs.pop_back();
    difference.attributes.all = {{"axis", sum.axes[0]}};
    difference.import = standard_operators().entries.at("LogSoftmax").import;
  }

  /// x - mean(x).
  Reduction centred_at(Id id) const {
    const Node* const difference = binary(id, "Sub");
    if (difference == nullptr) return {};
    const Reduction mean = reduction_at(difference->inputs[1], "ReduceMean");
    return mean.operand == difference->inputs[0] ? mean : Reduction{};
  }

  Id squared_at(Id id) const {
    const Node* const product = binary(id, "Mul");
    const bool is_square = product != nullptr && product->inputs[0] == product->inputs[1];
    return is_square ? product->inputs[0] : beside(id, "Pow", 2);
  }

  /// centred / sqrt(mean(centred^2) + epsilon).
  void fuse_standardization(Node& quotient) const {
    const Reduction centred = centred_at(quotient.inputs[0]);
    const Node* const root = flow_.producer(quotient.inputs[1], "Sqrt");
    const Node* const sum = root != nullptr ? binary(root->input(0), "Add") : nullptr;
    if (centred.operand == omitted || sum == nullptr) return;
    for (const std::size_t side : {0U, 1U}) {
      const Reduction variance = reduction_at(sum->inputs[side], "ReduceMean");
      const Reduction deviation = centred_at(squared_at(variance.operand));
      const std::optional<double> epsilon = flow_.number(sum->inputs[1 - side]);
      if (!epsilon || deviation.operand != centred.operand || deviation.axes != centred.axes ||
          variance.axes != centred.axes) {
        continue;
      }
      quotient.op = layer_norm_op;
      quotient.inputs = {centred.operand};
      quotient.attributes.all = {{"axes", centred.axes}, {"epsilon", *epsilon}};
      quotient.import = import_layer_norm;
      return;
    }
  }

  /// Takes the gain, as input 1, or the bias, as input 2, into a standardization before the node.
  void absorb_operand(Node& node, std::size_t position) const {
    for (const std::size_t side : {0U, 1U}) {
      const Node* const norm = flow_.producer(node.inputs[side], layer_norm_op);
      if (norm == nullptr || norm->inputs.size() != position || flow_.uses(node.inputs[side]) != 1)
        continue;
      Node fused = *norm;
      fused.inputs.push_back(node.inputs[1 - side]);
      fused.outputs = node.outputs;
      node = std::move(fused);
      return;
    }
  }

  static Values import_layer_norm(const Call& call) {
    for (const Value& operand : call.inputs) check_same_type(call[0], operand);
    return {standardized(call[0], to_shape(call.attributes.integers("axes")),
                         call.attributes.real("epsilon"), call.has(1) ? call[1] : Value(),
                         call.has(2) ? call[2] : Value())};
  }

  Dataflow flow_;
};

}  // namespace weft::detail::inline WEFT_ISA::onnx
