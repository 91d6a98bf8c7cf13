#pragma once

#include <concepts>
#include <initializer_list>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/graph/creation.hpp>
#include <weft/graph/outputs.hpp>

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
                             const GradOptions& options = {});

/// The gradients of a 0-d floating loss. They can be differentiated again.
template <class Lazy = void>
WEFT_INSTANTIATED Arrays grad(const Array& loss, const Arrays& inputs,
                              const GradOptions& options = {});

#ifdef WEFT_PRECOMPILED
extern template Arrays vjp<void>(const Arrays&, const Arrays&, const Arrays&, const GradOptions&);
extern template Arrays grad<void>(const Array&, const Arrays&, const GradOptions&);
#endif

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
  return {loss, grad<detail::Dependent<void, Lazy>>(loss, inputs, options)};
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

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/gradients/vjp.hpp>
#endif
