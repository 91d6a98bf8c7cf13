#pragma once

#include <string_view>
#include <utility>

#include <weft/ops/comparison.hpp>
#include <weft/ops/math.hpp>

// Maps on how a float is represented.
namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct CopySign : FloatMap {
  static constexpr std::string_view name = "copysign";
  template <FloatBatch V>
  V operator()(V size, V sign) const {
    return math::copysign(size, sign);
  }
  auto gradient(const auto& b) const {
    return b.wrt == 0 ? b.grad * (sign(b.x()) * sign(b.result)) : zeros_like(b.grad);
  }
};

struct NextAfter : FloatMap {
  static constexpr std::string_view name = "nextafter";
  template <class... Ts>
  static constexpr TypeFault fault = fault_if(AnyHalf<Promoted<Ts...>>, TypeFault::half);
  template <FloatBatch V>
  V operator()(V from, V to) const {
    return math::nextafter(from, to);
  }
  auto gradient(const auto& b) const { return b.wrt == 0 ? b.grad : zeros_like(b.grad); }
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// The magnitude of `a` with the sign bit of `b`.
template <class A, class B>
  requires Operands<A, B>
constexpr auto copysign(A&& a, B&& b) {
  return detail::make(detail::ops::CopySign{}, std::forward<A>(a), std::forward<B>(b));
}

/// The neighbour of `a` that lies towards `b`.
template <class A, class B>
  requires Operands<A, B>
constexpr auto nextafter(A&& a, B&& b) {
  return detail::make(detail::ops::NextAfter{}, std::forward<A>(a), std::forward<B>(b));
}

/// Unlike x < 0, it is true for -0.
template <Operand X>
constexpr auto signbit(X&& x) {
  return copysign(1, std::forward<X>(x)) < 0;
}

}  // namespace WEFT_ABI
}  // namespace weft
