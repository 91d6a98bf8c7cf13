#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/contraction/contract.hpp>
#include <weft/graph/contraction/einsum.hpp>
#include <weft/graph/contraction/subscripts.hpp>

// The contraction that einsum's subscripts ask for.
namespace weft::detail::inline WEFT_ABI::graph {

/// Takes the diagonals of repeated labels, and drops the axes that are broadcast.
template <class A>
Labelled<A> labelled(A value, AxisLabels labels, const std::map<char, Index>& extents,
                     const Subscripts& subscripts) {
  for (std::size_t axis = labels.size(); axis-- > 0;) {
    const std::size_t first = labels.find(labels[axis]);
    const Dims shape = value.shape();
    if (first < axis) {
      if (shape[first] != shape[axis]) {
        subscripts.refuse("the diagonal '", Subscripts::spelled(labels[axis]),
                          "' needs equal extents, not ", shape[first], " and ", shape[axis]);
      }
      const auto kept = static_cast<Index>(first);
      value = moveaxis(diagonal(value, 0, kept, static_cast<Index>(axis)), -1, kept);
    } else if (shape[axis] != extents.at(labels[axis])) {
      value = squeeze(value, axis);
    } else {
      continue;
    }
    labels.erase(axis, 1);
  }
  return {std::move(value), std::move(labels)};
}

template <AnyArray A>
WEFT_INSTANTIATED A einsum_of(std::string_view text, const std::vector<A>& arrays) {
  std::vector<Dims> shapes;
  shapes.reserve(arrays.size());
  for (const A& array : arrays) shapes.push_back(array.shape());
  const Subscripts subscripts(text, shapes);

  std::map<char, Index> extents;
  for (std::size_t k = 0; k < shapes.size(); ++k) {
    for (std::size_t axis = 0; axis < shapes[k].size(); ++axis) {
      const char label = subscripts.inputs[k][axis];
      Index& extent = extents.emplace(label, 1).first->second;
      if (extent != 1 && shapes[k][axis] != 1 && shapes[k][axis] != extent) {
        subscripts.refuse("'", Subscripts::spelled(label), "' has extent ", extent, ", but ",
                          shapes[k][axis], " in operand ", k + 1, " of shape ", shapes[k]);
      }
      if (extent == 1) extent = shapes[k][axis];
    }
  }
  std::vector<Labelled<A>> operands;
  operands.reserve(arrays.size());
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    operands.push_back(labelled(arrays[k], subscripts.inputs[k], extents, subscripts));
  }
  return contract(std::move(operands), subscripts.result);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
