#include <random>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

namespace {

using namespace weft;
using namespace weft::arrays;

TEST_CASE("reductions of a map with a large transposed operand agree with plain loops") {
  std::minstd_rand random(1);
  for (const Dims& shape : {Dims{1, 301, 333}, Dims{2, 70, 257}, Dims{3, 5, 1100}}) {
    Values a = small_integers(shape, random);
    // One extreme, near the ragged end of a tile.
    a.data[a.data.size() - 3] = 50;
    const Values b = small_integers({shape[0], shape[2], shape[1]}, random);
    const Values both =
        naive::generate(shape, [&](const Dims& at) { return a[at] + b[{at[0], at[2], at[1]}]; });
    for (const DType dtype : {DType::float32, DType::int64}) {
      const Array x = array_of(a, dtype), y = matrix_transpose(array_of(b, dtype));
      const auto check = [&](const Array& lazy, const Dims& axes, auto fold) {
        INFO(explain(lazy).str());
        CHECK(difference(values_in(lazy), naive::reduce(both, axes, fold), 1e-5) == no_difference);
      };
      check(sum(x + y), {0, 1, 2}, naive::sum);
      check(sum(x + y, {1, 2}), {1, 2}, naive::sum);
      check(max(x + y, {1, 2}), {1, 2}, naive::max);
      check(var(x + y, {1, 2}), {1, 2}, naive::var);
      check(argmax(x + y), {0, 1, 2}, naive::argmax);
      check(max(x + y, 2), {2}, naive::max);
      check(argmax(x + y, 2), {2}, naive::argmax);
    }
  }
}

}  // namespace
