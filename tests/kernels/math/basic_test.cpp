#include <weft/kernels/math/basic.hpp>

#include <algorithm>
#include <cmath>

#include <doctest/doctest.h>

#include "math_checks.hpp"

namespace {

using namespace math_checks;
namespace math = weft::detail::math;

}  // namespace

TEST_CASE_TEMPLATE("rounding and abs are exact", T, float, double) {
  check_unary<T>([](auto x) { return math::floor(x); }, [](auto x) { return std::floor(x); }, 0);
  check_unary<T>([](auto x) { return math::ceil(x); }, [](auto x) { return std::ceil(x); }, 0);
  check_unary<T>([](auto x) { return math::round(x); }, [](auto x) { return std::nearbyint(x); },
                 0);
  check_unary<T>([](auto x) { return math::abs(x); }, [](auto x) { return std::abs(x); }, 0);
}

TEST_CASE_TEMPLATE("division is correctly rounded", T, float, double) {
  check_binary<T>([](auto a, auto b) { return math::divide(a, b); }, [](T a, T b) { return a / b; },
                  0);
}

TEST_CASE_TEMPLATE("sqrt and rsqrt are accurate", T, float, double) {
  check_unary<T>([](auto x) { return math::sqrt(x); }, [](auto x) { return std::sqrt(x); }, 0.5);
  check_unary<T>([](auto x) { return math::rsqrt(x); }, [](auto x) { return 1 / std::sqrt(x); },
                 1.5);
}

TEST_CASE_TEMPLATE("maximum and minimum propagate NaN from either side", T, float, double) {
  check_binary<T>([](auto a, auto b) { return math::maximum(a, b); },
                  [](T a, T b) { return std::isnan(b) ? b : std::max(a, b); }, 0);
  check_binary<T>([](auto a, auto b) { return math::minimum(a, b); },
                  [](T a, T b) { return std::isnan(b) ? b : std::min(a, b); }, 0);
}

TEST_CASE_TEMPLATE("hypot is within 2 ULP, and trunc and nextafter are exact", T, float, double) {
  check_binary<T>([](auto x, auto y) { return math::hypot(x, y); },
                  [](long double x, long double y) { return std::hypot(x, y); }, 2);
  check_unary<T>([](auto x) { return math::trunc(x); }, [](auto x) { return std::trunc(x); }, 0);
  check_binary<T>([](auto x, auto y) { return math::nextafter(x, y); },
                  [](T x, T y) { return std::nextafter(x, y); }, 0);
}
