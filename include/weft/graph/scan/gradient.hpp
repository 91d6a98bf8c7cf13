#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/scan/operator.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The gradient of a scan is a scan the other way over the gradient of its body. It carries the
/// gradients of the carried values and the running gradients of the captures. From the forward
/// pass it gets just the values that the body's gradient mentions: for take and put those are
/// indices and rows, never the state, whose gradient they update in place in turn.
template <class Lazy>
class ScanGradient {
 public:
  ScanGradient(const ScanOperator<Lazy>& op, NodePtr self, std::vector<bool> wanted)
      : op_(op), self_(std::move(self)), forward_(op.body()), active_(std::move(wanted)) {
    // A carried value is active if it starts so, or becomes so in some step.
    for (bool grew = true; std::exchange(grew, false);) {
      const std::vector<NodePtr> nodes = active_nodes(forward_.results, sources());
      for (std::size_t k = 0; k < forward_.carries; ++k) {
        if (!active_[k] && has(nodes, forward_.results[k])) active_[k] = grew = true;
      }
    }
  }

  Gradients run(Gradients result_gradients) {
    result_gradients.resize(forward_.results.size());
    drop_unread_carries(result_gradients);
    BackwardPass<Lazy> pass(forward_.results, sources());
    std::vector<std::size_t> answered;  // The input that each result of the backward scan is for.
    for (std::size_t k = 0; k < forward_.parameters.size(); ++k) {
      if (!active_[k] || forward_.is_sequence(k)) continue;
      const NodePtr& own = forward_.parameters[k];
      const bool is_carry = k < forward_.carries;
      const Array zeros = full(own->shape(), false, own->dtype);
      pass.add(is_carry ? forward_.results[k] : own,
               carry(is_carry ? result_gradients[k].value_or(zeros) : zeros));
      answered.push_back(k);
    }
    for (std::size_t k = forward_.carries; k < forward_.results.size(); ++k) {
      const std::optional<Array>& gradient = result_gradients[k];
      if (gradient) pass.add(forward_.results[k], Handle::array(sequence(Handle::node(*gradient))));
    }
    pass.run();

    for (std::size_t k = forward_.carries; forward_.is_sequence(k); ++k) {
      if (active_[k]) answered.push_back(k);
    }
    for (const std::size_t k : answered)
      backward_.results.push_back(Handle::node(pass.gradient_of(forward_.parameters[k])));
    replace_forward_values();

    backward_.steps = forward_.steps;
    backward_.reversed = !forward_.reversed;
    const NodePtr scan = ScanOperator<Lazy>::node(std::move(backward_), std::move(inputs_), mark_);
    Gradients gradients(forward_.parameters.size());
    for (std::size_t k = 0; k < answered.size(); ++k)
      gradients[answered[k]] = Handle::array(output_of(scan, k));
    return gradients;
  }

 private:
  std::vector<NodePtr> sources() const {
    std::vector<NodePtr> nodes;
    for (std::size_t k = 0; k < active_.size(); ++k) {
      if (active_[k]) nodes.push_back(forward_.parameters[k]);
    }
    return nodes;
  }

  /// A carried value that leads to no result with a gradient gets none. Zeros would not do: an
  /// infinite derivative turns them into NaN, and an operation may have no gradient at all.
  void drop_unread_carries(const Gradients& result_gradients) {
    std::vector<bool> is_read;
    for (const std::optional<Array>& given : result_gradients) is_read.push_back(given.has_value());
    for (bool grew = true; std::exchange(grew, false);) {
      std::vector<NodePtr> read;
      for (std::size_t k = 0; k < is_read.size(); ++k) {
        if (is_read[k]) read.push_back(forward_.results[k]);
      }
      const std::vector<NodePtr> nodes = active_nodes(read, sources());
      for (std::size_t k = 0; k < forward_.carries; ++k) {
        if (!is_read[k] && has(nodes, forward_.parameters[k])) is_read[k] = grew = true;
      }
    }
    for (std::size_t k = 0; k < forward_.carries; ++k) active_[k] = active_[k] && is_read[k];
  }

