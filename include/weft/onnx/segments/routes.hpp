#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <weft/onnx/segments/cutting.hpp>
#include <weft/onnx/segments/families.hpp>
#include <weft/onnx/segments/pipeline.hpp>
#include <weft/onnx/signature.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Picks the pipeline for a call. The model is in one piece unless cutting it saves planning.
class Routes {
 public:
  Routes(const Document& document, std::size_t cache_size)
      : common_{document, cache_size}, whole_({whole(document)}, common_) {
    if (cache_size == 0) fail("the cache must hold at least one plan");
  }

  std::vector<graph::NodePtr> run(const Arguments& arguments, const Report& report) {
    Pipeline::Tensors tensors;
    for (const GivenArray& argument : arguments) {
      // A kept plan must not hold the caller's history.
      tensors[argument.id] = {
          .leaf = graph::make_leaf(argument.array.dtype(), data_of(argument.array)),
          .type = argument.type,
          .is_given = true,
          .open_axes = argument.open_axes};
    }
    return pipeline_for(arguments).run(std::move(tensors), report);
  }

  SharedConstants& shared_constants() { return common_.constants; }

 private:
  /// Importing fewer nodes takes no longer than a few calls spend on passing values between plans.
  static constexpr std::size_t least_spared_nodes = 32;

  static Segment whole(const Document& document) {
    Segment segment;
    segment.nodes = nodes_in(document.main);
    std::set<ValueId> ids;
    for (const ModelPort& input : document.inputs) ids.insert(input.id);
    for (const auto& [name, id] : document.initializers) ids.insert(id);
    for (const ValueId id : ids) segment.inputs.push_back({id});
    for (const ValueId id : document.main.outputs)
      segment.outputs.push_back({id, segment.outputs.size()});
    return segment;
  }

  static bool holds_only_tensors(const Graph& graph) {
    return std::ranges::all_of(graph.nodes, [](const ModelNode& node) {
      const bool makes_other = node.op.starts_with("Sequence") || node.is("SplitToSequence") ||
                               node.op.starts_with("Optional");
      return !makes_other && std::ranges::all_of(subgraphs_of(node), [](const Graph* inner) {
        return holds_only_tensors(*inner);
      });
    });
  }

  /// An If at the end whose condition is an input, as where a decoder's first step and its later
  /// ones are merged into one file.
  static const ModelNode* final_choice(const Document& document) {
    if (document.main.nodes.empty()) return nullptr;
    const ModelNode& last = document.main.nodes.back();
    const auto is_condition = [&](const ModelPort& input) {
      return input.id == last.input(0) && !input.declared.is_optional &&
             input.type == ElementType::boolean;
    };
    const auto is_branch = [&](const Graph* graph) {
      return graph->inputs.empty() && graph->outputs.size() == last.outputs.size();
    };
    const std::vector<Graph*> branches = subgraphs_of(last);
    const bool suits = last.is("If") && std::ranges::any_of(document.inputs, is_condition) &&
                       branches.size() == 2 && std::ranges::all_of(branches, is_branch);
    return suits ? &last : nullptr;
  }

  void find_cuts() {
    const Document& document = common_.document;
    const auto is_open = [](const ModelPort& input) { return has_open_extent(input.declared); };
    if (std::ranges::none_of(document.inputs, is_open) || !holds_only_tensors(document.main))
      return;
    const ModelNode* const choice = final_choice(document);
    if (choice == nullptr) {
      cut(0, nodes_in(document.main), document.main.outputs);
      return;
    }
    condition_ = choice->inputs[0];
    cut_branch(0, *choice, choice->attributes.graph("else_branch"));
    cut_branch(1, *choice, choice->attributes.graph("then_branch"));
  }

  void cut_branch(std::size_t route, const ModelNode& choice, const Graph& branch) {
    std::vector<const ModelNode*> nodes = nodes_in(common_.document.main);
    nodes.pop_back();
    for (const ModelNode& node : branch.nodes) nodes.push_back(&node);
    std::vector<ValueId> outputs = common_.document.main.outputs;
    for (std::size_t k = 0; k < choice.outputs.size(); ++k)
      std::ranges::replace(outputs, choice.outputs[k], branch.outputs[k]);
    cut(route, nodes, outputs);
  }

  void cut(std::size_t route, const std::vector<const ModelNode*>& nodes,
           const std::vector<ValueId>& outputs) {
    Cutting cutting(common_.document, nodes, outputs);
    const std::size_t spared = find_families(common_.document, cutting.segments);
    if (cutting.has_cache || spared >= least_spared_nodes)
      cut_[route].emplace(std::move(cutting.segments), common_);
  }

  Pipeline& pipeline_for(const Arguments& arguments) {
    // Not when loading, which must be quick for any file.
    if (const std::lock_guard lock(mutex_); !has_cuts_) {
      find_cuts();
      has_cuts_ = true;
    }
    std::size_t route = 0;
    for (const GivenArray& argument : arguments) {
      // The cuts take every initializer for a constant.
      if (common_.document.constants[argument.id].is_tensor()) return whole_;
      if (argument.id != condition_) continue;
      if (argument.array.size() != 1) return whole_;
      route = item<bool>(argument.array) ? 1 : 0;
    }
    std::optional<Pipeline>& chosen = cut_[route];
    return chosen ? *chosen : whole_;
  }

  Pipeline::Common common_;
  Pipeline whole_;
  std::mutex mutex_;
  bool has_cuts_ = false;
  ValueId condition_ = omitted;
  std::array<std::optional<Pipeline>, 2> cut_;  // By the condition, if there is one.
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
