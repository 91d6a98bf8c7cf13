#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <random>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

#include <weft/core/index.hpp>

namespace row_checks {

template <class T>
std::vector<T> uniform_values(weft::Index count, double low, double high, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> distribution(low, high);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(distribution(random));
  return values;
}

/// The largest error in epsilons of T, relative to |expected| + floor. NaN and infinities must
/// match exactly.
template <class T>
double largest_error(const std::vector<T>& values, const std::vector<long double>& expected,
                     double floor) {
  long double largest = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i]))) continue;
    const long double error = std::abs(values[i] - expected[i]) / (std::abs(expected[i]) + floor);
    if (std::isnan(error)) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, error);
  }
  return static_cast<double>(largest / std::numeric_limits<T>::epsilon());
}

#ifdef _OPENMP
template <class Compute>
auto with_threads(int count, Compute compute) {
  const int before = omp_get_max_threads();
  omp_set_num_threads(count);
  auto result = compute();
  omp_set_num_threads(before);
  return result;
}
#endif

}  // namespace row_checks
