#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/expr/assign.hpp>
#include <weft/graph/optimizers/options.hpp>
#include <weft/graph/optimizers/state.hpp>
#include <weft/graph/optimizers/update.hpp>

// Each step is one pass over a parameter and its state. A parameter comes out without history.
namespace weft {
namespace detail::inline WEFT_ABI::graph {

/// Templates only so that programs that do not train do not compile them.
template <class A>
class Sgd : public OptimizerState {
 public:
  explicit Sgd(const SgdOptions& given = {}) : OptimizerState("Sgd", 1), options(given) {
    check_options(options);
  }

  /// velocity = momentum * velocity + gradient; parameter -= rate * velocity.
  void step(std::vector<A>& parameters, std::vector<A> gradients) {
    check_options(options);
    gradients = begin_step(parameters, gradients, options.momentum != 0);
    const auto statements = [&](std::size_t /*place*/, const auto& gradient, const auto& parameter,
                                const auto& velocity) {
      const auto move_at = [&](const auto& speed) {
        run(defer(velocity.next) = speed,
            defer(parameter.next) = parameter.now - options.rate * velocity.next);
      };
      // Without momentum, no step reads what another left: zero times infinity would be NaN.
      options.momentum == 0 ? move_at(gradient)
                            : move_at(options.momentum * velocity.now + gradient);
    };
    update_all(statements, gradients, parameters, lists_[0]);
    end_step(parameters);
  }

  static constexpr std::string_view family = "sgd";
  SgdOptions options;
};

/// Its lists are the first moments and the second.
template <class A, class Options>
class Adam : public OptimizerState {
 public:
  explicit Adam(Options given = {})
      : OptimizerState(std::same_as<Options, AdamOptions> ? "Adam" : "AdamW", 2),
        options(std::move(given)) {
    check_options(options);
  }

  /// Kingma and Ba's update, with both moments corrected for their start at zero, after Loshchilov
  /// and Hutter's decay.
  void step(std::vector<A>& parameters, std::vector<A> gradients) {
    check_options(options);
    const std::vector<Pace> paces = paces_of(options, parameters.size());
    gradients = begin_step(parameters, gradients, true);
    const double beta1 = options.beta1, beta2 = options.beta2,
                 count = static_cast<double>(steps()) + 1;
    const double spread = std::sqrt(1 - std::pow(beta2, count));
    const auto statements = [&](std::size_t k, const auto& gradient, const auto& parameter,
                                const auto& mean, const auto& squares) {
      const double rate = paces[k].rate * spread / (1 - std::pow(beta1, count));
      run(defer(mean.next) = beta1 * mean.now + (1 - beta1) * gradient,
          defer(squares.next) = beta2 * squares.now + (1 - beta2) * square(gradient),
          defer(parameter.next) =
              paces[k].kept * parameter.now -
              rate * mean.next / (sqrt(squares.next) + options.epsilon * spread));
    };
    update_all(statements, gradients, parameters, lists_[0], lists_[1]);
    end_step(parameters);
  }

  static constexpr std::string_view family = "adam";
  Options options;
};

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

using Sgd = detail::graph::Sgd<Array>;
using Adam = detail::graph::Adam<Array, AdamOptions>;
using AdamW = detail::graph::Adam<Array, AdamWOptions>;

}  // namespace WEFT_ABI
}  // namespace weft
