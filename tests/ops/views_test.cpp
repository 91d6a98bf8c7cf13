#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <ranges>
#include <vector>

#include "checks.hpp"

using namespace weft;
using checks::expect, checks::expect_error;

namespace {

using End = std::optional<Index>;

/// Python's definition: walk from the start while short of the stop.
std::vector<Index> python_slice(Index length, End start, End stop, Index step) {
  const auto resolve = [&](Index end) {
    if (end < 0) end += length;
    return step > 0 ? std::clamp<Index>(end, 0, length) : std::clamp<Index>(end, -1, length - 1);
  };
  const Index first = start ? resolve(*start) : step > 0 ? 0 : length - 1;
  const Index last = stop ? resolve(*stop) : step > 0 ? length : -1;
  std::vector<Index> picked;
  for (Index i = first; step > 0 ? i < last : i > last; i += step) picked.push_back(i);
  return picked;
}

Range range_of(End start, End stop, Index step) {
  if (start && stop) return range(*start, *stop, step);
  if (start) return range(*start, none, step);
  return stop ? range(none, *stop, step) : range(none, none, step);
}

template <class X>
std::vector<Index> listed(const X& x) {
  std::vector<Index> values;
  for (const Index value : x) values.push_back(value);
  return values;
}

/// Whether any strides lay out `addresses` in this shape. The first step along each axis fixes
/// them.
bool has_strides(const std::vector<Index>& addresses, const Dims& shape) {
  bool fits = true;
  naive::for_each_index(shape, [&](const Dims& at) {
    Index address = addresses[0];
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (at[axis] == 0) continue;
      address +=
          at[axis] * (addresses[shape.part(axis + 1, shape.size()).product()] - addresses[0]);
    }
    fits = fits && address == addresses[naive::position(shape, at)];
  });
  return fits;
}

std::vector<Shape<3>> shapes_of_twelve() {
  std::vector<Shape<3>> shapes;
  for (Index a = 1; a <= 12; ++a) {
    for (Index b = 1; b <= 12; ++b) {
      if (12 % (a * b) == 0) shapes.push_back({a, b, 12 / (a * b)});
    }
  }
  return shapes;
}

}  // namespace

TEST_CASE("ranges pick what Python's slices pick") {
  std::vector<End> ends{std::nullopt};
  for (Index end = -7; end <= 7; ++end) ends.emplace_back(end);
  for (Index length = 0; length <= 5; ++length) {
    const auto x = arange(length);
    for (const End& start : ends) {
      for (const End& stop : ends) {
        for (const Index step : {-6, -3, -2, -1, 1, 2, 3, 6}) {
          REQUIRE(listed(slice(x, range_of(start, stop, step))) ==
                  python_slice(length, start, stop, step));
        }
      }
    }
  }
}

TEST_CASE("ranges take the most extreme ends and steps") {
  using Limits = std::numeric_limits<Index>;
  const auto x = arange(3);
  CHECK(listed(slice(x, range(Limits::min(), Limits::max()))) == std::vector<Index>{0, 1, 2});
  CHECK(listed(slice(x, range(none, none, Limits::max()))) == std::vector<Index>{0});
  CHECK(listed(slice(x, range(none, none, Limits::min()))) == std::vector<Index>{2});
}

TEST_CASE("an index drops an axis, newaxis adds one, and the rest stay whole") {
  const auto x = reshape(arange(12), {2, 2, 3});
  CHECK(slice(x, -1, newaxis).shape() == Shape<3>{1, 2, 3});
  CHECK(listed(slice(x, -1, newaxis)) == std::vector<Index>{6, 7, 8, 9, 10, 11});
  CHECK(listed(slice(x, all, 0, range(1, none))) == std::vector<Index>{1, 2, 7, 8});
  CHECK(slice(x, 1, 0, -1)() == 8);
}

