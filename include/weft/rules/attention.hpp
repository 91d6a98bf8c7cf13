#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>

#include <boost/hana/concat.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <weft/ops/attention.hpp>
#include <weft/rules/softmax.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::attentions {

using attention::StepKind;

/// A map that is a step if the scores are its operand number `side`.
template <class Op, std::size_t Side, StepKind Kind>
struct StepForm {
  using Operation = Op;
  static constexpr std::size_t side = Side;
  static constexpr StepKind kind = Kind;
};

/// Its other operands are the step's, in order.
using StepForms = hana::tuple<
    StepForm<ops::Multiply, 0, StepKind::multiply>, StepForm<ops::Multiply, 1, StepKind::multiply>,
    StepForm<ops::Divide, 0, StepKind::divide>, StepForm<ops::Add, 0, StepKind::add>,
    StepForm<ops::Add, 1, StepKind::add>, StepForm<ops::Subtract, 0, StepKind::subtract>,
    StepForm<ops::Where, 1, StepKind::keep_where>, StepForm<ops::Where, 2, StepKind::hide_where>,
    StepForm<ops::Tanh, 0, StepKind::tanh>,
    StepForm<ops::Cast<float16>, 0, StepKind::round_to_float16>,
    StepForm<ops::Cast<bfloat16>, 0, StepKind::round_to_bfloat16>>;

/// A 16-bit float as a float, which the kernels hold it as anyway.
template <class X>
concept Widening = NodeOf<X, ops::Cast<float>> && AnyHalf<typename ArgOf<X, 0>::value_type>;

template <class X>
decltype(auto) unwidened(const X& x) {
  if constexpr (Widening<X>) {
    return child<0>(x.args);
  } else {
    return x;
  }
}
template <class X>
using Unwidened = std::remove_cvref_t<decltype(unwidened(std::declval<X>()))>;

/// Only a float is rounded to 16 bits by a step.
template <class X>
concept NarrowsDouble =
    AnyHalf<typename X::value_type> && !std::same_as<typename ArgOf<X, 0>::value_type, float>;

/// A product of matrices of floats, or of stacks of them.
template <class X>
concept StackProduct =
    (NodeOf<X, ops::Matmul> || (NodeOf<X, ops::Dot> && X::rank == 2)) && (ArgOf<X, 0>::rank > 1) &&
    (ArgOf<X, 1>::rank > 1) && std::floating_point<typename X::value_type>;

/// The form by which X is a product after at most `Steps` steps: void for the product itself, and
/// `false_type` if there is none.
template <class X, std::size_t Steps, class Forms = StepForms>
struct FormOf : std::conditional<StackProduct<X>, void, std::false_type> {};

template <class X, std::size_t Steps = attention::most_steps>
concept Scores = !std::same_as<typename FormOf<Unwidened<X>, Steps>::type, std::false_type>;

template <class X, std::size_t Steps, class Form>
concept FollowsScores =
    NodeOf<X, typename Form::Operation> && ArgOf<X, Form::side>::rank == X::rank &&
    !NarrowsDouble<X> && Scores<ArgOf<X, Form::side>, Steps - 1>;

template <NodeOfKind<OpKind::map> X, std::size_t Steps, class Form, class... Others>
  requires(Steps > 0)
struct FormOf<X, Steps, hana::tuple<Form, Others...>>
    : std::conditional_t<FollowsScores<X, Steps, Form>, std::type_identity<Form>,
                         FormOf<X, Steps, hana::tuple<Others...>>> {};

/// Pointers to the queries, the keys, `values` and the steps' operands, as a Hana tuple.
template <std::size_t Steps = attention::most_steps, class X>
auto operands_of(const X& x, const auto& values, attention::StepKinds& steps) {
  using Form = typename FormOf<X, Steps>::type;
  if constexpr (std::is_void_v<Form>) {
    return hana::make_tuple(&child<0>(x.args), &child<1>(x.args), &values);
  } else {
    const auto earlier =
        operands_of<Steps - 1>(unwidened(child<Form::side>(x.args)), values, steps);
    steps.push_back(Form::kind);
    if constexpr (X::arity == 1) {
      return earlier;
    } else if constexpr (X::arity == 2) {
      return hana::concat(earlier, hana::make_tuple(&child<1 - Form::side>(x.args)));
    } else {
      return hana::concat(earlier,
                          hana::make_tuple(&child<0>(x.args), &child<3 - Form::side>(x.args)));
    }
  }
}

template <class X>
concept Weights = NodeOf<X, ops::Softmax<false>> ||
                  RewriteOf<std::remove_const_t<decltype(rules::spelled_softmax)>, X>;

