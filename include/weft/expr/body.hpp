#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <boost/hana/drop_front.hpp>
#include <boost/hana/fold_left.hpp>

#include <weft/expr/repeats.hpp>
#include <weft/rules/standard.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Whether X is made of reductions and scalars alone, as sqrt(var(x) + eps) is. Such a map is
/// computed once per result of the reductions, not once per element of whatever reads it.
template <class X>
inline constexpr bool follows_reductions = NumberLeaf<X>;
template <class X>
inline constexpr bool follows_reductions<Boxed<X>> = follows_reductions<X>;
template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool follows_reductions<Expression<Op, T, N, Args...>> =
    Op::kind == OpKind::reduce || (Op::kind == OpKind::map && (follows_reductions<Args> && ...));

/// How a loop reads the values of X from memory. A view may turn a vector into a column.
template <class X, bool InView>
using InputFor = std::conditional_t<
    std::floating_point<typename X::value_type> &&
        (X::rank != 1 || InView || follows_reductions<X>),
    RepeatingInput<typename X::value_type, follows_reductions<X> || X::rank == 0>,
    BodyInput<typename X::value_type>>;

/// Whether a program only chooses among constants.
template <class Program>
inline constexpr bool picks_constants = false;
template <class T>
inline constexpr bool picks_constants<Constant<T>> = true;
template <class Condition, class A, class B>
inline constexpr bool picks_constants<Apply<ops::Where, Condition, A, B>> =
    picks_constants<A> && picks_constants<B>;

/// A cast of a program. Plain scalars are 64 bits wide, so a choice among them is made after it.
template <class To, class Program>
[[gnu::always_inline]] inline auto converted(const Program& program) {
  if constexpr (!picks_constants<Program> || !std::is_arithmetic_v<To>) {
    return Convert<To, Program>{program};
  } else if constexpr (Program::facts.operations == 0) {
    return Constant<To>{convert<To>(program.value)};
  } else {
    auto condition = child<0>(program.args);
    auto a = converted<To>(child<1>(program.args));
    auto b = converted<To>(child<2>(program.args));
    return Apply<ops::Where, decltype(condition), decltype(a), decltype(b)>{
        ops::Where{}, {{condition}, {a}, {b}}};
  }
}

/// The first rewrite from `From` on that may fit X. Rewrites may reorder or drop operands, so they
/// keep clear of nodes that write.
template <class Rules, class X, std::size_t From = 0>
constexpr std::size_t next_rewrite() {
  if constexpr (!AnyNode<X> || has_assignment<X>) {
    return Rules::size;
  } else {
    return Rules::template first_rewrite<X, From>;
  }
}

template <class Rules, std::size_t R, class X>
inline constexpr bool is_certain_rewrite = std::remove_cvref_t<decltype(hana::at_c<R>(
    std::declval<Rules>().list))>::template is_certain<X>;

template <class Rules, class Fusion, class X>
concept Fuses = Rules::template contains<Fusion> && Fusion::template can_match<X>();

/// Finds, from types, the part of an expression that is one loop's body, and builds its Program.
/// Whatever that reads from memory it hands to `inputs`, in order; see LoopInputs. Root is the
/// statement, or void if nothing in it may repeat.
///
/// `Joined` says that a node has a neighbour of another shape, for all that types can tell.
template <class Rules, class Root, class Inputs, bool InView = false>
struct BodyBuilder {
  template <bool Joined, class X>
  [[gnu::always_inline]] auto of(const X& x) {
    if constexpr (NumberLeaf<X>) {
      return Constant<typename X::value_type>{x.value};
    } else if constexpr (IsBoxed<X>) {
      if constexpr (!may_repeat<X, Root>()) {
        return of<Joined>(*x);
      } else if constexpr (CanSpellOut<Root> && !HeavyNode<typename X::Content>) {
        return hoistable<Joined>(x, *x);
      } else {
        return read(x, "a map");
      }
    } else if constexpr (CostlyMap<X> && (Joined || may_repeat<X, Root>())) {
      return hoistable<Joined>(x, x);
    } else {
      return in_line<Joined>(x);
    }
  }

  /// The same for a node that is neither hoisted nor shared.
  template <bool Joined, class X>
  [[gnu::always_inline]] auto in_line(const X& x) {
    constexpr std::size_t found = next_rewrite<Rules, X>();
    if constexpr (found != Rules::size) {
      if constexpr (is_certain_rewrite<Rules, found, X>) {
        return rewritten<Joined>(inputs.template rewrite<found>(x));
      } else {
        return read(x, "a map");
      }
    } else {
      return as_written<Joined>(x);
    }
  }

