#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <limits>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <string_view>

#include <weft/onnx/passes/dataflow.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// A file does not say which initializers were trained, but their uses tell of many that were not:
/// they are statistics, scales, tables or settings, or no gradient reaches them.
class Untrained {
 public:
  /// The document must not be simplified yet, beyond its Constant nodes.
  static std::set<std::string> names_in(Document& document) {
    const Untrained found(document);
    std::set<std::string> names;
    for (const auto& [name, id] : document.initializers) {
      if (found.fixed_.contains(id) || !found.reached_.contains(id)) names.insert(name);
    }
    return names;
  }

 private:
  explicit Untrained(Document& document) : flow_(document) {
    for (const ModelNode* const node : flow_.nodes) {
      follow_levels(*node);
      fix_by_position(*node);
      if (node->is("Add")) fix_rotary_tables(*node);
    }
    for_each_graph(document.main, [&](Graph& graph) {
      reached_.insert(graph.outputs.begin(), graph.outputs.end());
    });
    for (const ModelNode* const node : flow_.nodes | std::views::reverse) {
      if (fixed_.contains(node->output(0))) fix_sources(*node);
      pass_gradient(*node);
    }
  }

  static bool is_any(const ModelNode& node, std::initializer_list<std::string_view> ops) {
    return std::ranges::any_of(ops, [&](std::string_view op) { return node.is(op); });
  }
  /// Whether the node's result holds only values of its first input.
  static bool only_moves(const ModelNode& node) {
    return is_any(node, {"Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze",
                         "Unsqueeze", "Transpose", "Expand", "Tile", "Slice", "Gather"});
  }

  void fix(const ModelNode& node, std::initializer_list<std::size_t> positions) {
    for (const std::size_t k : positions) {
      if (node.input(k) != omitted) fixed_.insert(node.input(k));
    }
  }

  /// The steps that ONNX Runtime's operators were expanded to have those operators' names.
  void fix_by_position(const ModelNode& node) {
    if (node.is("BatchNormalization")) fix(node, {3, 4});
    if (is_any(node, {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLSTM"}))
      fix(node, {1, 2});
    if (is_any(node, {"MatMulNBits", "GatherBlockQuantized"})) fix(node, {2, 3});
    if (node.is("RotaryEmbedding") && node.inputs.size() > 2) fix(node, {1, 2});
    // A bound, a ratio or a filler, unless the model computes it.
    if (!is_any(node, {"Clip", "Dropout", "Pad", "Where"})) return;
    for (const std::size_t k : {1U, 2U}) {
      const OnnxValue* const setting = flow_.constant(node.input(k));
      if (setting != nullptr && setting->size() == 1) fix(node, {k});
    }
  }

  /// How many levels a value was made from, if it is quantized numbers or sums of their products.
  Index levels_in(ValueId id) const {
    if (const OnnxValue* const constant = flow_.constant(id)) {
      const TypeInfo& type = info(constant->type());
      return type.is_integer() && type.bits <= 8 ? constant->size() : 0;
    }
    const auto found = levels_.find(id);
    return found != levels_.end() ? found->second : 0;
  }

  /// Finds dequantizing that is spelled out: levels, perhaps less a zero point, times a scale.
  void follow_levels(const ModelNode& node) {
    constexpr Index of_sums = std::numeric_limits<Index>::max();
    const auto pass_on = [&](Index levels) {
      if (levels > 0 && node.output(0) != omitted) levels_[node.output(0)] = levels;
    };
    const Index first = levels_in(node.input(0));
    const OnnxValue* const second = flow_.constant(node.input(1));
    const bool adds_integers = node.is("Add") && second != nullptr && !is_floating(second->dtype());
    if (is_any(node, {"MatMulInteger", "ConvInteger"})) pass_on(of_sums);
    if (only_moves(node) || node.is("Sub") || adds_integers) pass_on(first);
    if (!is_any(node, {"Mul", "Sub"})) return;
    for (const std::size_t k : {0U, 1U}) {
      const Index levels = levels_in(node.input(1 - k));
      // Bytes that are no more than the values they meet are a mask.
      const OnnxValue* const other = flow_.constant(node.input(k));
      if (levels == of_sums || (other != nullptr && other->size() < levels)) fix(node, {k});
    }
  }

  /// The node that applies `op` to make `id`, perhaps in another shape.
  const ModelNode* maker(ValueId id, std::string_view op) const {
    for (const char* const view : {"Reshape", "Flatten", "Unsqueeze"}) {
      if (const ModelNode* const node = flow_.producer(id, view)) id = node->input(0);
    }
    return flow_.producer(id, op);
  }

  /// The x of which `id` is the halves swapped and one negated, or `omitted`.
  ValueId turned_source(ValueId id) const {
    const ModelNode* const join = maker(id, "Concat");
    const ModelNode* const negation = join != nullptr ? maker(join->input(0), "Neg") : nullptr;
    const ModelNode* const half =
        negation != nullptr ? flow_.producer(negation->input(0), "Slice") : nullptr;
    return half != nullptr ? half->input(0) : omitted;
  }

  /// Those of a rotary embedding that is spelled out: x * cosines + turned(x) * sines.
  void fix_rotary_tables(const ModelNode& sum) {
    for (const std::size_t side : {0U, 1U}) {
      const ModelNode* const plain = flow_.producer(sum.input(side), "Mul");
      const ModelNode* const turned = flow_.producer(sum.input(1 - side), "Mul");
      if (plain == nullptr || turned == nullptr) return;
      for (const std::size_t k : {0U, 1U}) {
        const ValueId x = turned_source(turned->input(k));
        if (x == omitted || (x != plain->input(0) && x != plain->input(1))) continue;
        fix(*turned, {1 - k});
        fix(*plain, {x == plain->input(0) ? 1U : 0U});
      }
    }
  }

  /// What a fixed value is prepared from is fixed too, as frequencies are for their cosines.
  void fix_sources(const ModelNode& node) {
    if (only_moves(node)) fix(node, {0});
    if (!is_any(node, {"Concat", "Mul", "Div", "MatMul", "Einsum", "Cos", "Sin"})) return;
    for (std::size_t k = 0; k < node.inputs.size(); ++k) fix(node, {k});
  }

  void pass_gradient(const ModelNode& node) {
    const bool is_flat = is_any(
        node, {"Shape", "Size", "Range", "Equal", "Less", "LessOrEqual", "Greater",
               "GreaterOrEqual", "ArgMax", "ArgMin", "Floor", "Ceil", "Round", "Sign", "OneHot",
               "NonMaxSuppression", "QuantizeLinear", "QLinearMatMul", "QLinearConv"});
    const auto is_reached = [&](ValueId id) { return id != omitted && reached_.contains(id); };
    if (is_flat || std::ranges::none_of(node.outputs, is_reached)) return;
    if (is_any(node, {"CastLike", "Resize", "Upsample", "RoiAlign"})) {
      reached_.insert(node.input(0));
    } else {
      reached_.insert(node.inputs.begin(), node.inputs.end());
    }
  }

  ValueUses flow_;
  std::map<ValueId, Index> levels_;
  std::set<ValueId> fixed_;
  std::set<ValueId> reached_;  // By the outputs' gradients.
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
