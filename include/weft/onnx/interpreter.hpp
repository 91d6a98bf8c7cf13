#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include <weft/onnx/document.hpp>
#include <weft/onnx/shared_constants.hpp>

namespace weft::detail::inline WEFT_ISA::onnx {

/// Turns a model's graphs into weft's, for inputs of one set of shapes.
class Interpreter {
 public:
  /// `values` has one entry for each Id.
  Interpreter(Values values, SharedConstants& constants)
      : shared(constants), values_(std::move(values)) {}

  /// The graph's inputs must have their values already.
  Values run(const Graph& graph) {
    count_work();
    for (const Node& node : graph.nodes) run(node, graph);
    Values results;
    for (const Id id : graph.outputs) results.push_back(values_[id]);
    return results;
  }

  Values run(const Graph& graph, const Values& arguments) {
    if (arguments.size() != graph.inputs.size())
      fail("its subgraph takes ", graph.inputs.size(), " inputs, not ", arguments.size());
    for (std::size_t k = 0; k < arguments.size(); ++k) values_[graph.inputs[k]] = arguments[k];
    return run(graph);
  }

  /// What `graph` still has to read after `node`, of the values that exist.
  Values read_after(const Node& node, const Graph& graph) const {
    Values values;
    for (const Id id : graph.outputs) values.push_back(values_[id]);
    for (const Node* later = &node + 1; later != graph.nodes.data() + graph.nodes.size(); ++later) {
      for (const Id id : reads_of(*later)) {
        if (values_[id].is_tensor()) values.push_back(values_[id]);
      }
    }
    for (const Id id : reads_of(node)) values.push_back(values_[id]);
    return values;
  }

  SharedConstants& shared;

 private:
  void run(const Node& node, const Graph& graph);

  /// Nested loops that are unrolled multiply.
  void count_work() {
    if (++work_ > std::size_t{1} << 19) unsupported("a model that unrolls to more than 2^19 nodes");
  }

  Values values_;
  std::size_t work_ = 0;
};

/// What an Importer is given: one node's attributes, and the values of its inputs.
class Call {
 public:
  Call(const Node& called, const Graph& around, Values given, Interpreter& interpreter)
      : node(called),
        attributes(called.attributes),
        inputs(std::move(given)),
        graph_(around),
        interpreter_(interpreter) {}

  bool has(std::size_t k) const { return k < inputs.size() && !inputs[k].is_absent(); }
  const Value& operator[](std::size_t k) const {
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
  void compute_inputs() const { compute(inputs, interpreter_.read_after(node, graph_)); }

  /// A value that `make` builds from the inputs at `positions` alone. If those are constants, all
  /// plans share it. An operator may have one such value.
  Value shared(std::initializer_list<std::size_t> positions, FunctionRef<Value()> make) const {
    Values operands;
    for (const std::size_t k : positions) operands.push_back(has(k) ? inputs[k] : Value());
    return interpreter_.shared.get(&node.attributes, operands, [&] { return Values{make()}; })[0];
  }

  Values run(const Graph& subgraph, const Values& arguments) const {
    return interpreter_.run(subgraph, arguments);
  }

  const Node& node;
  const Attributes& attributes;
  Values inputs;

 private:
  const Graph& graph_;
  Interpreter& interpreter_;
};

inline std::string describe(const Node& node) {
  return node.name.empty() ? printable(node.op) : join(printable(node.op), " ", quote(node.name));
}

inline void Interpreter::run(const Node& node, const Graph& graph) {
  count_work();
  Values inputs;
  for (const Id id : node.inputs) inputs.push_back(id == omitted ? Value() : values_[id]);
  try {
    const Call call(node, graph, std::move(inputs), *this);
    const auto import = [&] { return node.import(call); };
    // A subgraph reads more than the inputs, and a generator or a custom operator has state.
    const bool is_pure = node.domain.empty() && !node.generator && subgraphs_of(node).empty();
    Values outputs = is_pure ? shared.get(&node, call.inputs, import) : import();
    for (std::size_t k = 0; k < node.outputs.size(); ++k) {
      if (node.outputs[k] == omitted) continue;
      if (k >= outputs.size()) fail("it has no output ", k + 1);
      values_[node.outputs[k]] = std::move(outputs[k]);
    }
  } catch (const ValuesNeeded& needed) {
    throw ValuesNeeded(join(describe(node), ": ", needed.what()), needed.parameters);
  } catch (const Error& error) {
    throw Error(join(describe(node), ": ", error.what()));
  }
}

}  // namespace weft::detail::inline WEFT_ISA::onnx
