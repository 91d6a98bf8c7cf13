#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include <weft/graph.hpp>

#include "ops/checks.hpp"
#include "support/naive.hpp"

// Between Arrays and plain values, for any rank and element type.
namespace weft::arrays {

using checks::difference, checks::expect_error, checks::no_difference;
using naive::Values;

/// An evaluated Array without history, which alone owns its memory.
inline Array array_of(const Values& values, DType dtype = DType::float64) {
  auto flat = zeros<double>({values.shape.product()});
  std::copy(values.data.begin(), values.data.end(), flat.data());
  return eval(reshape(cast(Array(std::move(flat)), dtype), values.shape));
}

inline Array floats(const Dims& shape, std::initializer_list<double> values) {
  return array_of({shape, values}, DType::float32);
}

inline Array vector_of(std::initializer_list<double> values, DType dtype = DType::float32) {
  return array_of({{static_cast<Index>(values.size())}, values}, dtype);
}

/// Whole numbers from -3 to 3, whose sums and products are exact in any order.
inline Values small_integers(const Dims& shape, std::minstd_rand& random) {
  return naive::generate(shape, [&](const Dims&) { return static_cast<double>(random() % 7) - 3; });
}

inline Array sample(const Dims& shape, unsigned seed = 1) {
  std::minstd_rand random(seed);
  return array_of(small_integers(shape, random), DType::float32);
}

/// `array` is evaluated on its own first, so that reading it does not change its plan.
inline Values values_in(const Array& array) {
  const Array done = eval(array);
  const auto flat = reshape(cast(done, DType::float64), {done.size()}).to<double, 1>();
  return {done.shape(), {flat.data(), flat.data() + flat.size()}};
}

/// Checks the shape and the row-major values, and reports the caller's line.
inline void expect(const Array& array, std::initializer_list<Index> shape,
                   std::initializer_list<double> values, double tolerance = 0,
                   const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  checks::expect_values(values_in(array), shape, values, tolerance, file, line);
}

inline bool fired(const Plan& plan, std::string_view rule) {
  return std::find(plan.rules.begin(), plan.rules.end(), rule) != plan.rules.end();
}

/// The names of the kernels, with spaces between.
inline std::string kernels_of(const Plan& plan) {
  std::string names;
  for (const Plan::Kernel& kernel : plan.kernels) names += (names.empty() ? "" : " ") + kernel.name;
  return names;
}

inline std::size_t occurrences(std::string_view text, std::string_view piece) {
  std::size_t count = 0;
  for (auto at = text.find(piece); at != std::string_view::npos; at = text.find(piece, at + 1)) {
    ++count;
  }
  return count;
}

}  // namespace weft::arrays
