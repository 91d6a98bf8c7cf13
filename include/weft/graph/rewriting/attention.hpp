#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/build.hpp>
#include <weft/graph/rewriting/head_operands.hpp>
#include <weft/graph/rewriting/matcher.hpp>
#include <weft/graph/rewriting/shared_heads.hpp>
#include <weft/graph/rewriting/spelled_softmax.hpp>
#include <weft/graph/rewriting/substitute.hpp>
#include <weft/rules/attention.hpp>

// rules::attention for graphs. The formula and its gradient both read the weights, so they are
// replaced together or not at all, which no pattern with one root can say.
namespace weft::detail::inline WEFT_ABI::graph {

template <class Op>
class AttentionOperator final : public Wrapper<Op> {
 public:
  explicit AttentionOperator(const Op& op) : Wrapper<Op>(Operator::Kind::heavy, op) {}

  Value emit(Schedule& schedule, const Node& node, std::span<const Value> inputs) const override {
    return node.dtype == DType::float32
               ? ops::add_attention_stage<float>(schedule, this->op_, node.shape(), inputs)
               : ops::add_attention_stage<double>(schedule, this->op_, node.shape(), inputs);
  }
};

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
  using Kind = attention::StepKind;

  struct Steps {
    /// `node` is a step whose operand number `side` is the scores.
    [[gnu::cold]] void add(Kind kind, const Node& node, std::size_t side) {
      kinds.push_back(kind);
      for (std::size_t k = 0; k < node.inputs.size(); ++k) {
        if (k != side) operands.add(node.inputs[k], node);
      }
    }

    attention::StepKinds kinds;
    HeadOperands operands;
  };

  /// The nodes of a gradient that was taken of the formula.
  struct Pullback {
    NodePtr of_weights;  // The product of the result's gradient and the transposed values.
    Steps steps;
    NodePtr of_queries;
    NodePtr of_transposed_keys;
    NodePtr of_values;
  };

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

  /// The value that `node` holds in the eyes of the kernels, which arrange the heads themselves and
  /// hold 16-bit floats as float. Nodes that do only that count neither as values nor as readers.
  [[gnu::cold]] static const NodePtr& plain(const NodePtr& node) {
    const NodePtr* own = &node;
    while (rearranges_heads(**own) || widens_half(**own)) own = (*own)->inputs.data();
    return *own;
  }

  static bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
  static bool widens_half(const Node& node) {
    return node.is<ops::Cast<float>>() && is_half(node.inputs[0]->dtype);
  }

  [[gnu::cold]] AttentionFinder(const Nodes& roots, const Nodes& order) {
    for (const NodePtr& node : order) {
      if (plain(node) != node) continue;
      for (const NodePtr& input : node->inputs) readers_[plain(input).get()].push_back(node);
    }
    for (const NodePtr& root : roots) readers_[plain(root).get()].push_back(nullptr);
  }

  [[gnu::cold]] Nodes readers(const NodePtr& node) const {
    return readers_.value_or(node.get(), {});
  }
  /// Null if there are several, or it is a root.
  [[gnu::cold]] NodePtr only_reader(const NodePtr& node) const {
    const Nodes all = readers(node);
    return all.size() == 1 ? all[0] : nullptr;
  }

  static bool is_weights(const NodePtr& node) {
    if (!node->is<ops::Softmax<false>>()) return false;
    const Index axis = node->op->as<ops::Softmax<false>>().axis;
    return axis == -1 || axis + 1 == static_cast<Index>(node->shape().size());
  }

  /// Whether `a` is `b` with the last two axes swapped, by whatever views.
  [[gnu::cold]] static bool is_transposed(const NodePtr& a, const NodePtr& b) {
    const Placement first = placement_of(a), second = placement_of(b);
    return first.base == second.base && first.layout.rank() > 1 &&
           permuted(first.layout, last_two_swapped(first.layout.rank())) == second.layout;
  }

