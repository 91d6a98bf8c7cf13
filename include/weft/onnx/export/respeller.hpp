#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/graph/fused.hpp>
#include <weft/graph/scan/operator.hpp>
#include <weft/onnx/export/own_operators.hpp>
#include <weft/onnx/export/spellings/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx::saving {

using graph::NodePtr;
using Kind = graph::Operator::Kind;
using Nodes = std::vector<NodePtr>;

/// The standard operators only move complex numbers.
inline bool computes_on_complex(const graph::Node& node) {
  const bool moves = node.is(Kind::view) || node.is(Kind::constant) || node.is<ops::Take>() ||
                     node.is<ops::Join<false>>() || node.is<ops::Join<true>>() ||
                     node.is<ops::Where>() || node.is<ops::Copy>() || node.is<graph::Pin>();
  const auto holds_complex = [](const NodePtr& input) { return is_complex(input->dtype); };
  return !moves && (is_complex(node.dtype) || std::ranges::any_of(node.inputs, holds_complex));
}

/// Replaces every built-in operation by the operators of a file. What remains besides those is
/// leaves, parameters, scans, custom operators and whatever cannot be saved.
class Respeller {
 public:
  /// A definition holds standard operators only.
  enum class Target : unsigned char { graph, definition };

  explicit Respeller(Target target) : target_(target) {}

  /// Nothing below `node` is looked at.
  void replace(const NodePtr& node, NodePtr by) { done_[node.get()] = {node, std::move(by)}; }

  Nodes run(std::span<const NodePtr> roots) {
    const auto is_done = [&](const graph::Node& node) { return done_.contains(&node); };
    for (const NodePtr& node : graph::inputs_first(roots, is_done)) {
      if (is_done(*node)) continue;
      const std::optional<Array> other = node->op ? rewritten(*node) : std::nullopt;
      replace(node, other ? run(Nodes{graph::Handle::node(*other)})[0] : with_lowered_inputs(node));
    }
    return lowered(roots);
  }

 private:
  struct Done {
    NodePtr original;  // Kept alive, since its address is the key.
    NodePtr lowered;
  };

  Nodes lowered(std::span<const NodePtr> nodes) const {
    Nodes results;
    for (const NodePtr& node : nodes) results.push_back(done_.at(node.get()).lowered);
    return results;
  }

  NodePtr with_lowered_inputs(const NodePtr& node) const {
    Nodes inputs = lowered(node->inputs);
    return inputs == node->inputs ? node : graph::rebuilt_on(*node, std::move(inputs));
  }

  /// The same value, one step nearer to the file.
  std::optional<Array> rewritten(const graph::Node& node) const {
    const graph::Operator& op = *node.op;
    if (node.is(Kind::output)) return rewritten_output(node);
    if (node.is<graph::FusedOperator>()) return graph::unfused(node);
    const Spelling spelling = find_spelling(op);
    if (spelling == nullptr || computes_on_complex(node)) return std::nullopt;

    Application a{{}, node.dtype, node.shape()};
    for (const NodePtr& input : node.inputs) a.operands.push_back(graph::Handle::array(input));
    // Their second inputs only order the work, or lead gradients.
    if (op.is<ops::After>() || op.is<ops::AsStrided>()) a.operands.pop_back();
    if (const std::optional<Array> trivial = without_empty_arrays(node, a)) return trivial;
    for (const OwnOperator& own : own_operators()) {
      if (own.type == op.type && target_ == Target::graph && own.serves(a[0].dtype()))
        return as_own(own, op, spelling, a);
    }
    return spelling(op, a);
  }

  static Array as_own(const OwnOperator& own, const graph::Operator& op, Spelling spelling,
                      const Application& a) {
    Application formal = a;
    for (Array& x : formal.operands)
      x = graph::Handle::array(graph::parameter(x.dtype(), x.shape()));
    const Definition definition{formal.operands, spelling(op, formal)};
    return apply_operator(
        std::make_shared<const FileOperator>(own.name, own.write(op, a), definition), a.operands,
        a.dtype, a.shape);
  }

  static Array empty_like(const graph::Node& node) {
    return literal(visit(node.dtype, [&]<class T>(T) {
      return filled_array<T>(node.shape(), [](std::span<T> /*to*/) {});
    }));
  }

  /// Runtimes differ most on empty operands, so no operator is given one.
  static std::optional<Array> without_empty_arrays(const graph::Node& node, const Application& a) {
    if (a.shape.product() == 0) return empty_like(node);
    if (std::ranges::none_of(a.operands, [](const Array& x) { return x.size() == 0; }) ||
        node.is<ops::Join<false>>() || node.is<ops::Pad>()) {
      return std::nullopt;
    }
    if (node.op->updates_first) return a[0];
    // What is left reduces nothing, and gives one value throughout.
    Arrays zeros;
    for (const Array& x : a.operands) zeros.push_back(zeros_like(x));
    const Array result = apply_operator(node.op, zeros, a.dtype, a.shape);
    return spread_to(literal(eval(slice(flattened(result), 0))), a.shape);
  }

  static std::optional<Array> rewritten_output(const graph::Node& node) {
    const graph::Node& source = *node.inputs[0];
    const std::size_t k = graph::output_index(node);
    if (source.is<graph::StackPointers>()) return as_operation<graph::StackPointers>(node, k);
    if (source.is<CheckRange>()) return as_operation<CheckRange>(node, k);
    if (source.is<ScatterReduce>()) return as_operation<ScatterReduce>(node, k);
    if (!source.is<graph::ScanBody>()) return std::nullopt;
    if (node.shape().product() == 0) return empty_like(node);
    if (body_of(source).steps == 0) return graph::Handle::array(source.inputs[k]);
    return std::nullopt;
  }

  template <class Custom>
  static Array as_operation(const graph::Node& output, std::size_t k) {
    const graph::Node& source = *output.inputs[0];
    const OutputOf<Custom> op{source.op->as<Custom>(), static_cast<Index>(k)};
    return graph::Handle::array(graph::make_node(graph::emitted_by<OutputOf<Custom>, nullptr>(&op),
                                                 source.inputs, output.dtype, output.shape()));
  }

  Target target_;
  std::unordered_map<const graph::Node*, Done> done_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
