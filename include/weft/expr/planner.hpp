#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/expr/evaluation.hpp>
#include <weft/expr/factory.hpp>
#include <weft/kernels/reduce/fused_sum.hpp>
#include <weft/plan/emit.hpp>
#include <weft/plan/epilogues.hpp>
#include <weft/plan/fold_products.hpp>
#include <weft/plan/fold_stage.hpp>
#include <weft/plan/merge_assignments.hpp>
#include <weft/plan/shared_pass.hpp>
#include <weft/rules/standard.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Whether X is made of reductions and scalars alone, as sqrt(var(x) + eps) is. Such a map is
/// computed once per result of the reductions, not once per element of whatever reads it.
template <class X>
inline constexpr bool follows_reductions = NumberLeaf<X>;
template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool follows_reductions<Expression<Op, T, N, Args...>> =
    Op::kind == OpKind::reduce || (Op::kind == OpKind::map && (follows_reductions<Args> && ...));

/// How a loop reads the values of X from memory.
template <class X>
using InputFor =
    std::conditional_t<std::floating_point<typename X::value_type> &&
                           (follows_reductions<X> || X::rank == 0),
                       RepeatingInput<typename X::value_type>, Input<typename X::value_type>>;

template <class Rules>
struct StatementPlanner;

/// Turns a typed expression into stages, trying the rules at each node on the way down. A node is
/// planned either as a `value` of its own or as part of a loop's `program`.
///
/// Stages point into the nodes, which must outlive the evaluation; rewritten ones are kept in it.
template <class Rules>
struct Planner {
  template <class X>
  Value value(const X& x, Reason reason) {
    if constexpr (!Node<X>) {
      return evaluation.as_of_now(leaf_value(x));
    } else if constexpr (!uses<fusions::ShareDuplicates, X> || has_assignment<X>) {
      return rewritten_value<0>(x, reason);
    } else {
      const auto same = [](const void* a, const void* b) {
        return same_value(*static_cast<const X*>(a), *static_cast<const X*>(b));
      };
      if (const Value* known = evaluation.known(&x, same, &type_key<X>)) {
        schedule().fired(rules::share_duplicates.name);
        return *known;
      }
      const Value result = rewritten_value<0>(x, reason);
      evaluation.remember(&x, &type_key<X>, result);
      return result;
    }
  }

  /// Adds the loop `destination = x`.
  template <class X>
  void assign(const Value& destination, const X& x) {
    using Program = decltype(program(x, std::declval<Value*&>()));
    const std::span<Value> operands = schedule().values(Program::facts.inputs + 1);
    Value* next = operands.data() + 1;
    const Program& planned = schedule().template keep<Program>(program(x, next));
    operands[0] = destination;
    add_map(schedule(), planned, operands);
  }

  template <class X>
  Value leaf_value(const X& x) const {
    const ElementInfo& dtype = dtype_of<typename X::value_type>;
    if constexpr (NumberLeaf<X>) {
      return evaluation.memory(dtype, &x.value, {}, {}, {}, nullptr);
    } else if constexpr (BorrowedLeaf<X>) {
      return evaluation.memory(dtype, x.data(), x.shape(), x.strides(), x.lease, x.data());
    } else {
      return evaluation.memory(dtype, x.data(), x.shape(), x.strides(), Access::backing(x).lease,
                               nullptr);
    }
  }

  /// What rule number R makes of `x`.
  template <std::size_t R, class X>
  const auto& rewrite(const X& x) {
    const auto& rule = hana::at_c<R>(rule_set.list);
    schedule().fired(rule.name);
    using Result = decltype(rule.apply(x));
    const Result& result = schedule().template keep<Result>(rule.apply(x));
    if constexpr (!NodeOfKind<X, OpKind::assignment>) {
      static_assert(std::same_as<typename Result::value_type, typename X::value_type> &&
                        Result::rank == X::rank,
                    "weft: a rule's builder must keep the element type and the rank.");
      if (!same_shape(result.shape(), x.shape())) {
        fail("rule ", rule.name, ": it turned shape ", x.shape(), " into ", result.shape());
      }
    }
    return result;
  }

