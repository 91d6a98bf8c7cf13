#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/expr/run.hpp>
#include <weft/ops/comparison.hpp>
#include <weft/ops/extremes.hpp>

namespace weft::inline WEFT_ABI {

/// Whether the shapes and all the values are equal. NaN equals nothing.
template <Operand A, OperandOrForeign B>
constexpr bool array_equal(A&& a, B&& b) {
  const auto left = detail::reusable(std::forward<A>(a));
  const auto right = detail::reusable(std::forward<B>(b));
  return Dims(left.shape()) == Dims(right.shape()) && static_cast<bool>(all(left == right));
}

/// Whether isclose holds everywhere, after broadcasting.
template <class A, class B>
  requires Operands<A, B>
bool allclose(A&& a, B&& b, double rtol = 1e-5, double atol = 1e-8) {
  return static_cast<bool>(all(isclose(std::forward<A>(a), std::forward<B>(b), rtol, atol)));
}

}  // namespace weft::inline WEFT_ABI
