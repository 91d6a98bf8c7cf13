#include <weft/kernels/indexing.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

namespace {

using weft::Dims;
using weft::Index;
using namespace weft::detail;

/// Covers [-extent, extent), with repeats.
std::vector<std::int64_t> picks(Index count, Index extent) {
  std::vector<std::int64_t> indices(count);
  for (Index i = 0; i < count; ++i) indices[i] = (7 * i + i / 3) % (2 * extent) - extent;
  return indices;
}

Index wrapped(Index index, Index extent) { return (index + extent) % extent; }

template <class T>
std::vector<T> counting(Index count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{1});
  return values;
}

}  // namespace

TEST_CASE("check_indices finds one bad index anywhere") {
  using Limits = std::numeric_limits<std::int64_t>;
  constexpr Index count = 37;
  std::vector<std::int64_t> indices = picks(count, 5);
  const Indices all{indices.data(), {count}, {1}};
  CHECK_NOTHROW(check_indices("take", all, -5, 5));
  CHECK_THROWS_AS(check_indices("take", all, 0, 5), weft::Error);
  CHECK_THROWS_AS(check_indices("take", all, 0, 0), weft::Error);
  for (std::int64_t& index : indices) {
    for (const std::int64_t bad :
         {std::int64_t{5}, std::int64_t{-6}, std::int64_t{1} << 32, Limits::max(), Limits::min()}) {
      const std::int64_t good = std::exchange(index, bad);
      CHECK_THROWS_AS(check_indices("take", all, -5, 5), weft::Error);
      index = good;
    }
  }
}

TEST_CASE_TEMPLATE("take_range fills exactly its range", T, std::uint8_t, float, std::int64_t) {
  constexpr Index outer = 3;
  constexpr Index extent = 5;
  constexpr Index count = 4;
  const std::vector<std::int64_t> indices = picks(count, extent);
  for (const Index inner : {1, 2, 3, 4, 5, 8, 9, 16, 17, 33, 64, 65}) {
    const std::vector<T> source = counting<T>(outer * extent * inner);
    const Index size = outer * count * inner;
    std::vector<T> expected(size);
    for (Index i = 0; i < size; ++i) {
      const Index row = i / inner / count * extent + wrapped(indices[i / inner % count], extent);
      expected[i] = source[row * inner + i % inner];
    }
    const Index step = 1 + inner / 3;
    for (Index begin = 0; begin <= size; begin += step) {
      for (Index end = size; end >= begin; end -= step) {
        std::vector<T> part(end - begin);
        take_range(reinterpret_cast<std::byte*>(part.data()),
                   reinterpret_cast<const std::byte*>(source.data()), size_of<T>,
                   Lines({outer, extent, inner}, 1), indices.data(), count, begin, end);
        INFO(inner, " from ", begin, " to ", end);
        REQUIRE(part == std::vector<T>(expected.begin() + begin, expected.begin() + end));
      }
    }
  }
}

TEST_CASE_TEMPLATE("take_range picks a few rows from each of many blocks", T, std::uint8_t, float,
                   double) {
  constexpr Index outer = 301;
  for (const Index extent : {3, 4, 16, 70}) {
    for (const Index count : {1, 2, 3, 7, 16, 17}) {
      for (const Index inner : {1, 3}) {
        std::vector<std::int64_t> indices = picks(count, extent);
        if (extent == 16) indices.assign(count, -1);
        const std::vector<T> source = counting<T>(outer * extent * inner);
        const Index begin = 5, end = outer * count * inner;
        std::vector<T> part(end - begin), expected = part;
        for (Index i = begin; i < end; ++i) {
          const Index row =
              i / inner / count * extent + wrapped(indices[i / inner % count], extent);
          expected[i - begin] = source[row * inner + i % inner];
        }
        take_range(reinterpret_cast<std::byte*>(part.data()),
                   reinterpret_cast<const std::byte*>(source.data()), size_of<T>,
                   Lines({outer, extent, inner}, 1), indices.data(), count, begin, end);
        INFO(count, " of ", extent, " rows of ", inner);
        REQUIRE(part == expected);
      }
    }
  }
}

TEST_CASE("update_rows applies rows in order, however they are broadcast") {
  constexpr Index extent = 4;
  constexpr Index count = 9;
  const std::vector<std::int64_t> indices = picks(count, extent);
  const auto combine = [](unsigned old, unsigned row) { return 3 * old + row; };
  for (const auto& [height, width] : {std::pair<Index, Index>{1, 1}, {1, 3}, {3, 1}, {7, 11}}) {
    const Index inner = height * width;
    const Dims shape{2, count, height, width};
    for (unsigned repeated = 0; repeated < 16; ++repeated) {
      Dims strides = shape;
      Index size = 1;
      for (std::size_t axis = 4; axis-- > 0;) {
        strides[axis] = (repeated >> axis & 1U) != 0 ? 0 : std::exchange(size, size * shape[axis]);
      }
      const std::vector<unsigned> rows = counting<unsigned>(size);
      std::vector<unsigned> target = counting<unsigned>(2 * extent * inner);
      std::vector<unsigned> expected = target;
      for (Index row = 0; row < 2 * count; ++row) {
        const Index to = row / count * extent + wrapped(indices[row % count], extent);
        const Index from = row / count * strides[0] + row % count * strides[1];
        for (Index j = 0; j < inner; ++j) {
          unsigned& cell = expected[to * inner + j];
          cell = combine(cell, rows[from + j / width * strides[2] + j % width * strides[3]]);
        }
      }
      update_rows(target.data(), Lines({2, extent, height, width}, 1),
                  {indices.data(), {count}, {1}}, {rows.data(), shape, strides}, combine);
      INFO(height, "x", width, " with repeated axes ", repeated);
      CHECK(target == expected);
    }
  }
}

TEST_CASE("PicksAlongAxis walks any axis, with either operand broadcast") {
  constexpr Index extent = 5;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    for (unsigned ones = 0; ones < 8; ++ones) {
      const Index width = (ones & 4U) != 0 ? 1 : 2;
      const Dims shape{3, 4, width};
      Dims source = shape;
      Dims picked = shape;
      source[axis] = extent;
      if ((ones & 1U) != 0) source[(axis + 1) % 3] = 1;
      if ((ones & 2U) != 0) picked[(axis + 2) % 3] = 1;
      const std::vector<std::int64_t> indices = picks(picked.product(), extent);
      const auto flat = [](const Dims& at, const Dims& in) {
        return (at[0] % in[0] * in[1] + at[1] % in[1]) * in[2] + at[2] % in[2];
      };
      Index next = 0;
      const auto check = [&](Index value, Index cell) {
        Dims at{next / width / 4, next / width % 4, next % width};
        at[axis] = wrapped(indices[flat(at, picked)], extent);
        CHECK(value == next++);
        CHECK(cell == flat(at, source));
      };
      const PicksAlongAxis along(shape, row_major(source),
                                 {indices.data(), picked, row_major_strides(picked)}, axis);
      along.walk(0, 2, check);
      along.walk(2, along.rows(), check);
      CHECK(next == shape.product());
    }
  }
}
