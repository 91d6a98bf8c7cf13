#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>

#include <doctest/doctest.h>

#include <weft/kernels/simd.hpp>

namespace math_checks {

using weft::detail::Batch;

/// Zeros, subnormals, ties, the edges of exp's range, infinities and NaN, with both signs.
template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0, 0.1f, 0.5, 1, 1.5, 2, 2.5, 3, 88.5, 89, 100, 103, 105, 709.5, 744, 1e9};
  values.insert(values.end(), {Limits::denorm_min(), Limits::min() / 3, Limits::min(),
                               Limits::epsilon(), std::nextafter(T{0.5}, T{0}),
                               1 / Limits::epsilon() - T{0.5}, 1 / Limits::epsilon() + 1,
                               Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

/// The special values, a stride through all bit patterns and many moderate values, shuffled so
/// that each batch mixes all kinds.
template <class T>
std::vector<T> sweep(unsigned seed = 1) {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr Word count = 10'007;
  std::vector<T> values = special_values<T>();
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<T> unit(-1, 1);
  for (Word i = 0; i < count; ++i) {
    values.push_back(std::bit_cast<T>(i * (std::numeric_limits<Word>::max() / count)));
    for (const T scale : {2, 16, 120}) values.push_back(scale * unit(random));
  }
  std::shuffle(values.begin(), values.end(), random);
  return values;
}

/// In units of T's spacing at the exact value. A wrong NaN, infinity or sign is an infinite error.
template <class T>
long double ulp_error(T value, long double exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value) && std::isnan(exact)) return 0;
  if (std::signbit(value) != std::signbit(exact)) return Limits::infinity();
  const T rounded = static_cast<T>(exact);
  if (!std::isfinite(value) || !std::isfinite(rounded)) {
    return value == rounded ? 0 : Limits::infinity();
  }
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::scalbn(std::abs(value - exact), Limits::digits - 1 - exponent);
}

template <class T, class Ours, class Exact>
void check_pairs(const std::vector<T>& xs, const std::vector<T>& ys, Ours ours, Exact exact,
                 double ulps) {
  constexpr std::size_t width = Batch<T>::size;
  for (std::size_t first = 0; first < xs.size(); first += width) {
    std::array<T, width> x{}, y{}, values;
    const std::size_t count = std::min(width, xs.size() - first);
    std::copy_n(&xs[first], count, x.begin());
    std::copy_n(&ys[first], count, y.begin());
    ours(weft::detail::load(x.data()), weft::detail::load(y.data())).store_unaligned(values.data());
    for (std::size_t i = 0; i < count; ++i) {
      const long double expected = exact(x[i], y[i]);
      const long double error = ulp_error(values[i], expected);
      if (error > ulps) {
        FAIL("at ", x[i], ", ", y[i], ": ", values[i], " is ", error, " ULP from ", expected);
      }
    }
  }
}

/// Checks the error over the sweep, and that no result depends on the neighbouring lanes.
template <class T, class Ours, class Exact>
void check_unary(Ours ours, Exact exact, double ulps, const std::vector<T>& xs = sweep<T>()) {
  const auto mixed = [&](Batch<T> x, Batch<T>) { return ours(x); };
  check_pairs(xs, xs, mixed, [&](long double x, T) { return exact(x); }, ulps);
  check_pairs(xs, xs, mixed, [&](T x, T) { return ours(Batch<T>(x)).data[0]; }, 0);
}

/// Checks every pair of special values, and two sweeps against each other.
template <class T, class Ours, class Exact>
void check_binary(Ours ours, Exact exact, double ulps) {
  std::vector<T> xs = sweep<T>(1);
  std::vector<T> ys = sweep<T>(2);
  for (const T x : special_values<T>()) {
    for (const T y : special_values<T>()) {
      xs.push_back(x);
      ys.push_back(y);
    }
  }
  check_pairs(xs, ys, ours, exact, ulps);
}

}  // namespace math_checks
