#include <weft/kernels/math/inverse_trig.hpp>
#include <weft/kernels/math/trig.hpp>

#include <cmath>
#include <numbers>
#include <vector>

#include <doctest/doctest.h>

#include "math_checks.hpp"

namespace {

using namespace math_checks;
namespace math = weft::detail::math;

}  // namespace

TEST_CASE_TEMPLATE("sin is within 4 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::sin(x); }, [](auto x) { return std::sin(x); }, 4);
}

TEST_CASE_TEMPLATE("cos is within 4 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::cos(x); }, [](auto x) { return std::cos(x); }, 4);
}

TEST_CASE_TEMPLATE("sin and cos keep their accuracy beside their zeros", T, float, double) {
  std::vector<T> xs;
  for (long long n = 1; n < 1'000'000'000'000'000; n += (n + 499) / 500) {
    xs.push_back(static_cast<T>(n * std::numbers::pi_v<long double> / 2));
  }
  check_unary<T>([](auto x) { return math::sin(x); }, [](auto x) { return std::sin(x); }, 4, xs);
  check_unary<T>([](auto x) { return math::cos(x); }, [](auto x) { return std::cos(x); }, 4, xs);
  CHECK(math::cos(Batch<T>(0)).data[0] == 1);
}

TEST_CASE_TEMPLATE("tan and the inverse functions are within 4 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::tan(x); }, [](auto x) { return std::tan(x); }, 4);
  check_unary<T>([](auto x) { return math::asin(x); }, [](auto x) { return std::asin(x); }, 4);
  check_unary<T>([](auto x) { return math::acos(x); }, [](auto x) { return std::acos(x); }, 4);
  check_unary<T>([](auto x) { return math::atan(x); }, [](auto x) { return std::atan(x); }, 4);
  check_binary<T>([](auto x, auto y) { return math::atan2(x, y); },
                  [](long double x, long double y) { return std::atan2(x, y); }, 4);
}
