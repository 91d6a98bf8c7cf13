#pragma once

#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <tuple>
#include <utility>

#include <weft/graph/compile.hpp>
#include <weft/graph/creation.hpp>
#include <weft/graph/values.hpp>

// Each step is one pass over a parameter and its state, in their own memory wherever no other
// Array shares that. A parameter comes out without history.
namespace weft {

struct SgdOptions {
  double rate = 0.01;
  double momentum = 0;
};

struct AdamOptions {
  double rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

namespace detail::inline WEFT_ISA::graph {

/// Checks everything and evaluates the gradients, so that nothing can fail once parameters change.
/// `state` starts as zeros.
inline Arrays prepared_gradients(std::string_view optimizer, const Arrays& parameters,
                                 const Arrays& gradients, Arrays& state) {
  if (gradients.size() != parameters.size() ||
      (!state.empty() && state.size() != parameters.size())) {
    fail(optimizer, ": it was given ", parameters.size(), " parameters and ", gradients.size(),
         " gradients, and has state for ", state.size());
  }
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const Array& parameter = parameters[k];
    for (const Array* other :
         {&gradients[k], state.empty() ? &parameter : &std::as_const(state)[k]}) {
      if (other->shape() == parameter.shape() && other->dtype() == parameter.dtype() &&
          category(other->dtype()) == 2)
        continue;
      fail(optimizer, ": parameter ", k + 1, " is ", name_of(parameter.dtype()), " ",
           parameter.shape(), ", but its gradient or state is ", name_of(other->dtype()), " ",
           other->shape(), "; they must match and be floating");
    }
  }
  if (trace_depth > 0) fail(optimizer, ": it keeps state, so it steps outside compiled functions");
  Arrays values = eval(gradients);
  evaluate(nodes_of(parameters));
  for (std::size_t k = state.size(); k < parameters.size(); ++k)
    state.push_back(zeros_like(parameters[k]));
  return values;
}

/// Options may change between steps, so they are an argument of the update and not its constants.
class Settings {
 public:
  Settings(std::initializer_list<double> values) {
    Tensor<double, 1> wide(values);
    narrow_ = Handle::array(owned_leaf(
        generate<float>(wide.shape(), [&](Index i) { return static_cast<float>(wide(i)); })));
    wide_ = Handle::array(owned_leaf(std::move(wide)));
  }

  const Array& like(const Array& parameter) const {
    return parameter.dtype() == DType::float32 ? narrow_ : wide_;
  }

 private:
  Array narrow_;
  Array wide_;
};

// A graph runs each map in a loop of its own, which for arithmetic this cheap is mostly loads and
// stores. So Adam's formulas are maps, rather than thirteen operations.
template <bool Squares>
struct MovingAverage : ops::Map {
  static constexpr std::string_view name = Squares ? "moving_square" : "moving_mean";
  template <FloatBatch V>
  V operator()(V old_weight, V old, V weight, V value) const {
    return old_weight * old + weight * (Squares ? value * value : value);
  }
};

struct AdamMove : ops::Map {
  static constexpr std::string_view name = "adam";
  static constexpr int cycles = 12;
  template <FloatBatch V>
  V operator()(V parameter, V rate, V mean, V squares, V epsilon) const {
    return parameter - math::divide(rate * mean, math::sqrt(squares) + epsilon);
  }
};

/// Templates only so that programs that do not train do not compile them.
template <class A>
class Sgd {
 public:
  explicit Sgd(const SgdOptions& given = {}) : options(given) {}

  /// velocity = momentum * velocity + gradient; parameter -= rate * velocity.
  void step(std::vector<A>& parameters, std::vector<A> gradients) {
    gradients = prepared_gradients("Sgd", parameters, gradients, velocities_);
    const Settings settings{options.rate, options.momentum};
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      const A& own = settings.like(parameters[k]);
      std::tie(parameters[k], velocities_[k]) =
          update_(std::move(parameters[k]), std::move(velocities_[k]), gradients[k], own);
    }
  }

  SgdOptions options;

 private:
  struct Update {
    std::pair<A, A> operator()(const A& parameter, const A& velocity, const A& gradient,
                               const A& settings) const {
      const A next = slice(settings, 1) * velocity + gradient;
      return {parameter - slice(settings, 0) * next, next};
    }
  };

  std::vector<A> velocities_;
  Compiled<Update> update_ = compile(Update{}, {.cache_size = 1024});
};

template <class A>
class Adam {
 public:
  explicit Adam(const AdamOptions& given = {}) : options(given) {}

  /// Kingma and Ba's update, with both moments corrected for their start at zero.
  void step(std::vector<A>& parameters, std::vector<A> gradients) {
    gradients = prepared_gradients("Adam", parameters, gradients, means_);
    if (squares_.empty()) squares_ = means_;
    ++steps_;
    const double spread = std::sqrt(1 - std::pow(options.beta2, steps_));
    const double rate = options.rate * spread / (1 - std::pow(options.beta1, steps_));
    const Settings settings{rate,          options.beta1,     1 - options.beta1,
                            options.beta2, 1 - options.beta2, options.epsilon * spread};

    for (std::size_t k = 0; k < parameters.size(); ++k) {
      const A& own = settings.like(parameters[k]);
      std::tie(parameters[k], means_[k], squares_[k]) =
          update_(std::move(parameters[k]), std::move(means_[k]), std::move(squares_[k]),
                  gradients[k], own);
    }
  }

  AdamOptions options;

 private:
  struct Update {
    std::tuple<A, A, A> operator()(const A& parameter, const A& mean, const A& squares,
                                   const A& gradient, const A& settings) const {
      const auto setting = [&](Index k) { return slice(settings, k); };
      const A next_mean = make(MovingAverage<false>{}, setting(1), mean, setting(2), gradient);
      const A next_squares = make(MovingAverage<true>{}, setting(3), squares, setting(4), gradient);
      return {make(AdamMove{}, parameter, setting(0), next_mean, next_squares, setting(5)),
              next_mean, next_squares};
    }
  };

  std::vector<A> means_;
  std::vector<A> squares_;
  int steps_ = 0;
  Compiled<Update> update_ = compile(Update{}, {.cache_size = 1024});
};

}  // namespace detail::inline WEFT_ISA::graph

inline namespace WEFT_ISA {

using Sgd = detail::graph::Sgd<Array>;
using Adam = detail::graph::Adam<Array>;

}  // namespace WEFT_ISA
}  // namespace weft
