#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <weft/kernels/random/floats.hpp>
#include <weft/kernels/random/integers.hpp>
#include <weft/ops/creation.hpp>

namespace weft {

namespace detail {

/// Tells code that calls a function once, and repeats its result, that the function drew numbers.
inline thread_local constinit std::uint64_t random_draws = 0;

struct BulkDraws;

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

  /// The seed of a generator that would go on as this one will.
  constexpr std::uint64_t seed() const { return state_; }

  constexpr result_type operator()() {
    if (!std::is_constant_evaluated()) ++detail::random_draws;
    return detail::draw_bits(state_);
  }

 private:
  friend detail::BulkDraws;

  std::uint64_t state_;
};

namespace detail {

inline void check_uniform(double low, double high) {
  if (!(low <= high) || !std::isfinite(high - low))
    fail("uniform: the bounds must be finite, with low at most high");
}

inline void check_normal(double stddev) {
  if (!(stddev >= 0)) fail("normal: the standard deviation must not be negative or NaN");
}

/// How many integers lie in [low, high), all of which T must hold.
template <Integer T>
std::uint64_t checked_width(std::int64_t low, std::int64_t high) {
  if (low >= high) fail("randint: the range [", low, ", ", high, ") is empty");
  weak_value<T>("randint", low);
  weak_value<T>("randint", high - 1);
  return static_cast<std::uint64_t>(wrapping_subtract(high, low));
}

struct BulkDraws {
  /// Calls `kernel(state, values, count, arguments...)`, which returns the next state.
  template <class T, std::size_t N, class... Arguments,
            std::invocable<std::uint64_t, T*, Index, Arguments...> Kernel>
  static Tensor<T, N> into(Tensor<T, N> tensor, Random& random, Kernel kernel,
                           Arguments... arguments) {
    const std::uint64_t next = kernel(random.state_, tensor.data(), tensor.size(), arguments...);
    if (next != random.state_) ++random_draws;
    random.state_ = next;
    return tensor;
  }

  template <class T, std::size_t N>
  static Tensor<T, N> fresh(const Shape<N>& shape, Random& random, auto kernel, auto... arguments) {
    return into(Tensor<T, N>(Uninitialized{}, shape), random, kernel, arguments...);
  }
};

}  // namespace detail

inline namespace WEFT_ABI {

/// Uniform in [low, high).
template <std::floating_point T, detail::IndexArray A = Shape<0>>
auto uniform(Random& random, const A& shape, double low = 0, double high = 1) {
  detail::check_uniform(low, high);
  return detail::BulkDraws::fresh<T>(detail::to_shape(shape), random, detail::fill_uniform<T>, low,
                                     high);
}
template <std::floating_point T, std::size_t N>
Tensor<T, N> uniform(Random& random, const detail::Braces<N>& shape, double low = 0,
                     double high = 1) {
  return uniform<T>(random, detail::to_shape(shape), low, high);
}

/// Normally distributed, by the Box-Muller transform.
template <std::floating_point T, detail::IndexArray A = Shape<0>>
auto normal(Random& random, const A& shape, double mean = 0, double stddev = 1) {
  detail::check_normal(stddev);
  return detail::BulkDraws::fresh<T>(detail::to_shape(shape), random, detail::fill_normal<T>, mean,
                                     stddev);
}
template <std::floating_point T, std::size_t N>
Tensor<T, N> normal(Random& random, const detail::Braces<N>& shape, double mean = 0,
                    double stddev = 1) {
  return normal<T>(random, detail::to_shape(shape), mean, stddev);
}

}  // namespace WEFT_ABI

/// Uniform integers in [low, high).
template <detail::Integer T = std::int64_t, detail::IndexArray A = Shape<0>>
auto randint(Random& random, const A& shape, std::int64_t low, std::int64_t high) {
  const std::uint64_t width = detail::checked_width<T>(low, high);
  return detail::BulkDraws::fresh<T>(detail::to_shape(shape), random, detail::fill_integers<T>,
                                     static_cast<std::uint64_t>(low), width);
}
template <detail::Integer T = std::int64_t, std::size_t N>
Tensor<T, N> randint(Random& random, const detail::Braces<N>& shape, std::int64_t low,
                     std::int64_t high) {
  return randint<T>(random, detail::to_shape(shape), low, high);
}

/// 0 to count - 1 in random order.
inline Tensor<std::int64_t, 1> permutation(Random& random, Index count) {
  return detail::BulkDraws::into(
      detail::generate<std::int64_t, 1>({count}, [](Index i) { return i; }), random,
      detail::shuffle_values<std::int64_t>);
}

}  // namespace weft
