#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/graph/custom.hpp>
#include <weft/graph/scan/scan.hpp>
#include <weft/graph/values.hpp>
#include <weft/kernels/off_stack.hpp>

namespace weft {

/// The values of `transitions` in shift_reduce.
namespace transition {
inline constexpr int shift = 0;
inline constexpr int reduce = 1;
inline constexpr int skip = 2;
}  // namespace transition

namespace detail::inline WEFT_ABI::graph {

/// For each step and example, the rows of the stack that it reads: the left and the right operand
/// of a reduce, or the top for a skip. What reads nothing points at its own row, which is still
/// zero.
struct StackPointers {
  static constexpr std::string_view name = "shift_reduce";

  static std::vector<ArraySpec> infer(std::span<const ArraySpec> inputs) {
    return {inputs[0], inputs[0]};
  }

  static void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) {
    const View<const std::int64_t, 2> transitions = inputs[0].view<std::int64_t, 2>();
    const View<std::int64_t, 2> left = outputs[0].view<std::int64_t, 2>();
    const View<std::int64_t, 2> right = outputs[1].view<std::int64_t, 2>();
    const Index steps = transitions.shape()[0];
    const Index batch = transitions.shape()[1];
    // An entry is the step that pushed it, and `below` links each to the one under it.
    const OffStackArray<Index> below(steps);
    for (Index example = 0; example < batch; ++example) {
      const auto under = [&](Index t) { return t < 0 ? t : below[t]; };
      Index top = -1;
      for (Index t = 0; t < steps; ++t) {
        const std::int64_t action = transitions(t, example);
        if (action < transition::shift || action > transition::skip) {
          fail("step ", t, " of example ", example, " has transition ", action,
               ", not 0 (shift), 1 (reduce) or 2 (skip)");
        }
        const auto row = [&](Index entry) { return (entry < 0 ? t : entry) * batch + example; };
        const bool reduces = action == transition::reduce;
        if (reduces && under(top) < 0)
          fail("step ", t, " of example ", example, " reduces a stack of fewer than two entries");
        left(t, example) = row(reduces ? under(top) : -1);
        right(t, example) = row(action == transition::shift ? -1 : top);
        if (action == transition::skip) continue;
        below[t] = reduces ? under(under(top)) : top;
        top = t;
      }
    }
  }
};

/// A mask with one entry per example, ready to broadcast against `rows`.
template <class A>
A per_example(const A& mask, const A& rows) {
  Dims shape = Dims::filled(rows.rank(), 1);
  shape[0] = mask.size();
  return Backward::as(mask, shape);
}

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// Runs a batch of shift-reduce stacks. `transitions` has shape (steps, batch) and `inputs` has
/// shape (steps, batch, ...). A shift pushes `push(inputs[t])`; a reduce replaces the top two
/// entries by `compose(left, right)`, or `compose(left, right, inputs[t])` if it takes three; a
/// skip changes nothing. Row `t * batch + b` of the result is example b's top after step t, or
/// zeros while its stack is empty. Bool transitions, true for a reduce, spare the work of skipping.
///
/// Both functions run on the whole batch at every step. For examples that do something else they
/// are given zeros or the top, and must stay finite there for gradients to stay so.
template <class Push, class Compose>
  requires std::is_invocable_r_v<Array, Push&, Array> &&
           (std::is_invocable_r_v<Array, Compose&, Array, Array> ||
            std::is_invocable_r_v<Array, Compose&, Array, Array, Array>)
Array shift_reduce(const Array& transitions, const Array& inputs, Push push, Compose compose) {
  namespace graph = detail::graph;
  using A = detail::Dependent<Array, Push>;
  const A& actions = transitions;
  if (actions.rank() != 2 || detail::is_inexact(actions.dtype()) || inputs.rank() < 2 ||
      inputs.shape().part(0, 2) != actions.shape()) {
    detail::fail(
        "shift_reduce: it takes integer or bool transitions of shape (steps, batch) and inputs "
        "that start with those axes, not ",
        name_of(actions.dtype()), " ", actions.shape(), " and ", inputs.shape());
  }
  const Index rows = actions.size();
  const Index batch = actions.shape()[1];
  const A pushed = push(full(inputs.shape().without(0), false, inputs.dtype()));
  Dims stack_shape = pushed.shape();
  if (stack_shape.empty() || stack_shape[0] != batch) {
    detail::fail("shift_reduce: push gave shape ", stack_shape, " for a batch of ", batch);
  }
  stack_shape[0] = rows;

  const auto step = [&](const std::vector<A>& carried, const std::vector<A>& now) {
    const A& action = now[0];
    const A& x = now[1];
    const A left = take(carried[0], now[2], 0);
    const A right = take(carried[0], now[3], 0);
    const A shifts = action == transition::shift;
    const A reduces = action == transition::reduce;
    const A shifted = push(where(graph::per_example(shifts, x), x, false));
    const A composed = [&]() -> A {
      if constexpr (std::is_invocable_v<Compose&, Array, Array>) {
        return compose(left, right);
      } else {
        return compose(left, right, where(graph::per_example(reduces, x), x, false));
      }
    }();
    if (composed.shape() != pushed.shape()) {
      detail::fail("shift_reduce: compose gave shape ", composed.shape(), ", but push gives ",
                   pushed.shape());
    }
    const bool may_skip = actions.dtype() != DType::boolean;
    const A unless_shifted =
        may_skip ? where(graph::per_example(reduces, left), composed, right) : composed;
    const A top = where(graph::per_example(shifts, left), shifted, unless_shifted);
    return std::pair{Arrays{put(carried[0], now[4], top)}, Arrays{}};
  };
  const Arrays pointers =
      apply_custom(detail::Dependent<graph::StackPointers, Push>{}, {cast<std::int64_t>(actions)});
  const A own_rows = reshape(A(arange(rows)), actions.shape());
  return scan(step, {full(stack_shape, false, pushed.dtype())},
              {actions, inputs, pointers[0], pointers[1], own_rows})
      .first[0];
}

}  // namespace WEFT_ABI
}  // namespace weft
