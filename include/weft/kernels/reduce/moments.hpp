#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>

#include <weft/kernels/reduce/sum.hpp>
#include <weft/kernels/roomy.hpp>

// Means, variances and norms: sums that are then divided or rooted, and so may be out of range
// where the result is not.
namespace weft::detail::inline WEFT_ISA {

/// What turns a sum of `count` terms into a result.
struct Finishing {
  template <std::floating_point V>
  [[gnu::always_inline]] V operator()(V sum, Index count) const {
    // Like NumPy's, the divisor is never negative.
    if (divides) sum /= static_cast<V>(std::max<Index>(count - ddof, 0));
    return roots ? std::sqrt(sum) : sum;
  }

  bool divides = false;
  bool roots = false;
  Index ddof = 0;
};

template <std::floating_point T, Terms Kind>
struct RoomyMomentFold {
  using Total = Roomy<T>;

  Total start() const { return 0; }
  void add(Total& total, Total value, Index /*position*/) const {
    total += Kind == Terms::squares ? value * value : value;
  }
  void merge(Total& total, Total later) const { total += later; }
  T finish(Total total, Index count) const { return static_cast<T>(finishing(total, count)); }

  Finishing finishing;
};

/// Sums in T at full speed. A result that it `doubts` is computed again by the `careful` fold.
template <std::floating_point T, Terms Kind>
struct MomentFold : SumFold<T, Kind> {
  T finish(const WideSum<T>& total, Index count) const {
    return static_cast<T>(finishing(static_cast<double>(total), count));
  }
  T finish_few(T sum, Index count) const { return finishing(sum, count); }

  /// A small root may lack the squares that underflowed.
  [[gnu::always_inline]] bool doubts(T result) const {
    constexpr T smallest_root = std::same_as<T, float> ? 0x1p-50 : 0x1p-480;
    return !(std::abs(result) <= std::numeric_limits<T>::max()) ||
           (finishing.roots && result < smallest_root);
  }
  RoomyMomentFold<T, Kind> careful() const { return {finishing}; }

  Finishing finishing;
};

}  // namespace weft::detail::inline WEFT_ISA
