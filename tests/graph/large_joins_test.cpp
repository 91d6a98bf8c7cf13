#include <cstddef>
#include <random>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

// Joins and paddings that are large enough to be read from their sources.
namespace {

using namespace weft;
using namespace weft::arrays;

/// A lazy Array beside its values, which are found by plain loops.
struct Tracked {
  Array array;
  Values values;
};

class RandomJoins {
 public:
  explicit RandomJoins(unsigned seed) : random_(seed * 7919 + 1) {}

  Index below(Index limit) { return static_cast<Index>(random_()) % limit; }

  /// In memory, turned, broadcast or computed.
  Tracked source(const Dims& shape) {
    const Index kind = below(5);
    const Dims stored =
        kind == 0 ? Dims{shape[1], shape[0]} : Dims{kind == 1 ? 1 : shape[0], shape[1]};
    const Values values = small_integers(stored, random_);
    const Array x = array_of(values, DType::float32);
    if (kind == 0)
      return {transpose(x),
              naive::generate(shape, [&](const Dims& at) { return values[{at[1], at[0]}]; })};
    const Tracked spread{broadcast_to(x, shape),
                         naive::generate(shape, [&](const Dims& at) { return values[at]; })};
    return kind == 2 ? added(spread, spread) : spread;
  }

  Tracked step(const Tracked& x) {
    const Dims shape = x.values.shape;
    const auto axis = static_cast<std::size_t>(below(2));
    const Index along = static_cast<Index>(axis), extent = shape[axis], shift = below(extent);
    const auto moved = [&](const Array& array, Index by, const auto& outside) {
      return Tracked{array, naive::generate(array.shape(), [&](Dims at) {
                       at[axis] += by;
                       return at[axis] >= 0 && at[axis] < extent ? x.values[at] : outside(at);
                     })};
    };
    const auto wrapped = [&](Dims at) {
      at[axis] += extent;
      return x.values[at];
    };
    switch (below(6)) {
      case 0:
        return moved(roll(x.array, shift, along), -shift, wrapped);
      case 1:
        return added(moved(roll(x.array, shift, along), -shift, wrapped), x);
      case 2:
        return moved(pad(x.array, {{2 - 2 * along, 0}, {2 * along, along}}, 5), -2,
                     [](const Dims&) { return 5.0; });
      case 3:
        return moved(axis == 0 ? slice(x.array, range(shift / 8, none))
                               : slice(x.array, all, range(shift / 8, none)),
                     shift / 8, wrapped);
      case 4: {
        Dims extra = shape;
        extra[axis] = 1 + below(9);
        const Tracked more = source(extra);
        return moved(concatenate(x.array, more.array, along), 0, [&](Dims at) {
          at[axis] -= extent;
          return more.values[at];
        });
      }
      default:
        return added(x, source(shape));
    }
  }

 private:
  static Tracked added(const Tracked& a, const Tracked& b) {
    return {a.array + b.array, naive::generate(a.values.shape, [&](const Dims& at) {
              return a.values[at] + b.values[at];
            })};
  }

  std::minstd_rand random_;
};

TEST_CASE("chains of large joins, paddings, slices and maps agree with plain loops") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    RandomJoins random(seed);
    Tracked x = random.source({190, 200});
    const Tracked first = x = random.step(x);
    for (Index steps = 1 + random.below(4); steps > 0; --steps) x = random.step(x);
    if (seed % 4 == 0) eval(Arrays{first.array, x.array});
    CHECK(values_in(x.array).data == x.values.data);
    CHECK(values_in(first.array).data == first.values.data);
  }
}

TEST_CASE("a reduction across a large stack agrees with plain loops") {
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    RandomJoins random(seed);
    const Index count = 2 + random.below(5), axis = random.below(3);
    const Dims shape =
        seed % 3 == 0 ? Dims{34000 / count / 3, 3} : Dims{34000 / count / 131 + 1, 131};
    std::vector<Tracked> parts;
    std::vector<Array> operands;
    operands.reserve(count);
    for (Index k = 0; k < count; ++k)
      operands.push_back(parts.emplace_back(random.source(shape)).array);
    const Array joined = stack(operands, axis);
    const Values values = naive::generate(
        joined.shape(), [&](const Dims& at) { return parts[at[axis]].values[at.without(axis)]; });
    const auto [lazy, fold] = std::vector<std::pair<Array, double (*)(const naive::Line&)>>{
        {mean(joined, axis), naive::mean},
        {max(joined, axis, keepdims), naive::max},
        {argmin(joined, axis), naive::argmin},
        {sum(cast(joined, DType::int32), axis), naive::sum}}[seed % 4];
    const Values expected = naive::reduce(values, {axis}, fold, seed % 4 == 1);
    CHECK(difference(values_in(lazy), expected, 1e-6) == no_difference);
  }
}

TEST_CASE("Arrays need no temporary for a join that is rolled again, sliced or folded across") {
  const Array a = sample({200, 200}, 1), b = sample({200, 200}, 2);
  for (const Array& x : {roll(a, {3, 5}, {0, 1}), roll(a, 1, 0) + b, mean(stack(a, b * 2, a), 0),
                         slice(concatenate(a, b), range(195, 205)) * 2}) {
    INFO(explain(x).str());
    CHECK(explain(x).temporaries.empty());
  }
}

}  // namespace
