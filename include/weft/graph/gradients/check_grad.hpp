#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph/compile.hpp>
#include <weft/graph/gradients/grad.hpp>
#include <weft/graph/values.hpp>

namespace weft {

struct GradientCheckOptions {
  double step = 1e-6;
  /// On |numeric - analytic| / max(1, |numeric|, |analytic|).
  double tolerance = 1e-6;
};

struct GradientCheck {
  double largest_error = 0;
  std::string failure;  // Names the first element beyond the tolerance; empty if there is none.

  explicit operator bool() const { return failure.empty(); }
};

namespace detail::inline WEFT_ABI::graph {

/// The parameter keeps it out of programs that check no gradient.
template <class Lazy>
WEFT_INSTANTIATED GradientCheck checked_gradient(FunctionRef<Array(const Arrays&)> f, Arrays inputs,
                                                 const GradientCheckOptions& options);

#ifdef WEFT_PRECOMPILED
extern template GradientCheck checked_gradient<void>(FunctionRef<Array(const Arrays&)>, Arrays,
                                                     const GradientCheckOptions&);
#endif

#ifdef WEFT_DEFINE_PLANNER

template <class Lazy>
WEFT_INSTANTIATED GradientCheck checked_gradient(FunctionRef<Array(const Arrays&)> f, Arrays inputs,
                                                 const GradientCheckOptions& options) {
  std::vector<std::size_t> floating;
  Arrays variables;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (is_complex(inputs[k].dtype()))
      fail("check_grad: input ", k + 1, " is complex; give its parts as two inputs");
    if (!is_floating(inputs[k].dtype())) continue;
    inputs[k] = eval(cast<double>(inputs[k]));
    floating.push_back(k);
    variables.push_back(inputs[k]);
  }
  if (floating.empty()) fail("check_grad: no input is floating");

  // Random weights, since equal ones would hide a gradient that is right only in its sum.
  const auto real_output = [&](const Arrays& at) {
    const Array result = f(at);
    return is_complex(result.dtype()) ? stack(real(result), imag(result)) : result;
  };
  const Array output = real_output(inputs);
  Random random(1);
  const Array weights =
      reshape(Array(uniform<double>(random, {output.size()}, 0.5, 1.5)), output.shape());
  const Arrays analytic =
      eval(grad<Lazy>(sum(output * weights), variables, {.allow_unused = true}));
  const auto eager_loss = [&](const Arrays& at) { return sum(real_output(at) * weights); };
  std::function<Array(const Arrays&)> loss = compile(eager_loss);
  try {
    loss(inputs);
  } catch (const Error&) {
    loss = eager_loss;  // It ran above, so it only cannot be traced: it reads values.
  }

  GradientCheck check;
  for (std::size_t v = 0; v < floating.size(); ++v) {
    const Tensor<double, 1> expected = reshape(analytic[v], {-1});
    const Tensor<double, 1> centre = reshape(variables[v], {-1});
    const auto loss_at = [&](Index i, double offset) {
      Tensor<double, 1> moved = centre;
      moved(i) += offset;
      Arrays at = inputs;
      at[floating[v]] = reshape(Array(std::move(moved)), variables[v].shape());
      return item(loss(at));
    };
    for (Index i = 0; i < centre.size(); ++i) {
      const double numeric =
          (loss_at(i, options.step) - loss_at(i, -options.step)) / (2 * options.step);
      const double error = std::abs(numeric - expected(i)) /
                           std::max({1.0, std::abs(numeric), std::abs(expected(i))});
      if (!(error <= check.largest_error) && !std::isnan(check.largest_error))
        check.largest_error = error;
      if (error <= options.tolerance || !check.failure.empty()) continue;
      check.failure = join("input ", floating[v] + 1, ", element ", i, ": the gradient is ",
                           std::to_string(expected(i)), ", but finite differences give ",
                           std::to_string(numeric));
    }
  }
  return check;
}

#endif

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// Compares the gradient of `f`, a function from Arrays to one Array of any shape, with central
/// differences for every element of every floating input. Those inputs are taken to double first.
template <std::invocable<const Arrays&> F>
GradientCheck check_grad(const F& f, Arrays inputs, const GradientCheckOptions& options = {}) {
  return detail::graph::checked_gradient<detail::Dependent<void, F>>(
      [&](const Arrays& at) -> Array { return f(at); }, std::move(inputs), options);
}

}  // namespace WEFT_ABI
}  // namespace weft
