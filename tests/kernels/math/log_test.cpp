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

TEST_CASE_TEMPLATE("log2 and log10 are within 2 ULP, and exact at powers of their bases", T, float,
                   double) {
  check_unary<T>([](auto x) { return math::log2(x); }, [](auto x) { return std::log2(x); }, 2);
  check_unary<T>([](auto x) { return math::log10(x); }, [](auto x) { return std::log10(x); }, 2);
  for (int n = -30; n <= 30; ++n) {
    CHECK(math::log2(Batch<T>(std::ldexp(T{1}, n))).data[0] == static_cast<T>(n));
    CHECK(math::log10(Batch<T>(static_cast<T>(std::pow(10.0L, n)))).data[0] == static_cast<T>(n));
  }
}
