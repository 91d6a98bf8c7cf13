#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph/creation.hpp>
#include <weft/graph/optimizers/parameter_list.hpp>
#include <weft/graph/tracing.hpp>
#include <weft/graph/values.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// What an optimizer keeps between steps: their count, and one or two lists, such as of moments,
/// with an Array for each parameter.
class OptimizerState {
 public:
  Index steps() const { return steps_; }

  /// The count of steps, then each list.
  WEFT_COMPILED Arrays state() const;

  /// The next step may be given any parameters that suit this state.
  WEFT_COMPILED void restore(const Arrays& saved);

 protected:
  OptimizerState(std::string_view name, std::size_t list_count)
      : name_(name), list_count_(list_count) {}

  /// Checks everything and evaluates the gradients, so that nothing can fail once parameters
  /// change. The lists start as zeros. If the step `reads_lists`, they must be these parameters'.
  WEFT_COMPILED Arrays begin_step(const Arrays& parameters, const Arrays& gradients,
                                  bool reads_lists);

  void end_step(const Arrays& parameters) {
    owner_.remember(parameters);
    ++steps_;
  }

  std::array<Arrays, 2> lists_;

 private:
  std::string_view name_;
  std::size_t list_count_;
  ParameterList owner_;
  Index steps_ = 0;
};

#ifdef WEFT_DEFINE_PLANNER

WEFT_COMPILED Arrays OptimizerState::state() const {
  Arrays all{Array(steps_)};
  for (const Arrays& list : lists_) all.insert(all.end(), list.begin(), list.end());
  return all;
}

WEFT_COMPILED void OptimizerState::restore(const Arrays& saved) {
  bool fits = !saved.empty() && (saved.size() - 1) % list_count_ == 0 &&
              saved[0].dtype() == DType::int64 && saved[0].rank() == 0 &&
              item<Index>(saved[0]) >= 0;
  const std::size_t length = (saved.size() - 1) / list_count_;
  for (std::size_t k = 1; fits && k + length < saved.size(); ++k)
    fits = saved[k].dtype() == saved[k + length].dtype() &&
           saved[k].shape() == saved[k + length].shape();
  if (!fits) fail(name_, ": this is not the state of such an optimizer");
  std::array<Arrays, 2> lists;
  for (std::size_t k = 0; k < list_count_; ++k) {
    const auto list = std::span(saved).subspan(1 + k * length, length);
    lists[k] = eval(Arrays(list.begin(), list.end()));
  }
  steps_ = item<Index>(saved[0]);
  lists_ = std::move(lists);
  owner_ = {};
}

WEFT_COMPILED Arrays OptimizerState::begin_step(const Arrays& parameters, const Arrays& gradients,
                                                bool reads_lists) {
  const Arrays& state = lists_[0];
  if (gradients.size() != parameters.size() ||
      (!state.empty() && state.size() != parameters.size())) {
    fail(name_, ": it was given ", parameters.size(), " parameters and ", gradients.size(),
         " gradients, and has state for ", state.size());
  }
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const Array& parameter = parameters[k];
    if (is_floating(parameter.dtype()) && computed_type(parameter.dtype()) != parameter.dtype()) {
      fail(name_, ": parameter ", k + 1, " is ", name_of(parameter.dtype()),
           ", in which small steps are lost; cast it to float32");
    }
    for (const Array* other : {&gradients[k], state.empty() ? &parameter : &state[k]}) {
      if (other->shape() == parameter.shape() && other->dtype() == parameter.dtype() &&
          is_floating(other->dtype()))
        continue;
      fail(name_, ": parameter ", k + 1, " is ", name_of(parameter.dtype()), " ", parameter.shape(),
           ", but its gradient or state is ", name_of(other->dtype()), " ", other->shape(),
           "; they must match and be floating");
    }
  }
  if (trace_depth > 0) fail(name_, ": it keeps state, so it steps outside compiled functions");
  const std::vector<NodePtr> nodes = nodes_of(gradients);
  evaluate(nodes);
  Arrays values;
  for (const NodePtr& node : nodes)
    values.push_back(Handle::array(make_leaf(node->dtype, *node->data())));
  evaluate(nodes_of(parameters));
  if (reads_lists) owner_.check(name_, parameters);
  if (state.empty()) {
    Arrays zeros;
    for (const Array& parameter : parameters) zeros.push_back(zeros_like(parameter));
    zeros = eval(zeros);
    lists_ = {zeros, list_count_ == 2 ? zeros : Arrays{}};
  }
  owner_.prepare(parameters);
  return values;
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::graph
