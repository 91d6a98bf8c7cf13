#pragma once

#include <concepts>
#include <memory>
#include <utility>
#include <vector>

#include <weft/graph/build.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

WEFT_COMPILED NodePtr cast_node(const NodePtr& node, DType dtype) {
  if (node->dtype == dtype) return node;
  return visit(dtype, [&]<class To>(To) {
    return visit(node->dtype, [&]<class From>(From) {
      if constexpr (std::same_as<From, To>) {
        return node;
      } else {
        return make_node(operator_for<From>(ops::Cast<To>{}), {node}, dtype, node->shape());
      }
    });
  });
}

WEFT_COMPILED NodePtr copy_node(const NodePtr& view) {
  auto op = visit(view->dtype, []<class T>(T) { return operator_for<T>(ops::Copy{}); });
  const auto copy =
      std::make_shared<Node>(std::move(op), std::vector{view}, view->dtype, view->shape());
  copy->serial = view->serial;
  return copy;
}

}  // namespace weft::detail::inline WEFT_ISA::graph
