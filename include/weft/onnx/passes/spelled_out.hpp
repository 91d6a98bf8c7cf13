#pragma once

#include <weft/onnx/operators/standardize.hpp>
#include <weft/onnx/passes/outline.hpp>

// Rules for what older opsets spell out, and weft has one operation for. A builder gives the node
// that replaces the formula's last; the others stay for as long as something else reads them.
namespace weft::detail::inline WEFT_ABI::onnx::spelled {

struct Found : graph::GraphMatch {
  const Outline& at(auto name) const {
    return static_cast<const Outline&>(*graph::Handle::node((*this)[name])->op);
  }
  /// Those of a reduction. None unless they are constants, and kept.
  Integers axes(auto name) const {
    const ModelNode& node = *at(name).node;
    if (!node.attributes.flag("keepdims", true)) return {};
    const OnnxValue* const listed = flow.constant(node.input(1));
    return listed != nullptr ? listed->integers() : node.attributes.integers("axes");
  }
  const ValueUses& flow;
};

inline Values import_layer_norm(const Call& call) {
  for (const OnnxValue& operand : call.inputs) check_same_type(call[0], operand);
  return {standardized(call[0], to_shape(call.attributes.integers("axes")),
                       call.attributes.real("epsilon"), call.has(1) ? call[1] : OnnxValue(),
                       call.has(2) ? call[2] : OnnxValue())};
}

/// In opset 13, from which on an axis is a single one.
inline ModelNode node_on(ValueId input, const char* op, Attributes given = {},
                         Importer import = {}) {
  if (!import) import = standard_operators().entries.at(op).import;
  return {op, "", 13, "", {input}, {}, std::move(given), std::move(import)};
}

using patterns::applied, patterns::either, std::numbers::sqrt2;
constexpr auto plus(auto a, auto b) { return either(a + b, b + a); }
constexpr auto times(auto a, auto b) { return either(a * b, b * a); }

inline constexpr auto x = placeholder<0>;
inline constexpr auto y = placeholder<1>;
inline constexpr auto z = placeholder<2>;
inline constexpr auto outer = placeholder<3>;
inline constexpr auto epsilon = scalar_placeholder<4>;

inline constexpr auto gate = plus(1, erf(either(x / sqrt2, times(x, sqrt2 / 2))));
inline constexpr auto gelu =
    rule("gelu",
         either(times(times(x, gate), 0.5),
                either(times(times(x, 0.5), gate), times(x, times(gate, 0.5)))),
         [](const Found& found) { return node_on(found.at(x).id, "Gelu"); });

inline constexpr auto log_softmax = rule(
    "log_softmax", x - log(named(outer, applied<ops::Sum>(exp(x)))),
    [](const Found& found) { return found.axes(outer).size() == 1; },
    [](const Found& found) {
      return node_on(found.at(x).id, "LogSoftmax", {{{"axis", found.axes(outer)[0]}}});
    });

constexpr auto centred(auto mean) { return x - named(mean, applied<ops::Mean>(x)); }
inline constexpr auto squared = either(applied<ops::Pow>(centred(z), 2), centred(z) * centred(z));
inline constexpr auto standardization = rule(
    "standardization", centred(y) / sqrt(plus(named(outer, applied<ops::Mean>(squared)), epsilon)),
    [](const Found& found) {
      const Integers axes = found.axes(outer);
      return !axes.empty() && found.axes(y) == axes && found.axes(z) == axes;
    },
    [](const Found& found) {
      const Attributes given{{{"axes", found.axes(outer)}, {"epsilon", found[epsilon].value}}};
      return node_on(found.at(x).id, layer_norm_op, given, import_layer_norm);
    });

/// `z` becomes the gain or the bias of the normalization `outer`, unless something else reads that.
inline constexpr auto gain_or_bias = rule(
    "gain_or_bias",
    either(times(named(outer, applied<ops::LayerNorm>(x)), z),
           plus(named(outer, applied<ops::LayerNorm>(x, y)), z)),
    [](const Found& found) { return found.flow.uses(found.at(outer).id) == 1; },
    [](const Found& found) {
      ModelNode fused = *found.at(outer).node;
      fused.inputs.push_back(found.at(z).id);
      return fused;
    });

/// Replaces `node` if a formula ends there. `outlines` has those of the nodes before it.
inline void fuse_at(ModelNode& node, const ValueUses& flow, std::span<graph::NodePtr> outlines) {
  const graph::NodePtr root = outline_of(node, flow, outlines);
  const auto apply = [&](const auto& rule) {
    static const graph::PatternTable table = graph::lower_pattern(rule.pattern);
    Found found{{}, flow};
    if (!root || !found.match(table.data(), root, {}) || !rule.guard(found)) return false;
    const ModelNode last = std::exchange(node, rule.build(found));
    node.name = last.name;
    node.outputs = last.outputs;
    return true;
  };
  if (apply(gelu) || apply(log_softmax) || apply(standardization) || apply(gain_or_bias))
    outline_of(node, flow, outlines);
}

/// A formula must lie in one graph, or a subgraph would come to read what it does not capture.
inline void fuse(Document& document) {
  const ValueUses flow(document);
  std::vector<graph::NodePtr> outlines(document.constants.size());
  for_each_graph(document.main, [&](Graph& each) {
    for (ModelNode& node : each.nodes) fuse_at(node, flow, outlines);
    for (const ModelNode& node : each.nodes) {
      if (node.output(0) != omitted) outlines[node.output(0)] = nullptr;
    }
  });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::spelled
