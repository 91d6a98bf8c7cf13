#pragma once

#include <onnx/onnx_pb.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include <weft/onnx/contrib/expansion.hpp>
#include <weft/onnx/export/own_domains.hpp>
#include <weft/onnx/reading/absent_weights.hpp>
#include <weft/onnx/reading/external_data.hpp>
#include <weft/onnx/reading/order.hpp>
#include <weft/onnx/reading/scope.hpp>
#include <weft/onnx/reading/tensors.hpp>
#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Turns protobuf's graphs into ours. It inlines functions, and empties each tensor that it has
/// read, so that weights are not held twice.
class GraphReader {
 public:
  GraphReader(::onnx::ModelProto& model, std::optional<std::filesystem::path> path,
              const std::vector<std::optional<FilePart>>& raw_data, bool allows_absent_weights)
      : path_(std::move(path)), allows_absent_weights_(allows_absent_weights) {
    for (std::size_t k = 0; k < raw_data.size(); ++k)
      raw_data_.emplace(&model.graph().initializer(static_cast<int>(k)), raw_data[k]);
    for (::onnx::FunctionProto& function : *model.mutable_functions()) {
      Function entry{function, default_attributes(function)};
      if (!functions_.emplace(function_key(function), std::move(entry)).second)
        fail("function ", quote(function.name()), " is defined more than once");
    }
  }

  /// `scope` starts empty, and ends with the graph's names.
  Graph read(::onnx::GraphProto& proto, Scope& scope) {
    const ValueId first = constants.size();
    Graph graph;
    if (proto.sparse_initializer_size() > 0) missing.insert("sparse initializers");
    for (const auto& sparse : proto.sparse_initializer()) define(sparse.values().name(), scope);
    for (::onnx::TensorProto& initializer : *proto.mutable_initializer()) {
      const ValueId id = define(initializer.name(), scope);
      constants[id] = tensor(initializer);
    }
    std::unordered_set<std::string> listed;
    for (const ::onnx::ValueInfoProto& input : proto.input()) {
      if (!listed.insert(input.name()).second) fail("input ", quote(input.name()), " is repeated");
      if (!scope.ids.contains(input.name())) graph.inputs.push_back(define(input.name(), scope));
    }
    add_nodes(*proto.mutable_node(), scope, {}, graph);
    for (const ::onnx::ValueInfoProto& output : proto.output()) {
      if (output.name().empty()) fail("an output has no name");
      graph.outputs.push_back(scope.find(output.name()));
      if (graph.outputs.back() == omitted)
        fail("output ", quote(output.name()), " is an input that a function's call leaves out");
    }
    sort_nodes(graph.nodes);
    graph.captures = captures_of(graph, first);
    return graph;
  }

  Values constants;
  /// What the model uses and weft lacks. Reading goes on, so that all of it can be reported.
  std::set<std::string> missing;
  Stamps external_files;
  std::string absent_file;

 private:
  struct Function {
    ::onnx::FunctionProto& proto;
    std::vector<::onnx::AttributeProto> defaults;
    bool is_being_inlined = false;
  };
  using Aliases = std::unordered_map<std::string, ValueId>;

  /// Functions that call functions multiply.
  void count_work() {
    if (++work_ > std::size_t{1} << 20) unsupported("more than 2^20 nodes and values");
  }

  /// So do long lists and names in them, which count as one node.
  void count_copy(std::size_t bytes) {
    copied_bytes_ += bytes;
    if (copied_bytes_ > std::size_t{1} << 28) unsupported("functions that inline to over 256 MiB");
  }

  /// An attribute that a function's body takes from the call. A graph is shared and not copied, but
  /// every pass walks it once for each use.
  void count_use(const Attribute& used) {
    if (const auto* text = std::get_if<std::string>(&used)) count_copy(text->size());
    if (const auto* list = std::get_if<Integers>(&used)) count_copy(list->size() * sizeof(Index));
    if (const auto* list = std::get_if<Reals>(&used)) count_copy(list->size() * sizeof(double));
    if (const auto* list = std::get_if<Texts>(&used)) {
      for (const std::string& text : *list) count_copy(sizeof(std::string) + text.size());
    }
    if (const auto* graph = std::get_if<std::shared_ptr<Graph>>(&used)) {
      count_work();
      count_copy((*graph)->outputs.size() * sizeof(ValueId));
      for (const ModelNode& node : (*graph)->nodes) {
        count_work();
        count_copy((node.inputs.size() + node.outputs.size()) * sizeof(ValueId));
        for (const auto& [name, attribute] : node.attributes.all) count_use(attribute);
      }
    }
  }

