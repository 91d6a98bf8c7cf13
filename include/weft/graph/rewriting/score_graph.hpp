#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/rewriting/head_operands.hpp>
#include <weft/graph/rewriting/spelled_softmax.hpp>
#include <weft/rules/attention.hpp>

// Following attention's scores through a graph.
namespace weft::detail::inline WEFT_ABI::graph {

/// The maps between a product and a softmax, or between their gradients.
struct FoundSteps {
  /// `node` is a step whose operand number `side` is the scores.
  [[gnu::cold]] void add(attention::StepKind kind, const Node& node, std::size_t side) {
    kinds.push_back(kind);
    for (std::size_t k = 0; k < node.inputs.size(); ++k) {
      if (k != side) operands.add(node.inputs[k], node);
    }
  }

  attention::StepKinds kinds;
  HeadOperands operands;
};

/// The step that `node` is, if its operand number `side` is the scores.
inline std::optional<attention::StepKind> step_of(const Node& node, std::size_t side) {
  std::optional<attention::StepKind> kind;
  hana::for_each(attentions::StepForms{}, [&]<class Form>(Form) {
    if (node.is<typename Form::Operation>() && side == Form::side) kind = Form::kind;
  });
  if (kind && rounds(*kind) && node.inputs[0]->dtype != DType::float32) return std::nullopt;
  return kind && node.inputs[side]->shape() == node.shape() ? kind : std::nullopt;
}

inline bool widens_half(const Node& node) {
  return node.is<ops::Cast<float>>() &&
         (node.inputs[0]->dtype == DType::float16 || node.inputs[0]->dtype == DType::bfloat16);
}

/// The value that `node` holds in the eyes of the kernels, which arrange the heads themselves and
/// hold 16-bit floats as float. Nodes that do only that count neither as values nor as readers.
[[gnu::cold]] inline const NodePtr& plain_value(const NodePtr& node) {
  const NodePtr* own = &node;
  while (rearranges_heads(**own) || widens_half(**own)) own = (*own)->inputs.data();
  return *own;
}

/// A graph with the readers of each plain value.
class ScoreGraph {
 public:
  [[gnu::cold]] ScoreGraph(const std::vector<NodePtr>& roots, const std::vector<NodePtr>& order) {
    for (const NodePtr& node : order) {
      if (plain_value(node) != node) continue;
      for (const NodePtr& input : node->inputs) readers_[plain_value(input).get()].push_back(node);
    }
    for (const NodePtr& root : roots) readers_[plain_value(root).get()].push_back(nullptr);
  }

  [[gnu::cold]] std::vector<NodePtr> readers(const NodePtr& node) const {
    return readers_.value_or(node.get(), {});
  }
  /// Null if there are several, or it is a root.
  [[gnu::cold]] NodePtr only_reader(const NodePtr& node) const {
    const std::vector<NodePtr> all = readers(node);
    return all.size() == 1 ? all[0] : nullptr;
  }

  /// The product that `scores` come from, or null. Adds the steps between them.
  [[gnu::cold]] NodePtr product_under(const NodePtr& scores, FoundSteps& steps,
                                      std::size_t later_steps = 0) const {
    if (!only_reader(scores)) return nullptr;
    if (is_stack_product(scores)) return scores;
    for (std::size_t side = 0; later_steps < attention::most_steps && side < scores->inputs.size();
         ++side) {
      const std::optional<attention::StepKind> kind = step_of(*scores, side);
      if (!kind) continue;
      if (NodePtr product =
              product_under(plain_value(scores->inputs[side]), steps, later_steps + 1)) {
        steps.add(*kind, *scores, side);
        return product;
      }
    }
    return nullptr;
  }

  /// The last of the steps that alone read `node` and then each other, which it adds.
  [[gnu::cold]] NodePtr after_steps(NodePtr node, FoundSteps& steps) const {
    while (steps.kinds.count < attention::most_steps) {
      const NodePtr reader = only_reader(node);
      if (!reader) break;
      const auto side = static_cast<std::size_t>(
          std::ranges::find(reader->inputs, node, plain_value) - reader->inputs.begin());
      const std::optional<attention::StepKind> kind = step_of(*reader, side);
      if (!kind) break;
      steps.add(*kind, *reader, side);
      node = reader;
    }
    return node;
  }

 private:
  AddressMap<std::vector<NodePtr>> readers_;  // A root has a null one.
};

}  // namespace weft::detail::inline WEFT_ABI::graph
