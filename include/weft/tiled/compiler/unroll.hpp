#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/graph.hpp>
#include <weft/graph/rewriting/simplify.hpp>
#include <weft/graph/scan/operator.hpp>
#include <weft/tiled/compiler/provenance.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Replaces each scan by a copy of its body for every step, since a core's program has no loops.
/// In code for timing, a few steps in the middle of a long scan stand for most.
class Unroller {
  using NodePtr = graph::NodePtr;
  using Nodes = std::vector<NodePtr>;
  using Replacements = std::unordered_map<const graph::Node*, NodePtr>;

 public:
  /// In all the copies together.
  static constexpr Index most_nodes = Index{1} << 17;

  Unroller(Provenance& provenance, bool abridges) : provenance_(provenance), abridges_(abridges) {}

  Nodes run(std::span<const NodePtr> roots) { return rebuilt(roots, {}); }

 private:
  static constexpr Index most_steps_in_full = 128;
  /// The steps at the ends load the weights, find their layouts and store the results, so they
  /// differ from the rest.
  static constexpr Index first_steps = 5;
  static constexpr Index last_steps = 2;
  /// Layers may span two steps, and layouts may take turns.
  static constexpr Index middle_steps = 4;

  Nodes rebuilt(std::span<const NodePtr> roots, const Replacements& arguments) {
    std::unordered_map<NodePtr, Nodes> outputs_of;
    const auto replace = [&](const NodePtr& original, NodePtr node) {
      if (const auto found = arguments.find(original.get()); found != arguments.end())
        return found->second;
      if (!node->is(graph::Operator::Kind::output) || !node->inputs[0]->is<graph::ScanBody>()) {
        // Each step's copy needs a serial of its own, since the steps read different nodes.
        const bool is_copy = !arguments.empty() && node != original && node->op;
        return is_copy ? provenance_.repeated(*node, step_, origin_of(*node)) : std::move(node);
      }
      const auto [entry, is_new] = outputs_of.try_emplace(node->inputs[0]);
      if (is_new) entry->second = unrolled(*node->inputs[0]);
      return entry->second[graph::output_index(*node)];
    };
    return graph::transform(roots, graph::pending_nodes(roots), replace);
  }

  /// A scan within another is unrolled many times, and its body has new origins each time.
  std::uint64_t origin_of(const graph::Node& node) {
    if (abridged_scan_ == 0) return 0;
    return origins_.try_emplace({abridged_scan_, node.serial}, origins_.size() + 1).first->second;
  }

  Nodes unrolled(const graph::Node& scan) {
    const auto& op = static_cast<const graph::ScanOperator<void>&>(*scan.op);
    const graph::ScanBody body = op.body();
    const Index size = std::ssize(graph::pending_nodes(body.results));
    const bool is_long = body.steps > most_steps_in_full;
    const bool abridges = abridges_ && is_long;
    const Index ends =
        first_steps + last_steps + (body.steps - first_steps - last_steps) % middle_steps;
    const Index copies = abridges ? ends + middle_steps : body.steps;
    if (copies > (most_nodes - nodes_) / size) {
      fail("tiled::compile: unrolling a scan of ", body.steps, " steps exceeds the limit of ",
           most_nodes, " operations. What would help: ", abridges_ ? "" : "timing_only, or ",
           "fewer steps");
    }
    nodes_ += copies * size;

    Nodes results = scan.inputs;
    std::vector<Arrays> stacked(body.results.size());
    const BodyCopy outer = step_;
    const Index outer_scan = abridged_scan_;
    if (is_long) ++steps_;  // Its first step follows no other.
    const Index own_scan = steps_;
    for (Index count = 0; count < body.steps;) {
      const bool is_middle = count >= ends - last_steps && count < body.steps - last_steps;
      const Index run = abridges && is_middle ? (body.steps - ends) / middle_steps : 1;
      if (is_long) {
        step_ = {++steps_, checked_count("tiled::compile: the steps of nested scans",
                                         Dims{outer.repeats, run})};
        abridged_scan_ = abridges && count >= ends - last_steps ? own_scan : 0;
      }
      const Index step = body.reversed ? body.steps - 1 - count - run / 2 : count + run / 2;
      Replacements arguments;
      for (std::size_t k = 0; k < body.parameters.size(); ++k) {
        NodePtr argument = k < body.carries ? results[k] : scan.inputs[k];
        if (body.is_sequence(k)) {
          argument = graph::Handle::node(weft::slice(graph::Handle::array(argument), step));
          if (step_.number > 0) argument = provenance_.repeated(*argument, step_);
        }
        arguments.emplace(body.parameters[k].get(), argument);
      }
      results = rebuilt(body.results, arguments);
      for (std::size_t k = body.carries; k < results.size(); ++k) {
        const Array value = graph::Handle::array(results[k]);
        Dims shape = value.shape();
        shape.insert(0, run);
        const NodePtr rows = graph::Handle::node(weft::broadcast_to(value, shape));
        stacked[k].push_back(is_long ? graph::Handle::array(provenance_.repeated(*rows, step_))
                                     : value);
      }
      count += run;
    }
    if (is_long) step_ = {outer.number > 0 ? steps_ += 2 : 0, outer.repeats};
    abridged_scan_ = outer_scan;

    results.resize(body.results.size());
    for (std::size_t k = body.carries; k < results.size(); ++k) {
      if (body.reversed) std::reverse(stacked[k].begin(), stacked[k].end());
      Dims shape = body.results[k]->shape();
      shape.insert(0, body.steps);
      results[k] =
          graph::Handle::node(body.steps == 0 ? weft::full(shape, false, body.results[k]->dtype)
                              : is_long       ? weft::concatenate(stacked[k], 0)
                                              : weft::stack(stacked[k], 0));
      if (is_long) {
        results[k] = provenance_.stacked(*results[k], scan, step_);
      } else if (step_.number > 0) {
        results[k] = provenance_.repeated(*results[k], step_);
      }
    }
    return results;
  }

  Provenance& provenance_;
  bool abridges_;
  BodyCopy step_;  // Of the nodes that are being built.
  Index steps_ = 0;
  Index abridged_scan_ = 0;  // Set in and after the steps that stand for many.
  std::map<std::pair<Index, std::uint64_t>, std::uint64_t> origins_;  // By that and a serial.
  Index nodes_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
