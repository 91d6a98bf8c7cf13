#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/fused.hpp>
#include <weft/graph/rewriting/simplify.hpp>
#include <weft/tiled/compiler/convolution_gradients.hpp>
#include <weft/tiled/compiler/heads.hpp>
#include <weft/tiled/compiler/unroll.hpp>

// Passes over the graph, before it becomes layers.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// The node's attributes as a Base, if it is one of Ops.
template <class Base, class... Ops>
const Base* attributes_of(const graph::Node& node) {
  const Base* found = nullptr;
  ((node.is<Ops>() ? void(found = &node.op->as<Ops>()) : void()), ...);
  return found;
}

/// The graph with each node that `spell` has another spelling for replaced by that.
inline std::vector<graph::NodePtr> respelled(
    std::span<const graph::NodePtr> roots, Provenance& provenance,
    FunctionRef<std::optional<Array>(const graph::Node&)> spell) {
  return graph::transform(
      roots, graph::inputs_first(roots), [&](const graph::NodePtr&, graph::NodePtr node) {
        const tiled::Labels::Moment start = tiled::Labels::now();
        const std::optional<Array> replacement = spell(*node);
        if (replacement) provenance.inherit(start, *node);
        return replacement ? graph::Handle::node(*replacement) : std::move(node);
      });
}

/// Each operand of a layer takes a buffer, so many are joined in stages.
inline std::optional<Array> spelled_wide_join(const graph::Node& node) {
  constexpr std::size_t most_operands = 16;
  bool stacks = node.is<ops::Join<true>>();
  if ((!stacks && !node.is<ops::Join<false>>()) || node.inputs.size() <= most_operands)
    return std::nullopt;
  const Index axis =
      stacks ? node.op->as<ops::Join<true>>().axis : node.op->as<ops::Join<false>>().axis;
  Arrays parts;
  for (const graph::NodePtr& input : node.inputs) parts.push_back(graph::Handle::array(input));
  for (; parts.size() > 1; stacks = false) {
    Arrays joined;
    for (std::size_t first = 0; first < parts.size(); first += most_operands) {
      const Arrays group(parts.begin() + first,
                         parts.begin() + std::min(first + most_operands, parts.size()));
      joined.push_back(stacks ? weft::stack(group, axis) : weft::concatenate(group, axis));
    }
    parts = std::move(joined);
  }
  return parts[0];
}

/// As squares and a sum, these split along the axes that they reduce too.
inline std::optional<Array> spelled_second_moment(const graph::Node& node) {
  const auto* op =
      attributes_of<ops::Reduce, ops::EuclideanNorm, ops::Variance, ops::Deviation>(node);
  if (op == nullptr) return std::nullopt;
  const Array x = graph::Handle::array(node.inputs[0]);
  const Dims axes = op->resolved_axes(x.shape());
  const Array total =
      op->keep ? weft::sum(weft::square(x), axes, keepdims) : weft::sum(weft::square(x), axes);
  const Array moment = node.is<ops::EuclideanNorm>() ? total : total / op->divisor(x.shape());
  return node.is<ops::Variance>() ? moment : weft::sqrt(moment);
}

inline std::vector<graph::NodePtr> without_half_conversions(std::span<const graph::NodePtr> roots,
                                                            Provenance& provenance) {
  return respelled(roots, provenance, [](const graph::Node& node) -> std::optional<Array> {
    if (!is_any<ops::Cast<float>, ops::Cast<float16>, ops::Cast<bfloat16>>(node) ||
        computed_type(node.inputs[0]->dtype) != DType::float32)
      return std::nullopt;
    return graph::Handle::array(node.inputs[0]);
  });
}

