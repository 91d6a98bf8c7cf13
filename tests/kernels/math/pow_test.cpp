#include <weft/kernels/math/pow.hpp>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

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

TEST_CASE_TEMPLATE("pow is within 1 ULP up to the ends of the range", T, float, double) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<T> base(0.5, 2), share(-1.1, 1.1);
  std::vector<T> xs, ys;
  for (int i = 0; i < 20'000; ++i) {
    xs.push_back(base(random));
    ys.push_back(share(random) * std::numeric_limits<T>::max_exponent / std::log2(xs.back()));
  }
  check_pairs(
      xs, ys, [](auto a, auto b) { return math::pow(a, b); },
      [](long double a, long double b) { return std::pow(a, b); }, 1);
}

TEST_CASE_TEMPLATE("a power does not depend on its neighbours", T, float, double) {
  for (const T power :
       {-64., -12., -4., -1.5, -1., -0.5, 0., 0.3, 0.5, 1., 3., 3.5, 4., 7., 63.5, 65.}) {
    check_unary<T>([=](auto x) { return math::pow(x, Batch<T>(power)); },
                   [=](long double x) { return std::pow(x, power); }, 1);
  }
}

TEST_CASE_TEMPLATE("a fixed power has the bits of any other", T, float, double) {
  for (const T power : {-12., -2., -1.5, -1., 0., 0.3, 0.5, 2., 3., 4., 65.}) {
    check_unary<T>(
        math::FixedPower<T>(power),
        [=](T x) { return math::pow(Batch<T>(x), Batch<T>(power)).data[0]; }, 0);
  }
}

TEST_CASE_TEMPLATE("whole and half powers are nearly correctly rounded", T, float, double) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<T> base(0.4, 2.5);
  std::vector<T> xs, ys;
  for (int i = 0; i < 20'000; ++i) {
    xs.push_back(base(random));
    ys.push_back(static_cast<T>(i / 64 % 257) / 2 - 64);
  }
  check_pairs(
      xs, ys, [](auto a, auto b) { return math::pow(a, b); },
      [](long double a, long double b) { return std::pow(a, b); }, math::has_fma ? 0.51 : 1);
}

TEST_CASE_TEMPLATE("whole and half exponents may differ from lane to lane", T, float, double) {
  const std::vector<T> xs = sweep<T>();
  std::vector<T> ys(xs.size());
  std::mt19937_64 random(1);
  for (T& y : ys) y = static_cast<T>(random() % 41) / 4 - 5;
  const auto ours = [](auto a, auto b) { return math::pow(a, b); };
  check_pairs(xs, ys, ours, [](long double a, long double b) { return std::pow(a, b); }, 1);
  check_pairs(xs, ys, ours, [&](T a, T b) { return ours(Batch<T>(a), Batch<T>(b)).data[0]; }, 0);
}
