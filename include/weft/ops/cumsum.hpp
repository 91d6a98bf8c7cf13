#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/kernels/reduce/sum.hpp>
#include <weft/ops/along_axis.hpp>
#include <weft/ops/views.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::ops {

struct CumSum : AlongAxis {
  static constexpr std::string_view name = "cumsum";
  template <std::size_t, class T>
  using input = TotalOf<T>;

  Dims shape(const Dims& x) const { return checked(name, x); }

  /// Sweeps a strip of neighbouring lines together, so that memory is read in runs.
  template <class T>
  void compute(const Strided<T>& sums, const Strided<const T>& x) const {
    constexpr Index strip = 128;
    const Lines along = lines(name, x.shape);
    const SumFold<T> fold;
    std::array<decltype(fold.start()), strip> totals;
    for (Index block = 0; block < along.outer; ++block) {
      for (Index column = 0; column < along.inner; column += strip) {
        const Index width = std::min(strip, along.inner - column);
        std::fill_n(totals.begin(), width, fold.start());
        for (Index i = 0; i < along.length; ++i) {
          const Index start = (block * along.length + i) * along.inner + column;
          for (Index j = 0; j < width; ++j) {
            fold.add(totals[j], x.data[start + j], i);
            sums.data[start + j] = fold.finish(totals[j], i + 1);
          }
        }
      }
    }
  }
  auto gradient(const auto& b) const { return flip(make(*this, flip(b.grad, axis)), axis); }
};

}  // namespace detail::inline WEFT_ISA::ops

inline namespace WEFT_ISA {

/// Running sums along an axis, with the types and the accuracy of `sum`.
template <Operand X>
constexpr auto cumsum(X&& x, Index axis) {
  return detail::make(detail::ops::CumSum{{axis}}, std::forward<X>(x));
}

/// Without an axis, `x` is flattened first.
template <Operand X>
constexpr auto cumsum(X&& x) {
  return cumsum(reshape(std::forward<X>(x), {-1}), 0);
}

}  // namespace WEFT_ISA
}  // namespace weft
