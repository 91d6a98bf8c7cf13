#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <new>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <boost/hana/back.hpp>

#include <weft/expr/factory.hpp>
#include <weft/expr/loop_inputs.hpp>
#include <weft/kernels/reduce/fused_sum.hpp>
#include <weft/ops/products.hpp>
#include <weft/plan/epilogues.hpp>
#include <weft/plan/merge_assignments.hpp>
#include <weft/plan/pick_first.hpp>
#include <weft/plan/piecewise_reads.hpp>
#include <weft/plan/shared_pass.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class Rules, class Root>
struct StatementPlanner;

template <class X>
concept MatrixProduct = (NodeOf<X, ops::Dot> || NodeOf<X, ops::Matmul>) &&
                        ArgOf<X, 0>::rank - 1 < 2 && ArgOf<X, 1>::rank - 1 < 2;

/// Whether operand `Side` of a product may be the transpose of the other, which is a map.
template <class X, std::size_t Side>
concept MayMirror = NodeOf<ArgOf<X, Side>, ops::Transpose> && !has_assignment<X> &&
                    NodeOfKind<ArgOf<X, 1 - Side>, OpKind::map> &&
                    std::same_as<ArgOf<ArgOf<X, Side>, 0>, ArgOf<X, 1 - Side>>;

template <class X>
concept AddsNests = X::Operation::adds_nests;
template <class X>
concept HasPieces = X::Operation::has_pieces;

template <class X>
concept PicksFromNode = X::Operation::picks && AnyNode<ArgOf<X, 0>>;

/// Turns a typed expression into stages, trying the rules at each node on the way down. Root is the
/// statement's right side, or void if no node needs to know of the others.
///
/// Stages point into the nodes, which must outlive the evaluation; rewritten ones are kept in it.
template <class Rules, class Root>
struct Planner {
  /// `x` in memory. `reason` is why a map needs a temporary.
  template <class X>
  Value value(const X& x, const Reason& reason) const {
    if constexpr (may_repeat<X, Root>() && Rules::template contains<fusions::ShareDuplicates>) {
      return shared(unboxed(x), reason);
    } else if constexpr (IsBoxed<X>) {
      return value(*x, reason);
    } else if constexpr (AnyNode<X>) {
      return computed<0>(x, reason);
    } else if constexpr (has_assignment<Root>) {
      return evaluation.as_of_now(evaluation.memory(x));
    } else {
      return evaluation.memory(x);
    }
  }

  /// Adds the loop `destination = x`, which with `Sums` is a sum of products. With `Updates`, the
  /// first term of that is the destination.
  template <bool Sums, bool Updates, class X>
  void assign(const Value& destination, const X& x) const {
    if constexpr (!std::is_void_v<Root>) evaluation.result_size = destination.size();
    constexpr bool offers =
        Rules::template contains<fusions::MergeAssignments> && !has_assignment<Root>;
    if constexpr (requires {
                    requires offers && Sums && product_sums::is_lone_product<X, Updates>;
                  }) {
      assign_product<Updates>(destination, hana::back(product_sums::terms<true>(
                                               x, Coefficient<typename X::value_type>{})));
    } else if constexpr (offers && NodeOfKind<X, OpKind::reduce>) {
      Offer offer{destination};
      const Value result = computed<0>(x, hoisting, &offer);
      if (!offer.is_taken) schedule().add_copy(destination, result);
    } else {
      assign_by_loop<Sums, Updates>(destination, x);
    }
  }

  /// What rule number R makes of `x`.
  template <std::size_t R, class X>
  [[gnu::noinline]] const auto& rewrite(const X& x) const {
    const auto& rule = hana::at_c<R>(rule_set.list);
    schedule().fired(rule.name);
    using Result = decltype(rule.apply(x));
    const Result& result = schedule().template keep<Result>(rule.apply(x));
    static_assert(std::same_as<typename Result::value_type, typename X::value_type> &&
                      Result::rank == X::rank,
                  "weft: a rule's builder must keep the element type and the rank.");
    if (!same_shape(result.shape(), x.shape())) {
      fail("rule ", rule.name, ": it turned shape ", x.shape(), " into ", result.shape());
    }
    return result;
  }

  /// A planner for `x` that knows what repeats in it.
  template <class X>
  Planner<Rules, RootFor<X>> rooted_at(const X& x) const {
    if constexpr (holds_repeats<X, X>) count_uses<X>(evaluation, x);
    return {evaluation, rule_set};
  }

