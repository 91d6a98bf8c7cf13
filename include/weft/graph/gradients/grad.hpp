#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include <weft/graph/gradients/backward_pass.hpp>
#include <weft/graph/gradients/inputs.hpp>

namespace weft {

struct GradOptions {
  /// An input that the loss was not built from gets zeros, instead of being refused.
  bool allow_unused = false;
};

}  // namespace weft

// The parameter Lazy of these templates only keeps their code out of programs that do not use them.
namespace weft::inline WEFT_ABI {

/// The gradients, with respect to `inputs`, of the sum over k of sum(outputs[k] * cotangents[k]).
/// They are ordinary lazy Arrays.
template <class Lazy = void>
WEFT_INSTANTIATED Arrays vjp(const Arrays& outputs, const Arrays& inputs, const Arrays& cotangents,
                             const GradOptions& options = {}) {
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
  graph::BackwardPass<detail::Dependent<void, Lazy>> pass(results, sources);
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

#ifdef WEFT_PRECOMPILED
extern template Arrays vjp<void>(const Arrays&, const Arrays&, const Arrays&, const GradOptions&);
#endif

/// The gradients of a 0-d floating loss. They can be differentiated again.
template <class Lazy = void>
Arrays grad(const Array& loss, const Arrays& inputs, const GradOptions& options = {}) {
  if (loss.rank() != 0 || !detail::is_floating(loss.dtype())) {
    detail::fail("grad: the loss must be 0-d and floating, not ", name_of(loss.dtype()),
                 " of shape ", loss.shape());
  }
  return vjp<detail::Dependent<void, Lazy>>({loss}, inputs, {full({}, 1, loss.dtype())}, options);
}

/// Each would become a new Array that the loss has never seen.
template <class Lazy = void, detail::Typed X>
Arrays grad(const Array& /*loss*/, std::initializer_list<X> /*inputs*/) {
  static_assert(!detail::Typed<X>,
                "weft: grad takes the Arrays that the loss was built from, not tensors.");
  return {};
}

/// The loss and its gradients, to be evaluated together.
template <class Lazy = void>
std::pair<Array, Arrays> value_and_grad(const Array& loss, const Arrays& inputs,
                                        const GradOptions& options = {}) {
  return {loss, grad<Lazy>(loss, inputs, options)};
}

/// The same for `f(inputs)`, taking each input as a variable of its own even where two are equal.
template <std::invocable<const Arrays&> F>
std::pair<Array, Arrays> value_and_grad(const F& f, Arrays inputs,
                                        const GradOptions& options = {}) {
  for (Array& input : inputs) input = detail::make(detail::ops::Alias{}, input);
  return value_and_grad<F>(Array(f(std::as_const(inputs))), inputs, options);
}

/// The same values, as a constant to gradients.
template <detail::AnyArray A>
Array stop_gradient(const A& x) {
  return detail::make(detail::ops::StopGradient{}, x);
}

}  // namespace weft::inline WEFT_ABI
