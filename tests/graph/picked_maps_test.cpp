#include <array>
#include <cstdint>
#include <random>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

// Maps that are large enough for `take` and `take_along_axis` to pick from their inputs instead.
namespace {

using namespace weft;
using namespace weft::arrays;

Values indices_below(Index length, const Dims& shape, std::minstd_rand& random) {
  return naive::generate(shape, [&](const Dims& /*at*/) {
    return static_cast<double>(static_cast<Index>(random()) % (2 * length) - length);
  });
}

Index from_start(double index, Index length) {
  return static_cast<Index>(index) + (index < 0 ? length : 0);
}

TEST_CASE("picks from a map of Arrays agree with plain loops, whatever its inputs' layouts") {
  const Dims shape{21, 30, 17};
  std::minstd_rand random(1);
  for (unsigned seed = 0; seed < 36; ++seed) {
    CAPTURE(seed);
    const std::size_t axis = seed % 3;
    const DType dtype = std::array{DType::float32, DType::int64, DType::uint8}[seed / 3 % 3];
    const auto draw = [&](const Dims& extents) {
      return naive::generate(extents,
                             [&](const Dims& /*at*/) { return static_cast<double>(random() % 5); });
    };
    const bool is_turned = seed >= 27;
    const Values a = draw(shape), b = draw(is_turned ? Dims{17, 30, 21} : shape), one = draw({});
    const Values repeated = draw({seed % 2 == 0 ? 1 : 21, seed % 4 < 2 ? 1 : 30, 17});
    const Array x = array_of(a, dtype);
    const Array y = is_turned ? transpose(array_of(b, dtype)) : array_of(b, dtype);
    const Array mapped = where(x > y, x * x, array_of(repeated, dtype)) + array_of(one, dtype);
    const auto formula = [&](const Dims& at) {
      const double other = b[is_turned ? Dims{at[2], at[1], at[0]} : at];
      return (a[at] > other ? a[at] * a[at] : repeated[at]) + one.data[0];
    };

    const Values few = indices_below(shape[axis], {2}, random);
    const Array taken = take(mapped, array_of(few, DType::int32), static_cast<Index>(axis));
    if (axis < 2 && !is_turned) CHECK(occurrences(explain(taken).str(), "take of") >= 2);
    CHECK(values_in(taken).data == naive::generate(taken.shape(), [&](Dims at) {
                                     at[axis] = from_start(few[{at[axis]}], shape[axis]);
                                     return formula(at);
                                   }).data);

    Dims one_each = shape;
    one_each[axis] = 1;
    const Values places = indices_below(shape[axis], one_each, random);
    const Array along =
        take_along_axis(mapped, array_of(places, DType::int64), static_cast<Index>(axis));
    CHECK(values_in(along).data == naive::generate(one_each, [&](Dims at) {
                                     at[axis] = from_start(places[at], shape[axis]);
                                     return formula(at);
                                   }).data);
  }
}

TEST_CASE("a map that is read whole as well is not computed again for its picks") {
  const Array mapped = exp(sample({200, 50}));
  const Plan plan = explain(Arrays{take(mapped, {3, 5}, 0), cumsum(mapped, 0)});
  CHECK(occurrences(plan.str(), "[exp]") == 1);
}

TEST_CASE("picking first copies no input whole") {
  const Array a = sample({300, 300}), column = sample({300, 1}, 2), few = arange(0, 300, 10);
  const Plan plan = explain(take(exp(a - column), few, 1));
  CHECK(occurrences(plan.str(), "float32 (300, 300)") == 0);
  CHECK(occurrences(explain(take(exp(a - transpose(a)), few, 1)).str(), "force a copy") == 0);
}

TEST_CASE("a map of tensors is computed only where it is picked") {
  static int calls = 0;
  const auto counted = [](float value) { return ++calls, value + 1; };
  calls = 0;
  Tensor<float, 2> a = reshape(arange<float>(10000), {100, 100});
  const Tensor<float, 2> rows = take(map(counted, a), {7, -1}, 0);
  CHECK(calls == 200);
  CHECK((rows(0, 3) == 704 && rows(1, 99) == 10000));

  Tensor<std::int64_t, 2> labels = reshape(arange(100), {100, 1});
  const Tensor<float, 2> chosen = take_along_axis(map(counted, a), labels, 1);
  CHECK(calls == 300);
  CHECK(chosen(42, 0) == 4243);

  SUBCASE("however many inputs it has") {
    const auto summed = [](float w, float x, float y, float z) { return ++calls, w + x + y + z; };
    const Tensor<float, 2> b = a + 1, c = a + 2, d = a + 3;
    calls = 0;
    const Tensor<float, 2> sums = take(map(summed, a, b, c, d), {7, 9}, 0);
    CHECK((calls == 200 && sums(1, 0) == 3606));
  }
  SUBCASE("into its own input") {
    slice(a, range(0, 2)) = take(map(counted, a), {1, 0}, 0);
    CHECK((a(0, 5) == 106 && a(1, 5) == 6));
  }
  SUBCASE("unless an index is out of range") {
    labels(99, 0) = 100;
    CHECK_THROWS_AS(slice(a, all, range(0, 1)) = take_along_axis(map(counted, a), labels, 1),
                    Error);
    CHECK(a(1, 0) == 100);
  }
}

}  // namespace
