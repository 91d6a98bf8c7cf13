#include <cstddef>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

// Joins and paddings with enough short rows to be put together in vectors. On Arrays, since one
// statement then serves elements of every size.
namespace {

using namespace weft;
using namespace weft::arrays;

constexpr Index planes = 3, rows = 1400;

struct Part {
  Array array;
  Values values;
};

/// In one of the layouts that a join reads in place, or of those that it copies first.
Part random_part(Index columns, DType dtype, std::minstd_rand& random) {
  const Dims shape{planes, rows, columns};
  const auto source = [&](const Dims& extents) {
    return array_of(naive::generate(extents, [&](const Dims&) { return double(random() % 100); }),
                    dtype);
  };
  const auto laid_out = [&]() -> Array {
    switch (random() % 7) {
      case 0:
        return slice(source({planes, rows, columns + 1}), all, all, range(1, none));
      case 1:
        return broadcast_to(source({columns}), shape);
      case 2:
        return broadcast_to(source({planes, rows, 1}), shape);
      case 3:
        return flip(source(shape), 1);
      case 4:
        return transpose(source({columns, rows, planes}));
      case 5:
        return maximum(source(shape), source(shape));
      default:
        return source(shape);
    }
  };
  // Twice from one seed, since an Array that has been read is no longer a view or a map.
  const std::minstd_rand start = random;
  const Values values = values_in(laid_out());
  random = start;
  return {laid_out(), values};
}

TEST_CASE("many short rows are joined and padded as by a plain loop") {
  std::minstd_rand random(1);
  const auto up_to = [&](Index most) { return static_cast<Index>(random()) % (most + 1); };
  for (const DType dtype : {DType::uint8, DType::int16, DType::float32, DType::float64}) {
    for (int trial = 0; trial < 12; ++trial) {
      CAPTURE(trial);
      std::vector<Part> parts;
      std::vector<Array> operands;
      Index width = 0;
      for (int k = 0; k < 2 + trial % 3; ++k) {
        parts.push_back(random_part(up_to(3), dtype, random));
        operands.push_back(parts.back().array);
        width += parts.back().values.shape[2];
      }
      const Values joined = naive::generate({planes, rows, width}, [&](Dims at) {
        std::size_t k = 0;
        while (at[2] >= parts[k].values.shape[2]) at[2] -= parts[k++].values.shape[2];
        return parts[k].values[at];
      });
      CHECK(values_in(concatenate(operands, 2)).data == joined.data);

      const Index columns = 1 + up_to(3), left = up_to(2), right = up_to(2), top = trial % 2;
      const Part inner = random_part(columns, dtype, random);
      const Values padded =
          naive::generate({planes, top + rows, left + columns + right}, [&](const Dims& at) {
            const bool is_inside = at[1] >= top && at[2] >= left && at[2] < left + columns;
            return is_inside ? inner.values[{at[0], at[1] - top, at[2] - left}] : 101;
          });
      CHECK(values_in(pad(inner.array, {{0, 0}, {top, 0}, {left, right}}, 101)).data ==
            padded.data);
    }
  }
}

}  // namespace