  /// Switches on the passes that a node of type X can use.
  template <class X>
  void meet() const {
    if constexpr (Fuses<Rules, fusions::FuseMaps, X>) schedule().fired(rules::fuse_maps.name);
    if constexpr (Fuses<Rules, fusions::FuseRows, X> ||
                  (AddsNests<X> && Rules::template contains<fusions::FuseRows>))
      allow_shared_passes(rules::fuse_rows.name);
    if constexpr (Fuses<Rules, fusions::FuseEpilogue, X> || AddsNests<X>) allow_epilogues();
    if constexpr (Fuses<Rules, fusions::MergeAssignments, X>) allow_merging();
    if constexpr (Fuses<Rules, convolutions::Winograd, X>) schedule().allows_winograd = true;
    if constexpr (HasPieces<X> && Rules::template contains<fusions::FuseMaps>)
      evaluation.read_pieces = &read_pieces_in_place;
    if constexpr (PicksFromNode<X> && Rules::template contains<fusions::FuseMaps>)
      evaluation.pick_first = &pick_before_maps;
  }

  /// Stages that a pass shares are reported under the last rule that asked for it.
  void allow_shared_passes(const std::string_view& rule) const {
    evaluation.share_passes = &share_passes;
    evaluation.sharing_rule = &rule;
  }
  void allow_epilogues() const {
    if constexpr (Rules::template contains<fusions::FuseEpilogue>)
      evaluation.attach_epilogues = &gather_and_attach_epilogues;
  }
  void allow_merging() const {
    if constexpr (Rules::template contains<fusions::MergeAssignments>) {
      evaluation.merge = &merge_assignments;
      schedule().allows_merging = true;
    }
  }

  Schedule& schedule() const { return evaluation.schedule; }

  Evaluation& evaluation;
  const Rules& rule_set;

 private:
  using Builder = BodyBuilder<Rules, Root, LoopInputs<Rules, Root>>;

  template <bool Sums, bool Updates, class X>
  void assign_by_loop(const Value& destination, const X& x) const {
    const auto build = [&](Builder builder) {
      if constexpr (Sums) {
        return builder.template product_sum<Updates>(x);
      } else {
        return builder.template of<false>(x);
      }
    };
    const std::span<Value> operands = operands_for(build);
    const auto& program = planned(operands, x.size(), build);
    operands[0] = destination;
    constexpr bool is_costly = std::remove_cvref_t<decltype(program)>::facts.cycles > costly_cycles;
    const bool hoists = is_costly && x.size() < destination.size();
    if (hoists) operands[0] = schedule().temporary(*destination.dtype, x.shape(), hoisting);
    add_map(schedule(), program, operands);
    if (hoists) schedule().add_copy(destination, operands[0]);
  }

  /// `destination = term`, or with `Adds`, `destination += term`.
  template <bool Adds, class Term>
  void assign_product(const Value& destination, const Term& term) const {
    using T = typename std::remove_cvref_t<decltype(*term.node)>::value_type;
    const T alpha = term.factor.scale(T{1});
    Offer offer{destination, &alpha, Adds};
    const Value product = computed<0>(*term.node, hoisting, suits_gemm(alpha) ? &offer : nullptr);
    if (offer.is_taken) return;
    ProductSum<T> sum(schedule());
    sum.add(product, term.factor, Term::plain);
    if constexpr (Adds) {
      allow_epilogues();
      add_sum<T>(schedule(), destination, sum.total(), destination);
    } else {
      schedule().add_copy(destination, sum.total());
    }
  }

  /// Room for the output and the inputs of the program that `build` makes.
  template <class Build>
  std::span<Value> operands_for(const Build& /*build*/) const {
    return schedule().values(std::invoke_result_t<Build, Builder>::facts.inputs + 1);
  }

  template <class Build>
  const auto& planned(std::span<Value> operands, Index count, const Build& build) const {
    using Program = std::invoke_result_t<Build, Builder>;
    LoopInputs<Rules, Root> inputs{*this, operands.data() + 1, count};
    return *new (schedule().arena.template room_for<Program>()) Program(build(Builder{inputs}));
  }

  template <class X>
  [[gnu::noinline]] Value shared(const X& x, const Reason& reason) const {
    Evaluation::Repeat& repeat = repeat_of(evaluation, x);
    if (repeat.value != nullptr) {
      schedule().fired(rules::share_duplicates.name);
      return *repeat.value;
    }
    if constexpr (!HeavyNode<X>) allow_shared_passes(rules::share_duplicates.name);
    const Value result = computed<0>(x, reason);
    if (repeat.uses > 1) repeat.value = &evaluation.kept_for_reuse(result);
    return result;
  }

  template <std::size_t From, class X>
  [[gnu::noinline, gnu::flatten]] Value computed(const X& x, const Reason& reason,
                                                 Offer* offer = nullptr) const {
    constexpr std::size_t found = next_rewrite<Rules, X, From>();
    if constexpr (found == Rules::size) {
      return as_written(x, reason, offer, std::make_index_sequence<X::arity>{});
    } else if constexpr (is_certain_rewrite<Rules, found, X>) {
      return rewritten(rewrite<found>(x), reason);
    } else {
      if (hana::at_c<found>(rule_set.list).holds(x)) return rewritten(rewrite<found>(x), reason);
      if constexpr (NodeOfKind<X, OpKind::map>) allow_merging();
      return computed<found + 1>(x, reason, offer);
    }
  }

