#include <weft/kernels/math/log.hpp>

#include <cmath>

#include <doctest/doctest.h>

#include "math_checks.hpp"

namespace {

using namespace math_checks;
namespace math = weft::detail::math;

}  // namespace

TEST_CASE_TEMPLATE("log is within 3 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::log(x); }, [](auto x) { return std::log(x); }, 3);
}

TEST_CASE_TEMPLATE("log1p is within 3 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::log1p(x); }, [](auto x) { return std::log1p(x); }, 3);
}
