#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <weft/graph/gradients/backward_pass.hpp>
#include <weft/graph/gradients/grad.hpp>
#include <weft/graph/gradients/inputs.hpp>

// Checks what a gradient is asked of, and runs the backward pass.
namespace weft::inline WEFT_ABI {

template <class Lazy>
WEFT_INSTANTIATED Arrays vjp(const Arrays& outputs, const Arrays& inputs, const Arrays& cotangents,
                             const GradOptions& options) {
  namespace graph = detail::graph;
  if (outputs.size() != cotangents.size()) {
    detail::fail("vjp: ", outputs.size(), " outputs need as many cotangents, not ",
                 cotangents.size());
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!detail::is_inexact(inputs[k].dtype())) {
      detail::fail("grad: input ", k + 1, " is ", name_of(inputs[k].dtype()),
                   ", but only floats have gradients");
    }
  }
  const std::vector<graph::NodePtr> results = graph::nodes_of(outputs);
  const std::vector<graph::NodePtr> sources = graph::nodes_of(inputs);
  graph::check_gradient_inputs(results, sources, options.allow_unused);
  const std::uint64_t mark = graph::next_serial.fetch_add(1);
  graph::BackwardPass<Lazy> pass(results, sources);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (cotangents[k].shape() != outputs[k].shape()) {
      detail::fail("vjp: a cotangent of shape ", cotangents[k].shape(),
                   " does not match its output of shape ", outputs[k].shape());
    }
    if (detail::is_complex(cotangents[k].dtype()) && !detail::is_complex(outputs[k].dtype()))
      detail::fail("vjp: cotangent ", k + 1, " is complex, but its output is not");
    pass.add(results[k], cast(cotangents[k], outputs[k].dtype()));
  }
  pass.run();
  Arrays gradients;
  for (const graph::NodePtr& source : sources) {
    graph::NodePtr gradient = graph::Handle::node(pass.gradient_of(source));
    // Only a node that was made here may be marked; a cotangent can come through as it is.
    if (gradient->serial < mark) gradient = graph::view_node(detail::ops::Alias{}, gradient);
    gradient->is_gradient = true;
    gradients.push_back(graph::Handle::array(std::move(gradient)));
  }
  return gradients;
}

template <class Lazy>
WEFT_INSTANTIATED Arrays grad(const Array& loss, const Arrays& inputs, const GradOptions& options) {
  if (loss.rank() != 0 || !detail::is_floating(loss.dtype())) {
    detail::fail("grad: the loss must be 0-d and floating, not ", name_of(loss.dtype()),
                 " of shape ", loss.shape());
  }
  return vjp<Lazy>({loss}, inputs, {full({}, 1, loss.dtype())}, options);
}

}  // namespace weft::inline WEFT_ABI
