#pragma once

#include <cstddef>
#include <functional>
#include <random>
#include <string>

#include "graph/arrays.hpp"

// One function type for every gradient check, so that check_grad is compiled once per file.
namespace weft::arrays {

using Function = std::function<Array(const Arrays&)>;

/// Doubles in (-1, 1), without ties.
inline Array noise(const Dims& shape, unsigned seed = 1) {
  std::mt19937 random(seed);
  return array_of(naive::generate(
      shape, [&](const Dims&) { return static_cast<double>(random()) / 0x1p31 - 1; }));
}

inline Array doubles(std::initializer_list<double> values) {
  return vector_of(values, DType::float64);
}

inline Array integers(const Dims& shape, std::initializer_list<double> values) {
  return array_of({shape, values}, DType::int64);
}

/// A scalar that depends on every element, each with a weight of its own.
inline Array weighted_sum(const Arrays& parts) {
  Array total = full({}, 0, DType::float64);
  for (unsigned k = 0; k < parts.size(); ++k)
    total = total + sum(parts[k] * noise(parts[k].shape(), 100 + k));
  return total;
}

/// A function whose gradient is right only if the second derivatives of `f` are.
inline Function slope_of(const Function& f) {
  return [f](const Arrays& inputs) {
    Arrays floating;
    for (const Array& input : inputs) {
      if (input.dtype() == DType::float64) floating.push_back(input);
    }
    return weighted_sum(grad(sum(tanh(0.25 * f(inputs))), floating));
  };
}

/// Empty if the gradient matches finite differences.
inline std::string gradient_fault(const Function& f, const Arrays& inputs) {
  try {
    return check_grad(f, inputs, {.step = 1e-5, .tolerance = 1e-5}).failure;
  } catch (const Error& error) {
    return error.what();
  }
}

/// Checks first and second derivatives, and reports the caller's line.
inline void expect_derivatives(const Function& f, const Arrays& inputs,
                               const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  INFO(detail::join("called from ", file, ":", line));
  CHECK(gradient_fault(f, inputs) == no_difference);
  CHECK(gradient_fault(slope_of(f), inputs) == no_difference);
}

inline void expect_close(const Arrays& got, const Arrays& want, const char* file = __builtin_FILE(),
                         int line = __builtin_LINE()) {
  INFO(detail::join("called from ", file, ":", line));
  REQUIRE(got.size() == want.size());
  const Arrays values = eval(got);
  for (std::size_t k = 0; k < want.size(); ++k)
    CHECK(difference(values_in(values[k]), values_in(want[k]), 1e-11) == no_difference);
}

}  // namespace weft::arrays
