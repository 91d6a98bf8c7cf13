#include <weft/kernels/math/mod.hpp>

#include <cmath>

#include <doctest/doctest.h>

#include "math_checks.hpp"

namespace {

using namespace math_checks;
namespace math = weft::detail::math;

template <class T>
struct Division {
  T quotient;
  T rest;
};

template <class T>
Division<T> divmod(T a, T b) {
  T rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  T quotient = (a - rest) / b;
  if (rest == 0) {
    rest = std::copysign(T{0}, b);
  } else if ((rest < 0) != (b < 0)) {
    rest += b;
    quotient -= 1;
  }
  if (quotient == 0) return {std::copysign(T{0}, a / b), rest};
  const T below = std::floor(quotient);
  return {quotient - below > T{0.5} ? below + 1 : below, rest};
}

}  // namespace

TEST_CASE_TEMPLATE("mod and floor_divide follow NumPy bit for bit", T, float, double) {
  check_binary<T>([](auto a, auto b) { return math::mod(a, b); },
                  [](T a, T b) { return divmod(a, b).rest; }, 0);
  check_binary<T>([](auto a, auto b) { return math::floor_divide(a, b); },
                  [](T a, T b) { return divmod(a, b).quotient; }, 0);
}

TEST_CASE_TEMPLATE("floor_divide is not fooled by a quotient that rounds up", T, float, double) {
  const Batch<T> tenth(static_cast<T>(0.1));
  CHECK(math::floor_divide(Batch<T>(1), tenth).data[0] == 9);
  CHECK(math::mod(Batch<T>(1), tenth).data[0] == doctest::Approx(0.1));
}
