#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <weft/core/process_wide.hpp>
#include <weft/graph/rewriting/matcher.hpp>
#include <weft/graph/rewriting/score_graph.hpp>

// Finding the gradient of attention in a graph.
namespace weft::detail::inline WEFT_ABI::graph {

/// The nodes of a gradient that was taken of the formula.
struct Pullback {
  NodePtr of_weights;  // The product of the result's gradient and the transposed values.
  FoundSteps steps;
  NodePtr of_queries;
  NodePtr of_transposed_keys;
  NodePtr of_values;
};

inline Dims last_two_swapped(std::size_t rank) {
  Dims order = first_axes(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

/// Whether `a` is `b` with the last two axes swapped, by whatever views.
[[gnu::cold]] inline bool is_transposed(const NodePtr& a, const NodePtr& b) {
  const StoragePlace first = placement_of(a), second = placement_of(b);
  return first.base == second.base && first.layout.rank() > 1 &&
         permuted(first.layout, last_two_swapped(first.layout.rank())) == second.layout;
}

/// The operand of the Softmax::gradient that `node` is, or null.
[[gnu::cold]] inline NodePtr into_softmax_gradient(const ScoreGraph& graph, const NodePtr& node,
                                                   const NodePtr& weights) {
  constexpr auto result = placeholder<0>;
  constexpr auto grad = placeholder<1>;
  constexpr auto total = placeholder<2>;
  constexpr auto terms = placeholder<3>;
  static const PatternTable& table = lasting(lower_pattern(
      result * (grad - named(total, patterns::applied<ops::Sum>(named(terms, grad * result))))));
  GraphMatch found;
  if (!found.match(table.data(), node, {}) || Handle::node(found[result]) != weights)
    return nullptr;
  const auto& sum = op_of<ops::Sum>(found[total]);
  const Dims& shape = weights->shape();
  const bool is_alone = graph.only_reader(node->inputs[1]) &&
                        graph.only_reader(Handle::node(found[total])) &&
                        graph.only_reader(Handle::node(found[terms]));
  return is_alone && sum.keep && sum.reduced(shape).bits == 1U << (shape.size() - 1)
             ? Handle::node(found[grad])
             : nullptr;
}

/// The gradient that accounts for all of `others`, which read the weights.
[[gnu::cold]] inline std::optional<Pullback> pullback_of(const ScoreGraph& graph,
                                                         const NodePtr& weights,
                                                         const Node& product,
                                                         const std::vector<NodePtr>& others) {
  Pullback found;
  NodePtr slopes;
  for (const NodePtr& reader : others) {
    const NodePtr inner = into_softmax_gradient(graph, reader, weights);
    if (!inner || inner->shape() != weights->shape() || !is_stack_product(plain_value(inner)) ||
        graph.readers(plain_value(inner)).size() != 2) {
      continue;
    }
    found.of_weights = plain_value(inner);
    slopes = graph.after_steps(reader, found.steps);
    break;
  }
  if (!slopes) return std::nullopt;
  for (const NodePtr& reader : others) {
    const NodePtr next = graph.only_reader(reader);
    if (reader->is<ops::Transpose>() && is_transposed(reader, reader->inputs[0]) &&
        reader->inputs[0]->shape() == found.of_weights->shape() && is_stack_product(next) &&
        next->inputs == std::vector<NodePtr>{reader, found.of_weights->inputs[0]}) {
      found.of_values = next;
    }
  }
  // The softmax's gradient reads the weights twice.
  if (others.size() != (found.of_values ? 3 : 2)) return std::nullopt;
  const auto is_slopes = [&](const NodePtr& x) {
    return plain_value(x) == slopes && x->shape() == product.shape();
  };
  for (const NodePtr& reader : graph.readers(slopes)) {
    if (!is_stack_product(reader)) return std::nullopt;
    const std::vector<NodePtr>& factors = reader->inputs;
    if (!found.of_queries && is_slopes(factors[0]) &&
        is_transposed(factors[1], product.inputs[1])) {
      found.of_queries = reader;
    } else if (!found.of_transposed_keys && is_slopes(factors[1]) &&
               is_transposed(factors[0], product.inputs[0])) {
      found.of_transposed_keys = reader;
    } else {
      return std::nullopt;
    }
  }
  return found;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
