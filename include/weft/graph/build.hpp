#pragma once

#include <algorithm>
#include <complex>
#include <concepts>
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
#include <weft/ops/slice_update.hpp>

// Making nodes from operands whose types are already right.
namespace weft::detail::inline WEFT_ABI::graph {

[[gnu::noinline]] inline NodePtr make_node(std::shared_ptr<const Operator> op,
                                           std::vector<NodePtr> inputs, DType dtype,
                                           const Dims& shape) {
  return std::make_shared<Node>(std::move(op), std::move(inputs), dtype, shape);
}

[[gnu::noinline]] inline NodePtr unary_node(std::shared_ptr<const Operator> op,
                                            const NodePtr& input, DType dtype, const Dims& shape) {
  return make_node(std::move(op), {input}, dtype, shape);
}

/// `node` as an Array. If it is new, it learns which variables its operands were; otherwise it is
/// the first of those itself, as after a cast to its own type.
[[gnu::noinline]] inline Array built_from(std::span<const void* const> variables, NodePtr node) {
  if (node.use_count() > 1) return Handle::stand_in(std::move(node), variables[0]);
  std::copy_n(variables.begin(), std::min(variables.size(), node->operand_variables.size()),
              node->operand_variables.begin());
  return Handle::array(std::move(node));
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

[[gnu::noinline]] inline NodePtr view_node(const OperatorMaker& maker, const void* op,
                                           const NodePtr& input) {
  auto made = std::make_shared<Wrapper>(maker, op);
  Layout layout = row_major(input->shape());
  made->restride(layout);
  made->offset = layout.offset;
  return unary_node(std::move(made), input, input->dtype, layout.shape);
}

template <class Op>
NodePtr view_node(const Op& op, const NodePtr& input) {
  static constexpr OperatorMaker maker{Operator::Kind::view, &table_of<Op>};
  return view_node(maker, &op, input);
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

/// For an operation that gives a layout over its input, whatever the element type.
template <class Op>
inline constexpr const OperatorMaker& alias_maker = maker_for<Op, bool>;

/// `node` itself, or the wide value whose stored form it is.
inline NodePtr as_written(const NodePtr& node) {
  return node->is<ops::StoredForm>() ? node->inputs[1] : node;
}

/// That of as_strided. Its inputs are the storage and, only so that gradients can pass through it,
/// the operand.
class StorageOperator final : public Wrapper {
 public:
  /// Splits the gradient of a storage's `cells` into that of a view of it, and what is left.
  using Share = Arrays (*)(const Array& cells, const Array& zeros, const Layout& view);

  template <class Op>
  StorageOperator(const Op& op, Share how) : Wrapper(alias_maker<Op>, &op), share(how) {}

  Share share;  // A pointer, so that only programs with an as_strided compile it.
};

/// Each cell that the view covers is shared evenly among the elements that name it.
template <class A>
Arrays share_cells(const A& cells, const A& zeros, const Layout& view) {
  const A sharers = make(ops::UpdatePart<true>{view}, zeros, 1);
  const A is_covered = weft::cast<bool>(sharers);
  return {as_strided(cells / where(is_covered, sharers, 1), view.shape, view.strides, view.offset),
          where(is_covered, 0, cells)};
}

template <std::same_as<ops::AsStrided> Op>
NodePtr as_strided_node(Op op, const NodePtr& input) {
  const StoragePlace placement = placement_of(input);
  op.offset = op.within(placement.base->shape().product(), placement.layout.offset).offset;
  return make_node(owned(new StorageOperator(op, &share_cells<Dependent<Array, Op>>)),
                   {placement.base, input}, input->dtype, op.target);
}

}  // namespace weft::detail::inline WEFT_ABI::graph

#ifdef WEFT_DEFINE_MAPS
#include <weft/graph/conversions.hpp>
#endif
