#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>

#include <weft/onnx/narrow/stored_width.hpp>
#include <weft/onnx/operators/standardize.hpp>
#include <weft/onnx/passes/dataflow.hpp>

// Work on a model's constants that is done once, so that all plans share the result. Each result
// takes the place of what it was made from.
namespace weft::detail::inline WEFT_ABI::onnx {

/// A 0-d tensor as a scalar, which loops keep in a register.
inline OnnxValue as_scalar(const OnnxValue& value) {
  if (value.rank() > 0 || graph::Handle::node(value.stored())->op) return value;
  return value.moved(
      visit(value.dtype(), [&]<class T>(T) { return Array(item<T>(value.stored())); }));
}

/// Turns Constant nodes into constants.
inline void hoist_constants(Document& document) {
  const auto hoisted = [&](const ModelNode& node) {
    if (!node.is("Constant") || node.outputs.size() != 1 || node.outputs[0] == omitted ||
        node.attributes.all.size() != 1 || !node.attributes.has("value")) {
      return false;
    }
    document.constants[node.outputs[0]] = as_scalar(node.attributes.tensor("value"));
    return true;
  };
  for_each_graph(document.main, [&](Graph& graph) { std::erase_if(graph.nodes, hoisted); });
}

/// Some exporters write every number as an initializer. An exponent of 2 is no weight, but a
/// square.
inline void fix_exponents(Document& document) {
  const ValueUses flow(document);
  std::set<ValueId> fixed;
  for (const ModelNode* const node : flow.nodes) {
    const ValueId id = node->input(1);
    if (!node->is("Pow") || (flow.number(id) != 2 && flow.number(id) != 3)) continue;
    document.constants[id] = as_scalar(document.constants[id]);
    fixed.insert(id);
  }
  std::erase_if(document.initializers,
                [&](const auto& entry) { return fixed.contains(entry.second); });
}

/// Applies `fuse`. A number that has become part of an operation is no weight either, even if other
/// nodes still read it: replacing it would reach only those.
inline void fix_absorbed_numbers(Document& document, void (&fuse)(Document&)) {
  remove_dead_code(document);
  const ValueUses before(document);
  fuse(document);
  remove_dead_code(document);
  const ValueUses after(document);
  std::erase_if(document.initializers, [&](const auto& entry) {
    return after.number(entry.second) && after.uses(entry.second) < before.uses(entry.second);
  });
}

/// The convolution that `norm` can be folded into, if there is one.
inline ModelNode* convolution_before(const ModelNode& norm, const ValueUses& flow) {
  if (!norm.is("BatchNormalization") || norm.outputs.size() != 1 || uses_batch_statistics(norm))
    return nullptr;
  ModelNode* const conv = flow.producer(norm.input(0), "Conv");
  if (conv == nullptr || flow.uses(norm.input(0)) != 1) return nullptr;
  const OnnxValue* const filters = flow.constant(conv->input(1));
  // These two are overwritten.
  if (filters == nullptr || flow.uses(conv->input(1)) != 1 || flow.uses(norm.input(2)) != 1)
    return nullptr;
  const TypeInfo& type = info(filters->type());
  if (filters->rank() < 3 || !type.is_floating() || type.is_widened()) return nullptr;

  const auto is_per_filter = [&](ValueId id) {
    const OnnxValue* const value = flow.constant(id);
    return value != nullptr && value->type() == type.type &&
           value->shape() == Dims{filters->shape()[0]};
  };
  const bool suits = norm.inputs.size() == 5 &&
                     std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), is_per_filter) &&
                     (conv->input(2) == omitted || is_per_filter(conv->input(2)));
  return suits ? conv : nullptr;
}

/// Scales the filters, and puts the new bias in the place of the normalization's.
inline void fold_batch_norms(Document& document) {
  const ValueUses flow(document);
  std::map<ValueId, std::string> names;
  for (const auto& [name, id] : document.initializers) names.emplace(id, name);
  for (ModelNode* const norm : flow.nodes) {
    const ModelNode* const conv = convolution_before(*norm, flow);
    if (conv == nullptr) continue;
    const auto operand = [&](std::size_t k) { return flow.constant(norm->inputs[k])->array(); };
    const Array scale = operand(1) / sqrt(operand(4) + norm->attributes.real("epsilon", 1e-5F));
    const OnnxValue* const bias = flow.constant(conv->input(2));
    const Array centre = bias != nullptr ? operand(3) - bias->array() : operand(3);

    OnnxValue& filters = *flow.constant(conv->inputs[1]);
    const Dims order = filter_order(filters.rank());
    if (document.source->absent_file.empty())
      filters = OnnxValue(eval(filters.in_order(order) * scale), filters.type(), order);
    *flow.constant(norm->inputs[2]) = OnnxValue(eval(operand(2) - centre * scale));
    if (const FoldedNorm fold{names[conv->inputs[1]], names[norm->inputs[2]]};
        !fold.filters.empty() || !fold.bias.empty()) {
      document.source->folded_norms.push_back(fold);
    }

    ModelNode merged = *conv;
    merged.inputs = {conv->inputs[0], conv->inputs[1], norm->inputs[2]};
    merged.outputs = norm->outputs;
    *norm = std::move(merged);
  }
}

/// Stores filters in the order that conv2d reads.
inline void reorder_filters(Document& document) {
  const ValueUses flow(document);
  for (const ModelNode* const node : flow.nodes) {
    if ((!node->is("Conv") && !node->is("ConvTranspose")) || node->input(1) == omitted) continue;
    const ModelNode* const widener = flow.producer(node->inputs[1], "Cast");
    const ValueId id = widener != nullptr ? widener->input(0) : node->inputs[1];
    if (id == omitted) continue;
    OnnxValue& filters = document.constants[id];
    if (!filters.is_tensor() || filters.rank() < 3 || filters.is_reordered()) continue;
    filters = rearranged(filters, filter_order(filters.rank()));
  }
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
