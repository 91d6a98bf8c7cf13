#include <weft/kernels/layer_norm.hpp>

#include <cmath>
#include <limits>
#include <vector>

#include <doctest/doctest.h>

#include "row_checks.hpp"

namespace {

using namespace row_checks;
using weft::Index;

template <class T>
void check(const std::vector<T>& x, Index rows, Index length) {
  INFO("shape ", rows, ", ", length);
  const T epsilon = 1e-5f;
  const std::vector<T> gain = uniform_values<T>(length, 0.5, 1.5, 2);
  const std::vector<T> bias = uniform_values<T>(length, -1, 1, 3);
  std::vector<long double> expected(x.size());
  for (Index row = 0; row < rows; ++row) {
    // Measuring from the first value is exact, and keeps a large mean out of the sums.
    const auto value = [&](Index i) {
      return static_cast<long double>(x[row * length + i]) - x[row * length];
    };
    long double sum = 0;
    for (Index i = 0; i < length; ++i) sum += value(i);
    const long double mean = sum / length;
    long double squares = 0;
    for (Index i = 0; i < length; ++i) squares += (value(i) - mean) * (value(i) - mean);
    const long double deviation = std::sqrt(squares / length + epsilon);
    for (Index i = 0; i < length; ++i) {
      expected[row * length + i] = (value(i) - mean) / deviation * gain[i] + bias[i];
    }
  }
  std::vector<T> result(x.size(), 7);
  weft::detail::layer_norm(x.data(), gain.data(), bias.data(), result.data(), rows, length,
                           epsilon);
  CHECK(largest_error(result, expected, 1) < 6);
  result = x;
  weft::detail::layer_norm(result.data(), gain.data(), bias.data(), result.data(), rows, length,
                           epsilon);
  CHECK(largest_error(result, expected, 1) < 6);
}

}  // namespace

TEST_CASE_TEMPLATE("layer_norm matches the formula, in place too", T, float, double) {
  for (const Index rows : {0, 1, 3, 70}) {
    for (const Index length : {0, 1, 2, 3, 10, 16, 37, 48, 96, 97, 131, 1100}) {
      check(uniform_values<T>(rows * length, -2, 3), rows, length);
    }
  }
}

TEST_CASE_TEMPLATE("layer_norm is accurate when the mean dwarfs the spread", T, float, double) {
  const double mean = 0.01 / std::numeric_limits<T>::epsilon();
  check(uniform_values<T>(40 * 10, mean - 1, mean + 1), 40, 10);
  check(uniform_values<T>(3 * 1000, mean - 1, mean + 1), 3, 1000);
  check(uniform_values<T>(300'001, mean - 1, mean + 1), 1, 300'001);
  check(std::vector<T>(3 * 77, T{1234.567f}), 3, 77);
}

TEST_CASE_TEMPLATE("layer_norm keeps NaN and infinities to their own row", T, float, double) {
  for (const Index length : {5, 77}) {
    std::vector<T> x = uniform_values<T>(40 * length, -1, 1);
    x[length + 2] = std::numeric_limits<T>::quiet_NaN();
    x.back() = std::numeric_limits<T>::infinity();
    check(x, 40, length);
  }
}

#ifdef _OPENMP
TEST_CASE("layer_norm does not depend on the thread count") {
  for (const Index length : {10, 1001}) {
    const Index rows = 200'000 / length;
    const std::vector<float> gain = uniform_values<float>(length, 1, 2);
    const auto compute = [&] {
      std::vector<float> x = uniform_values<float>(rows * length, -5, 5);
      weft::detail::layer_norm(x.data(), gain.data(), gain.data(), x.data(), rows, length, 1e-5f);
      return x;
    };
    CHECK(with_threads(1, compute) == with_threads(3, compute));
  }
}
#endif