  /// The same for a node that no rewrite takes.
  template <bool Joined, class X>
  [[gnu::always_inline]] auto as_written(const X& x) {
    if constexpr (Fuses<Rules, product_sums::SumProducts, X> && !has_assignment<X>) {
      inputs.fired(rules::sum_products.name);
      return product_sum<false>(x);
    } else if constexpr (NodeOfKind<X, OpKind::map>) {
      inputs.template meet<X>();
      return map<Joined>(x, std::make_index_sequence<X::arity>{});
    } else if constexpr (NodeOfKind<X, OpKind::view>) {
      // A view of a map is the map of that view of each input.
      inputs.template meet<X>();
      const auto first = inputs.next;
      constexpr bool spreads = Joined || NodeOf<X, ops::BroadcastTo>;
      auto inner = BodyBuilder<Rules, Root, Inputs, (InView || X::rank > 1)>{inputs}
                       .template operand<spreads, X>(stored_child<0>(x.args));
      inputs.view(first, x.op, child<0>(x.args).shape());
      return inner;
    } else {
      return read(x, "a map");
    }
  }

  /// The products accumulate into the first input, and the other terms are added to that. With
  /// `Updates`, the first term is the destination, which the products may be able to add to.
  template <bool Updates, class X>
  auto product_sum(const X& x) {
    using T = typename X::value_type;
    const auto all = product_sums::terms<true>(x, Coefficient<T>{});
    constexpr bool splits = Updates && product_sums::other_count<decltype(all)> > 1;
    inputs.template read_products<splits, T>(all);
    const auto add = [&]<class Sum, class Term>(const Sum& sum, const Term& term) {
      if constexpr (Term::product) {
        return sum;
      } else {
        using Op = ops::AddScaled<T>;
        return Apply<Op, Sum, decltype(operand<true, X>(*term.node))>{
            Op{{}, term.factor.scale(T{1})}, {{sum}, {operand<true, X>(*term.node)}}};
      }
    };
    return hana::fold_left(hana::drop_front(all, hana::size_c<(splits ? 1 : 0)>), BodyInput<T>{},
                           add);
  }

  template <class X>
  [[gnu::always_inline]] auto read(const X& x, std::string_view reader) {
    inputs.read(x, reader);
    return InputFor<X, InView>{};
  }

  Inputs& inputs;

 private:
  template <class, class, class, bool>
  friend struct BodyBuilder;

  /// `held` is `x` as its parent holds it.
  template <bool Joined, class Held, class X>
  [[gnu::always_inline]] auto hoistable(const Held& held, const X& x) {
    const bool is_hoisted = inputs.begin_hoistable(held, x);
    auto part = in_line<Joined>(x);
    inputs.end_hoistable(is_hoisted);
    return Hoistable<decltype(part)>{is_hoisted, part};
  }

  /// A rule's builder may have repeated an operand.
  template <bool Joined, class X>
  auto rewritten(const X& x) {
    if constexpr (std::is_void_v<Root> && holds_repeats<X, X>) {
      auto rooted = inputs.rooted_at(x);
      auto program = BodyBuilder<Rules, X, decltype(rooted)>{rooted}.template of<Joined>(x);
      inputs.next = rooted.next;
      return program;
    } else {
      return of<Joined>(x);
    }
  }

  template <bool Joined, class Parent, class X>
  [[gnu::always_inline]] auto operand(const X& x) {
    constexpr bool hoists = follows_reductions<X> && !follows_reductions<Parent>;
    if constexpr (NumberLeaf<X> || (Rules::template contains<fusions::FuseMaps> && !hoists)) {
      return of<Joined>(x);
    } else {
      return read(x, Parent::Operation::name);
    }
  }

  template <bool Joined, class X, std::size_t... Is>
  [[gnu::always_inline]] auto map(const X& x, std::index_sequence<Is...> /*operands*/) {
    using Op = typename X::Operation;
    constexpr bool joins = Joined || (0 + ... + (NumberLeaf<StoredArg<X, Is>> ? 0 : 1)) > 1;
    if constexpr (ops::is_cast<Op>) {
      return converted<typename X::value_type>(operand<joins, X>(stored_child<0>(x.args)));
    } else if constexpr (requires {
                           requires X::arity == 2 && NumberLeaf<StoredArg<X, 1>>;
                           Op::with_constant(child<1>(x.args).value);
                         }) {
      const auto op = Op::with_constant(child<1>(x.args).value);
      auto arg = operand<joins, X>(stored_child<0>(x.args));
      return Apply<std::remove_const_t<decltype(op)>, decltype(arg)>{op, {{arg}}};
    } else {
      // Braces keep the operands in order.
      return Apply<Op, decltype(operand<joins, X>(stored_child<Is>(x.args)))...>{
          x.op, {{operand<joins, X>(stored_child<Is>(x.args))}...}};
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
