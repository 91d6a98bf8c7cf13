#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <weft/onnx/attributes.hpp>
#include <weft/onnx/model.hpp>
#include <weft/onnx/source.hpp>

// A model as it is kept after reading: no protobuf, no names to look up, no functions.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Numbers every value of a model, those of its subgraphs too.
using ValueId = std::size_t;
/// An optional input or output that is left out.
inline constexpr ValueId omitted = std::numeric_limits<ValueId>::max();

class Call;
/// Builds a node's outputs from its inputs. Nodes that agree in all but their names and Ids may
/// share a plan, so it must hold nothing that their other members do not decide.
using Importer = std::function<Values(const Call&)>;

struct ModelNode {
  ValueId input(std::size_t k) const { return k < inputs.size() ? inputs[k] : omitted; }
  ValueId output(std::size_t k) const { return k < outputs.size() ? outputs[k] : omitted; }
  bool is(std::string_view standard_op) const { return domain.empty() && op == standard_op; }

  std::string op;
  std::string domain;  // Empty for the standard one.
  Index opset = 0;     // Of that domain.
  std::string name;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  Importer import;
  Generator* generator = nullptr;  // If it draws random values.
  std::size_t step = 0;            // Its place among those that one was expanded to.
};

struct Graph {
  std::vector<ValueId> inputs;
  std::vector<ModelNode> nodes;  // Each after those that it reads.
  std::vector<ValueId> outputs;
  std::vector<ValueId> captures;  // What it reads of the graphs around it.
};

inline std::vector<Graph*> subgraphs_of(const ModelNode& node) {
  std::vector<Graph*> graphs;
  for (const auto& [name, attribute] : node.attributes.all) {
    if (const auto* held = std::get_if<std::shared_ptr<Graph>>(&attribute))
      graphs.push_back(held->get());
  }
  return graphs;
}

/// A subgraph reads more than the inputs, and a generator or a custom operator has state.
inline bool is_pure(const ModelNode& node) {
  return node.domain.empty() && !node.generator && subgraphs_of(node).empty();
}

/// The inputs that are given, and what subgraphs capture.
inline std::vector<ValueId> reads_of(const ModelNode& node) {
  std::vector<ValueId> ids = node.inputs;
  std::erase(ids, omitted);
  for (const Graph* inner : subgraphs_of(node))
    ids.insert(ids.end(), inner->captures.begin(), inner->captures.end());
  return ids;
}

struct ModelPort {
  OnnxPort declared;
  ElementType type;
  ValueId id;
};

struct Document {
  Graph main;
  std::vector<ModelPort> inputs;
  std::vector<ModelPort> outputs;
  /// One for each ValueId: initializers and constants are there, the others absent.
  Values constants;
  /// Those of the main graph.
  std::map<std::string, ValueId> initializers;
  std::shared_ptr<ModelSource> source = std::make_shared<ModelSource>();
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
