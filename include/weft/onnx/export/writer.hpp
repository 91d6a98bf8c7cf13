#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/onnx/export/own_domains.hpp>
#include <weft/onnx/export/protos.hpp>
#include <weft/onnx/export/respeller.hpp>

namespace weft::detail::inline WEFT_ABI::onnx::saving {

inline constexpr Index saved_opset = 20;

/// Gives out the names of values, which must differ throughout a graph and its subgraphs.
struct Names {
  std::string fresh() {
    std::string name;
    do name = join("v", count++);
    while (reserved.contains(name));
    return name;
  }

  std::set<std::string> reserved = {};
  std::size_t count = 0;
};

/// What the graphs and functions of one file share.
struct Draft {
  ::onnx::ModelProto model;
  /// They are copied last, once it is known that they fit.
  std::vector<std::pair<std::string, NodePtr>> initializers;
  std::map<std::string, std::string> function_with_content;
  std::map<std::string_view, int> variants;
  std::set<std::string_view> domains;
  std::set<std::string> refusals;
};

/// Writes the nodes of one graph, subgraph or function.
class GraphWriter {
 public:
  GraphWriter(Draft& draft, Names& names, NodeList& nodes, Respeller::Target target)
      : draft_(draft), names_(names), nodes_(nodes), target_(target) {}

  /// Names a value that comes from outside.
  void bind(const NodePtr& node, const std::string& name) { written_[node] = name; }

  /// Writes what leads to the lowered `results`, and gives them these names.
  void write(const Nodes& results, const Texts& result_names) {
    const Nodes order = graph::inputs_first(results);
    for (const NodePtr& node : order) {
      if (node->is(Kind::output)) outputs_[node->inputs[0]][graph::output_index(*node)];
    }
    for (const NodePtr& node : order) {
      if (!written_.contains(node)) written_.emplace(node, add(node));
    }
    for (std::size_t k = 0; k < results.size(); ++k) {
      ::onnx::NodeProto& copy = *nodes_.Add() = node_proto("Identity");
      copy.add_input(written_.at(results[k]));
      copy.add_output(result_names[k]);
    }
  }

 private:
  std::string add(const NodePtr& node) {
    if (!node->op) return draft_.initializers.emplace_back(names_.fresh(), node).first;
    if (node->is<FileOperator>()) return add_operator(*node);
    if (node->is(Kind::output)) return outputs_.at(node->inputs[0]).at(graph::output_index(*node));
    if (node->is<graph::ScanBody>()) {
      add_scan(node);
    } else if (node->is(Kind::custom)) {
      add_custom(node);
    } else if (node->is(Kind::assignment)) {
      draft_.refusals.insert(join("a deferred ", node->op->name));
    } else if (node->is(Kind::parameter)) {
      draft_.refusals.insert("a traced value that is none of the inputs");
    } else {
      draft_.refusals.insert(join("operation ", printable(node->op->name),
                                  computes_on_complex(*node) ? ": ONNX has no complex arithmetic"
                                                             : ": ONNX has no operators for it"));
    }
    return {};
  }

  void add_inputs(::onnx::NodeProto& proto, std::span<const NodePtr> inputs) const {
    for (const NodePtr& input : inputs) proto.add_input(written_.at(input));
  }

  void set_domain(::onnx::NodeProto& proto, std::string_view domain) {
    proto.set_domain(std::string(domain));
    draft_.domains.insert(domain);
  }

  /// Equal applications are written once.
  std::string add_operator(const graph::Node& node) {
    const auto& op = static_cast<const FileOperator&>(*node.op);
    ::onnx::NodeProto proto = node_proto(op.name, op.list);
    if (op.definition) {
      set_domain(proto, own_domain);
      proto.set_op_type(function_for(op, *op.definition));
    }
    add_inputs(proto, node.inputs);
    std::string& name = with_content_[proto.SerializeAsString()];
    if (!name.empty()) return name;
    if (op.name == "TopK") proto.add_output(names_.fresh());
    proto.add_output(name = names_.fresh());
    nodes_.Add(std::move(proto));
    return name;
  }

