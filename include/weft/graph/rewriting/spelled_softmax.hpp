#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <weft/graph/views.hpp>
#include <weft/ops/extremes.hpp>
#include <weft/ops/math.hpp>
#include <weft/ops/products.hpp>
#include <weft/ops/totals.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Of matrices, or of stacks of them.
inline bool is_stack_product(const NodePtr& node) {
  return node && (node->is<ops::Matmul>() || (node->is<ops::Dot>() && node->shape().size() == 2)) &&
         node->inputs[0]->shape().size() > 1 && node->inputs[1]->shape().size() > 1;
}

/// A quotient `e / sum(e)` or `matmul(e, values) / sum(e)`, where `e = exp(scores - max(scores))`
/// and both reductions run along the last axis. Gradients and attention take it for the softmax
/// that it is. Unlike a rule's pattern, it lets others read its parts, `e` be written twice, and
/// the maximum be under `stop_gradient`.
class SpelledSoftmax {
 public:
  [[gnu::cold]] static std::optional<SpelledSoftmax> at(const Node& quotient) {
    if (!quotient.is<ops::Divide>() || !is_floating(quotient.dtype)) return std::nullopt;
    SpelledSoftmax found;
    found.powers = quotient.inputs[0];
    found.totals = quotient.inputs[1];
    if (found.powers->shape() != quotient.shape()) return std::nullopt;
    if (is_stack_product(found.powers)) {
      found.product = found.powers;
      found.parts.push_back(found.product.get());
      found.powers = found.product->inputs[0];
    }
    found.scores = found.scores_in(found.powers);
    const bool stopped_above = found.stops_peak_;
    const NodePtr terms = found.scores ? found.reduced_by<ops::Sum>(found.totals) : nullptr;
    // The gradients of the two maxima cancel only if both pass, or neither.
    if (!terms || found.scores_in(terms) != found.scores || found.stops_peak_ != stopped_above)
      return std::nullopt;
    return found;
  }

  NodePtr scores;
  NodePtr powers;
  NodePtr totals;
  NodePtr product;                 // Null if the powers themselves are divided.
  std::vector<const Node*> parts;  // All between the scores and the quotient.

 private:
  /// The `x` of `exp(x - max(x))`, or null.
  [[gnu::cold]] NodePtr scores_in(const NodePtr& node) {
    if (!node->is<ops::Exp>() || !node->inputs[0]->is<ops::Subtract>()) return nullptr;
    const Node& shifted = *node->inputs[0];
    parts.insert(parts.end(), {node.get(), &shifted});
    NodePtr peak = shifted.inputs[1];
    stops_peak_ = peak->is<ops::StopGradient>();
    if (stops_peak_) {
      parts.push_back(peak.get());
      peak = peak->inputs[0];
    }
    NodePtr x = reduced_by<ops::Max>(peak);
    if (x && x != shifted.inputs[0] && x->is<ops::StopGradient>()) {
      stops_peak_ = true;
      parts.push_back(x.get());
      x = x->inputs[0];
    }
    return x == shifted.inputs[0] ? x : nullptr;
  }

  /// The operand whose last axis `node` reduces to an extent of one, or null.
  template <class Reduction>
  [[gnu::cold]] NodePtr reduced_by(const NodePtr& node) {
    const Node* reduction = node.get();
    for (; only_reshapes(*reduction); reduction = reduction->inputs[0].get()) {
      if (reduction->is<ops::StopGradient>()) return nullptr;
      parts.push_back(reduction);
    }
    if (!reduction->is<Reduction>()) return nullptr;
    parts.push_back(reduction);
    const NodePtr& operand = reduction->inputs[0];
    const ops::Reduce& op = reduction->op->as<Reduction>();
    const Dims& shape = operand->shape();
    const bool suits = !shape.empty() && op.reduced(shape).bits == 1U << (shape.size() - 1) &&
                       node->shape() == op.kept_shape(shape);
    return suits ? operand : nullptr;
  }

  bool stops_peak_ = false;  // In the powers that `scores_in` saw last.
};

}  // namespace weft::detail::inline WEFT_ABI::graph
