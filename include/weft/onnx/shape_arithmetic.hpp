#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include <weft/graph.hpp>

// Exporters compute each shape by a few nodes on tiny integer tensors. There is nothing to gain by
// rewriting, fusing or placing those, so each becomes its stages as it stands.
namespace weft::detail::inline WEFT_ABI::onnx {

inline bool is_shape_arithmetic(const graph::Node& node) {
  using Kind = graph::Operator::Kind;
  if (is_inexact(node.dtype) || node.shape().product() > Index{max_rank}) return false;
  return node.data() != nullptr || node.is(Kind::constant) || node.is(Kind::view) ||
         node.is(Kind::map) || node.is<ops::Join<false>>() || node.is<ops::Take>();
}

/// `values` has room for the result, and then the inputs.
inline detail::Value add_node(Schedule& schedule, const graph::Node& node, const graph::Data* data,
                              std::span<detail::Value> values) {
  using Kind = graph::Operator::Kind;
  const std::span<const detail::Value> inputs = values.subspan(1);
  if (data != nullptr || node.is(Kind::constant)) {
    const detail::Value leaf = schedule.temporary(info_of(node.dtype), node.shape(), {});
    leaf.buffer->lend(const_cast<void*>(data != nullptr ? data->address : node.op->attributes()));
    return data != nullptr ? schedule.restrided(leaf, {node.shape(), data->layout.strides}) : leaf;
  }
  if (node.is(Kind::view)) {
    return schedule.viewed(inputs[0], inputs[0].extents(), node.op->name,
                           [&](Layout& layout) { return node.op->restride(layout); });
  }
  if (!node.is(Kind::map)) return node.op->emit(schedule, node, inputs);
  values[0] = schedule.temporary(info_of(node.dtype), node.shape(), {});
  schedule.add_loop(node.op->kernel(), values);
  return values[0];
}

/// Evaluates `root` if all that it needs is shape arithmetic.
inline void compute_if_shape(const graph::NodePtr& root) {
  // A compiled function must learn what is read of its captures.
  if (root->data() != nullptr || graph::Captures::recording != nullptr) return;
  const std::vector<graph::NodePtr> order = graph::inputs_first(
      {&root, 1},
      [](const graph::Node& n) { return n.data() != nullptr || !is_shape_arithmetic(n); });
  if (!std::ranges::all_of(order, [](const auto& node) { return is_shape_arithmetic(*node); }))
    return;

  OffStack<std::array<std::byte, 8192>> room;
  Schedule schedule(*room);
  const std::span<detail::Value> made = schedule.values(order.size());
  AddressSet position;
  for (const graph::NodePtr& node : order) {
    const graph::Data* const data = node->data();
    const std::span<detail::Value> values =
        schedule.values(1 + (data != nullptr ? 0 : node->inputs.size()));
    for (std::size_t k = 1; k < values.size(); ++k)
      values[k] = made[position.find(node->inputs[k - 1].get())];
    made[position.number(node.get())] = add_node(schedule, *node, data, values);
  }
  const detail::Value result = schedule.temporary(info_of(root->dtype), root->shape(), {});
  const Storage storage(result.buffer->bytes);
  result.buffer->lend(storage.memory());
  schedule.add_copy(result, made.back());
  execute(schedule);
  root->set_data({storage.memory(), row_major(root->shape()), storage, {}});
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
