#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

namespace {

using namespace weft;
using namespace weft::arrays;

/// As in NumPy, NaN is larger than any number.
double first_largest(const naive::Line& x) {
  const auto nan = std::ranges::find_if(x, [](double value) { return std::isnan(value); });
  return nan != x.end() ? static_cast<double>(nan - x.begin()) : naive::argmax(x);
}

TEST_CASE("the first extreme of a few terms is found for any count of them and of outputs") {
  std::minstd_rand random(1);
  for (const DType dtype : {DType::float32, DType::float64, DType::int64, DType::uint8}) {
    const bool has_nan = dtype == DType::float32 || dtype == DType::float64;
    for (const Index terms : {1, 2, 16, 17, 40, 64, 65}) {
      for (const Index outputs : {3, 37, 261, 1100}) {
        INFO(outputs, " by ", terms, " of ", dtype);
        const Values x = naive::generate({outputs, terms}, [&](const Dims& /*at*/) {
          return has_nan && random() % 97 == 0 ? std::numeric_limits<double>::quiet_NaN()
                                               : static_cast<double>(random() % 50);
        });
        const Array rows = array_of(x, dtype), columns = eval(transpose(rows) + 0);
        const auto largest = naive::reduce(x, {1}, first_largest).data;
        CHECK(values_in(argmax(rows, 1)).data == largest);
        CHECK(values_in(argmax(columns, 0)).data == largest);
        // The results of this one lie apart.
        const Array beside = stack(argmax(rows + 1, 1), argmin(rows, 1), 1);
        CHECK(values_in(slice(eval(beside), all, 0)).data == largest);
      }
    }
  }
}

}  // namespace
