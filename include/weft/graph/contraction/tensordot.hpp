#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/contraction/contract.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::graph {

/// Axes as braces, as a list, or as one integer.
struct AxesArgument {
  AxesArgument(std::initializer_list<AnyInteger> given) {
    for (const AnyInteger axis : given) axes.push_back(axis.value);
  }
  template <IndexArray A>
  AxesArgument(const A& given) : axes(to_shape(given)) {}

  Dims axes;
};

/// Which axes a tensordot sums over: these of each operand, or the `count` that meet.
struct SummedAxes {
  Dims left;
  Dims right;
  std::optional<Index> count;
  bool batched;
};

template <class A>
A tensordot_of(const std::vector<A>& operands, SummedAxes summed) {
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

  Labels a_labels = Labels("abcdefghijklmnop").substr(0, a.size());
  Labels b_labels = Labels("ABCDEFGHIJKLMNOP").substr(0, b.size());
  if (summed.batched) b_labels[0] = a_labels[0];
  for (std::size_t k = 0; k < summed.left.size(); ++k) {
    const std::size_t i = checked_axis(name, summed.left[k], a);
    const std::size_t j = checked_axis(name, summed.right[k], b);
    if (a[i] != b[j]) {
      fail(name, ": axis ", i, " of shape ", a, " does not match axis ", j, " of shape ", b);
    }
    b_labels[j] = a_labels[i];
  }
  const Labels result =
      filtered(a_labels, [&](char label) { return !left.contains(a_labels.find(label)); }) +
      filtered(b_labels, [&](char label) { return !has(a_labels, label); });
  return contract<A>({{operands[0], a_labels}, {operands[1], b_labels}}, result);
}

template <class A, class B>
Array tensordot_over(const SummedAxes& summed, A&& a, B&& b) {
  return with_arrays([&](const auto& arrays) { return tensordot_of(arrays, summed); },
                     std::forward<A>(a), std::forward<B>(b));
}

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// Sums over the last `count` axes of `a` and the first `count` of `b`. Like einsum, it runs at
/// once if both are typed.
template <Operand A, Operand B>
Array tensordot(A&& a, B&& b, Index count = 2) {
  return detail::graph::tensordot_over({{}, {}, count, false}, std::forward<A>(a),
                                       std::forward<B>(b));
}

/// Sums over each of `a_axes` paired with the same entry of `b_axes`.
template <Operand A, Operand B>
Array tensordot(A&& a, B&& b, const detail::graph::AxesArgument& a_axes,
                const detail::graph::AxesArgument& b_axes) {
  return detail::graph::tensordot_over({a_axes.axes, b_axes.axes, {}, false}, std::forward<A>(a),
                                       std::forward<B>(b));
}

/// A tensordot for each position along axis 0, which both share. Axes are numbered including it.
template <Operand A, Operand B>
Array batched_tensordot(A&& a, B&& b, Index count = 2) {
  return detail::graph::tensordot_over({{}, {}, count, true}, std::forward<A>(a),
                                       std::forward<B>(b));
}
template <Operand A, Operand B>
Array batched_tensordot(A&& a, B&& b, const detail::graph::AxesArgument& a_axes,
                        const detail::graph::AxesArgument& b_axes) {
  return detail::graph::tensordot_over({a_axes.axes, b_axes.axes, {}, true}, std::forward<A>(a),
                                       std::forward<B>(b));
}

}  // namespace WEFT_ABI

namespace linalg {
using weft::tensordot;
}  // namespace linalg

}  // namespace weft
