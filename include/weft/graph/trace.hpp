#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/call_origins.hpp>
#include <weft/graph/evaluate.hpp>
#include <weft/graph/rewriting/simplify.hpp>
#include <weft/graph/shared_memory.hpp>
#include <weft/graph/tracing.hpp>
#include <weft/ops/random.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Evaluates what does not depend on the arguments, so that calls find it as a constant. Views are
/// left, since a broadcast would only grow.
inline void fold_constants(std::span<const NodePtr> results, const RuleChoice& choice) {
  std::vector<NodePtr> constants;
  AddressSet seen;
  const auto fold = [&](NodePtr node) {
    if (node->traced) return;
    while (node->data() == nullptr && node->is(Operator::Kind::view)) node = node->inputs[0];
    if (node->data() == nullptr && !node->is(Operator::Kind::constant) && seen.insert(node.get())) {
      constants.push_back(node);
    }
  };
  for (const NodePtr& node : inputs_first(results, [](const Node& n) { return !n.traced; })) {
    if (node->traced) std::for_each(node->inputs.begin(), node->inputs.end(), fold);
  }
  std::for_each(results.begin(), results.end(), fold);
  evaluate(constants, choice);
}

/// Whether a function may read anything that changes, besides its arguments.
enum class Closure : unsigned char { open, closed };

/// The graph of a function for one set of shapes and element types.
struct Trace {
  Trace(std::span<const CallArgument> arguments, Tracer tracer, Closure closure,
        const RuleChoice& choice, SharedMemory& memory) {
    Arrays stand_ins;
    for (const CallArgument& argument : arguments) {
      parameters.push_back(parameter(argument.dtype, argument.data().layout.shape));
      stand_ins.push_back(Handle::array(parameters.back()));
    }
    {
      const Captures::Recording recording(closure == Closure::open ? &captures : nullptr);
      {
        const Tracing tracing;
        const std::uint64_t draws = random_draws;
        results = nodes_of(tracer(stand_ins));
        if (random_draws != draws) captures.set_unrepeatable();
      }
      dependences = dependences_of(results, parameters);
      fold_constants(results, choice);
    }
    keep_only_constants(memory);
    captures.forget_locals();
  }

  std::vector<NodePtr> parameters;
  std::vector<NodePtr> results;
  std::vector<Dependence> dependences;
  Captures captures;

 private:
  /// Lets go of what the constants were computed from, and of those that another trace has too.
  void keep_only_constants(SharedMemory& memory) {
    const std::vector<NodePtr> order = pending_nodes(results);
    const auto borrowed = captures.settle(order);
    captures.replace_copies([&](const NodePtr& copy) { return memory.constant(copy); });
    results = transform(results, order, [&](const NodePtr& original, NodePtr node) {
      if (const NodePtr* const found = borrowed.find(original.get())) return *found;
      if (!node->op) node = memory.constant(node);
      return node;
    });
  }
};

}  // namespace weft::detail::inline WEFT_ABI::graph
