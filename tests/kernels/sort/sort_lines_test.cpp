#include <weft/kernels/sort/sort_lines.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include "../with_threads.hpp"

using weft::Index;
namespace kernels = weft::detail;

namespace {

enum class Pattern : unsigned char {
  any_bits,
  special,
  near_ties,
  labels,
  rising,
  falling,
  constant
};
constexpr std::array patterns{Pattern::any_bits, Pattern::special, Pattern::near_ties,
                              Pattern::labels,   Pattern::rising,  Pattern::falling,
                              Pattern::constant};

template <class T>
std::vector<T> values_in(Pattern pattern, Index count) {
  using Limits = std::numeric_limits<T>;
  const std::array<T, 10> special{T{0},
                                  static_cast<T>(-T{0}),
                                  T{1},
                                  Limits::lowest(),
                                  Limits::max(),
                                  Limits::denorm_min(),
                                  Limits::infinity(),
                                  static_cast<T>(-Limits::infinity()),
                                  Limits::quiet_NaN(),
                                  static_cast<T>(-Limits::quiet_NaN())};
  const auto from_bits = [](std::uint64_t bits) {
    return std::bit_cast<T>(static_cast<kernels::SignedOfSize<sizeof(T)>>(bits));
  };
  std::mt19937_64 random(count);
  std::vector<T> values(count);
  for (Index i = 0; i < count; ++i) {
    const std::uint64_t bits = random();
    switch (pattern) {
      case Pattern::any_bits:
        values[i] = from_bits(bits);
        break;
      case Pattern::special:
        values[i] = special[bits % special.size()];
        break;
      case Pattern::near_ties:
        values[i] = from_bits(bits & 0xc0000000c000001fU);
        break;
      case Pattern::labels:
        values[i] =
            from_bits(std::bit_cast<kernels::SignedOfSize<sizeof(T)>>(Limits::max()) ^ (bits % 20));
        break;
      case Pattern::rising:
        values[i] = static_cast<T>(i);
        break;
      case Pattern::falling:
        values[i] = static_cast<T>(count - i);
        break;
      case Pattern::constant:
        values[i] = Limits::lowest();
        break;
    }
  }
  return values;
}

template <class T>
bool comes_before(T a, T b) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(b)) return !std::isnan(a);
  }
  return a < b;
}

/// The first `count` positions of each line, by std::sort with ties in their order.
template <class T>
std::vector<std::int64_t> expected_order(const std::vector<T>& values, const kernels::Lines& lines,
                                         Index count, bool descending) {
  std::vector<std::int64_t> all(lines.count() * count), order(lines.length);
  for (Index line = 0; line < lines.count(); ++line) {
    const auto at = [&](Index i) {
      return values[lines.start(line, lines.length) + i * lines.inner];
    };
    std::iota(order.begin(), order.end(), 0);
    const auto precedes = [&](Index a, Index b) {
      return descending ? comes_before(at(b), at(a)) : comes_before(at(a), at(b));
    };
    std::sort(order.begin(), order.end(),
              [&](Index a, Index b) { return precedes(a, b) || (!precedes(b, a) && a < b); });
    for (Index i = 0; i < count; ++i) all[lines.start(line, count) + i * lines.inner] = order[i];
  }
  return all;
}

template <class T>
void check_lines(Pattern pattern, Index outer, Index length, Index inner) {
  INFO("pattern ", static_cast<int>(pattern), ", shape ", outer, " ", length, " ", inner);
  const kernels::Lines lines(weft::Dims(weft::Shape<3>{outer, length, inner}), 1);
  const std::vector<T> values = values_in<T>(pattern, outer * length * inner);
  std::vector<std::int64_t> order(values.size());
  kernels::order_lines(values.data(), lines, length, false, order.data());
  REQUIRE(order == expected_order(values, lines, length, false));

  std::vector<T> sorted(values.size());
  kernels::sort_lines(values.data(), lines, sorted.data());
  using Bits = kernels::SignedOfSize<sizeof(T)>;
  Index wrong = 0;
  for (Index i = 0; i < std::ssize(values); ++i) {
    const T expected = values[i + (order[i] - i / inner % length) * inner];
    wrong += static_cast<Index>(std::bit_cast<Bits>(sorted[i]) != std::bit_cast<Bits>(expected));
  }
  REQUIRE(wrong == 0);

  for (const Index count : {std::min<Index>(length, 1), length / 5}) {
    order.resize(lines.count() * count);
    kernels::order_lines(values.data(), lines, count, true, order.data());
    REQUIRE(order == expected_order(values, lines, count, true));
  }
}

}  // namespace

TEST_CASE_TEMPLATE("sorting and selection are stable, bit for bit, with NaN largest", T, float,
                   double, std::int8_t, std::uint32_t, std::int64_t, std::uint64_t) {
  for (const Pattern pattern : patterns) {
    for (const Index length : {0, 1, 2, 8, 16, 17, 24, 25, 33, 64, 65, 128, 129, 257, 700}) {
      check_lines<T>(pattern, 2, length, 1);
      check_lines<T>(pattern, 2, length, length < 30 ? 19 : 2);
    }
    // Groups of lines that end short: across slabs, within them, and of long lines.
    check_lines<T>(pattern, 70, 3, 2);
    check_lines<T>(pattern, 2, 7, 70);
    check_lines<T>(pattern, 2, 70, 19);
  }
}

TEST_CASE_TEMPLATE("threads share one long line, or many short ones", T, float, std::int64_t) {
  const WithThreads threads(3);
  for (const Pattern pattern : {Pattern::any_bits, Pattern::special, Pattern::near_ties}) {
    check_lines<T>(pattern, 1, 33'001, 1);
    check_lines<T>(pattern, 301, 5, 7);
  }
}

TEST_CASE_TEMPLATE("the quicksort is right at every length, and when it runs out of splits", K,
                   std::int32_t, std::int64_t) {
  for (Index count = 0; count < 600; ++count) {
    std::vector<K> keys = values_in<K>(Pattern::any_bits, count), expected = keys;
    std::sort(expected.begin(), expected.end());
    kernels::Quicksort<K>::sort_with_splits(keys.data(), count, static_cast<int>(count % 5));
    REQUIRE(keys == expected);
  }
}
