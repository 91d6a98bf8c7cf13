#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include <weft/graph/origin_set.hpp>
#include <weft/onnx/export/writer.hpp>
#include <weft/onnx/save.hpp>

namespace weft::detail::inline WEFT_ABI::onnx::saving {

/// Cuts a graph at its inputs and weights, and makes a model of it.
class ModelWriter {
 public:
  using Named = OnnxModel::Named;

  ::onnx::ModelProto write(const Named& inputs, const Named& outputs, const Named& weights) && {
    if (outputs.empty()) fail("there is no output");
    for (const Named* group : {&inputs, &outputs, &weights}) {
      for (const auto& [name, array] : *group) reserve(name);
    }
    ::onnx::GraphProto& main = *draft_.model.mutable_graph();
    Nodes roots;
    Texts root_names;
    for (const auto& [name, array] : outputs) {
      write_port(*main.add_output(), name, *roots.emplace_back(graph::operand_node(array)));
      root_names.push_back(name);
    }
    for (const auto& [name, array] : inputs) write_port(*main.add_input(), name, *cut(name, array));
    for (const auto& [name, array] : weights) cut(name, array);
    survey(roots, inputs);
    writer_.write(respeller_.run(roots), root_names);
    refuse_all();
    for (const auto& [name, array] : weights)
      draft_.initializers.emplace_back(name, graph::Handle::node(array));
    describe_model();
    add_initializers();
    return std::move(draft_.model);
  }

 private:
  void reserve(const std::string& name) {
    if (name.empty()) fail("a name is empty");
    if (!names_.reserved.insert(name).second) fail("the name ", quote(name), " is used twice");
  }

  NodePtr cut(const std::string& name, const Array& array) {
    const NodePtr node = graph::operand_node(array);
    if (const auto [earlier, is_new] = cuts_.emplace(node.get(), name); !is_new)
      fail(quote(earlier->second), " and ", quote(name), " are the same Array");
    NodePtr stand_in = graph::parameter(node->dtype, node->shape());
    respeller_.replace(node, stand_in);
    writer_.bind(stand_in, name);
    return stand_in;
  }

  /// What has been evaluated is stored by value, unless it depends on a cut.
  void survey(const Nodes& roots, const Named& inputs) {
    const auto is_cut = [&](const graph::Node& node) { return cuts_.contains(&node); };
    std::unordered_set<const graph::Node*> varying;
    const auto varies = [&](const NodePtr& node) { return varying.contains(node.get()); };
    for (const NodePtr& node : graph::inputs_first(roots, is_cut)) {
      if (is_cut(*node)) {
        varying.insert(node.get());
      } else if (std::ranges::any_of(node->inputs, varies)) {
        varying.insert(node.get());
        if (node->is<ops::AsStrided>()) check_storage(*node);
        for (const NodePtr& input : node->inputs) {
          if (!input->shape_known && varies(input) && !is_cut(*input)) refuse_unknown_shape(*input);
        }
      } else if (!node->op) {
        check_constant(*node, inputs);
      } else if (node->data() != nullptr && !node->is(Kind::constant)) {
        respeller_.replace(node, graph::make_leaf(node->dtype, *node->data()));
      }
    }
    for (const auto& [node, name] : cuts_) {
      // Most likely the outputs were built on another Array of the same values.
      if (!varying.contains(node))
        draft_.refusals.insert(join("no output depends on ", quote(name)));
    }
  }

  void check_constant(const graph::Node& leaf, const Named& inputs) {
    for (const auto& [name, array] : inputs) {
      if (!graph::is_cut_from(leaf, *graph::Handle::node(array), graph::Origins::Through::anything))
        continue;
      draft_.refusals.insert(
          join("a value that eval, a compiled call or a model's call computed from ", quote(name),
               " would be stored as a constant (leave out the eval, call the function that was "
               "compiled or the model's graph(), or list that value among the weights)"));
    }
  }

  void check_storage(const graph::Node& restrided) {
    for (NodePtr view = restrided.inputs[1]; view != restrided.inputs[0]; view = view->inputs[0]) {
      if (const auto found = cuts_.find(view.get()); found != cuts_.end()) {
        draft_.refusals.insert(
            join("as_strided reads the storage that ", quote(found->second), " is a view of"));
      }
    }
  }

  void refuse_unknown_shape(const graph::Node& output) {
    draft_.refusals.insert(join("operator ", printable(output.inputs[0]->op->name),
                                ": an output whose shape depends on values is an operand"));
  }

  void refuse_all() const {
    std::string list;
    for (const std::string& entry : draft_.refusals) list += (list.empty() ? "" : "; ") + entry;
    if (!list.empty()) fail("the graph cannot be saved: ", list);
  }

  void describe_model() {
    ::onnx::ModelProto& model = draft_.model;
    model.set_ir_version(9);
    model.set_producer_name("weft");
    model.mutable_graph()->set_name("main");
    import_opset(*model.add_opset_import(), "", saved_opset);
    for (const std::string_view domain : draft_.domains)
      import_opset(*model.add_opset_import(), domain, own_version);
  }

  void add_initializers() {
    constexpr Index limit = std::numeric_limits<int>::max();
    constexpr Index most_per_header = 256;
    auto bytes = static_cast<Index>(draft_.model.ByteSizeLong());
    for (const auto& [name, node] : draft_.initializers)
      bytes = std::min(bytes + bytes_in(*node) + std::ssize(name) + most_per_header, limit);
    if (bytes >= limit) {
      fail(
          "with the values that it stores, the graph exceeds the 2 GiB of an ONNX file; make the "
          "largest of them inputs");
    }
    for (const auto& [name, node] : draft_.initializers) {
      ::onnx::TensorProto& tensor = *draft_.model.mutable_graph()->add_initializer();
      tensor.set_name(name);
      graph::evaluated(node);
      write_tensor(tensor, *node);
    }
  }

  Draft draft_;
  Names names_;
  Respeller respeller_{Respeller::Target::graph};
  GraphWriter writer_{draft_, names_, *draft_.model.mutable_graph()->mutable_node(),
                      Respeller::Target::graph};
  std::unordered_map<const graph::Node*, std::string> cuts_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
