#pragma once

#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/graph/creation.hpp>
#include <weft/ops/markers.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

/// The forward values that a backward pass reads. For a node inside a checkpoint that is a copy,
/// which is computed anew once the first gradient has reached that checkpoint.
class ForwardValues {
 public:
  NodePtr of(const NodePtr& node, const NodePtr& arrived_gradient) {
    const std::uint64_t id = node->checkpoint;
    if (id == 0) return node;
    Region& region = regions_.try_emplace(id, arrived_gradient).first->second;
    const auto known_or_outside = [&](const Node& n) {
      return n.checkpoint != id || region.copies.contains(&n);
    };
    for (const NodePtr& original : inputs_first({&node, 1}, known_or_outside)) {
      if (region.copies.contains(original.get())) continue;
      region.copies.emplace(original.get(), original->checkpoint == id ? copy(*original, region)
                                                                       : gate(original, region));
    }
    return region.copies[node.get()];
  }

 private:
  struct Region {
    explicit Region(NodePtr gradient) : trigger(std::move(gradient)) {}

    NodePtr trigger;
    std::unordered_map<const Node*, NodePtr> copies;
  };

  static NodePtr copy(const Node& original, Region& region) {
    std::vector<NodePtr> inputs;
    inputs.reserve(original.inputs.size());
    for (const NodePtr& input : original.inputs) inputs.push_back(region.copies[input.get()]);
    return rebuilt_on(original, std::move(inputs));
  }

  /// Without this, the copies would be merged with their originals as duplicates.
  static NodePtr gate(const NodePtr& input, const Region& region) {
    if (input->is(Operator::Kind::constant) || input->is(Operator::Kind::custom)) return input;
    return make_node(make_operator<AliasOperator<ops::After>>(ops::After{}),
                     {input, region.trigger}, input->dtype, input->shape());
  }

  std::unordered_map<std::uint64_t, Region> regions_;
};

}  // namespace weft::detail::inline WEFT_ISA::graph
