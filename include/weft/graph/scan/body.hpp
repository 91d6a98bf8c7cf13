#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/factory.hpp>
#include <weft/graph/tracing.hpp>
#include <weft/ops/markers.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// One step of a scan, as a closed graph over its parameters.
struct ScanBody {
  /// The carried values, one element of each sequence, then what the body captures. The scan's
  /// node has its inputs in the same order.
  std::vector<NodePtr> parameters;
  /// The next carried values, then what is stacked from each step.
  std::vector<NodePtr> results;
  std::size_t carries = 0;
  std::size_t sequences = 0;
  Index steps = 0;
  bool reversed = false;
  bool has_effects = false;

  bool is_sequence(std::size_t k) const { return k >= carries && k < carries + sequences; }
};

/// A result that is a view of larger memory would keep all of that from being updated in place.
template <class A = Array>
NodePtr detached(const NodePtr& node) {
  return node->is(Operator::Kind::view) ? Handle::node(make(ops::Copy{}, A(Handle::array(node))))
                                        : node;
}

/// Replaces what the results take from outside by further parameters, and returns those values.
/// What was built since `mark` but does not vary by step counts as outside, so that it is computed
/// once; scalars and their views stay, since a loop reads them for nothing.
inline std::vector<NodePtr> close_over(ScanBody& body, std::uint64_t mark) {
  AddressMap<NodePtr> inside;
  for (const NodePtr& own : body.parameters) inside[own.get()] = own;
  AddressSet fixed;
  AddressMap<NodePtr> stand_ins;
  std::vector<NodePtr> captured;
  const auto within = [&](const NodePtr& node) {
    if (fixed.contains(node.get())) return node;
    if (const NodePtr* const found = inside.find(node.get())) return *found;
    NodePtr& stand_in = stand_ins[node.get()];
    if (!stand_in) {
      stand_in = parameter(node->dtype, operand_node(Handle::array(node))->shape());
      body.parameters.push_back(stand_in);
      captured.push_back(node);
    }
    return stand_in;
  };

  for (const NodePtr& node :
       inputs_first(body.results, [&](const Node& n) { return n.serial < mark; })) {
    if (node->serial < mark || !node->op || inside.contains(node.get())) continue;
    if (node->is(Operator::Kind::constant) ||
        (node->is(Operator::Kind::view) && fixed.contains(node->inputs[0].get()))) {
      fixed.insert(node.get());
      continue;
    }
    const auto varies = [&](const NodePtr& input) { return inside.contains(input.get()); };
    // A stored form stays with its reader, whose gradient would otherwise be rounded to its type.
    const bool stays = node->op->has_effects || node->is<ops::StoredForm>();
    if (!stays && std::none_of(node->inputs.begin(), node->inputs.end(), varies)) continue;
    body.has_effects = body.has_effects || node->op->has_effects;
    const std::shared_ptr<Node> copy = rebuilt_through(*node, within);
    copy->checkpoint = node->checkpoint;
    inside[node.get()] = copy;
  }
  for (NodePtr& result : body.results) result = within(result);
  return captured;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
