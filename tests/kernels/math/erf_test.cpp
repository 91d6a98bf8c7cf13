#include <weft/kernels/math/erf.hpp>

#include <cmath>

#include <doctest/doctest.h>

#include "math_checks.hpp"

namespace {

using namespace math_checks;
namespace math = weft::detail::math;

long double exact_gelu(long double x) {
  return x < -100 ? -0.0L : x * std::erfc(-x / std::sqrt(2.0L)) / 2;
}

}  // namespace

TEST_CASE_TEMPLATE("erf is within 3 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::erf(x); }, [](auto x) { return std::erf(x); }, 3);
}

TEST_CASE_TEMPLATE("gelu is within 10 ULP, in the negative tail too", T, float, double) {
  check_unary<T>([](auto x) { return math::gelu(x); }, [](auto x) { return exact_gelu(x); }, 10);
}
