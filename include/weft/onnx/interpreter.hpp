#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <weft/onnx/document.hpp>
#include <weft/onnx/model.hpp>
#include <weft/onnx/shared_constants.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline std::vector<const ModelNode*> nodes_in(const Graph& graph) {
  std::vector<const ModelNode*> nodes;
  nodes.reserve(graph.nodes.size());
  for (const ModelNode& node : graph.nodes) nodes.push_back(&node);
  return nodes;
}

/// The user's graph must serve for any values. A call's is traced again with those that an importer
/// asks for.
enum class Purpose : unsigned char { any_values, one_call };

/// Turns a model's nodes into weft's, for inputs of one set of shapes.
class Interpreter {
 public:
  /// `constants` has one entry for each ValueId, and must outlive this.
  Interpreter(const Values& constants, SharedConstants& shared_constants,
              Purpose purpose = Purpose::any_values, OnnxGraphOptions options = {})
      : shared(shared_constants),
        constants_(constants),
        purpose_(purpose),
        options_(std::move(options)) {}

  Purpose purpose() const { return purpose_; }

  void set(ValueId id, OnnxValue value) { values_.insert_or_assign(id, std::move(value)); }
  const OnnxValue& operator[](ValueId id) const {
    const auto found = values_.find(id);
    return found != values_.end() ? found->second : constants_[id];
  }

  /// What the nodes read of others must have its value already. What they make is let go of after
  /// its last reader.
  Values run(std::span<const ModelNode* const> nodes, std::span<const ValueId> wanted) {
    count_work();
    std::vector<std::pair<const ModelNode*, ValueId>> ends = last_uses(nodes, wanted);
    for (const ModelNode* const node : nodes) {
      run(*node);
      for (; !ends.empty() && ends.back().first == node; ends.pop_back())
        values_.erase(ends.back().second);
    }
    Values results;
    for (const ValueId id : wanted) results.push_back((*this)[id]);
    return results;
  }

  Values run(const Graph& graph, const Values& arguments) {
    if (arguments.size() != graph.inputs.size())
      fail("its subgraph takes ", graph.inputs.size(), " inputs, not ", arguments.size());
    for (std::size_t k = 0; k < arguments.size(); ++k) set(graph.inputs[k], arguments[k]);
    return run(nodes_in(graph), graph.outputs);
  }

  /// Those that may still be read.
  Values live_values() const {
    Values values;
    for (const auto& [id, value] : values_) values.push_back(value);
    return values;
  }

  SharedConstants& shared;

 private:
  void run(const ModelNode& node);

  /// For each value that `nodes` make, the last of them to touch it; the latest first.
  static std::vector<std::pair<const ModelNode*, ValueId>> last_uses(
      std::span<const ModelNode* const> nodes, std::span<const ValueId> wanted) {
    std::unordered_set<ValueId> made;
    for (const ModelNode* const node : nodes)
      made.insert(node->outputs.begin(), node->outputs.end());
    for (const ValueId id : wanted) made.erase(id);
    std::vector<std::pair<const ModelNode*, ValueId>> ends;
    for (const ModelNode* const node : nodes | std::views::reverse) {
      for (const std::vector<ValueId>& ids : {node->outputs, reads_of(*node)}) {
        for (const ValueId id : ids) {
          if (made.erase(id) > 0) ends.emplace_back(node, id);
        }
      }
    }
    return ends;
  }

  /// Nested loops that are unrolled multiply.
  void count_work() {
    if (++work_ > std::size_t{1} << 19) unsupported("a model that unrolls to more than 2^19 nodes");
  }

  const Values& constants_;
  std::unordered_map<ValueId, OnnxValue> values_;
  std::size_t work_ = 0;
  Purpose purpose_;
  OnnxGraphOptions options_;
};

/// What an Importer is given: one node's attributes, and the values of its inputs.
class Call {
 public:
  Call(const ModelNode& called, Values given, Interpreter& interpreter)
      : node(called),
        attributes(called.attributes),
        inputs(std::move(given)),
        interpreter_(interpreter) {}

  bool has(std::size_t k) const { return k < inputs.size() && !inputs[k].is_absent(); }
  const OnnxValue& operator[](std::size_t k) const {
    if (!has(k)) fail("input ", k + 1, " is missing");
    return inputs[k];
  }
  /// Whether output `k` has a name. One that has none need not be built.
  bool wants(std::size_t k) const { return node.output(k) != omitted; }

  /// A list that moved from an attribute to input `k` in some opset. A missing one is empty.
  Integers integers(std::string_view attribute, std::size_t k) const {
    if (has(k) && attributes.has(attribute)) fail(attribute, " is both an attribute and an input");
    return has(k) ? inputs[k].integers() : attributes.integers(attribute);
  }

  /// For an operator that is about to read data, which may have taken most of the model to compute.
  /// What later nodes need of that work is kept.
  void compute_inputs() const { compute(inputs, interpreter_.live_values()); }

  /// Whether it may read the values of a small input only to find a faster way.
  bool may_specialize() const { return interpreter_.purpose() == Purpose::one_call; }

  /// A value that `make` builds from the inputs at `positions` alone. If those are constants, all
  /// plans share it. An operator may have one such value.
  OnnxValue shared(std::initializer_list<std::size_t> positions,
                   FunctionRef<OnnxValue()> make) const {
    Values operands;
    for (const std::size_t k : positions) operands.push_back(has(k) ? inputs[k] : OnnxValue());
    return interpreter_.shared.get(&node.attributes, operands, [&] { return Values{make()}; })[0];
  }

  Values run(const Graph& subgraph, const Values& arguments) const {
    return interpreter_.run(subgraph, arguments);
  }

  const ModelNode& node;
  const Attributes& attributes;
  Values inputs;

 private:
  Interpreter& interpreter_;
};

inline std::string describe(const ModelNode& node) {
  return node.name.empty() ? printable(node.op) : join(printable(node.op), " ", quote(node.name));
}

inline OnnxNode declaration_of(const Call& call, const OnnxValue& result, std::uint64_t start) {
  const auto is_quantized = [](const OnnxValue& input) {
    return input.is_tensor() && info(input.type()).is_integer() && info(input.type()).bits <= 8;
  };
  const TypeInfo& type = info(result.type());
  return {call.node.name.empty() ? call.node.op : call.node.name, start,
          type.is_floating() && type.bits == 16, std::ranges::any_of(call.inputs, is_quantized)};
}

inline void Interpreter::run(const ModelNode& node) {
  count_work();
  Values inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) inputs.push_back(id == omitted ? OnnxValue() : (*this)[id]);
  try {
    const Call call(node, std::move(inputs), *this);
    const auto import = [&] { return node.import(call); };
    const auto first_serial = graph::next_serial.load(std::memory_order_relaxed);
    Values outputs = is_pure(node) ? shared.get(&node, call.inputs, import) : import();
    if (options_.on_node && !outputs.empty())
      options_.on_node(declaration_of(call, outputs[0], first_serial));
    for (std::size_t k = 0; k < node.outputs.size(); ++k) {
      if (node.outputs[k] == omitted) continue;
      if (k >= outputs.size()) fail("it has no output ", k + 1);
      set(node.outputs[k], std::move(outputs[k]));
    }
  } catch (const ValuesNeeded& needed) {
    throw ValuesNeeded(join(describe(node), ": ", needed.what()), needed.parameters);
  } catch (const Error& error) {
    throw Error(join(describe(node), ": ", error.what()));
  }
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
