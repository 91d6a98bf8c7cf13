#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include <weft/kernels/random/floats.hpp>
#include <weft/kernels/random/integers.hpp>

#include "with_threads.hpp"

using weft::Index;
namespace kernels = weft::detail;

namespace {

/// The definitions, one draw at a time. What a seed gives must never change.
struct Definition {
  std::uint64_t bits() {
    state += 0x9e3779b97f4a7c15U;
    std::uint64_t z = (state ^ (state >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }
  double fraction() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  std::uint64_t below(std::uint64_t bound) {
    if (bound == 1) return 0;
    for (;;) {
      const std::uint64_t candidate = bits() >> std::countl_zero(bound - 1);
      if (candidate < bound) return candidate;
    }
  }

  std::uint64_t state;
};

constexpr std::uint64_t seed = 2024;
constexpr std::array<Index, 9> counts{0, 1, 2, 7, 65, 127, 128, 129, 20'001};

}  // namespace

TEST_CASE_TEMPLATE("uniform values and the state after them follow the definition", T, float,
                   double) {
  const WithThreads threads(3);
  for (const Index count : counts) {
    std::vector<T> values(count), expected(count);
    Definition definition{seed};
    for (T& value : expected) value = static_cast<T>(-1 + 4 * definition.fraction());
    CHECK(kernels::fill_uniform(seed, values.data(), count, -1, 3) == definition.state);
    CHECK(values == expected);
  }
}

TEST_CASE_TEMPLATE("normal values and the state after them follow the definition", T, float,
                   double) {
  const WithThreads threads(3);
  for (const Index count : counts) {
    std::vector<T> values(count);
    const std::uint64_t state = kernels::fill_normal(seed, values.data(), count, 1, 2);
    Definition definition{seed};
    long double radius = 0, angle = 0, worst = 0;
    for (Index i = 0; i < count; ++i) {
      if (i % 2 == 0) {
        radius = 2 * std::sqrt(-2 * std::log(1.L - definition.fraction()));
        angle = 2 * std::numbers::pi_v<long double> * definition.fraction();
      }
      const long double expected = 1 + radius * (i % 2 == 0 ? std::cos(angle) : std::sin(angle));
      const long double error = std::abs(values[i] - expected) / (1 + radius);
      if (!(error <= worst) && !std::isnan(worst)) worst = error;
    }
    CHECK(worst < 3 * std::numeric_limits<T>::epsilon());
    CHECK(state == definition.state);
  }
}

TEST_CASE("integers and the state after them follow the definition") {
  for (const std::uint64_t width : {1ULL, 2ULL, 5ULL, 256ULL, 257ULL, ~0ULL}) {
    std::vector<std::uint64_t> values(300), expected(300);
    Definition definition{seed};
    for (std::uint64_t& value : expected) value = 7 + definition.below(width);
    CHECK(kernels::fill_integers(seed, values.data(), 300, 7, width) == definition.state);
    CHECK(values == expected);
  }
}

TEST_CASE("a shuffle and the state after it follow the definition") {
  for (const Index count : counts) {
    std::vector<std::int64_t> values(count);
    std::iota(values.begin(), values.end(), 0);
    std::vector<std::int64_t> expected = values;
    Definition definition{seed};
    for (Index left = count; left > 1; --left)
      std::swap(expected[left - 1], expected[definition.below(left)]);
    CHECK(kernels::shuffle_values(seed, values.data(), count) == definition.state);
    CHECK(values == expected);
  }
}