  /// The name of a function that defines `op` for its operands.
  std::string function_for(const FileOperator& op, const Definition& definition) {
    ::onnx::FunctionProto function;
    function.set_domain(std::string(own_domain));
    function.set_name(std::string(op.name));
    import_opset(*function.add_opset_import(), "", saved_opset);
    for (const auto& [name, value] : op.list) function.add_attribute(name);
    Names local;
    GraphWriter body(draft_, local, *function.mutable_node(), Respeller::Target::definition);
    std::string signature;
    for (const Array& parameter : definition.parameters) {
      body.bind(graph::Handle::node(parameter), *function.add_input() = local.fresh());
      signature += name_of(parameter.dtype());
    }
    function.add_output("result");
    body.write(Respeller(body.target_).run(Nodes{graph::Handle::node(definition.result)}),
               {"result"});

    std::string& name = draft_.function_with_content[signature + function.SerializeAsString()];
    if (!name.empty()) return name;
    const int variant = ++draft_.variants[op.name];
    name = variant == 1 ? std::string(op.name) : join(op.name, variant_mark, variant);
    function.set_name(name);
    *draft_.model.add_functions() = std::move(function);
    return name;
  }

  void add_custom(const NodePtr& node) {
    const auto& op = static_cast<const graph::CustomBase&>(*node->op);
    SavedOperator saved;
    try {
      saved = op.saved();
      if (saved.name.empty()) fail("operator ", op.name, ": its saved form has no name");
    } catch (const Error& error) {
      draft_.refusals.insert(printable(error.what()));
    }
    const auto* const bytes = reinterpret_cast<const char*>(saved.parameters.data());
    ::onnx::NodeProto proto = node_proto(
        saved.name, {{"parameters", std::string(bytes, bytes + saved.parameters.size())},
                     {"after", static_cast<Index>(node->inputs.size() - op.input_count)}});
    set_domain(proto, custom_domain);
    add_inputs(proto, node->inputs);
    for (std::size_t k = 0; k < op.output_count(); ++k)
      proto.add_output(outputs_[node][k] = names_.fresh());
    nodes_.Add(std::move(proto));
  }

  /// What the body captures it reads from this graph, by name.
  void add_scan(const NodePtr& node) {
    const graph::ScanBody step = body_of(*node);
    const std::size_t own_inputs = step.carries + step.sequences;
    std::map<std::size_t, std::string>& outputs = outputs_[node];
    for (std::size_t k = 0; k < step.carries; ++k) outputs[k];

    // Scan counts its steps along a sequence, so it needs one.
    const std::size_t sequences = std::max<std::size_t>(step.sequences, 1);
    AttributeList attributes{{"num_scan_inputs", static_cast<Index>(sequences)}};
    if (step.reversed) attributes.emplace("scan_input_directions", Integers(sequences, 1));
    if (const std::size_t stacked = outputs.size() - step.carries; step.reversed && stacked > 0)
      attributes.emplace("scan_output_directions", Integers(stacked, 1));
    ::onnx::NodeProto proto = node_proto("Scan", attributes);
    add_inputs(proto, std::span(node->inputs).first(own_inputs));

    ::onnx::GraphProto& inner =
        *add_attribute(proto, "body", ::onnx::AttributeProto::GRAPH).mutable_g();
    inner.set_name("step");
    GraphWriter body(draft_, names_, *inner.mutable_node(), target_);
    for (std::size_t k = 0; k < step.parameters.size(); ++k) {
      const std::string name = k < own_inputs ? names_.fresh() : written_.at(node->inputs[k]);
      if (k < own_inputs) write_port(*inner.add_input(), name, *step.parameters[k]);
      body.bind(step.parameters[k], name);
    }
    if (step.sequences == 0) {
      const NodePtr counter =
          Respeller(target_).run(graph::nodes_of(Arrays{counting(step.steps)}))[0];
      proto.add_input(names_.fresh());
      write({counter}, {proto.input(proto.input_size() - 1)});
      write_port(*inner.add_input(), names_.fresh(), *graph::parameter(DType::int64, {}));
    }

    Nodes results;
    Texts result_names;
    for (auto& [k, name] : outputs) {
      proto.add_output(name = names_.fresh());
      write_port(*inner.add_output(), result_names.emplace_back(names_.fresh()),
                 *results.emplace_back(step.results[k]));
    }
    body.write(Respeller(target_).run(results), result_names);
    nodes_.Add(std::move(proto));
  }

  Draft& draft_;
  Names& names_;
  NodeList& nodes_;
  Respeller::Target target_;
  std::unordered_map<NodePtr, std::string> written_;
  std::unordered_map<std::string, std::string> with_content_;
  /// For each scan and custom operator, the names of the outputs that are read.
  std::unordered_map<NodePtr, std::map<std::size_t, std::string>> outputs_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