  static Dims last_two_swapped(std::size_t rank) {
    Dims order = first_axes(rank);
    std::swap(order[rank - 2], order[rank - 1]);
    return order;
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

  /// The step that `node` is, if its operand number `side` is the scores.
  static std::optional<Kind> step_of(const Node& node, std::size_t side) {
    std::optional<Kind> kind;
    hana::for_each(attentions::StepForms{}, [&]<class Form>(Form) {
      if (node.is<typename Form::Operation>() && side == Form::side) kind = Form::kind;
    });
    if (kind && rounds(*kind) && node.inputs[0]->dtype != DType::float32) return std::nullopt;
    return kind && node.inputs[side]->shape() == node.shape() ? kind : std::nullopt;
  }

  /// The product that `scores` come from, or null. Adds the steps between them.
  [[gnu::cold]] NodePtr product_under(const NodePtr& scores, Steps& steps,
                                      std::size_t later_steps = 0) const {
    if (!only_reader(scores)) return nullptr;
    if (is_stack_product(scores)) return scores;
    for (std::size_t side = 0; later_steps < attention::most_steps && side < scores->inputs.size();
         ++side) {
      const std::optional<Kind> kind = step_of(*scores, side);
      if (!kind) continue;
      if (NodePtr product = product_under(plain(scores->inputs[side]), steps, later_steps + 1)) {
        steps.add(*kind, *scores, side);
        return product;
      }
    }
    return nullptr;
  }

  /// The last of the steps that alone read `node` and then each other, which it adds.
  [[gnu::cold]] NodePtr after_steps(NodePtr node, Steps& steps) const {
    while (steps.kinds.count < attention::most_steps) {
      const NodePtr reader = only_reader(node);
      if (!reader) break;
      const auto side = static_cast<std::size_t>(std::ranges::find(reader->inputs, node, plain) -
                                                 reader->inputs.begin());
      const std::optional<Kind> kind = step_of(*reader, side);
      if (!kind) break;
      steps.add(*kind, *reader, side);
      node = reader;
    }
    return node;
  }

  /// The operand of the Softmax::gradient that `node` is, or null.
  [[gnu::cold]] NodePtr into_softmax_gradient(const NodePtr& node, const NodePtr& weights) const {
    constexpr auto result = placeholder<0>;
    constexpr auto grad = placeholder<1>;
    constexpr auto total = placeholder<2>;
    constexpr auto terms = placeholder<3>;
    static const PatternTable table = lower_pattern(
        result * (grad - named(total, patterns::applied<ops::Sum>(named(terms, grad * result)))));
    GraphMatch found;
    if (!found.match(table.data(), node, {}) || Handle::node(found[result]) != weights)
      return nullptr;
    const auto& sum = op_of<ops::Sum>(found[total]);
    const Dims& shape = weights->shape();
    const bool is_alone = only_reader(node->inputs[1]) && only_reader(Handle::node(found[total])) &&
                          only_reader(Handle::node(found[terms]));
    return is_alone && sum.keep && sum.reduced(shape).bits == 1U << (shape.size() - 1)
               ? Handle::node(found[grad])
               : nullptr;
  }

  /// The gradient that accounts for all of `others`, which read the weights.
  [[gnu::cold]] std::optional<Pullback> pullback_of(const NodePtr& weights, const Node& product,
                                                    const Nodes& others) const {
    Pullback found;
    NodePtr slopes;
    for (const NodePtr& reader : others) {
      const NodePtr inner = into_softmax_gradient(reader, weights);
      if (!inner || inner->shape() != weights->shape() || !is_stack_product(plain(inner)) ||
          readers(plain(inner)).size() != 2) {
        continue;
      }
      found.of_weights = plain(inner);
      slopes = after_steps(reader, found.steps);
      break;
    }
    if (!slopes) return std::nullopt;
    for (const NodePtr& reader : others) {
      const NodePtr next = only_reader(reader);
      if (reader->is<ops::Transpose>() && is_transposed(reader, reader->inputs[0]) &&
          reader->inputs[0]->shape() == found.of_weights->shape() && is_stack_product(next) &&
          next->inputs == Nodes{reader, found.of_weights->inputs[0]}) {
        found.of_values = next;
      }
    }
    // The softmax's gradient reads the weights twice.
    if (others.size() != (found.of_values ? 3 : 2)) return std::nullopt;
    const auto is_slopes = [&](const NodePtr& x) {
      return plain(x) == slopes && x->shape() == product.shape();
    };
    for (const NodePtr& reader : readers(slopes)) {
      if (!is_stack_product(reader)) return std::nullopt;
      const Nodes& factors = reader->inputs;
      if (!found.of_queries && is_slopes(factors[0]) &&
          is_transposed(factors[1], product.inputs[1])) {
        found.of_queries = reader;
      } else if (!found.of_transposed_keys && is_slopes(factors[1]) &&
                 is_transposed(factors[0], product.inputs[0])) {
        found.of_transposed_keys = reader;
      } else {
        return std::nullopt;
      }
    }
    return found;
  }

  /// `where(isnan(weights), 0, weights)`, as PyTorch exports it, if nothing else reads them.
  [[gnu::cold]] NodePtr without_nans(const NodePtr& weights) const {
    const Nodes all = readers(weights);
    if (all.size() != 2 || !all[0] || !all[0]->is<ops::IsNan>() || !all[1] ||
        only_reader(all[0]) != all[1]) {
      return nullptr;
    }
    const Node& choice = *all[1];
    const bool zeroes = choice.is<ops::Where>() && plain(choice.inputs[2]) == weights &&
                        choice.shape() == choice.inputs[2]->shape() &&
                        choice.shape() == all[0]->shape() && number_in(*choice.inputs[1]) == 0.0;
    return zeroes ? all[1] : nullptr;
  }

  /// The weights as their product reads them. Tells `op` what was done to them on the way.
  [[gnu::cold]] NodePtr final_weights(NodePtr weights, ops::Attention& op) const {
    for (;;) {
      const NodePtr reader = only_reader(weights);
      const std::optional<Kind> step = reader ? step_of(*reader, 0) : std::nullopt;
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
                                                const Steps& steps) {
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
    Steps steps;
    const NodePtr product = product_under(plain(softmax->inputs[0]), steps);
    if (!product || product->shape().product() == 0) return;
    ops::Attention op{steps.kinds};
    const NodePtr weights = final_weights(softmax, op);

    NodePtr result;
    Nodes others;
    for (const NodePtr& reader : readers(weights)) {
      if (!reader) return;
      if (!result && is_stack_product(reader) && plain(reader->inputs[0]) == weights) {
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
          weights == softmax ? pullback_of(weights, *product, others) : std::nullopt;
      if (!pullback || !substitute_gradients(*product, steps, *pullback)) return;
    }
    if (!result) return;
    if (others.empty()) read_as_stored(operands);
    const Dims shape =
        ops::Attention::shape(operands[0]->shape(), operands[1]->shape(), operands[2]->shape());
    substitutes_[result.get()] =
        reshaped(make_node(make_operator<AttentionOperator<ops::Attention>>(op),
                           std::move(operands), result->dtype, shape),
                 result->shape());
  }

  /// Returns false if the kernels do not take them.
  [[gnu::cold]] bool substitute_gradients(const Node& product, const Steps& steps,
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
    const NodePtr all = make_node(make_operator<AttentionOperator<ops::AttentionGradients>>(op),
                                  std::move(operands), product.dtype,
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

  AddressMap<Nodes> readers_;  // A root has a null one.
  AddressMap<NodePtr> substitutes_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
