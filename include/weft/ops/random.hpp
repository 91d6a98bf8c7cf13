#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

#include <weft/ops/creation.hpp>

namespace weft {

namespace detail {

/// Tells code that calls a function once, and repeats its result, that the function drew numbers.
inline thread_local constinit std::uint64_t random_draws = 0;

}  // namespace detail

/// A seeded source of random bits (SplitMix64), which also suits the standard algorithms. Unlike
/// the standard distributions, the functions below give the same values with every library.
/// It is not for cryptography, and not for two threads at once.
class Random {
 public:
  using result_type = std::uint64_t;

  constexpr explicit Random(std::uint64_t seed) : state_(seed) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return std::numeric_limits<result_type>::max(); }

  constexpr result_type operator()() {
    if (!std::is_constant_evaluated()) ++detail::random_draws;
    state_ += 0x9e3779b97f4a7c15U;
    result_type bits = (state_ ^ (state_ >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

 private:
  std::uint64_t state_;
};

namespace detail {

/// In [0, 1).
inline double random_fraction(Random& random) {
  return static_cast<double>(random() >> 11U) * 0x1p-53;
}

/// In [0, bound), without bias.
inline std::uint64_t random_below(Random& random, std::uint64_t bound) {
  if (bound == 1) return 0;
  const int unused_bits = std::countl_zero(bound - 1);
  for (;;) {
    const std::uint64_t candidate = random() >> unused_bits;
    if (candidate < bound) return candidate;
  }
}

}  // namespace detail

/// Uniform in [low, high).
template <std::floating_point T, detail::IndexArray A = Shape<0>>
auto uniform(Random& random, const A& shape, double low = 0, double high = 1) {
  if (!(low <= high) || !std::isfinite(high - low)) {
    detail::fail("uniform: the bounds must be finite, with low at most high");
  }
  // Rounding to T could otherwise reach `high` itself.
  const T highest = std::nextafter(static_cast<T>(high), static_cast<T>(low));
  return detail::generate<T>(detail::to_shape(shape), [&](Index) {
    return std::min(static_cast<T>(low + (high - low) * detail::random_fraction(random)), highest);
  });
}
template <std::floating_point T, std::size_t N>
Tensor<T, N> uniform(Random& random, const detail::Braces<N>& shape, double low = 0,
                     double high = 1) {
  return uniform<T>(random, detail::to_shape(shape), low, high);
}

/// Normally distributed, by the Box-Muller transform.
template <std::floating_point T, detail::IndexArray A = Shape<0>>
auto normal(Random& random, const A& shape, double mean = 0, double stddev = 1) {
  if (!(stddev >= 0)) detail::fail("normal: the standard deviation must not be negative or NaN");
  double radius = 0;
  double angle = 0;
  return detail::generate<T>(detail::to_shape(shape), [&](Index i) {
    if (i % 2 == 1) return static_cast<T>(mean + radius * std::sin(angle));
    radius = stddev * std::sqrt(-2 * std::log(1 - detail::random_fraction(random)));
    angle = 2 * std::numbers::pi * detail::random_fraction(random);
    return static_cast<T>(mean + radius * std::cos(angle));
  });
}
template <std::floating_point T, std::size_t N>
Tensor<T, N> normal(Random& random, const detail::Braces<N>& shape, double mean = 0,
                    double stddev = 1) {
  return normal<T>(random, detail::to_shape(shape), mean, stddev);
}

/// Uniform integers in [low, high).
template <detail::Integer T = std::int64_t, detail::IndexArray A = Shape<0>>
auto randint(Random& random, const A& shape, std::int64_t low, std::int64_t high) {
  if (low >= high) detail::fail("randint: the range [", low, ", ", high, ") is empty");
  detail::weak_value<T>("randint", low);
  detail::weak_value<T>("randint", high - 1);
  const auto width = static_cast<std::uint64_t>(detail::wrapping_subtract(high, low));
  return detail::generate<T>(detail::to_shape(shape), [&](Index) {
    return static_cast<T>(static_cast<std::uint64_t>(low) + detail::random_below(random, width));
  });
}
template <detail::Integer T = std::int64_t, std::size_t N>
Tensor<T, N> randint(Random& random, const detail::Braces<N>& shape, std::int64_t low,
                     std::int64_t high) {
  return randint<T>(random, detail::to_shape(shape), low, high);
}

/// 0 to count - 1 in random order.
inline Tensor<std::int64_t, 1> permutation(Random& random, Index count) {
  auto order = detail::generate<std::int64_t, 1>({count}, [](Index i) { return i; });
  for (Index left = count; left > 1; --left) {
    std::swap(order(left - 1),
              order(detail::random_below(random, static_cast<std::uint64_t>(left))));
  }
  return order;
}

}  // namespace weft
