#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/graph/creation.hpp>
#include <weft/ops/products.hpp>
#include <weft/ops/totals.hpp>

// Contractions over labelled axes, as graphs of views and matmuls. einsum and tensordot both end
// here. The parameter of these templates only keeps them out of programs that use neither.
namespace weft::detail::inline WEFT_ABI::graph {

/// One character for each axis.
using AxisLabels = std::string;

inline bool has(const AxisLabels& labels, char label) {
  return labels.find(label) != AxisLabels::npos;
}

/// Where the labels of `wanted` stand in `labels`.
inline Dims axes_of(const AxisLabels& labels, const AxisLabels& wanted) {
  Dims axes;
  for (const char label : wanted) axes.push_back(static_cast<Index>(labels.find(label)));
  return axes;
}

template <class Keep>
AxisLabels filtered(AxisLabels labels, const Keep& keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

/// The type of partial results. Those of 16-bit floats could overflow where the whole does not.
inline DType unrounded(DType dtype) { return is_floating(dtype) ? computed_type(dtype) : dtype; }

/// An operand whose labels are all different.
template <class A>
struct Labelled {
  Index extent(char label) const { return value.shape()[labels.find(label)]; }

  Dims extents(const AxisLabels& wanted) const {
    Dims shape;
    for (const char label : wanted) shape.push_back(has(labels, label) ? extent(label) : 1);
    return shape;
  }

  /// The axes in the order of `wanted`, with extent one for labels that it lacks.
  A arranged(const AxisLabels& wanted) const {
    const AxisLabels own = filtered(wanted, [&](char label) { return has(labels, label); });
    const A ordered = own == labels ? value : transpose(value, axes_of(labels, own));
    return own == wanted ? ordered : reshape(ordered, extents(wanted));
  }

  /// The layout that these axes will most likely have in memory.
  Layout layout(const AxisLabels& wanted) const {
    return permuted(placement_of(Handle::node(value)).layout, axes_of(labels, wanted));
  }

  AxisLabels in_memory_order(const AxisLabels& wanted) const {
    AxisLabels sorted;
    for (const Index axis : memory_order(layout(wanted).strides))
      sorted += wanted[static_cast<std::size_t>(axis)];
    return sorted;
  }

  /// Splits free axes into those that become a batch and those that make one side of a matrix.
  /// All make the matrix, unless that needs a copy and a long enough rest of them does not.
  std::pair<AxisLabels, AxisLabels> split_free(const AxisLabels& free) const {
    constexpr Index shortest_side = 16;
    const AxisLabels sorted = in_memory_order(free);
    for (std::size_t cut = 0; cut < sorted.size(); ++cut) {
      Layout side = layout(sorted.substr(cut));
      if (cut > 0 && side.size() < shortest_side) break;
      if (try_reshape(side, {side.size()})) return {sorted.substr(0, cut), sorted.substr(cut)};
    }
    return {{}, sorted};
  }

  void sum_all_but(const AxisLabels& needed) {
    const AxisLabels dropped = filtered(labels, [&](char label) { return !has(needed, label); });
    if (dropped.empty()) return;
    const A terms = cast(value, unrounded(value.dtype()));
    value = cast(sum(terms, axes_of(labels, dropped)), terms.dtype());
    labels = filtered(labels, [&](char label) { return has(needed, label); });
  }

  A value;
  AxisLabels labels;
};

/// Sums over the labels that both have and that are not `needed`.
template <class A>
Labelled<A> contract_pair(const Labelled<A>& a, const Labelled<A>& b, const AxisLabels& needed) {
  const AxisLabels shared = filtered(a.labels, [&](char label) { return has(b.labels, label); });
  const AxisLabels batch = filtered(shared, [&](char label) { return has(needed, label); });
  const AxisLabels a_free = filtered(a.labels, [&](char label) { return !has(shared, label); });
  const AxisLabels b_free = filtered(b.labels, [&](char label) { return !has(shared, label); });
  if (shared == batch) {
    const AxisLabels all =
        filtered(needed, [&](char label) { return has(a.labels + b.labels, label); });
    return {a.arranged(all) * b.arranged(all), all};
  }
  // Whichever operand's axes come first in the result goes on the left.
  if (!a_free.empty() && !b_free.empty() &&
      needed.find_first_of(b_free) < needed.find_first_of(a_free)) {
    return contract_pair(b, a, needed);
  }

  const AxisLabels summed =
      (a.value.size() >= b.value.size() ? a : b).in_memory_order(filtered(shared, [&](char label) {
        return !has(batch, label);
      }));
  const auto [a_outer, rows] = a.split_free(a_free);
  const auto [b_outer, columns] = b.split_free(b_free);
  const AxisLabels leading = batch + a_outer + b_outer;
  // A reshape that changes nothing would only hide the product from rules.
  const auto matrices = [&](const Labelled<A>& operand, const AxisLabels& down,
                            const AxisLabels& across) {
    Dims shape = operand.extents(leading);
    shape.append({operand.extents(down).product(), operand.extents(across).product()});
    return Backward::as(operand.arranged(leading + down + across), shape);
  };
  const A product = matmul(matrices(a, rows, summed), matrices(b, summed, columns));
  Dims shape = product.shape().part(0, leading.size());
  shape.append(a.extents(rows));
  shape.append(b.extents(columns));
  return {Backward::as(product, shape), leading + rows + columns};
}

/// The labels of `result` and of every operand but two, each once.
template <class A>
AxisLabels needed_without(const std::vector<Labelled<A>>& operands, const AxisLabels& result,
                          std::size_t i, std::size_t j) {
  AxisLabels needed = result;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (k != i && k != j)
      needed += filtered(operands[k].labels, [&](char label) { return !has(needed, label); });
  }
  return needed;
}

/// Greedy: of the pairs that share a label, the one with the fewest multiplications.
template <class A>
std::pair<std::size_t, std::size_t> cheapest_pair(const std::vector<Labelled<A>>& operands) {
  std::tuple<bool, double, std::size_t, std::size_t> best{
      true, std::numeric_limits<double>::infinity(), 0, 1};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    for (std::size_t j = i + 1; j < operands.size(); ++j) {
      const AxisLabels more =
          filtered(operands[j].labels, [&](char label) { return !has(operands[i].labels, label); });
      const double cost = static_cast<double>(operands[i].value.size()) *
                          static_cast<double>(operands[j].extents(more).product());
      best = std::min(best, {more == operands[j].labels, cost, i, j});
    }
  }
  return {std::get<2>(best), std::get<3>(best)};
}

/// Equal labels have equal extents, and every label of `result` is some operand's.
template <class A>
A contract(std::vector<Labelled<A>> operands, const AxisLabels& result) {
  DType common = DType::boolean;
  for (const Labelled<A>& operand : operands) common = promoted(common, operand.value.dtype());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    operands[i].value = cast(operands[i].value, operands.size() > 2 ? unrounded(common) : common);
    operands[i].sum_all_but(needed_without(operands, result, i, i));
  }
  while (operands.size() > 1) {
    const auto [i, j] = cheapest_pair(operands);
    operands[i] = contract_pair(operands[i], operands[j], needed_without(operands, result, i, j));
    operands.erase(operands.begin() + static_cast<Index>(j));
  }
  return cast(operands[0].arranged(result), common);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
