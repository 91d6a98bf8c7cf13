#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/kernels/running_sums.hpp>
#include <weft/ops/along_axis.hpp>
#include <weft/ops/views.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::ops {

struct CumSum : AlongAxis {
  static constexpr std::string_view name = "cumsum";
  template <std::size_t, class T>
  using input = TotalOf<T>;

  Dims shape(const Dims& x) const { return checked(name, x); }

  template <class T>
  void compute(const Strided<T>& sums, const Strided<const T>& x) const {
    running_sums(x.data, lines(name, x.shape), sums.data);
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
