#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/creation.hpp>
#include <weft/ops/markers.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

inline NodePtr after_node(const NodePtr& value, const NodePtr& earlier) {
  return make_node(alias_maker<ops::After>(nullptr), {value, earlier}, value->dtype,
                   value->shape());
}

/// The forward values that a backward pass reads. For a node inside a checkpoint that is a copy,
/// which is computed anew once the first gradient has reached that checkpoint.
class ForwardValues {
 public:
  NodePtr of(const NodePtr& node, const NodePtr& arrived_gradient) {
    const std::uint64_t id = node->checkpoint;
    if (id == 0) return node;
    Region& region = regions_[id];
    if (!region.trigger) region.trigger = arrived_gradient;
    const auto known_or_outside = [&](const Node& n) {
      return n.checkpoint != id || region.copies.contains(&n);
    };
    const auto copy_of = [&](const NodePtr& input) { return region.copies[input.get()]; };
    for (const NodePtr& original : inputs_first({&node, 1}, known_or_outside)) {
      if (region.copies.contains(original.get())) continue;
      NodePtr copy =
          original->checkpoint == id ? rebuilt_through(*original, copy_of) : gate(original, region);
      region.copies[original.get()] = std::move(copy);
    }
    return copy_of(node);
  }

 private:
  struct Region {
    NodePtr trigger;
    AddressMap<NodePtr> copies;
  };

  /// Without this, the copies would be merged with their originals as duplicates.
  static NodePtr gate(const NodePtr& input, const Region& region) {
    if (input->is(Operator::Kind::constant) || input->is(Operator::Kind::custom)) return input;
    return after_node(input, region.trigger);
  }

  std::map<std::uint64_t, Region> regions_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
