#pragma once

#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <limits>
#include <string>

#include <doctest/doctest.h>

#include <weft/weft.hpp>

#include "support/naive.hpp"

// Comparisons that describe the first difference, so `CHECK(difference(...) == "")` shows it.
namespace weft::checks {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline const std::string no_difference;

/// NaN matches NaN. The tolerance is relative above 1 and absolute below.
[[gnu::noinline]] inline std::string difference(const naive::Values& got, const naive::Values& want,
                                                double tolerance = 0) {
  if (got.shape != want.shape || got.data.size() != want.data.size()) {
    return detail::join("shape ", got.shape, " instead of ", want.shape);
  }
  for (std::size_t i = 0; i < got.data.size(); ++i) {
    const double a = got.data[i];
    const double b = want.data[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b))) continue;
    return detail::join("element ", i, " is ", std::to_string(a), " instead of ",
                        std::to_string(b));
  }
  return {};
}

template <class T, std::size_t N>
[[gnu::noinline]] naive::Values values_of(const Tensor<T, N>& tensor) {
  naive::Values values{tensor.shape(), naive::Line(tensor.size())};
  for (Index i = 0; i < tensor.size(); ++i) values.data[i] = static_cast<double>(tensor.data()[i]);
  return values;
}

/// Evaluates under the standard rules, without compiling the shortcut for small maps.
template <class X>
naive::Values values_of(const X& x) {
  return values_of(eval(rules::standard, x));
}

[[gnu::noinline]] inline void expect_values(const naive::Values& got,
                                            std::initializer_list<Index> shape,
                                            std::initializer_list<double> values, double tolerance,
                                            const char* file, int line) {
  const std::string found = difference(got, {shape, values}, tolerance);
  if (found.empty()) {
    CHECK(found.empty());
  } else {
    ADD_FAIL_CHECK_AT(file, line, found);
  }
}

/// Checks the shape and the row-major values of `x`, and reports the caller's line.
template <class X>
void expect(const X& x, std::initializer_list<Index> shape, std::initializer_list<double> values,
            double tolerance = 0, const char* file = __builtin_FILE(),
            int line = __builtin_LINE()) {
  expect_values(values_of(x), shape, values, tolerance, file, line);
}

/// Checks that `action` throws an Error whose message holds every one of the pieces.
[[gnu::noinline]] inline void expect_error(detail::FunctionRef<void()> action,
                                           std::initializer_list<const char*> pieces,
                                           const char* file = __builtin_FILE(),
                                           int line = __builtin_LINE()) {
  try {
    action();
    ADD_FAIL_CHECK_AT(file, line, "nothing was thrown");
  } catch (const Error& error) {
    const std::string message = error.what();
    for (const std::string piece : pieces) {
      INFO("line ", line, ": \"", message, "\" should hold \"", piece, "\"");
      CHECK(message.find(piece) != std::string::npos);
    }
  }
}

}  // namespace weft::checks
