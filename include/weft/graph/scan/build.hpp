#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <weft/graph/scan/gradient.hpp>
#include <weft/graph/scan/scan.hpp>
#include <weft/ops/random.hpp>

// From a user's body to the node of a scan.
namespace weft::detail::inline WEFT_ABI::graph {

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

template <class Lazy>
WEFT_INSTANTIATED std::pair<Arrays, Arrays> build_scan(ScanStep body, const Arrays& initial,
                                                       const Arrays& sequences,
                                                       const ScanOptions& options) {
  ScanBody step{{},
                {},
                initial.size(),
                sequences.size(),
                scan_length(sequences, options.steps),
                options.reversed};
  std::vector<NodePtr> inputs;
  for (const Arrays* given : {&initial, &sequences}) {
    for (const Array& array : *given) inputs.push_back(operand_node(array));
  }

  const std::uint64_t mark = next_serial.fetch_add(1);
  std::pair<Arrays, Arrays> arguments;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Dims& shape = inputs[k]->shape();
    step.parameters.push_back(
        parameter(inputs[k]->dtype, step.is_sequence(k) ? shape.without(0) : shape));
    (step.is_sequence(k) ? arguments.second : arguments.first)
        .push_back(Handle::array(step.parameters.back()));
  }
  const std::uint64_t draws = random_draws;
  std::pair<Arrays, Arrays> results = [&] {
    const Tracing tracing;
    return body(std::move(arguments.first), std::move(arguments.second));
  }();
  if (random_draws != draws) {
    fail(
        "scan: the body draws random numbers, but is called once, so every step would get the same "
        "ones; draw them from a Generator of <weft/nn.hpp>, or before the scan and pass them as a "
        "sequence");
  }
  check_carried(initial, results.first);
  for (const Arrays* given : {&results.first, &results.second}) {
    for (const Array& array : *given) step.results.push_back(operand_node(array));
  }
  if (step.results.empty()) return results;

  const NodePtr node = ScanOperator<Lazy>::node(std::move(step), std::move(inputs), mark);
  if (node->op->has_effects) prepare_for_gradients(node);
  std::size_t k = 0;
  for (Arrays* given : {&results.first, &results.second}) {
    for (Array& array : *given) array = Handle::array(output_of(node, k++));
  }
  return results;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