  /// Stages that a pass shares are reported under the last rule that asked for it.
  void allow_shared_passes(std::string_view rule) {
    evaluation.share = {rule, &share_passes};
    evaluation.run_shared = &run_shared_pass;
  }
  void allow_epilogues() {
    evaluation.gather_products = {{}, &bring_products_to_their_loops};
    evaluation.epilogues = {rules::fuse_epilogue.name, &attach_epilogues};
  }

  Schedule& schedule() const { return evaluation.schedule; }

  Evaluation& evaluation;
  const Rules& rule_set;

 private:
  template <class Fusion, class X>
  static constexpr bool uses = Rules::template contains<Fusion> && Fusion::template can_match<X>();

  /// Rewrites may reorder or drop operands, so they keep clear of nodes that write.
  template <class X, std::size_t From = 0>
  static constexpr std::size_t next_rewrite() {
    if constexpr (!Node<X> || has_assignment<X>) {
      return Rules::size;
    } else {
      return Rules::template first_rewrite<X, From>;
    }
  }

  template <std::size_t R, class X>
  static constexpr bool is_certain() {
    return std::remove_cvref_t<decltype(hana::at_c<R>(
        std::declval<Rules>().list))>::template is_certain<X>;
  }

  template <std::size_t From, class X>
  Value rewritten_value(const X& x, Reason reason) {
    constexpr std::size_t found = next_rewrite<X, From>();
    if constexpr (found == Rules::size) {
      allow_passes_for<X>();
      return plain_value(x, reason, std::make_index_sequence<X::arity>{});
    } else if constexpr (is_certain<found, X>()) {
      return value(rewrite<found>(x), reason);
    } else {
      // Either outcome is a temporary, which the destination may be able to replace.
      allow_merging();
      if (hana::at_c<found>(rule_set.list).holds(x)) return value(rewrite<found>(x), reason);
      return rewritten_value<found + 1>(x, reason);
    }
  }

  void allow_merging() {
    if constexpr (Rules::template contains<fusions::MergeAssignments>) {
      evaluation.merge = {rules::merge_assignments.name, &merge_assignments};
    }
  }

  template <class X>
  void allow_passes_for() {
    if constexpr (uses<fusions::FuseMaps, X>) schedule().fired(rules::fuse_maps.name);
    if constexpr (uses<fusions::FuseRows, X>) allow_shared_passes(rules::fuse_rows.name);
    if constexpr (uses<fusions::FuseEpilogue, X>) allow_epilogues();
    if constexpr (uses<fusions::MergeAssignments, X>) allow_merging();
    if constexpr (uses<convolutions::Winograd, X>) schedule().allows_winograd = true;
    if constexpr (requires { X::Operation::coefficients; }) {
      evaluation.fold_sums = {{}, &fold_product_sums};
      if constexpr (Rules::template contains<fusions::FuseEpilogue>) allow_epilogues();
    }
  }

  template <class X, std::size_t... Is>
  Value plain_value(const X& x, Reason reason, std::index_sequence<Is...> /*operands*/) {
    using Op = typename X::Operation;
    using T = typename X::value_type;
    if constexpr (Op::kind == OpKind::assignment) {
      return StatementPlanner<Rules>{*this}.nested(x);
    } else if constexpr (Op::kind == OpKind::map) {
      using Program =
          decltype(map_program(x, std::declval<Value*&>(), std::index_sequence<Is...>{}));
      const std::span<Value> operands = schedule().values(Program::facts.inputs + 1);
      Value* next = operands.data() + 1;
      const Program& planned =
          schedule().template keep<Program>(map_program(x, next, std::index_sequence<Is...>{}));
      const Value result = schedule().temporary(dtype_of<T>, x.shape(), reason);
      operands[0] = result;
      add_map(schedule(), planned, operands);
      return result;
    } else if constexpr (Op::kind == OpKind::view) {
      Value viewed = value(child<0>(x.args), reason);
      apply_view(schedule(), x.op, viewed);
      return viewed;
    } else if constexpr (Op::kind == OpKind::reduce) {
      return reduced(x, child<0>(x.args));
    } else {
      const std::array inputs{value(child<Is>(x.args), {"operand of ", Op::name})...};
      return add_heavy<T, typename ArgOf<X, Is>::value_type...>(schedule(), x.op, x.shape(),
                                                                inputs[Is]...);
    }
  }