  static int deeper(const Scope& scope) {
    if (scope.depth == 24) unsupported("subgraphs and functions nested more than 24 deep");
    return scope.depth + 1;
  }

  ValueId define(const std::string& name, Scope& scope) {
    count_work();
    scope.define(name, constants.size());
    constants.emplace_back();
    return constants.size() - 1;
  }

  OnnxValue tensor(::onnx::TensorProto& proto) {
    if (const auto known = tensors_.find(&proto); known != tensors_.end()) return known->second;
    if (find_type(proto.data_type()) == nullptr) {
      missing.insert(describe_other_type(proto.data_type()));
      return {};
    }
    try {
      const OnnxValue value = values_of(proto);
      ::onnx::TensorProto emptied;
      emptied.set_name(proto.name());
      proto.Swap(&emptied);
      return tensors_[&proto] = value;
    } catch (const Error& error) {
      fail(join("tensor ", quote(proto.name()), ": ", error.what()));
    }
  }

  OnnxValue values_of(const ::onnx::TensorProto& proto) {
    const TensorReader reader(proto, path_);
    if (!path_ || !is_external(proto)) return reader.read(raw_data_[&proto]);
    const std::string location = external_entry(proto, "location", "");
    const TypeInfo& type = info(element_type(proto.data_type()));
    std::error_code unknown;
    if (allows_absent_weights_ && can_stand_in_for(type, reader.shape()) &&
        !std::filesystem::exists(path_->parent_path() / location, unknown) && !unknown) {
      absent_file = location;
      return stand_in(type, reader.shape());
    }
    OnnxValue value = reader.read();
    const std::filesystem::path file = companion_file(*path_, "model", location);
    external_files.emplace(file, stamp_of(file));
    return value;
  }

  Attribute attribute(::onnx::AttributeProto& proto, const Scope& scope) {
    using Proto = ::onnx::AttributeProto;
    // The oldest files have no types; some writers leave out a value that is the default.
    const auto is = [&](Proto::AttributeType type, bool is_set) {
      return proto.type() == type || (proto.type() == Proto::UNDEFINED && is_set);
    };
    if (is(Proto::INT, proto.has_i())) return Index{proto.i()};
    if (is(Proto::FLOAT, proto.has_f())) return double{proto.f()};
    if (is(Proto::STRING, proto.has_s())) return proto.s();
    if (is(Proto::TENSOR, proto.has_t())) return tensor(*proto.mutable_t());
    if (is(Proto::INTS, proto.ints_size() > 0))
      return Integers(proto.ints().begin(), proto.ints().end());
    if (is(Proto::FLOATS, proto.floats_size() > 0))
      return Reals(proto.floats().begin(), proto.floats().end());
    if (is(Proto::STRINGS, proto.strings_size() > 0))
      return Texts(proto.strings().begin(), proto.strings().end());
    if (!is(Proto::GRAPH, proto.has_g())) return {};
    Scope inner{scope.opsets, &scope, scope.arguments, deeper(scope)};
    return std::make_shared<Graph>(read(*proto.mutable_g(), inner));
  }

  ModelNode node(::onnx::NodeProto& proto, const Scope& scope) {
    count_work();
    ModelNode node;
    node.op = proto.op_type();
    node.domain = domain_of(proto.domain());
    node.name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name();
    for (const std::string& name : proto.input()) node.inputs.push_back(scope.find(name));
    for (const std::string& name : proto.output()) node.outputs.push_back(scope.find(name));
    for (::onnx::AttributeProto& given : *proto.mutable_attribute()) {
      if (node.attributes.has(given.name()))
        fail(describe(node), ": attribute ", quote(given.name()), " is repeated");
      const std::string& reference = given.ref_attr_name();
      if (reference.empty()) {
        node.attributes.all.emplace(given.name(), attribute(given, scope));
      } else if (scope.arguments == nullptr) {
        fail(describe(node), ": attribute ", quote(given.name()), " refers to no function's");
      } else if (scope.arguments->has(reference)) {
        const Attribute& argument = scope.arguments->all.at(reference);
        count_use(argument);
        node.attributes.all.emplace(given.name(), argument);
      }
    }
    return node;
  }

