#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/rewriting/attention_pullback.hpp>
#include <weft/graph/rewriting/shared_heads.hpp>
#include <weft/graph/rewriting/standard.hpp>
#include <weft/graph/rewriting/substitute.hpp>

// rules::attention for graphs. The formula and its gradient both read the weights, so they are
// replaced together or not at all, which no pattern with one root can say.
namespace weft::detail::inline WEFT_ABI::graph {

template <class Op>
Value emit_attention(const void* erased, Schedule& schedule, const Node& node,
                     std::span<const Value> inputs) {
  const Op& op = *static_cast<const Op*>(erased);
  return node.dtype == DType::float32
             ? ops::add_attention_stage<float>(schedule, op, node.shape(), inputs)
             : ops::add_attention_stage<double>(schedule, op, node.shape(), inputs);
}

template <class Lazy, class Op>
std::shared_ptr<const Operator> attention_operator(const Op& op) {
  return emitted_by<Op, &emit_attention<Op>>(&op);
}

/// The parameter keeps the kernels out of programs that have no softmax. Those that have one
/// compile all of this, which takes less time for functions that are cold.
template <class Lazy>
class AttentionFinder {
 public:
  [[gnu::cold]] static std::vector<NodePtr> fused(const std::vector<NodePtr>& roots) {
    std::vector<NodePtr> order = inputs_first(roots);
    const std::vector<NodePtr> named = with_named_weights(roots, order);
    if (named != roots) order = inputs_first(named);
    if (std::ranges::none_of(order, is_weights)) return roots;
    AttentionFinder finder(named, order);
    for (const NodePtr& node : order) {
      if (is_weights(node)) finder.fuse_around(node);
    }
    return SharedHeads<Lazy>::read_in_place(
        finder.substitutes_.empty() ? roots : substituted(named, finder.substitutes_));
  }

 private:
  using Nodes = std::vector<NodePtr>;

  /// The graph with one Softmax for all spellings of the same weights.
  [[gnu::cold]] static Nodes with_named_weights(const Nodes& roots, const Nodes& order) {
    AddressMap<NodePtr> by_scores;
    AddressMap<NodePtr> named;
    for (const NodePtr& node : order) {
      const std::optional<SpelledSoftmax> spelled = SpelledSoftmax::at(*node);
      if (!spelled && !is_weights(node)) continue;
      const NodePtr& scores = spelled ? spelled->scores : node->inputs[0];
      NodePtr& weights = by_scores[scores.get()];
      if (!weights) {
        const Dependent<Array, Lazy> operand = Handle::array(scores);
        weights = spelled ? Handle::node(weft::softmax(operand)) : node;
      }
      if (spelled && spelled->product) {
        named[node.get()] = rebuilt_on(*spelled->product, {weights, spelled->product->inputs[1]});
      } else if (weights != node) {
        named[node.get()] = weights;
      }
    }
    return named.empty() ? roots : substituted(roots, named);
  }

  AttentionFinder(const Nodes& roots, const Nodes& order) : graph_(roots, order) {}

  static bool is_weights(const NodePtr& node) {
    if (!node->is<ops::Softmax<false>>()) return false;
    const Index axis = node->op->as<ops::Softmax<false>>().axis;
    return axis == -1 || axis + 1 == static_cast<Index>(node->shape().size());
  }

  /// Its only value, if that is a float which never changes.
  [[gnu::cold]] static std::optional<double> number_in(const Node& node) {
    if (node.op) return node.op->number;
    if (node.shape().product() != 1 || node.data()->borrowed) return std::nullopt;
    const void* const address = node.data()->address;
    if (node.dtype == DType::float32) return *static_cast<const float*>(address);
    if (node.dtype == DType::float64) return *static_cast<const double*>(address);
    return std::nullopt;
  }

  /// `where(isnan(weights), 0, weights)`, as PyTorch exports it, if nothing else reads them.
  [[gnu::cold]] NodePtr without_nans(const NodePtr& weights) const {
    const Nodes all = graph_.readers(weights);
    if (all.size() != 2 || !all[0] || !all[0]->is<ops::IsNan>() || !all[1] ||
        graph_.only_reader(all[0]) != all[1]) {
      return nullptr;
    }
    const Node& choice = *all[1];
    const bool zeroes = choice.is<ops::Where>() && plain_value(choice.inputs[2]) == weights &&
                        choice.shape() == choice.inputs[2]->shape() &&
                        choice.shape() == all[0]->shape() && number_in(*choice.inputs[1]) == 0.0;
    return zeroes ? all[1] : nullptr;
  }

  /// The weights as their product reads them. Tells `op` what was done to them on the way.
  [[gnu::cold]] NodePtr final_weights(NodePtr weights, ops::Attention& op) const {
    for (;;) {
      const NodePtr reader = graph_.only_reader(weights);
      const std::optional<attention::StepKind> step = reader ? step_of(*reader, 0) : std::nullopt;
      if (step && rounds(*step) && op.weight_rounding.value_or(*step) == *step) {
        op.weight_rounding = step;
        weights = reader;
      } else if (NodePtr guarded = without_nans(weights)) {
        op.zeroes_nan_weights = true;
        weights = std::move(guarded);
      } else {
        return weights;
      }
    }
  }

  [[gnu::cold]] static std::vector<Dims> shapes_of(std::span<const NodePtr> nodes) {
    std::vector<Dims> shapes;
    for (const NodePtr& node : nodes) shapes.push_back(node->shape());
    return shapes;
  }

  [[gnu::cold]] static NodePtr transposed(const NodePtr& node) {
    return view_node(ops::Transpose{{}, false, last_two_swapped(node->shape().size())}, node);
  }