  template <class X, class Arg>
  Value reduced(const X& x, const Arg& arg) {
    if constexpr (uses<fusions::FuseIntoReduction, X>) {
      schedule().fired(rules::fuse_into_reduction.name);
    }
    constexpr bool fuses = Rules::template contains<fusions::FuseIntoReduction>;
    using Program = decltype(part<fuses>(arg, std::declval<Value*&>(), {}));
    constexpr std::size_t inputs = Program::facts.inputs;
    static_assert(inputs > 0, "weft: a rule's builder made a reduction of plain scalars.");
    const std::span<Value> operands = schedule().values(inputs + 1);
    Value* next = operands.data() + 1;
    const Program& planned =
        schedule().template keep<Program>(part<fuses>(arg, next, X::Operation::name));
    return add_reduction<typename Arg::value_type, typename X::value_type>(
        schedule(), x.op,
        erase_for_fold<decltype(x.op.template fold<typename Arg::value_type>())>(planned), operands,
        arg.shape(), x.shape());
  }

  /// The program for `x`, whose inputs it writes from `next` on.
  template <class X>
  auto program(const X& x, Value*& next) {
    constexpr std::size_t found = next_rewrite<X>();
    if constexpr (NumberLeaf<X>) {
      return Constant<typename X::value_type>{x.value};
    } else if constexpr (found != Rules::size) {
      if constexpr (is_certain<found, X>()) {
        return program(rewrite<found>(x), next);
      } else {
        return part<false>(x, next, "a map");
      }
    } else if constexpr (NodeOfKind<X, OpKind::map>) {
      allow_passes_for<X>();
      return map_program(x, next, std::make_index_sequence<X::arity>{});
    } else if constexpr (NodeOfKind<X, OpKind::view>) {
      // A view of a map is the map of that view of each input.
      allow_passes_for<X>();
      Value* const first = next;
      auto inner = operand_of<X>(child<0>(x.args), next);
      for (Value& input : std::span(first, next)) {
        broadcast(X::Operation::name, input.layout, child<0>(x.args).shape());
        apply_view(schedule(), x.op, input);
      }
      return inner;
    } else {
      return part<false>(x, next, "a map");
    }
  }

  /// `x` as part of the loop of `reader` if `Fuses`, and otherwise as an input to it.
  template <bool Fuses, class X>
  auto part(const X& x, Value*& next, std::string_view reader) {
    if constexpr (Fuses || NumberLeaf<X>) {
      return program(x, next);
    } else {
      *next++ = value(x, {"operand of ", reader});
      return InputFor<X>{};
    }
  }

  template <class Parent, class X>
  auto operand_of(const X& x, Value*& next) {
    constexpr bool hoists = follows_reductions<X> && !follows_reductions<Parent>;
    return part<(Rules::template contains<fusions::FuseMaps> && !hoists)>(x, next,
                                                                          Parent::Operation::name);
  }

  template <class X, std::size_t... Is>
  auto map_program(const X& x, Value*& next, std::index_sequence<Is...> /*operands*/) {
    using Op = typename X::Operation;
    if constexpr (ops::is_cast<Op>) {
      auto arg = operand_of<X>(child<0>(x.args), next);
      return Convert<typename X::value_type, decltype(arg)>{arg};
    } else {
      // Braces keep the operands in order.
      return Apply<Op, decltype(operand_of<X>(child<Is>(x.args), next))...>{
          x.op, {{operand_of<X>(child<Is>(x.args), next)}...}};
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