template <Weights X>
const auto& scores_of(const X& weights) {
  if constexpr (NodeOf<X, ops::Softmax<false>>) {
    return child<0>(weights.args);
  } else {
    return match(softmaxes::formula, weights)[softmaxes::x];
  }
}

template <Weights X>
bool runs_along_keys(const X& weights) {
  constexpr Index last = X::rank - 1;
  if constexpr (NodeOf<X, ops::Softmax<false>>) {
    return weights.op.axis == -1 || weights.op.axis == last;
  } else {
    return rules::spelled_softmax.holds(weights) &&
           softmaxes::axis_of(match(softmaxes::formula, weights)) == last;
  }
}

/// Weights that are rounded to 16 bits, and widened again for their product.
template <class X>
concept RoundedWeights = Widening<X> && NodeOfKind<ArgOf<X, 0>, OpKind::map> &&
                         ops::is_cast<typename ArgOf<X, 0>::Operation> &&
                         !NarrowsDouble<ArgOf<X, 0>> && Weights<ArgOf<ArgOf<X, 0>, 0>>;

inline constexpr auto values = placeholder<4>;

/// The division by the sum may follow the product with the values.
inline constexpr auto late_softmax = rule(
    "attention",
    patterns::either(patterns::applied<ops::Matmul>(softmaxes::powers, values),
                     patterns::applied<ops::Dot>(softmaxes::powers, values)) /
        softmaxes::totals,
    [](const auto& match) {
      return softmaxes::is_along_one_axis(match) &&
             softmaxes::axis_of(match) + 1 == std::ssize(Dims(match[softmaxes::x].shape()));
    },
    nullptr);

template <class X>
concept DividesLate = NodeOf<X, ops::Divide> && StackProduct<ArgOf<X, 0>> &&
                      RewriteOf<std::remove_const_t<decltype(late_softmax)>, X>;

template <class X>
concept WeighsValues = StackProduct<X> && (Weights<ArgOf<X, 0>> || RoundedWeights<ArgOf<X, 0>>);

template <WeighsValues X>
const auto& weights_of(const X& x) {
  if constexpr (RoundedWeights<ArgOf<X, 0>>) {
    return child<0>(unwidened(child<0>(x.args)).args);
  } else {
    return child<0>(x.args);
  }
}

template <class X>
  requires WeighsValues<X> || DividesLate<X>
const auto& scores_under(const X& x) {
  if constexpr (DividesLate<X>) {
    return match(late_softmax.pattern, x)[softmaxes::x];
  } else {
    return scores_of(weights_of(x));
  }
}

struct IsAttention {
  template <class X>
  static constexpr bool accepts = requires {
    requires WeighsValues<X> || DividesLate<X>;
    requires Scores<std::remove_cvref_t<decltype(scores_under(std::declval<X>()))>>;
  };
};

/// Calls `use(op, operands...)`.
template <class X>
auto taken_apart(const X& x, const auto& use) {
  ops::Attention op;
  if constexpr (RoundedWeights<ArgOf<X, 0>>) {
    op.weight_rounding = std::same_as<typename Unwidened<ArgOf<X, 0>>::value_type, float16>
                             ? StepKind::round_to_float16
                             : StepKind::round_to_bfloat16;
  }
  const auto& product = [&]() -> const auto& {
    if constexpr (DividesLate<X>) {
      return child<0>(x.args);
    } else {
      return x;
    }
  }();
  const auto operands = operands_of(unwidened(scores_under(x)), child<1>(product.args), op.steps);
  return hana::unpack(operands, [&](const auto*... each) { return use(op, *each...); });
}

template <class X>
bool pays(const X& x) {
  if constexpr (DividesLate<X>) {
    if (!late_softmax.holds(x)) return false;
  } else {
    if (!runs_along_keys(weights_of(x))) return false;
  }
  return taken_apart(x, [](const auto& op, const auto&... xs) {
    return op.pays_for(std::array{Dims(xs.shape())...});
  });
}

auto as_attention(const auto& x) {
  return taken_apart(x, [](const auto& op, const auto&... xs) { return make(op, xs...); });
}

inline constexpr patterns::Placeholder<0, IsAttention> formula;

}  // namespace detail::inline WEFT_ABI::attentions

namespace rules::inline WEFT_ABI {

/// matmul(softmax(matmul(q, k)), v), with scales and masks before the softmax, runs in tiles and
/// never holds its scores. On the graph, so does its gradient.
inline constexpr auto attention = [] {
  using namespace detail::attentions;
  return rule(
      "attention", formula, [](const auto& match) { return pays(match[formula]); },
      [](const auto& match) { return as_attention(match[formula]); });
}();

}  // namespace rules::inline WEFT_ABI
}  // namespace weft
