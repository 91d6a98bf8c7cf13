#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/hyperbolic.hpp>

#include <cmath>
#include <limits>

#include <doctest/doctest.h>

#include "math_checks.hpp"

namespace {

using namespace math_checks;
namespace math = weft::detail::math;

}  // namespace

TEST_CASE_TEMPLATE("exp is within 2 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::exp(x); }, [](auto x) { return std::exp(x); }, 2);
}

TEST_CASE_TEMPLATE("expm1 is within 3 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::expm1(x); }, [](auto x) { return std::expm1(x); }, 3);
}

TEST_CASE_TEMPLATE("tanh is within 4 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::tanh(x); }, [](auto x) { return std::tanh(x); }, 4);
}

TEST_CASE_TEMPLATE("sigmoid is within 4 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::sigmoid(x); },
                 [](auto x) { return 1 / (1 + std::exp(-x)); }, 4);
}

TEST_CASE_TEMPLATE("tanh and sigmoid never exceed one", T, float, double) {
  for (int step = 4 * 256; step < 50 * 256; ++step) {
    const T x = static_cast<T>(step) / 256;
    REQUIRE(math::tanh(Batch<T>(x)).data[0] <= 1);
    REQUIRE(math::sigmoid(Batch<T>(x)).data[0] <= 1);
  }
}

TEST_CASE_TEMPLATE("the exp family is exact at zero, at subnormals and at infinity", T, float,
                   double) {
  const T tiny = 5 * std::numeric_limits<T>::denorm_min();
  const Batch<T> infinity(std::numeric_limits<T>::infinity());
  CHECK(math::exp(Batch<T>(0)).data[0] == 1);
  CHECK(math::exp(-infinity).data[0] == 0);
  CHECK(math::expm1(Batch<T>(tiny)).data[0] == tiny);
  CHECK(math::expm1(-infinity).data[0] == -1);
  CHECK(math::tanh(Batch<T>(tiny)).data[0] == tiny);
  CHECK(math::tanh(-infinity).data[0] == -1);
  CHECK(math::sigmoid(Batch<T>(0)).data[0] == T{0.5});
  CHECK(math::sigmoid(infinity).data[0] == 1);
  CHECK(math::sigmoid(-infinity).data[0] == 0);
}

TEST_CASE_TEMPLATE("the hyperbolic functions are within 4 ULP", T, float, double) {
  check_unary<T>([](auto x) { return math::sinh(x); }, [](auto x) { return std::sinh(x); }, 4);
  check_unary<T>([](auto x) { return math::cosh(x); }, [](auto x) { return std::cosh(x); }, 4);
  check_unary<T>([](auto x) { return math::asinh(x); }, [](auto x) { return std::asinh(x); }, 4);
  check_unary<T>([](auto x) { return math::acosh(x); }, [](auto x) { return std::acosh(x); }, 4);
  check_unary<T>([](auto x) { return math::atanh(x); }, [](auto x) { return std::atanh(x); }, 4);
}
