#include <weft/kernels/softmax.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <doctest/doctest.h>

#include "row_checks.hpp"

namespace {

using namespace row_checks;
using weft::Index;

struct Extents {
  Index outer, length, inner;

  Index size() const { return outer * length * inner; }
};

template <class T>
std::vector<long double> naive(const std::vector<T>& x, Extents e, bool log) {
  std::vector<long double> result(x.size());
  for (Index line = 0; line < e.outer * e.inner; ++line) {
    const auto at = [&](Index i) {
      return (line / e.inner * e.length + i) * e.inner + line % e.inner;
    };
    long double peak = -std::numeric_limits<T>::infinity();
    for (Index i = 0; i < e.length; ++i) peak = std::max<long double>(peak, x[at(i)]);
    long double total = 0;
    for (Index i = 0; i < e.length; ++i) total += std::exp(x[at(i)] - peak);
    for (Index i = 0; i < e.length; ++i) {
      const long double shifted = x[at(i)] - peak;
      result[at(i)] = log ? shifted - std::log(total) : std::exp(shifted) / total;
    }
  }
  return result;
}

template <class T>
void check(const std::vector<T>& x, Extents e) {
  for (const bool log : {false, true}) {
    INFO("shape ", e.outer, ", ", e.length, ", ", e.inner, "; log ", log);
    const auto kernel = log ? weft::detail::log_softmax<T> : weft::detail::softmax<T>;
    const std::vector<long double> expected = naive(x, e, log);
    const double floor = log ? 1 : std::numeric_limits<T>::min();
    std::vector<T> result(x.size(), 7);
    kernel(x.data(), result.data(), e.outer, e.length, e.inner);
    CHECK(largest_error(result, expected, floor) < 8);
    result = x;
    kernel(result.data(), result.data(), e.outer, e.length, e.inner);
    CHECK(largest_error(result, expected, floor) < 8);
  }
}

}  // namespace

TEST_CASE_TEMPLATE("softmax matches the formula, in place too", T, float, double) {
  for (const Index outer : {0, 1, 3, 70}) {
    for (const Index length : {0, 1, 2, 3, 10, 16, 37, 48, 96, 97, 131}) {
      for (const Index inner : {0, 1, 2, 5, 19}) {
        const Extents e{outer, length, inner};
        check(uniform_values<T>(e.size(), -1005, -995), e);
      }
    }
  }
  check(uniform_values<T>(2 * 9 * 531, 995, 1005), {2, 9, 531});
}

TEST_CASE_TEMPLATE("softmax sums long axes accurately", T, float, double) {
  // Equal terms make the roundings of a running sum pile up instead of cancelling.
  for (const Extents e : {Extents{1, 300'001, 1}, Extents{1, 50'001, 3}, Extents{1, 10'001, 17}}) {
    std::vector<T> x(e.size(), -0.125);
    std::fill_n(x.begin(), e.inner, 0);
    const long double total = 1 + (e.length - 1) * std::exp(-0.125L);
    weft::detail::softmax(x.data(), x.data(), e.outer, e.length, e.inner);
    CHECK(std::abs(x[0] * total - 1) < 8 * std::numeric_limits<T>::epsilon());
  }
}

TEST_CASE_TEMPLATE("softmax keeps NaN and infinities to their own line", T, float, double) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  for (const Extents e :
       {Extents{40, 5, 1}, Extents{4, 77, 1}, Extents{4, 6, 21}, Extents{4, 41, 3}}) {
    for (const T special : {-infinity, infinity, std::numeric_limits<T>::quiet_NaN(), T{-1e9}}) {
      std::vector<T> x = uniform_values<T>(e.size(), 64, 70);
      x.front() = x.back() = special;
      std::fill_n(x.begin() + e.length * e.inner, e.length * e.inner, special);
      check(x, e);
    }
  }
}

#ifdef _OPENMP
TEST_CASE("softmax does not depend on the thread count") {
  for (const Extents e : {Extents{9001, 10, 1}, Extents{101, 1001, 1}, Extents{5, 40, 601}}) {
    const auto compute = [&] {
      std::vector<float> x = uniform_values<float>(e.size(), -5, 5);
      weft::detail::softmax(x.data(), x.data(), e.outer, e.length, e.inner);
      return x;
    };
    CHECK(with_threads(1, compute) == with_threads(3, compute));
  }
}
#endif
