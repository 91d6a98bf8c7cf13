#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <weft/kernels/reduce/byte_sums.hpp>
#include <weft/plan/compute_stage.hpp>
#include <weft/plan/fold_stage.hpp>
#include <weft/plan/schedule.hpp>

// Adding an operation of each kind to a schedule. Operations and programs must outlive it.
namespace weft::detail::inline WEFT_ABI {

/// Whether a program could be a BoundedSum of Ts, as far as its type tells.
template <class Program, class T>
inline constexpr bool may_be_bounded_sum =
    std::derived_from<Program, BodyInput<T>> || std::same_as<Program, Constant<T>>;
template <class Op, class... Args, class T>
inline constexpr bool may_be_bounded_sum<Apply<Op, Args...>, T> =
    sum_step_of<Op> != SumStep::none && Apply<Op, Args...>::facts.operations <= 4 &&
    (may_be_bounded_sum<Args, T> && ...);

/// A leaf of a program, whose first input is the loop's value at `position`.
template <class Program>
BoundedSum::Operand as_sum_operand(const Program& program, std::size_t position) {
  if constexpr (Program::facts.operations > 0) {
    return {};
  } else if constexpr (Program::facts.inputs > 0) {
    return {nullptr, position};
  } else {
    return {&program.value};
  }
}

/// Makes `sum` describe such a program, or returns false.
template <class Program>
bool describe_sum(const Program& program, std::size_t position, BoundedSum& sum) {
  using T = typename Program::value_type;
  if constexpr (Program::facts.operations == 0) {
    return sum.extend<T>(SumStep::add, as_sum_operand(program, position));
  } else if constexpr (constexpr SumStep step = sum_step_of<typename Program::Operation>;
                       step == SumStep::relu) {
    return describe_sum(child<0>(program.args), position, sum) && sum.extend<T>(step, {});
  } else {
    if constexpr (requires { requires Program::Operation::adds_scaled; }) {
      if (program.op.get().beta != 1) return false;
    }
    const auto& left = child<0>(program.args);
    const auto& right = child<1>(program.args);
    const std::size_t next = position + left.facts.inputs;
    // Only addition commutes to the bit: a maximum picks between zeros by their order.
    if (step == SumStep::add && right.facts.operations > 0)
      return describe_sum(right, next, sum) && sum.extend<T>(step, as_sum_operand(left, position));
    return describe_sum(left, position, sum) && sum.extend<T>(step, as_sum_operand(right, next));
  }
}

template <class Program>
void add_map(Schedule& schedule, const Program& program, std::span<Value> operands) {
  using T = typename Program::value_type;
  if constexpr (std::derived_from<Program, BodyInput<T>>) {
    if (!coincide(operands[0], operands[1])) schedule.add_loop({}, operands);
  } else {
    Loop& loop = schedule.add_loop(erase(program), operands);
    if constexpr (std::floating_point<T> && Program::facts.operations > 0 &&
                  may_be_bounded_sum<Program, T>) {
      if (loop.count > products::range_size) {
        auto& sum = schedule.keep<BoundedSum>();
        if (describe_sum(program, 1, sum)) loop.sum = &sum;
      }
    }
    if constexpr (requires {
                    requires Program::Operation::adds_scaled;
                    requires Program::facts.inputs == 2 && Program::facts.operations == 1;
                  }) {
      // A beta of zero tells a gemm not to read the destination, whose NaNs must count.
      if (program.op.get().beta != T{0}) loop.beta = &program.op.get().beta;
    }
  }
}

/// `shape` is that of the view's operand, to which `value` is broadcast first.
template <class Op>
Value add_view(Schedule& schedule, const Op& op, const Value& value, IndexSpan shape) {
  return schedule.viewed(value, shape, Op::name, [&](Layout& layout) { return op.apply(layout); });
}

/// Whether a program ends in a cast of bools or unsigned bytes.
template <class Program>
concept CastsBytes =
    sizeof(typename Program::From) == 1 && std::is_unsigned_v<typename Program::From>;

/// `operands` holds room for the output, then the inputs of `kernel`, whose result has type T and
/// shape `domain`. That shape must outlive the schedule. A sum may be `OfBytes`: then the kernel
/// gives bools or unsigned bytes, which stand for their values as Ts.
template <class T, class Result, bool OfBytes = false, class Op>
[[gnu::noinline]] const Value& add_reduction(Schedule& schedule, const Op& op,
                                             const MapKernel& kernel, std::span<Value> operands,
                                             IndexSpan domain, AxisSet folded, IndexSpan shape,
                                             Offer* offer = nullptr) {
  static constexpr Reason reason{"result of ", Op::name};
  schedule.place(operands, dtype_of<Result>, shape, reason, offer);
  const auto fold = [&]() __attribute__((always_inline)) {
    if constexpr (OfBytes) {
      return byte_sum_for<T>(op.template fold<T>());
    } else {
      return op.template fold<T>();
    }
  };
  using Stage = FoldStage<std::conditional_t<OfBytes, std::uint8_t, T>, decltype(fold())>;
  auto& stage = *new (schedule.arena.room_for<Stage>())
                    Stage(schedule.arena, Op::name, fold(), kernel, operands, domain, folded);
  schedule.add(stage, stage.count);
  return operands[0];
}

/// A contraction or an opaque operation, whose inputs have the types Ts.
template <class Result, class... Ts, class Op, std::same_as<Value>... Values>
Value add_heavy(Schedule& schedule, const Op& op, IndexSpan shape, const Values&... inputs) {
  Value result;
  if constexpr (requires { op.template plan<Result>(schedule, shape, inputs...); }) {
    result = op.template plan<Result>(schedule, shape, inputs...);
  } else {
    static_assert(
        requires { op.compute(Strided<Result>{}, Strided<const Ts>{}...); },
        "weft: an opaque operation needs compute(Strided<Result>, Strided<const T>...).");
    const auto readable = [&](const Value& input) {
      if constexpr (requires { requires Op::any_strides; }) return input;
      return schedule.contiguous(input, Op::name);
    };
    result = schedule.temporary(dtype_of<Result>, shape, {"result of ", Op::name});
    const std::span<Value> operands = schedule.values({result, readable(inputs)...});
    schedule.add(schedule.keep<ComputeStage<Op, Result, Ts...>>(op, operands));
  }
  // Such an operation ends in its one kernel.
  if constexpr (requires { requires Op::updates_first; })
    schedule.stages.back()->updates_first = true;
  return result;
}

}  // namespace weft::detail::inline WEFT_ABI
