#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <weft/graph/scan/gradient.hpp>
#include <weft/ops/random.hpp>

namespace weft {

struct ScanOptions {
  /// Goes from the last element to the first. The results stay aligned with the sequences.
  bool reversed = false;
  /// Needed only when there is no sequence to tell it.
  std::optional<Index> steps = {};
};

namespace detail::inline WEFT_ABI::graph {

inline Index scan_length(const Arrays& sequences, std::optional<Index> steps) {
  for (std::size_t k = 0; k < sequences.size(); ++k) {
    const Dims shape = sequences[k].shape();
    if (shape.empty()) fail("scan: sequence ", k + 1, " has shape (), so no axis to run along");
    if (steps && *steps != shape[0])
      fail("scan: sequence ", k + 1, " of shape ", shape, " does not have ", *steps, " steps");
    steps = shape[0];
  }
  if (!steps || *steps < 0)
    fail("scan: it needs a sequence, or a number of steps that is not negative");
  return *steps;
}

/// A scan that holds a stateful operator runs only once, so it must keep now whatever a gradient
/// taken after that run would need. Building the gradient of everything tells it what that is.
inline void prepare_for_gradients(const NodePtr& scan) {
  const auto& op = static_cast<const MultiOperator&>(*scan->op);
  std::vector<bool> wanted;
  for (const NodePtr& input : scan->inputs) wanted.push_back(is_inexact(input->dtype));
  Gradients any(op.output_count());
  for (std::size_t k = 0; k < any.size(); ++k) any[k] = Handle::array(output_of(scan, k));
  try {
    op.pull_back(scan, std::move(any), wanted);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A body need not be differentiable. Whoever asks for its gradient gets this error then.
  }
}

inline void check_carried(const Arrays& initial, const Arrays& next) {
  if (next.size() != initial.size())
    fail("scan: the body gave ", next.size(), " carried values for ", initial.size());
  for (std::size_t k = 0; k < next.size(); ++k) {
    if (next[k].dtype() == initial[k].dtype() && next[k].shape() == initial[k].shape()) continue;
    fail("scan: carried value ", k + 1, " went in as ", name_of(initial[k].dtype()), " ",
         initial[k].shape(), " but came out as ", name_of(next[k].dtype()), " ", next[k].shape());
  }
}

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// A loop along axis 0 of the sequences. `body(carried, elements)` is called once, on stand-ins,
/// and returns the next carried values and this step's results. scan returns the last carried
/// values and the results stacked. The body may use other Arrays, and gradients reach those too.
/// put, scatter_add, set_slice and add_to_slice on a carried value work in place, as do their
/// gradients, unless something needs the whole old value afterwards.
template <class Body>
  requires std::is_invocable_r_v<std::pair<Arrays, Arrays>, Body&, Arrays, Arrays>
std::pair<Arrays, Arrays> scan(Body body, const Arrays& initial, const Arrays& sequences,
                               const ScanOptions& options = {}) {
  namespace graph = detail::graph;
  graph::ScanBody step{{},
                       {},
                       initial.size(),
                       sequences.size(),
                       graph::scan_length(sequences, options.steps),
                       options.reversed};
  std::vector<graph::NodePtr> inputs;
  for (const Arrays* given : {&initial, &sequences}) {
    for (const Array& array : *given) inputs.push_back(graph::operand_node(array));
  }

  const std::uint64_t mark = graph::next_serial.fetch_add(1);
  std::pair<Arrays, Arrays> arguments;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Dims& shape = inputs[k]->shape();
    step.parameters.push_back(
        graph::parameter(inputs[k]->dtype, step.is_sequence(k) ? shape.without(0) : shape));
    (step.is_sequence(k) ? arguments.second : arguments.first)
        .push_back(graph::Handle::array(step.parameters.back()));
  }
  const std::uint64_t draws = detail::random_draws;
  std::pair<Arrays, Arrays> results = [&] {
    const graph::Tracing tracing;
    return std::pair<Arrays, Arrays>(body(std::move(arguments.first), std::move(arguments.second)));
  }();
  if (detail::random_draws != draws) {
    detail::fail(
        "scan: the body draws random numbers, but is called once, so every step would get the same "
        "ones; draw them from a Generator of <weft/nn.hpp>, or before the scan and pass them as a "
        "sequence");
  }
  graph::check_carried(initial, results.first);
  for (const Arrays* given : {&results.first, &results.second}) {
    for (const Array& array : *given) step.results.push_back(graph::operand_node(array));
  }
  if (step.results.empty()) return results;

  using Operator = graph::ScanOperator<detail::Dependent<void, Body>>;
  const graph::NodePtr node = Operator::node(std::move(step), std::move(inputs), mark);
  if (node->op->has_effects) graph::prepare_for_gradients(node);
  std::size_t k = 0;
  for (Arrays* given : {&results.first, &results.second}) {
    for (Array& array : *given) array = graph::Handle::array(graph::output_of(node, k++));
  }
  return results;
}

/// Insists that `update`, the result of put, scatter_add, set_slice or add_to_slice, overwrites its
/// target instead of copying it. If it cannot, planning throws and names what else needs the
/// target.
template <detail::AnyArray A>
Array in_place(const A& update) {
  const detail::graph::NodePtr node = detail::graph::Handle::node(update);
  if (!node->op || !node->op->updates_first) {
    detail::fail("in_place: it takes the result of put, scatter_add, set_slice or add_to_slice");
  }
  return detail::make(detail::ops::InPlace{}, update);
}

}  // namespace WEFT_ABI
}  // namespace weft
