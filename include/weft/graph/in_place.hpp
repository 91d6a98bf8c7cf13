#pragma once

#include <weft/graph/factory.hpp>
#include <weft/ops/markers.hpp>

namespace weft::inline WEFT_ABI {

/// Insists that `update`, the result of put, scatter_add, set_slice or add_to_slice, overwrites its
/// target instead of copying it. If it cannot, planning throws and names what else needs the
/// target.
template <detail::AnyArray A>
Array in_place(const A& update) {
  const detail::graph::NodePtr node = detail::graph::Handle::node(update);
  if (!node->op || !node->op->updates_first) {
    detail::fail("in_place: it takes the result of put, scatter_add, set_slice or add_to_slice");
  }
  return detail::make(detail::ops::InPlace{}, update);
}

}  // namespace weft::inline WEFT_ABI
