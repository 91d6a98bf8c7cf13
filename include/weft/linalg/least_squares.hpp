#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <weft/linalg/decompositions.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::matrices {

/// The singular values, the rank and the solution. Its operands have one batch.
struct MinimumNorm : PackingOp {
  static constexpr std::string_view name = "lstsq";

  Dims shape(const Dims& given, const Dims& b) const {
    const Extents a(label, given);
    return a.with({a.least() + 1 + checked_count(label, Dims{a.columns, b.back()})});
  }
  template <Inexact T>
  void compute(const Strided<T>& results, const Strided<const T>& a,
               const Strided<const T>& b) const {
    least_squares_each(label, MatrixStack(a), MatrixStack(b), cutoff, results.data);
  }

  /// The identity that is solved for is the smaller of the two that would do.
  template <class A>
  auto pseudoinverse(const A& matrix) const {
    const auto of_wide = [&](const auto& wide) {
      const Extents a(label, wide);
      Unpacker parts(settled(
          make(*this, wide,
               stretched<rank_of<A>>(identity_beside(wide, a.rows), a.with({a.rows, a.rows})))));
      parts.next(a.rows + 1);
      return parts.next(a.columns, a.rows);
    };
    const Extents a(label, matrix);
    return a.rows <= a.columns ? of_wide(matrix)
                               : settled(matrix_transpose(of_wide(matrix_transpose(matrix))));
  }

  /// It holds where the rank stays the same.
  auto gradient(const auto& b) const {
    const Extents a(label, b.x());
    const Index sides = b.inputs[1].shape().back();
    Unpacker results(b.result), flows(b.grad);
    results.next(a.least() + 1);
    const auto ds = flows.next(a.least());
    flows.next();
    const auto x = results.next(a.columns, sides), dx = flows.next(a.columns, sides);
    const auto inverse = pseudoinverse(b.x());
    auto right = matmul(adjoint(inverse), dx);
    if (b.wrt == 1) return right;
    const auto misfit = b.inputs[1] - matmul(b.x(), x),
               unreached = dx - matmul(inverse, matmul(b.x(), dx));
    return matmul(misfit, adjoint(matmul(inverse, right))) - matmul(right, adjoint(x)) +
           matmul(matmul(adjoint(inverse), x), adjoint(unreached)) +
           SingularValues::through_values(b.x(), ds);
  }
  friend bool operator==(const MinimumNorm&, const MinimumNorm&) = default;

  double cutoff;
};

/// The share of the largest singular value up to which others count as zero.
template <class A>
double cutoff_for(std::string_view operation, const A& a, std::optional<double> given) {
  const Extents extents(operation, a);
  if (given && !(*given >= 0)) fail(operation, ": the tolerance is negative or NaN");
  return given.value_or(precision_of(a) *
                        static_cast<double>(std::max(extents.rows, extents.columns)));
}

}  // namespace detail::inline WEFT_ISA::matrices

namespace linalg {

template <class Solution, class Residuals, class Rank, class Values>
struct LeastSquares {
  Solution x;
  Residuals residuals;  // The squared misfit of each right side, whatever the rank.
  Rank rank;
  Values s;
};

inline namespace WEFT_ABI {

/// The shortest x that brings matmul(a, x) nearest to `b`. Singular values up to `rtol` times the
/// largest count as zero; by default that is the precision times the larger extent.
template <Operand A, Operand B>
auto lstsq(const A& a, const B& b, std::optional<double> rtol = {}) {
  const detail::matrices::MinimumNorm op{{{"lstsq"}},
                                         detail::matrices::cutoff_for("lstsq", a, rtol)};
  // The rank is among the kernel's results, and 16 bits would round it.
  const auto wide_a = detail::as_type<detail::Unpacked>(a);
  const auto wide_b = detail::as_type<detail::Unpacked>(b);
  const auto model = detail::as_type<detail::QuotientOf>(a, b);
  return detail::matrices::with_right_side(
      "lstsq", wide_a, wide_b, [&](const auto& left, const auto& right, const auto& finish) {
        using detail::cast_like;
        const detail::matrices::Extents extents("lstsq", left);
        detail::matrices::Unpacker parts(detail::settled(detail::make(op, left, right)));
        auto s = detail::settled(real(cast_like(parts.next(extents.least()), model)));
        auto rank = detail::settled(cast<std::int64_t>(parts.next()));
        const auto columns = parts.next(extents.columns, Dims(right.shape()).back());
        auto residuals = detail::settled(
            cast_like(sum(square(abs(right - matmul(left, columns))), -2), real(model)));
        auto x = finish(cast_like(columns, model));
        return LeastSquares<decltype(x), decltype(residuals), decltype(rank), decltype(s)>{
            std::move(x), std::move(residuals), std::move(rank), std::move(s)};
      });
}

template <Operand A>
auto pinv(const A& a, std::optional<double> rtol = {}) {
  return detail::matrices::MinimumNorm{{{"pinv"}}, detail::matrices::cutoff_for("pinv", a, rtol)}
      .pseudoinverse(a);
}

template <Operand A>
auto matrix_rank(const A& a, std::optional<double> rtol = {}) {
  const double cutoff = detail::matrices::cutoff_for("matrix_rank", a, rtol);
  const auto values = svdvals(detail::as_type<detail::Unpacked>(a));
  return detail::settled(sum(values > cutoff * detail::part_along(values, -1, range(0, 1)), -1));
}

}  // namespace WEFT_ABI
}  // namespace linalg
}  // namespace weft
