#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

// Stacks along a last axis that are long enough for one loop to compute all their channels.
namespace {

using namespace weft;
using namespace weft::arrays;

/// A lazy Array beside its values, which are found by plain loops.
struct Channel {
  Array array;
  Values values;
};

class RandomChannels {
 public:
  explicit RandomChannels(unsigned seed)
      : random_(seed * 7919 + 1),
        dtype_(std::array{DType::float32, DType::float64, DType::int32, DType::int16}[seed % 4]),
        shape_(std::array{Dims{4201, 1}, Dims{3, 1409}, Dims{601, 7}, Dims{67, 65}}[below(4)]),
        items_(stored({shape_[0], shape_[1], 2 + below(4)})) {}

  Index below(Index limit) { return static_cast<Index>(random_()) % limit; }

  /// It may be computed from the channels before it, or be one of them again.
  Channel next() {
    Channel made = operand();
    for (Index maps = below(3); maps > 0; --maps) {
      const Channel other = operand();
      made = {maps == 1 ? made.array - other.array : minimum(made.array, other.array),
              formula([&](const Dims& at) {
                return maps == 1 ? made.values[at] - other.values[at]
                                 : std::min(made.values[at], other.values[at]);
              })};
    }
    return channels.emplace_back(made);
  }

  std::vector<Channel> channels;

 private:
  Channel stored(const Dims& shape) {
    const Values values = small_integers(shape, random_);
    return {array_of(values, dtype_), values};
  }

  Values formula(const std::function<double(const Dims&)>& value_at) const {
    return naive::generate(shape_, value_at);
  }

  Channel operand() {
    const Index kind = below(8);
    if (kind == 0 && !channels.empty()) return channels[below(std::ssize(channels))];
    if (kind <= 2) {
      const Channel x = stored({kind == 1 ? 1 : shape_[0], kind == 2 ? 1 : shape_[1]});
      return {broadcast_to(x.array, shape_), formula([&](const Dims& at) { return x.values[at]; })};
    }
    if (kind <= 4) {
      // A sum has a buffer of its own, which the map that reads it last may overwrite.
      const Channel x = stored({shape_[1], shape_[0]});
      const Array turned = transpose(x.array);
      return {kind == 3 ? turned : reshape(cast(cumsum(expand_dims(turned, 0), 0), dtype_), shape_),
              formula([&](const Dims& at) { return x.values[{at[1], at[0]}]; })};
    }
    const Index k = below(items_.values.shape[2]);
    return {slice(items_.array, all, all, k),
            formula([&](const Dims& at) { return items_.values[{at[0], at[1], k}]; })};
  }

  std::minstd_rand random_;
  DType dtype_;
  Dims shape_;
  Channel items_;
};

TEST_CASE("stacks of computed, shared, turned and broadcast channels agree with plain loops") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    RandomChannels random(seed);
    const Index count = 2 + random.below(3), stacks = 1 + random.below(2);
    std::vector<Array> rows;
    for (Index row = 0; row < stacks; ++row) {
      std::vector<Array> parts;
      parts.reserve(count);
      for (Index k = 0; k < count; ++k) parts.push_back(random.next().array);
      rows.push_back(stack(parts, -1));
    }
    const Array joined = stack(rows, 1);
    const Channel& also = random.channels[random.below(count)];
    if (seed % 3 == 0) eval(Arrays{joined, also.array});
    const Values expected = naive::generate(joined.shape(), [&](const Dims& at) {
      return random.channels[at[1] * count + at[3]].values[{at[0], at[2]}];
    });
    CHECK(values_in(joined).data == expected.data);
    CHECK(values_in(also.array).data == also.values.data);
  }
}

TEST_CASE("the channels of a stack of Arrays are one loop") {
  const Array p = sample({5000, 3}), x = slice(p, all, 0), y = slice(p, all, 1);
  const Plan plan = explain(stack(x * y, y, x - y, 1));
  INFO(plan.str());
  REQUIRE(kernels_of(plan) == "stack");
  CHECK(plan.kernels[0].description ==
        "stack [multiply, subtract] into float32 (5000, 3), in vectors along axis 0");
  CHECK(plan.temporaries.empty());
}

}  // namespace
