#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include <weft/kernels/reduce/arg_extreme.hpp>

using weft::Index;
using weft::detail::Extreme;

namespace {

template <Extreme Which, class T>
T extreme_of(const std::vector<T>& values) {
  const weft::detail::ExtremeFold<T, Which> fold;
  T best = fold.start();
  fold.add_row(best, values.data(), std::ssize(values), 0);
  return best;
}

}  // namespace

TEST_CASE_TEMPLATE("a row's extreme or NaN is found wherever it stands", T, float, double) {
  for (const Index length : {1, 2, 3, 9, 37, 150}) {
    for (Index place = 0; place < length; ++place) {
      std::vector<T> values(length, 1);
      values[place] = 2;
      REQUIRE(extreme_of<Extreme::max>(values) == 2);
      values[place] = -2;
      REQUIRE(extreme_of<Extreme::min>(values) == -2);
      values[place] = std::numeric_limits<T>::quiet_NaN();
      REQUIRE(std::isnan(extreme_of<Extreme::max>(values)));
      REQUIRE(std::isnan(extreme_of<Extreme::min>(values)));
    }
  }
}

TEST_CASE_TEMPLATE("opposite infinities in a row are not taken for NaN", T, float, double) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  std::vector<T> values(150, 1);
  values[0] = infinity;
  values[64] = -infinity;
  CHECK(extreme_of<Extreme::max>(values) == infinity);
  CHECK(extreme_of<Extreme::min>(values) == -infinity);
}

TEST_CASE_TEMPLATE("a lone number among NaN is their extreme, in a row and in a column", T, float,
                   double) {
  const weft::detail::ExtremeNumberFold<T, Extreme::max> fold;
  for (const Index length : {1, 3, 9, 37, 150}) {
    for (Index place = 0; place <= length; ++place) {
      for (const T number : {T{-2}, -std::numeric_limits<T>::infinity()}) {
        std::vector<T> values(length + 1, std::numeric_limits<T>::quiet_NaN());
        values[place] = number;
        T of_row = fold.start(), of_column = fold.start();
        fold.add_row(of_row, values.data(), length, 0);
        fold.add_columns(&of_column, values.data(), length, 1, 1, 0);
        REQUIRE((place < length ? of_row == number : std::isnan(of_row)));
        REQUIRE((place < length ? of_column == number : std::isnan(of_column)));
      }
    }
  }
}

TEST_CASE("one bool settles a long row, wherever it stands") {
  constexpr Index length = 3000;
  const weft::detail::ExtremeFold<bool, Extreme::max> any;
  const weft::detail::ExtremeFold<bool, Extreme::min> all;
  const weft::detail::ArgExtremeFold<bool, Extreme::max> first;
  for (const Index place : {0, 255, 256, 2999, 3000}) {
    std::array<bool, length + 1> marks{}, gaps{};
    gaps.fill(true);
    std::swap(marks[place], gaps[place]);
    marks[length] = true;
    bool some = any.start(), every = all.start();
    auto best = first.start();
    any.add_row(some, marks.data(), length, 0);
    all.add_row(every, gaps.data(), length, 0);
    first.add_row(best, marks.data(), length, 0);
    CHECK(some == (place < length));
    CHECK(every == (place == length));
    CHECK(best.position == place % length);
  }
}