  static bool has(const std::vector<NodePtr>& nodes, const NodePtr& node) {
    return std::find(nodes.begin(), nodes.end(), node) != nodes.end();
  }

  /// All carries must be added before any sequence.
  Array carry(const Array& initial) {
    ++backward_.carries;
    inputs_.push_back(Handle::node(initial));
    return Handle::array(
        backward_.parameters.emplace_back(parameter(initial.dtype(), initial.shape())));
  }

  NodePtr sequence(const NodePtr& stacked) {
    ++backward_.sequences;
    inputs_.push_back(stacked);
    return backward_.parameters.emplace_back(
        parameter(stacked->dtype, stacked->shape().without(0)));
  }

  /// The position of a parameter of the forward body, or the count of those for any other node.
  std::size_t position_of(const Node& node) const {
    std::size_t k = 0;
    while (k < forward_.parameters.size() && forward_.parameters[k].get() != &node) ++k;
    return k;
  }

  /// What the forward body computes or carries, as opposed to what a step has anyway. The latter
  /// includes views and cheap maps of it, which take less time to redo than to store and fetch.
  AddressSet values_to_stack() const {
    AddressSet stacked;
    const auto is_stacked = [&](const NodePtr& input) { return stacked.contains(input.get()); };
    for (const NodePtr& node : inputs_first(forward_.results)) {
      // A kernel counts a cycle for each load and one for its store, beside the operation's own.
      const bool is_cheap = node->is(Operator::Kind::map) &&
                            node->op->kernel().cycles <= std::ssize(node->inputs) + 2;
      bool at_hand = node->inputs.empty() && position_of(*node) >= forward_.carries &&
                     !node->is(Operator::Kind::custom);
      if (node->is(Operator::Kind::view)) at_hand = !is_stacked(node->inputs[0]);
      if (is_cheap) at_hand = std::none_of(node->inputs.begin(), node->inputs.end(), is_stacked);
      if (!at_hand) stacked.insert(node.get());
    }
    return stacked;
  }

  /// Points the backward body at its own parameters wherever it mentions the forward body.
  void replace_forward_values() {
    const AddressSet computed = values_to_stack();
    // An output that the gradient of an inner operator has only just asked for counts too.
    const auto is_stacked = [&](const Node& node) {
      return computed.contains(node.is(Operator::Kind::output) ? node.inputs[0].get() : &node);
    };
    // Such as an Array that a custom operator holds and uses in its gradient.
    const auto is_foreign = [&](const Node& node) { return node.data() != nullptr; };
    AddressMap<NodePtr> replaced;
    for (const NodePtr& node : inputs_first(
             backward_.results, [&](const Node& n) { return is_stacked(n) || is_foreign(n); })) {
      NodePtr replacement = node;
      if (is_stacked(*node)) {
        replacement = sequence(output_of(self_, op_.stack(node)));
      } else if (node->is(Operator::Kind::parameter)) {
        const std::size_t k = position_of(*node);
        if (k < forward_.parameters.size())
          replacement = forward_.is_sequence(k) ? sequence(self_->inputs[k]) : self_->inputs[k];
      } else if (!is_foreign(*node)) {
        replacement =
            rebuilt_through(*node, [&](const NodePtr& input) { return replaced[input.get()]; });
      }
      replaced[node.get()] = std::move(replacement);
    }
    for (NodePtr& result : backward_.results) result = replaced[result.get()];
  }

  const ScanOperator<Lazy>& op_;
  NodePtr self_;
  ScanBody forward_;
  std::vector<bool> active_;  // For each parameter.
  std::uint64_t mark_ = next_serial.fetch_add(1);
  ScanBody backward_;
  std::vector<NodePtr> inputs_;
};

template <class Lazy>
Gradients ScanOperator<Lazy>::pull_back(const NodePtr& self, Gradients result_gradients,
                                        const std::vector<bool>& wanted) const {
  return ScanGradient<Lazy>(*this, self, wanted).run(std::move(result_gradients));
}

}  // namespace weft::detail::inline WEFT_ABI::graph