  /// The operands of Attention. `mixer` is the product whose second operand is the values.
  [[gnu::cold]] static HeadOperands operands_of(const Node& product, const Node& mixer,
                                                const FoundSteps& steps) {
    HeadOperands operands;
    operands.add(product.inputs[0], product);
    operands.add(product.inputs[1], product);
    operands.add(mixer.inputs[1], mixer);
    operands.append(steps.operands);
    return operands;
  }

  /// Spares a pass over all keys and values, which for a few queries takes as long as the rest.
  [[gnu::cold]] static void read_as_stored(Nodes& operands) {
    const NodePtr queries = operands[0];
    const Viewed keys(operands[1]);
    const Node& scaled = *keys.source;
    // PyTorch exports the scale as a factor of both. One of at most 1 cannot overflow the queries.
    for (std::size_t side = 0; scaled.is<ops::Multiply>() && side < 2; ++side) {
      const NodePtr &factor = scaled.inputs[side], &unscaled = scaled.inputs[1 - side];
      if (std::abs(number_in(*factor).value_or(2)) <= 1 && unscaled->shape() == scaled.shape() &&
          factor->shape().size() <= queries->shape().size() &&
          queries->shape().product() < scaled.shape().product()) {
        operands[0] = make_node(scaled.op, {queries, factor}, queries->dtype, queries->shape());
        operands[1] = keys.with_source(unscaled);
      }
    }
    for (const std::size_t k : {1U, 2U}) {
      if (NodePtr narrow = before_widening(operands[k])) operands[k] = std::move(narrow);
    }
  }

  [[gnu::cold]] void fuse_around(const NodePtr& softmax) {
    FoundSteps steps;
    const NodePtr product = graph_.product_under(plain_value(softmax->inputs[0]), steps);
    if (!product || product->shape().product() == 0) return;
    ops::Attention op{steps.kinds};
    const NodePtr weights = final_weights(softmax, op);

    NodePtr result;
    Nodes others;
    for (const NodePtr& reader : graph_.readers(weights)) {
      if (!reader) return;
      if (!result && is_stack_product(reader) && plain_value(reader->inputs[0]) == weights) {
        result = reader;
      } else {
        others.push_back(reader);
      }
    }
    Nodes operands;
    if (result) {
      if (heads_of(result->shape()) != heads_of(result->inputs[0]->shape())) return;
      operands = operands_of(*product, *result, steps).aligned();
      if (operands.empty() || !op.pays_for(shapes_of(operands))) return;
    }
    if (!others.empty()) {
      const std::optional<Pullback> pullback =
          weights == softmax ? pullback_of(graph_, weights, *product, others) : std::nullopt;
      if (!pullback || !substitute_gradients(*product, steps, *pullback)) return;
    }
    if (!result) return;
    if (others.empty()) read_as_stored(operands);
    const Dims shape =
        ops::Attention::shape(operands[0]->shape(), operands[1]->shape(), operands[2]->shape());
    substitutes_[result.get()] =
        reshaped(make_node(attention_operator<Lazy>(op), std::move(operands), result->dtype, shape),
                 result->shape());
  }

  /// Returns false if the kernels do not take them.
  [[gnu::cold]] bool substitute_gradients(const Node& product, const FoundSteps& steps,
                                          const Pullback& pullback) {
    HeadOperands given = operands_of(product, *pullback.of_weights, steps);
    const std::size_t forward_count = given.size();
    given.add(pullback.of_weights->inputs[0], *pullback.of_weights);
    given.append(pullback.steps.operands);
    Nodes operands = given.aligned();
    if (operands.empty()) return false;
    std::vector<Dims> shapes = shapes_of(operands);
    shapes[2] = transposed(operands[2])->shape();
    const Dims scores = ops::Matmul::shape(shapes[0], shapes[1]);
    if (!ops::Attention{steps.kinds}.pays_for(std::span(shapes).first(forward_count)) ||
        !ops::Attention::suits(pullback.steps.kinds, scores,
                               std::span(shapes).subspan(forward_count + 1))) {
      return false;
    }

    const Index query_count = scores[scores.size() - 2], key_count = scores.back();
    const Dims heads = heads_of(product.shape());
    const std::array parts{
        stack_of(heads, query_count, shapes[0].back()),
        stack_of(heads, key_count, shapes[0].back()),
        stack_of(heads_of(pullback.of_weights->shape()), key_count, shapes[2].back())};
    const ops::AttentionGradients op{steps.kinds, pullback.steps.kinds};
    const NodePtr all = make_node(attention_operator<Lazy>(op), std::move(operands), product.dtype,
                                  {parts[0].product() + parts[1].product() + parts[2].product()});
    Index start = 0;
    const auto next_part = [&](const Dims& shape) {
      const Index first = std::exchange(start, start + shape.product());
      return reshaped(view_node(ops::SliceAlong{{}, 0, range(first, start)}, all), shape);
    };
    const auto substitute = [&](const NodePtr& original, const NodePtr& part) {
      if (original) substitutes_[original.get()] = part;
    };
    substitute(pullback.of_queries, next_part(parts[0]));
    substitute(pullback.of_transposed_keys, transposed(next_part(parts[1])));
    substitute(pullback.of_values, next_part(parts[2]));
    return true;
  }

  ScoreGraph graph_;
  AddressMap<NodePtr> substitutes_;
};

template <class Lazy>
WEFT_INSTANTIATED void register_attention() {
  [[maybe_unused]] static const bool done = [] {
    change_registered([](Registered& all) {
      all.passes.push_front({rules::attention.name, &AttentionFinder<Lazy>::fused});
    });
    return true;
  }();
}

}  // namespace weft::detail::inline WEFT_ABI::graph
