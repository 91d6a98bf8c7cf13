#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <vector>

#include "graph/arrays.hpp"

// One statement on Tensors and on Arrays, against the same values.
namespace weft::arrays {

/// Unlike `expect`, the tolerance is relative for tiny values too, and a zero must be exact.
[[gnu::noinline]] inline void expect_near(const Array& got, const std::vector<double>& wanted,
                                          double tolerance, const char* file = __builtin_FILE(),
                                          int line = __builtin_LINE()) {
  const std::vector<double> values = values_in(got).data;
  REQUIRE(values.size() == wanted.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double a = values[i], b = wanted[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::abs(a - b) <= tolerance * std::abs(b)) continue;
    ADD_FAIL_CHECK_AT(file, line, "element ", i, " is ", a, " instead of ", b);
    return;
  }
}

/// `f(x)` must have elements of type Result on each tier.
template <class Result, class F, class T, std::size_t N>
void expect_of_both(const F& f, const Tensor<T, N>& x, const std::vector<double>& wanted,
                    double tolerance = 0, const char* file = __builtin_FILE(),
                    int line = __builtin_LINE()) {
  const auto typed = eval(f(x));
  static_assert(std::same_as<typename decltype(typed)::value_type, Result>);
  expect_near(typed, wanted, tolerance, file, line);
  const Array lazy = f(Array(x));
  CHECK(lazy.dtype() == dtype_for<Result>);
  expect_near(lazy, wanted, tolerance, file, line);
}

}  // namespace weft::arrays
