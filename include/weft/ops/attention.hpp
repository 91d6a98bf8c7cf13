#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include <weft/ops/products.hpp>
#include <weft/plan/attention_stage.hpp>

// Only rules::attention makes these, and only while it plans. So gradients, saved graphs and the
// simulator always see the formula.
namespace weft::detail::inline WEFT_ABI::ops {

template <class T, class Op>
Value add_attention_stage(Schedule& schedule, const Op& op, IndexSpan shape,
                          std::span<const Value> inputs) {
  const Dims scores = Matmul::shape(inputs[0].shape(), inputs[1].shape());
  const std::span<Value> operands = schedule.values(inputs.size() + 1);
  operands[0] = schedule.temporary(dtype_of<T>, shape, {"result of ", Op::name});
  std::ranges::copy(inputs, operands.begin() + 1);
  schedule.add(schedule.keep<attention::AttentionStage<Op, T>>(op, operands,
                                                               scores.part(0, scores.size() - 2)));
  return operands[0];
}

/// matmul(softmax(steps(matmul(queries, keys))), values). The steps' operands follow those three.
struct Attention {
  static constexpr std::string_view name = "attention";
  static constexpr OpKind kind = OpKind::opaque;
  template <std::size_t I, class... Ts>
  using input = Nth<I, Ts...>;

  template <std::size_t... Ranks>
  static constexpr std::size_t rank() {
    return std::max({Ranks...});
  }
  static Dims shape(const Dims& queries, const Dims& keys, const Dims& values,
                    const auto&... /*others*/) {
    return Matmul::shape(Matmul::shape(queries, keys), values);
  }

  /// Whether `operands` have shapes that these steps can take beside scores of that shape.
  static bool suits(const attention::StepKinds& kinds, const Dims& scores,
                    std::span<const Dims> operands) {
    const Dims* next = operands.data();
    for (const attention::StepKind step : kinds) {
      if (has_mask(step)) ++next;
      if (!has_number(step)) continue;
      const Dims& number = *next++;
      if (number.part(std::max<std::size_t>(number.size(), 2) - 2, number.size()).product() != 1)
        return false;
    }
    const auto spreads = [&](const Dims& x) { return broadcast_shapes(name, scores, x) == scores; };
    return std::ranges::all_of(operands, spreads);
  }

  /// Whether the kernels take operands of these shapes, and are the faster way.
  [[gnu::noinline]] bool pays_for(std::span<const Dims> operands) const {
    const Dims &queries = operands[0], &keys = operands[1], &values = operands[2];
    const Dims scores = Matmul::shape(queries, keys), result = Matmul::shape(scores, values);
    if (queries.product() == 0 || result.product() == 0 || scores.product() == 0 ||
        result.without(result.size() - 1) != scores.without(scores.size() - 1)) {
      return false;
    }
    // Setting up a head costs as much as storing this many scores, or an eighth of it without
    // tiles.
    constexpr Index fewest_scores = 1024, fewest_keys = 32;
    const Index query_count = scores[scores.size() - 2], key_count = scores.back();
    const Index needed = attention::goes_by_rows(query_count) ? fewest_scores / 8 : fewest_scores;
    if (query_count * key_count < needed || key_count < fewest_keys) return false;
    // A panel of longer rows leaves the first cache, which only many keys make up for.
    constexpr Index longest_row = 256;
    const Index row = std::max(queries.back(), values.back());
    return (row <= longest_row || key_count >= 4 * row) &&
           suits(steps, scores, operands.subspan(3));
  }

  template <class T, std::same_as<Value>... Values>
  Value plan(Schedule& schedule, IndexSpan shape, const Values&... inputs) const {
    return add_attention_stage<T>(schedule, *this, shape, std::array{inputs...});
  }

  template <class T>
  void compute(T* result, attention::StageInputs& inputs) const {
    attention::Problem problem = inputs.problem(steps, false);
    problem.zeroes_nan_weights = zeroes_nan_weights;
    problem.weight_rounding = weight_rounding;
    attention::attend(problem, result);
  }

  friend bool operator==(const Attention&, const Attention&) = default;

  attention::StepKinds steps;
  bool zeroes_nan_weights = false;
  std::optional<attention::StepKind> weight_rounding = {};
};

/// The gradients of the queries, the keys and the values for each head, end to end in one vector.
/// It takes the operands of Attention, with the values transposed, then the gradient of its result,
/// then the operands of the steps back.
struct AttentionGradients {
  static constexpr std::string_view name = "attention_gradients";
  static constexpr OpKind kind = OpKind::opaque;

  template <class T>
  void compute(T* result, attention::StageInputs& inputs) const {
    const attention::Problem p = inputs.problem(steps, true);
    const attention::Inflow inflow{inputs.stack(), inputs.steps(steps_back)};
    T* const keys = result + p.heads * p.query_count * p.features;
    attention::differentiate<T>(p, inflow,
                                {result, keys, keys + p.heads * p.key_count * p.features});
  }

  friend bool operator==(const AttentionGradients&, const AttentionGradients&) = default;

  attention::StepKinds steps;
  attention::StepKinds steps_back;
};

}  // namespace weft::detail::inline WEFT_ABI::ops
