#include <cmath>
#include <limits>
#include <vector>

#include <doctest/doctest.h>

#include <weft/kernels/reduce/extreme.hpp>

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
