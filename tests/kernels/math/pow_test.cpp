#include <weft/kernels/math/pow.hpp>

#include <cmath>

#include <doctest/doctest.h>

#include "math_checks.hpp"

namespace {

using namespace math_checks;
namespace math = weft::detail::math;

}  // namespace

TEST_CASE_TEMPLATE("pow is within 1 ULP and has the special cases of C", T, float, double) {
  check_binary<T>([](auto a, auto b) { return math::pow(a, b); },
                  [](long double a, long double b) { return std::pow(a, b); }, 1);
}

TEST_CASE_TEMPLATE("pow is exact on small integers", T, float, double) {
  for (int base = -9; base <= 9; ++base) {
    T expected = 1;
    for (int power = 0; power <= 7; ++power, expected *= base) {
      CHECK(math::pow(Batch<T>(T(base)), Batch<T>(T(power))).data[0] == expected);
    }
  }
}
