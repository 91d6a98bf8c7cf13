#pragma once

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/core/scalar.hpp>
#include <weft/graph/operators.hpp>
#include <weft/ops/as_strided.hpp>
#include <weft/ops/markers.hpp>

// Making nodes from operands whose types are already right.
namespace weft::detail::inline WEFT_ABI::graph {

[[gnu::noinline]] inline NodePtr make_node(std::shared_ptr<const Operator> op,
                                           std::vector<NodePtr> inputs, DType dtype,
                                           const Dims& shape) {
  return std::make_shared<const Node>(std::move(op), std::move(inputs), dtype, shape);
}

/// `node` as an Array. If it is new, it learns which variables its operands were; otherwise it is
/// the first of those itself, as after a cast to its own type.
[[gnu::noinline]] inline Array built_from(std::span<const void* const> variables, NodePtr node) {
  if (node.use_count() > 1) return Handle::stand_in(std::move(node), variables[0]);
  std::copy_n(variables.begin(), std::min(variables.size(), node->operand_variables.size()),
              node->operand_variables.begin());
  return Handle::array(std::move(node));
}

template <ArrayElement T>
[[gnu::noinline]] NodePtr constant(T value) {
  return make_node(make_operator<ConstantOperator<T>>(value), {}, dtype_for<T>, {});
}

/// A scalar that has yet to learn its type.
struct PlainScalar {
  DType own_type = DType::boolean;
  std::int64_t whole = 0;
  std::complex<double> number = {};
};

/// The value that it has as a `dtype`, in the type that kernels compute that in.
WEFT_COMPILED NodePtr scalar_node(const PlainScalar& scalar, DType dtype,
                                  std::string_view operation, ScalarRole role);

WEFT_COMPILED NodePtr cast_node(const NodePtr& node, DType dtype);

/// Its age is that of the view, so that it runs where the view would have. A type without kernels
/// of its own stays a view.
WEFT_COMPILED NodePtr copy_node(const NodePtr& view);

template <class Op>
NodePtr view_node(Op op, const NodePtr& input) {
  const Dims shape = result_shape(op, input->shape());
  return make_node(make_operator<ViewOperator<Op>>(std::move(op), input->shape()), {input},
                   input->dtype, shape);
}

/// A value as a layout over the storage that it keeps: `base` is the nearest node at or below it
/// that is no slice, transpose, broadcast_to or as_strided.
struct StoragePlace {
  NodePtr base;
  Layout layout;
};

inline StoragePlace placement_of(NodePtr node) {
  std::vector<const Operator*> views;
  while (node->op && node->op->keeps_storage) {
    views.push_back(node->op.get());
    node = node->inputs[0];
  }
  Layout layout = node->op ? row_major(node->shape()) : node->data()->layout;
  if (node->is<ops::AsStrided>()) {
    const auto& restrided = node->op->as<ops::AsStrided>();
    layout = {restrided.target, restrided.strides, restrided.offset.value_or(0)};
    node = node->inputs[0];
  }
  for (; !views.empty(); views.pop_back()) views.back()->restride(layout);
  return {std::move(node), layout};
}

/// An operation that gives a layout over its input, whatever the element type.
template <class Op>
class AliasOperator final : public Wrapper<Op> {
 public:
  explicit AliasOperator(Op op) : Wrapper<Op>(Operator::Kind::heavy, std::move(op)) {}

  Value emit(Schedule& schedule, const Node& node, std::span<const Value> inputs) const override {
    return this->op_.template plan<void>(schedule, node.shape(), inputs[0]);
  }
};

/// `node` itself, or the wide value whose stored form it is.
inline NodePtr as_written(const NodePtr& node) {
  return node->is<ops::StoredForm>() ? node->inputs[1] : node;
}

/// Its inputs are the storage and, only so that gradients can pass through it, the operand.
inline NodePtr as_strided_node(ops::AsStrided op, const NodePtr& input) {
  const StoragePlace placement = placement_of(input);
  op.offset = op.within(placement.base->shape().product(), placement.layout.offset).offset;
  return make_node(make_operator<AliasOperator<ops::AsStrided>>(op), {placement.base, input},
                   input->dtype, op.target);
}

}  // namespace weft::detail::inline WEFT_ABI::graph

#ifdef WEFT_DEFINE_MAPS
#include <weft/graph/conversions.hpp>
#endif
