#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include <weft/graph/contraction/contract.hpp>
#include <weft/graph/contraction/tensordot.hpp>

// The contraction that tensordot's axes ask for.
namespace weft::detail::inline WEFT_ABI::graph {

template <AnyArray A>
WEFT_INSTANTIATED A tensordot_of(const std::vector<A>& operands, SummedAxes summed) {
  const std::string_view name = summed.batched ? "batched_tensordot" : "tensordot";
  const Dims a = operands[0].shape();
  const Dims b = operands[1].shape();
  const Index batch = summed.batched ? 1 : 0;
  if (summed.batched && (a.empty() || b.empty() || a[0] != b[0])) {
    fail(name, ": shapes ", a, " and ", b, " do not start with one batch axis");
  }
  if (summed.count) {
    const Index count = *summed.count;
    const Index most = static_cast<Index>(std::min(a.size(), b.size())) - batch;
    if (count < 0 || count > most) {
      fail(name, ": shapes ", a, " and ", b, " allow from 0 to ", most, " summed axes, not ",
           count);
    }
    for (Index k = 0; k < count; ++k) {
      summed.left.push_back(k - count);
      summed.right.push_back(batch + k);
    }
  }
  if (summed.left.size() != summed.right.size()) {
    fail(name, ": axes ", summed.left, " and ", summed.right, " must be equally many");
  }
  const AxisSet left = checked_axes(name, summed.left, a);
  const AxisSet right = checked_axes(name, summed.right, b);
  if (summed.batched && (left.contains(0) || right.contains(0))) {
    fail(name, ": axes ", summed.left, " and ", summed.right, " must leave out the batch axis 0");
  }

  AxisLabels a_labels = AxisLabels("abcdefghijklmnop").substr(0, a.size());
  AxisLabels b_labels = AxisLabels("ABCDEFGHIJKLMNOP").substr(0, b.size());
  if (summed.batched) b_labels[0] = a_labels[0];
  for (std::size_t k = 0; k < summed.left.size(); ++k) {
    const std::size_t i = checked_axis(name, summed.left[k], a);
    const std::size_t j = checked_axis(name, summed.right[k], b);
    if (a[i] != b[j]) {
      fail(name, ": axis ", i, " of shape ", a, " does not match axis ", j, " of shape ", b);
    }
    b_labels[j] = a_labels[i];
  }
  const AxisLabels result =
      filtered(a_labels, [&](char label) { return !left.contains(a_labels.find(label)); }) +
      filtered(b_labels, [&](char label) { return !has(a_labels, label); });
  return contract<A>({{operands[0], a_labels}, {operands[1], b_labels}}, result);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
