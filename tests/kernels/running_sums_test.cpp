#include <weft/kernels/running_sums.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include "with_threads.hpp"

using weft::Index;
using weft::Shape;

namespace {

/// Along the middle axis.
template <class T>
std::vector<T> sums_of(const std::vector<T>& values, const Shape<3>& shape, int threads = 1) {
  const WithThreads team(threads);
  std::vector<T> sums(values.size());
  weft::detail::running_sums(values.data(), {weft::Dims(shape), 1}, sums.data());
  return sums;
}

template <class T>
std::vector<T> fractions(Index count) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<T> unit;
  std::vector<T> values(count);
  for (T& value : values) value = random() % 3 == 0 ? 0 : unit(random);
  return values;
}

}  // namespace

TEST_CASE_TEMPLATE("running sums of small integers are exact along any axis", T, float, double,
                   std::int64_t) {
  std::mt19937_64 random(1);
  for (const Index outer : {0, 1, 3}) {
    for (const Index length : {0, 1, 3, 9, 70, 1100}) {
      for (const Index inner : {0, 1, 2, 11, 1301}) {
        if (length * inner > 100'000) continue;
        std::vector<T> values(outer * length * inner);
        for (T& value : values) value = static_cast<T>(random() % 100) - 50;
        std::vector<T> expected = values;
        for (Index i = 0; i < std::ssize(values); ++i) {
          if (i / inner % length > 0) expected[i] += expected[i - inner];
        }
        CHECK(sums_of(values, {outer, length, inner}, 3) == expected);
      }
    }
  }
}

TEST_CASE_TEMPLATE("the error of a running sum does not grow with its length", T, float, double) {
  constexpr Index length = 200'000;
  const T tenth = static_cast<T>(0.1);
  for (const Index inner : {1, 9}) {
    const std::vector<T> sums = sums_of(std::vector<T>(length * inner, tenth), {1, length, inner});
    long double worst = 0;
    for (Index i = 0; i < length * inner; ++i) {
      const Index terms = i / inner + 1;
      worst = std::max(worst, std::abs(sums[i] / (static_cast<long double>(tenth) * terms) - 1));
    }
    CHECK(worst < (sizeof(T) == 4 ? 1 : 16) * std::numeric_limits<T>::epsilon());
  }
}

TEST_CASE_TEMPLATE("a row's sums never fall, and do not depend on the threads", T, float, double) {
  constexpr Index length = 300'001;
  const std::vector<T> values = fractions<T>(length);
  const std::vector<T> sums = sums_of(values, {1, length, 1});
  Index faults = 0;
  for (Index i = 1; i < length; ++i)
    faults += static_cast<Index>(values[i] == 0 ? sums[i] != sums[i - 1] : sums[i] < sums[i - 1]);
  CHECK(faults == 0);
  CHECK(sums == sums_of(values, {1, length, 1}, 3));
}

TEST_CASE_TEMPLATE("an infinity or a NaN reaches only later sums", T, float, double) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  for (const Index inner : {1, 9}) {
    std::vector<T> values(2000 * inner, 1);
    values[5 * inner] = infinity;
    values[1502 * inner] = -infinity;
    const std::vector<T> sums = sums_of(values, {1, 2000, inner});
    CHECK(sums[4 * inner] == 5);
    CHECK(sums[5 * inner] == infinity);
    CHECK(sums[1501 * inner] == infinity);
    CHECK(std::isnan(sums[1502 * inner]));
    CHECK(std::isnan(sums[1999 * inner]));
  }
}