/// Unrolls scans, refuses what has no fixed schedule, applies the rules that keep the order of
/// products, and spells out the gradients of convolutions, wide joins and second moments.
inline std::vector<graph::NodePtr> simplified(std::span<const graph::NodePtr> roots,
                                              Provenance& provenance, bool timing_only) {
  const std::vector<graph::NodePtr> copies = Unroller(provenance, timing_only).run(roots);
  provenance.remember(copies);
  // A fused map splits as any other does.
  const std::vector<graph::NodePtr> unrolled =
      respelled(copies, provenance, [](const graph::Node& node) {
        return node.is(graph::Operator::Kind::map) ? std::nullopt : graph::unfused(node);
      });
  for (const graph::NodePtr& node : graph::pending_nodes(unrolled)) {
    if (node->data() != nullptr) continue;
    if (node->op->has_effects)
      fail("tiled::compile: ", node->op->name, " has side effects, which cannot run on a chip");
    if (node->is(graph::Operator::Kind::output) && !node->shape_known)
      fail("tiled::compile: the shape of ", node->inputs[0]->op->name, " depends on its values");
  }
  // As products and a softmax, attention splits over the cores.
  const graph::RuleChoice choice(rules::exact.without(rules::attention));
  std::vector<std::string> fired;
  const std::vector<graph::NodePtr> rewritten = graph::Simplifier(choice, fired).run(unrolled);
  return respelled(rewritten, provenance, [&](const graph::Node& node) {
    std::optional<Array> spelled =
        provenance.is_stack(node) ? std::nullopt : spelled_wide_join(node);
    if (!spelled) spelled = spelled_second_moment(node);
    return spelled ? spelled : spelled_convolution_gradient(node);
  });
}

template <bool Log>
Array spelled_softmax(const Array& x, Index axis) {
  const Array shifted = x - weft::max(x, axis, keepdims);
  const Array powers = weft::exp(shifted);
  const Array total = weft::sum(powers, axis, keepdims);
  return Log ? shifted - weft::log(total) : powers / total;
}

inline Array spelled_layer_norm(const Arrays& operands, double epsilon) {
  const Array centred = operands[0] - weft::mean(operands[0], -1, keepdims);
  const Array variance = weft::mean(weft::square(centred), -1, keepdims);
  return centred * weft::rsqrt(variance + epsilon) * operands[1] + operands[2];
}

/// The first position of an extreme or a NaN.
inline Array spelled_position(const Array& x, const Dims& axes, bool of_maximum) {
  Dims line = Dims::filled(x.rank(), 1);
  for (const Index axis : axes) line[axis] = x.shape()[axis];
  const Array positions(weft::arange<std::int64_t>(line.product()));
  const Array extreme = of_maximum ? weft::max(x, axes, keepdims) : weft::min(x, axes, keepdims);
  const Array is_found = (x == extreme) | (x != x);  // NOLINT(misc-redundant-expression)
  return weft::min(weft::where(is_found, weft::reshape(positions, line), line.product()), axes);
}

/// Operations that need a whole line at once are spelled out as reductions and maps, which split
/// along the line too, where their buffers would take more than half of the SRAM.
inline std::vector<graph::NodePtr> with_long_lines_spelled(std::span<const graph::NodePtr> roots,
                                                           Provenance& provenance,
                                                           const Model& model, const Chip& chip) {
  const auto spelled = [&](const graph::Node& node) -> std::optional<Array> {
    if (node.inputs.empty() || node.inputs[0]->shape().product() == 0) return std::nullopt;
    const Array x = graph::Handle::array(node.inputs[0]);
    const Dims& shape = node.inputs[0]->shape();
    const auto is_long = [&](Index length, Index buffers) {
      return real(length) * real(2 * buffers) * model.bytes_of(x.dtype()) > real(chip.sram_bytes);
    };
    if (const auto* op =
            attributes_of<ops::AlongAxis, ops::Softmax<true>, ops::Softmax<false>>(node)) {
      if (!is_long(shape[checked_axis(node.op->name, op->axis, shape)], 2)) return std::nullopt;
      return node.is<ops::Softmax<true>>() ? spelled_softmax<true>(x, op->axis)
                                           : spelled_softmax<false>(x, op->axis);
    }
    if (node.is<ops::LayerNorm>() && is_long(shape.back(), 4)) {
      return spelled_layer_norm(
          {x, graph::Handle::array(node.inputs[1]), graph::Handle::array(node.inputs[2])},
          node.op->as<ops::LayerNorm>().epsilon);
    }
    if (node.is<ops::NanMax>()) return node.op->as<ops::NanMax>().spelled(x);
    if (node.is<ops::NanMin>()) return node.op->as<ops::NanMin>().spelled(x);
    const auto* op = attributes_of<ops::Reduce, ops::ArgMax, ops::ArgMin, ops::FiniteMax>(node);
    if (op == nullptr || !is_long(shape.product() / node.shape().product(), 1)) return std::nullopt;
    const Dims axes = op->resolved_axes(shape);
    if (!node.is<ops::FiniteMax>())
      return weft::reshape(spelled_position(x, axes, node.is<ops::ArgMax>()), node.shape());
    const Array top = weft::max(x, axes);
    return weft::reshape(weft::where(weft::isfinite(top), top, 0), node.shape());
  };
  return respelled(roots, provenance, spelled);
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