  /// A rule's builder may have repeated an operand.
  template <class X>
  Value rewritten(const X& x, const Reason& reason) const {
    allow_merging();
    if constexpr (std::is_void_v<Root>) {
      return rooted_at(x).value(x, reason);
    } else {
      return value(x, reason);
    }
  }

  template <class X, std::size_t... Is>
  Value as_written(const X& x, const Reason& reason, Offer* offer,
                   std::index_sequence<Is...> /*operands*/) const {
    using Op = typename X::Operation;
    using T = typename X::value_type;
    static constexpr Reason is_operand{"operand of ", Op::name}, is_result{"result of ", Op::name};
    if constexpr (Op::kind != OpKind::map) meet<X>();
    if constexpr (Op::kind == OpKind::assignment) {
      return StatementPlanner<Rules, Root>{*this}.nested(x);
    } else if constexpr (Op::kind == OpKind::map) {
      const auto build = [&](Builder builder) { return builder.template as_written<false>(x); };
      const std::span<Value> operands = operands_for(build);
      new (operands.data()) Value(schedule().temporary(dtype_of<T>, x.extents, reason));
      add_map(schedule(), planned(operands, x.size(), build), operands);
      return operands[0];
    } else if constexpr (Op::kind == OpKind::view) {
      const Value whole = value(stored_child<0>(x.args), reason);
      return add_view(schedule(), x.op, whole, whole.extents());
    } else if constexpr (Op::kind == OpKind::reduce) {
      return reduced(x, stored_child<0>(x.args), offer);
    } else if constexpr (MatrixProduct<X>) {
      const std::span<Value> operands = schedule().values(3);
      if (!(mirrored<Is>(x, operands.subspan(1), is_operand) || ...))
        (new (&operands[Is + 1]) Value(value(stored_child<Is>(x.args), is_operand)), ...);
      return add_gemm<T>(schedule(), operands, x.extents, is_result, offer);
    } else {
      const std::array inputs{value(stored_child<Is>(x.args), is_operand)...};
      return add_heavy<T, typename ArgOf<X, Is>::value_type...>(schedule(), x.op, x.extents,
                                                                inputs[Is]...);
    }
  }

  /// Plans both factors of a map times its own transpose, or returns false. However cheap the map
  /// is, computing it once lets the product see that it is symmetric.
  template <std::size_t Side, class X>
  [[gnu::always_inline]] bool mirrored(const X& x, std::span<Value> factors,
                                       const Reason& reason) const {
    if constexpr (MayMirror<X, Side> && Rules::template contains<fusions::ShareDuplicates>) {
      const auto& turned = child<Side>(x.args);
      if (!same_value(child<0>(turned.args), child<1 - Side>(x.args))) return false;
      schedule().fired(rules::share_duplicates.name);
      const Value& map =
          *new (&factors[1 - Side]) Value(value(stored_child<1 - Side>(x.args), reason));
      new (&factors[Side]) Value(add_view(schedule(), turned.op, map, map.extents()));
      return true;
    }
    return false;
  }

  template <class X, class Arg>
  Value reduced(const X& x, const Arg& arg, Offer* offer) const {
    using T = typename Arg::value_type;
    if constexpr (Fuses<Rules, fusions::FuseIntoReduction, X>)
      schedule().fired(rules::fuse_into_reduction.name);
    const auto build = [&](Builder builder) {
      if constexpr (Rules::template contains<fusions::FuseIntoReduction>) {
        return builder.template of<false>(arg);
      } else {
        return builder.read(arg, X::Operation::name);
      }
    };
    static_assert(std::invoke_result_t<decltype(build), Builder>::facts.inputs > 0,
                  "weft: a rule's builder made a reduction of plain scalars.");
    const IndexSpan domain = schedule().template keep<Shape<Arg::rank>>(arg.shape());
    const std::span<Value> operands = operands_for(build);
    const auto& program = planned(operands, checked_count(X::Operation::name, domain), build);
    using Fold = decltype(x.op.template fold<T>());
    constexpr bool of_bytes =
        CastsBytes<std::remove_cvref_t<decltype(program)>> && SumsBytesAs<Fold, T>;
    const auto kernel = [&]() __attribute__((always_inline)) {
      if constexpr (of_bytes) {
        return erase(program.arg);
      } else {
        return erase_for_fold<Fold>(program);
      }
    };
    return add_reduction<T, typename X::value_type, of_bytes>(
        schedule(), x.op, kernel(), operands, domain, x.op.template reduced_among<Arg::rank>(),
        x.extents, offer);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
