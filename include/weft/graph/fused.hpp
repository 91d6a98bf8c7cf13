#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/gradients/grad.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// One kernel in the place of several operations. Its gradient, its saved form and its tiling are
/// those of the plain spelling.
class FusedOperator : public Operator {
 public:
  explicit FusedOperator(std::string_view operator_name, Kind operator_kind = Kind::heavy)
      : Operator(operator_kind, operator_name, &type_key<FusedOperator>) {}

  virtual Array plain(const Arrays& inputs, const Dims& shape) const = 0;

  /// It merges with nothing, and had better not crowd one bucket.
  std::size_t hash() const override { return reinterpret_cast<std::size_t>(this); }

  bool differentiate(GradientQuery& query) const override {
    const Backward& b = query.backward;
    Arrays inputs = b.inputs;
    inputs[b.wrt] = make(ops::Alias{}, inputs[b.wrt]);
    query.gradient = vjp({plain(inputs, b.result.shape())}, {inputs[b.wrt]}, {b.grad})[0];
    return true;
  }

 protected:
  /// `emit` by a single stage, made of its values and `more`. The first `dense` inputs are made
  /// row-major.
  template <std::derived_from<Stage> Kernel, class... More>
  Value emit_kernel(Schedule& schedule, const Node& node, std::span<const Value> inputs,
                    std::size_t dense, const More&... more) const {
    const std::span<Value> operands = schedule.values(inputs.size() + 1);
    for (std::size_t k = 0; k < inputs.size(); ++k)
      operands[k + 1] = k < dense ? schedule.contiguous(inputs[k], name) : inputs[k];
    operands[0] = schedule.temporary(info_of(node.dtype), node.shape(), {"result of ", name});
    schedule.add(schedule.keep<Kernel>(operands, more...));
    return operands[0];
  }

  template <class T>
  static T* address(const Value& value) {
    return reinterpret_cast<T*>(value.address());
  }
};

/// Has no kernel: its last input is its value already.
class PrecomputedOperator : public FusedOperator {
 public:
  using FusedOperator::FusedOperator;

  Value emit(Schedule& /*schedule*/, const Node& /*node*/,
             std::span<const Value> inputs) const override {
    return inputs.back();
  }
};

inline Array apply_fused(std::shared_ptr<const FusedOperator> op, const Arrays& inputs, DType dtype,
                         const Dims& shape) {
  checked_count(op->name, shape);
  std::vector<NodePtr> nodes;
  for (const Array& input : inputs) nodes.push_back(operand_node(input));
  return Handle::array(make_node(std::move(op), std::move(nodes), dtype, shape));
}

/// The plain spelling of a node, if it is fused.
inline std::optional<Array> unfused(const Node& node) {
  if (!node.is<FusedOperator>()) return std::nullopt;
  Arrays inputs;
  for (const NodePtr& input : node.inputs) inputs.push_back(Handle::array(as_written(input)));
  return static_cast<const FusedOperator&>(*node.op).plain(inputs, node.shape());
}

}  // namespace weft::detail::inline WEFT_ABI::graph
