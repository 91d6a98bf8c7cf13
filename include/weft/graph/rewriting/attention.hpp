#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/build.hpp>
#include <weft/graph/rewriting/matcher.hpp>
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
    const std::vector<NodePtr> order = inputs_first(roots);
    if (std::ranges::none_of(order, is_weights)) return roots;
    AttentionFinder finder(roots, order);
    for (const NodePtr& node : order) {
      if (is_weights(node)) finder.fuse_around(node);
    }
    return finder.substitutes_.empty() ? roots : substituted(roots, finder.substitutes_);
  }

 private:
  using Nodes = std::vector<NodePtr>;
  using Kind = attention::StepKind;

  struct Steps {
    /// `node` is a step whose operand number `side` is the scores.
    [[gnu::cold]] void add(Kind kind, const Node& node, std::size_t side) {
      kinds.push_back(kind);
      for (std::size_t k = 0; k < node.inputs.size(); ++k) {
        if (k != side) operands.push_back(node.inputs[k]);
      }
    }

    attention::StepKinds kinds;
    Nodes operands;
  };

  /// The nodes of a gradient that was taken of the formula.
  struct Pullback {
    NodePtr inflow;
    NodePtr transposed_values;
    Steps steps;
    NodePtr of_queries;
    NodePtr of_transposed_keys;
    NodePtr of_values;
  };

  [[gnu::cold]] AttentionFinder(const Nodes& roots, const Nodes& order) {
    for (const NodePtr& node : order) {
      for (const NodePtr& input : node->inputs) readers_[input.get()].push_back(node);
    }
    for (const NodePtr& root : roots) readers_[root.get()].push_back(nullptr);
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

  [[gnu::cold]] static bool is_product(const NodePtr& node) {
    return node &&
           (node->is<ops::Matmul>() || (node->is<ops::Dot>() && node->shape().size() == 2)) &&
           node->inputs[0]->shape().size() > 1 && node->inputs[1]->shape().size() > 1;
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

  static bool is_zero(const Node& node) {
    if (node.op) return node.op->number == 0;
    const void* const address = node.data()->address;
    return node.shape().product() == 1 && !node.data()->borrowed &&
           (node.dtype == DType::float32 ? *static_cast<const float*>(address) == 0
                                         : *static_cast<const double*>(address) == 0);
  }

  /// The step that `node` is, if its operand number `side` is the scores.
  static std::optional<Kind> step_of(const Node& node, std::size_t side) {
    std::optional<Kind> kind;
    hana::for_each(attentions::StepForms{}, [&]<class Form>(Form) {
      if (node.is<typename Form::Operation>() && side == Form::side) kind = Form::kind;
    });
    return kind && node.inputs[side]->shape() == node.shape() ? kind : std::nullopt;
  }

  /// The product that `scores` come from, or null. Adds the steps between them.
  [[gnu::cold]] NodePtr product_under(const NodePtr& scores, Steps& steps,
                                      std::size_t later_steps = 0) const {
    if (!only_reader(scores)) return nullptr;
    if (is_product(scores)) return scores;
    for (std::size_t side = 0; later_steps < attention::most_steps && side < scores->inputs.size();
         ++side) {
      const std::optional<Kind> kind = step_of(*scores, side);
      if (!kind) continue;
      if (NodePtr product = product_under(scores->inputs[side], steps, later_steps + 1)) {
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
      const auto side = static_cast<std::size_t>(std::ranges::find(reader->inputs, node) -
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
      if (!is_product(inner) || inner->shape() != weights->shape() || readers(inner).size() != 2)
        continue;
      found.inflow = inner->inputs[0];
      found.transposed_values = inner->inputs[1];
      slopes = after_steps(reader, found.steps);
      break;
    }
    if (!slopes || !ops::Attention::suits(found.steps.kinds, weights->shape(),
                                          shapes_of(found.steps.operands))) {
      return std::nullopt;
    }
    for (const NodePtr& reader : others) {
      const NodePtr next = only_reader(reader);
      if (reader->is<ops::Transpose>() && is_transposed(reader, weights) && is_product(next) &&
          next->inputs == Nodes{reader, found.inflow}) {
        found.of_values = next;
      }
    }
    // The softmax's gradient reads the weights twice.
    if (others.size() != (found.of_values ? 3 : 2)) return std::nullopt;
    for (const NodePtr& reader : readers(slopes)) {
      if (!is_product(reader)) return std::nullopt;
      const Nodes& factors = reader->inputs;
      if (!found.of_queries && factors[0] == slopes &&
          is_transposed(factors[1], product.inputs[1])) {
        found.of_queries = reader;
      } else if (!found.of_transposed_keys && factors[1] == slopes &&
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
    const bool zeroes = choice.is<ops::Where>() && choice.inputs[2] == weights &&
                        choice.shape() == weights->shape() && is_zero(*choice.inputs[1]);
    return zeroes ? all[1] : nullptr;
  }

  [[gnu::cold]] static std::vector<Dims> shapes_of(const Nodes& nodes) {
    std::vector<Dims> shapes;
    for (const NodePtr& node : nodes) shapes.push_back(node->shape());
    return shapes;
  }

  [[gnu::cold]] static Nodes operands_of(const Node& product, const NodePtr& values,
                                         const Steps& steps) {
    Nodes operands{product.inputs[0], product.inputs[1], values};
    operands.insert(operands.end(), steps.operands.begin(), steps.operands.end());
    return operands;
  }

  [[gnu::cold]] static NodePtr transposed(const NodePtr& node) {
    return view_node(ops::Transpose{{}, false, last_two_swapped(node->shape().size())}, node);
  }

  [[gnu::cold]] void fuse_around(const NodePtr& softmax) {
    Steps steps;
    const NodePtr product = product_under(softmax->inputs[0], steps);
    if (!product) return;
    const NodePtr guarded = without_nans(softmax);
    const NodePtr& weights = guarded ? guarded : softmax;
    const ops::Attention op{steps.kinds, guarded != nullptr};
    const auto pays_with = [&](const NodePtr& values) {
      return op.pays_for(shapes_of(operands_of(*product, values, steps)));
    };

    NodePtr result;
    Nodes others;
    for (const NodePtr& reader : readers(weights)) {
      if (!reader) return;
      if (!result && is_product(reader) && reader->inputs[0] == weights) {
        result = reader;
      } else {
        others.push_back(reader);
      }
    }
    if (result && !pays_with(result->inputs[1])) return;
    if (!others.empty()) {
      const std::optional<Pullback> pullback =
          guarded ? std::nullopt : pullback_of(weights, *product, others);
      if (!pullback || !pays_with(transposed(pullback->transposed_values))) return;
      substitute_gradients(*product, steps, *pullback);
    }
    if (result) {
      substitutes_[result.get()] = make_node(make_operator<AttentionOperator<ops::Attention>>(op),
                                             operands_of(*product, result->inputs[1], steps),
                                             result->dtype, result->shape());
    }
  }

  [[gnu::cold]] void substitute_gradients(const Node& product, const Steps& steps,
                                          const Pullback& pullback) {
    Nodes operands = operands_of(product, pullback.transposed_values, steps);
    operands.push_back(pullback.inflow);
    operands.insert(operands.end(), pullback.steps.operands.begin(), pullback.steps.operands.end());
    const Dims& scores = product.shape();
    const std::size_t axes = scores.size() - 2;
    const auto stack_of = [&](Index rows, Index columns) {
      Dims shape = scores.part(0, axes);
      shape.append({rows, columns});
      return shape;
    };
    const Index features = operands[0]->shape().back();
    const std::array shapes{stack_of(scores[axes], features), stack_of(scores.back(), features),
                            stack_of(scores.back(), pullback.inflow->shape().back())};
    const ops::AttentionGradients op{steps.kinds, pullback.steps.kinds};
    const NodePtr all = make_node(
        make_operator<AttentionOperator<ops::AttentionGradients>>(op), std::move(operands),
        product.dtype, {shapes[0].product() + shapes[1].product() + shapes[2].product()});
    Index start = 0;
    const auto next_part = [&](const Dims& shape) {
      const Index first = std::exchange(start, start + shape.product());
      return view_node(ops::Reshape{{}, shape},
                       view_node(ops::SliceAlong{{}, 0, range(first, start)}, all));
    };
    const auto substitute = [&](const NodePtr& original, const NodePtr& part) {
      if (original) substitutes_[original.get()] = part;
    };
    substitute(pullback.of_queries, next_part(shapes[0]));
    substitute(pullback.of_transposed_keys, transposed(next_part(shapes[1])));
    substitute(pullback.of_values, next_part(shapes[2]));
  }

  AddressMap<Nodes> readers_;  // A root has a null one.
  AddressMap<NodePtr> substitutes_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
