#pragma once

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph/contraction/operands.hpp>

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

template <AnyArray A>
WEFT_INSTANTIATED A tensordot_of(const std::vector<A>& operands, SummedAxes summed);

#ifdef WEFT_PRECOMPILED
extern template Array tensordot_of(const Arrays&, SummedAxes);
#endif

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

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/contraction/by_axes.hpp>
#endif