  /// Names come first, since nodes may be in any order. Those in `aliases` have their Id already.
  void add_nodes(Repeated<::onnx::NodeProto>& protos, Scope& scope, const Aliases& aliases,
                 Graph& graph) {
    for (const ::onnx::NodeProto& proto : protos) {
      for (const std::string& name : proto.output()) {
        if (aliases.contains(name)) {
          scope.define(name, aliases.at(name));
        } else if (!name.empty()) {
          define(name, scope);
        }
      }
    }
    for (::onnx::NodeProto& proto : protos) {
      const auto function = functions_.find(function_key(proto));
      if (function != functions_.end() && !is_own_domain(proto.domain())) {
        add_call(node(proto, scope), function->second, scope, graph);
      } else {
        add_operator(node(proto, scope), scope, graph);
      }
    }
  }

  void add_operator(ModelNode node, const Scope& scope, Graph& graph) {
    const auto opset = scope.opsets.find(node.domain);
    if (opset != scope.opsets.end()) node.opset = opset->second;
    const std::string name = printable(node.domain.empty() ? node.op : node.domain + "." + node.op);
    if (const std::optional<OperatorEntry> entry = find_operator(node)) {
      if (node.opset < 1) fail("no opset is declared for ", name, "; is the file truncated?");
      if (node.inputs.size() > entry->most_inputs)
        fail(describe(node), ": it takes at most ", entry->most_inputs, " inputs");
      for (const auto& [attribute, value] : node.attributes.all) {
        if (!entry->takes_attribute(attribute))
          missing.insert(join("attribute ", printable(attribute), " of ", name));
      }
      if (entry->expand) return add_expansion(node, entry->expand, graph);
      node.import = entry->import;
    } else {
      missing.insert("operator " + name +
                     (node.domain == custom_domain ? " (see add_loader)" : ""));
    }
    if (node.domain.empty() && node.opset > newest_opset)
      missing.insert(join("opset ", node.opset, " (the newest is ", newest_opset, ")"));
    graph.nodes.push_back(std::move(node));
  }

  void add_expansion(const ModelNode& node, const Expander& expand, Graph& graph) {
    const auto define_value = [&](const OnnxValue& value) {
      count_work();
      constants.push_back(value);
      return constants.size() - 1;
    };
    // Steps copy the attributes, and every pass would walk each copy of a graph.
    if (!subgraphs_of(node).empty()) fail(describe(node), ": it takes no graph");
    const std::size_t first = graph.nodes.size();
    Expansion expansion(node, define_value, graph.nodes);
    try {
      expand(expansion);
    } catch (const Error& error) {
      fail(join(describe(node), ": ", error.what()));
    }
    for (std::size_t k = first; k < graph.nodes.size(); ++k) graph.nodes[k].step = k - first;
  }

  void add_call(ModelNode call, Function& called, const Scope& scope, Graph& graph) {
    ::onnx::FunctionProto& function = called.proto;
    if (std::exchange(called.is_being_inlined, true))
      fail("function ", quote(function.name()), " is in a cycle of calls");
    if (std::ssize(call.inputs) > function.input_size() ||
        std::ssize(call.outputs) > function.output_size()) {
      fail(describe(call), ": it has more inputs or outputs than its function");
    }
    const Opsets opsets = opsets_of(function.opset_import(), scope.opsets);
    for (const auto& entry : opsets) count_copy(sizeof(entry) + entry.first.size());
    Scope body{opsets, nullptr, &call.attributes, deeper(scope)};
    for (::onnx::AttributeProto& fallback : called.defaults)
      call.attributes.all.emplace(fallback.name(), attribute(fallback, body));
    std::size_t k = 0;
    for (const std::string& name : function.input()) body.define(name, call.input(k++));

    Aliases aliases;
    k = 0;
    for (const std::string& name : function.output()) {
      if (const ValueId id = call.output(k++); id != omitted && !name.empty())
        aliases.emplace(name, id);
    }
    add_nodes(*function.mutable_node(), body, aliases, graph);
    k = 0;
    for (const std::string& name : function.output()) {
      const ValueId id = call.output(k++);
      if (id == omitted || body.find(name) == id) continue;
      // The function returns one of its inputs, or one value twice.
      add_operator({"Identity", "", 0, call.name, {body.find(name)}, {id}, {}, {}}, body, graph);
    }
    called.is_being_inlined = false;
    // Measured last, when its tensors have been emptied: calls share those.
    count_copy(function.ByteSizeLong());
  }

  std::optional<std::filesystem::path> path_;
  bool allows_absent_weights_;
  std::map<FunctionKey, Function> functions_;
  std::unordered_map<const ::onnx::TensorProto*, OnnxValue> tensors_;  // Calls share a function's.
  std::unordered_map<const ::onnx::TensorProto*, std::optional<FilePart>> raw_data_;
  std::size_t work_ = 0;
  std::size_t copied_bytes_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
