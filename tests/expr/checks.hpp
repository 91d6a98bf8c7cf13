#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <weft/weft.hpp>

// Test data and plain loops. Tensors serve here only as containers.
namespace expr_checks {

using weft::Index;
using Grid = weft::Tensor<float, 2>;
using Vector = weft::Tensor<float, 1>;
using Images = weft::Tensor<float, 4>;
using GridView = weft::View<const float, 2>;
using Values = std::vector<double>;
using Formula = std::function<double(Index, Index)>;

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float infinite = std::numeric_limits<float>::infinity();

/// The elements of a tensor or a view, in row-major order.
template <class X>
Values values(const X& x) {
  return Values(x.begin(), x.end());
}

/// Whole numbers from -3 to 3, whose sums and products are exact in any order.
template <std::size_t N, class T = float>
weft::Tensor<T, N> filled(const weft::Shape<N>& shape, unsigned seed) {
  std::mt19937 random(seed);
  auto tensor = weft::zeros<T>(shape);
  for (T& value : tensor) value = static_cast<T>(static_cast<int>(random() % 7) - 3);
  return tensor;
}

inline Grid matrix(Index rows, Index columns, unsigned seed) {
  return filled<2>({rows, columns}, seed);
}

inline Grid tabulate(Index rows, Index columns, const Formula& formula) {
  Grid result = weft::zeros<float>({rows, columns});
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) result(i, j) = static_cast<float>(formula(i, j));
  }
  return result;
}

inline double total(Index count, const std::function<double(Index)>& term) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

inline Grid product(const GridView& a, const GridView& b) {
  return tabulate(a.shape()[0], b.shape()[1], [&](Index i, Index j) {
    return total(a.shape()[1], [&](Index k) { return double{a(i, k)} * b(k, j); });
  });
}

/// With stride one and SAME padding; one row per pixel and one column per filter.
inline Grid convolution(const Images& x, const Images& w) {
  const Index height = x.shape()[1];
  const Index width = x.shape()[2];
  return tabulate(x.shape()[0] * height * width, w.shape()[3], [&](Index pixel, Index filter) {
    double sum = 0;
    for (Index i = 0; i < w.shape()[0]; ++i) {
      for (Index j = 0; j < w.shape()[1]; ++j) {
        const Index row = pixel / width % height + i - (w.shape()[0] - 1) / 2;
        const Index column = pixel % width + j - (w.shape()[1] - 1) / 2;
        const bool inside = row >= 0 && row < height && column >= 0 && column < width;
        for (Index c = 0; c < w.shape()[2]; ++c) {
          sum += (inside ? x(pixel / width / height, row, column, c) : 0.0) * w(i, j, c, filter);
        }
      }
    }
    return sum;
  });
}

/// Whether every element is what the formula gives. NaN agrees with NaN.
inline bool agrees(const GridView& actual, const Formula& expected, double tolerance = 0) {
  for (Index i = 0; i < actual.shape()[0]; ++i) {
    for (Index j = 0; j < actual.shape()[1]; ++j) {
      const double got = actual(i, j);
      const double want = expected(i, j);
      const bool same = got == want || (std::isnan(got) && std::isnan(want));
      if (!same && !(std::abs(got - want) <= tolerance)) return false;
    }
  }
  return true;
}

inline bool fired(const weft::Plan& plan, std::string_view rule) {
  return std::find(plan.rules.begin(), plan.rules.end(), rule) != plan.rules.end();
}

inline bool mentions(const weft::Plan& plan, std::string_view text) {
  return plan.str().find(text) != std::string::npos;
}

}  // namespace expr_checks

/// Shows the first few values when a comparison fails.
template <>
struct doctest::StringMaker<expr_checks::Values> {
  static String convert(const expr_checks::Values& values) {
    String text = "{";
    for (std::size_t i = 0; i < std::min<std::size_t>(values.size(), 16); ++i) {
      text += i == 0 ? "" : ", ";
      text += toString(values[i]);
    }
    return text + (values.size() > 16 ? ", ...}" : "}");
  }
};