TEST_CASE("reshape copies exactly when no strides can describe the result") {
  const auto storage = arange(400);
  constexpr std::array<Index, 9> strides{-6, -2, -1, 0, 1, 2, 3, 4, 12};
  const std::vector<Shape<3>> shapes = shapes_of_twelve();
  for (const Shape<3>& from : shapes) {
    naive::for_each_index({9, 9, 9}, [&](const Dims& pick) {
      const auto x =
          view(storage.data() + 200, from, {strides[pick[0]], strides[pick[1]], strides[pick[2]]});
      const std::vector<Index> addresses = listed(x);
      // A different third of the targets each time keeps the test quick.
      for (auto to = shapes.begin() + (pick[0] + pick[1] + pick[2]) % 3; to < shapes.end();
           to += std::min<Index>(3, shapes.end() - to)) {
        const View<const Index, 3> y = reshape(x, *to);
        REQUIRE((y.data() == x.data()) == has_strides(addresses, *to));
        REQUIRE(listed(y) == addresses);
      }
    });
  }
}

TEST_CASE("as_strided overlaps, repeats and runs backwards") {
  const auto x = arange(4);
  CHECK(listed(as_strided(x, {3, 2}, {1, 1}, 0)) == std::vector<Index>{0, 1, 1, 2, 2, 3});
  CHECK(listed(as_strided(arange(2), {3}, {0}, 1)) == std::vector<Index>{1, 1, 1});
  CHECK(as_strided(arange(2), {}, {}, 1)() == 1);
  CHECK(listed(as_strided(arange(3), {2, 2}, {-1, 1}, 1)) == std::vector<Index>{1, 2, 0, 1});
  CHECK(listed(as_strided(arange(3), {2, 2, 2}, {0, 1, 1}, 0)) ==
        std::vector<Index>{0, 1, 1, 2, 0, 1, 1, 2});
  CHECK(listed(as_strided(Tensor<Index, 2>{{5, 6}}, {2}, {1}, 0)) == std::vector<Index>{5, 6});
  expect(as_strided(arange(2), {0, 3}, {1, 5}, 0), {0, 3}, {});
}

TEST_CASE("the offset of as_strided counts from the storage and defaults to the operand's own") {
  const auto x = arange(6);
  const auto tail = slice(x, range(4, none));
  CHECK(listed(as_strided(tail, {3}, {-2})) == std::vector<Index>{4, 2, 0});
  CHECK(listed(as_strided(tail, {3}, {1}, 0)) == std::vector<Index>{0, 1, 2});
}

TEST_CASE("as_strided refuses to leave the storage") {
  const auto x = arange(4);
  expect_error([&] { as_strided(x, {3, 2}, {1, 1}, 1); }, {"as_strided", "(3, 2)", "past"});
  expect_error([&] { as_strided(x, {2}, {-1}, 0); }, {"as_strided", "(2,)", "before"});
  expect_error([&] { as_strided(x, {3}, {Index{1} << 62}, 0); }, {"as_strided"});
  expect_error([&] { as_strided(x, {2}, {1}, std::numeric_limits<Index>::max()); }, {"as_strided"});
  expect_error([&] { as_strided(x, {-1}, {1}, 0); }, {"as_strided"});
}

TEST_CASE("split cuts at the given positions, which may lie past the end") {
  const auto parts = split(arange(5), {1, 3, 9});
  REQUIRE(parts.size() == 4);
  CHECK(listed(parts[0]) == std::vector<Index>{0});
  CHECK(listed(parts[1]) == std::vector<Index>{1, 2});
  CHECK(listed(parts[2]) == std::vector<Index>{3, 4});
  CHECK(parts[3].size() == 0);
}

TEST_CASE("a list of views concatenates and stacks") {
  const auto parts = split(reshape(arange(4), {2, 2}), 2, 1);
  expect(concatenate(parts), {4, 1}, {0, 2, 1, 3});
  expect(stack(parts, -1), {2, 1, 2}, {0, 1, 2, 3});
  const auto doubled = [](const auto& part) { return eval(part * 2); };
  expect(concatenate(parts | std::views::transform(doubled)), {4, 1}, {0, 4, 2, 6});
}

TEST_CASE("standard algorithms work through a strided view") {
  Tensor<Index, 2> x{{5, 1, 4}, {2, 6, 3}};
  const auto columns = transpose(x);
  std::sort(columns.begin(), columns.end());
  CHECK(listed(x) == std::vector<Index>{1, 3, 5, 2, 4, 6});
}
