#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

template <class X>
void check_without_temporaries(const X& x, const Formula& expected) {
  INFO(explain(x).str());
  CHECK(explain(x).temporaries.empty());
  CHECK(agrees(eval(x), expected));
}

double padded(const Grid& a, Index i, Index j, double fill) {
  return i < 0 || j < 0 || i >= a.shape()[0] || j >= a.shape()[1] ? fill : a(i, j);
}

}  // namespace

TEST_CASE("the parts of a join or a padding are computed where they belong") {
  for (const Index n : {3, 130}) {
    const Grid a = matrix(n, n, 1);
    const Grid b = matrix(n, n, 2);
    const Grid ab = product(a, b);
    check_without_temporaries(concatenate(a + b, dot(a, b), 1), [&](Index i, Index j) {
      return j < n ? a(i, j) + b(i, j) : ab(i, j - n);
    });
    check_without_temporaries(transpose(pad(a + b, 1, 7)), [&](Index i, Index j) {
      return padded(a, j - 1, i - 1, 7) + padded(b, j - 1, i - 1, 0);
    });
    check_without_temporaries(
        reshape(stack(stack(a + b, a, 2), stack(b, b + a, 2), 1), {2 * n, -1}),
        [&](Index i, Index j) {
          const double left = a(i / 2, j / 2), right = b(i / 2, j / 2);
          return i % 2 == j % 2 ? left + right : (i % 2 == 0 ? left : right);
        });
  }
}

TEST_CASE("a few long columns are interleaved in the pass that computes them") {
  const Grid before = matrix(9001, 3, 1);
  Grid p = before;
  const auto x = slice(p, all, 0), y = slice(p, all, 1), z = slice(p, all, 2);
  const auto turned = stack(y * y, z, x * x, 1);
  const auto expected = [&](Index i, Index j) {
    return before(i, (j + 1) % 3) * (j == 1 ? 1 : before(i, (j + 1) % 3));
  };
  CHECK(explain(turned).kernels.size() == 1);
  CHECK(mentions(explain(turned), "stack [multiply, multiply] into float32 (9001, 3)"));
  check_without_temporaries(turned, expected);
  for (const Index cut : {0, 1, 2}) {
    check_without_temporaries(
        concatenate(slice(before, all, range(cut, 3)) * 2, slice(before, all, range(0, cut)), 1),
        [&](Index i, Index j) { return before(i, (j + cut) % 3) * (j + cut < 3 ? 2 : 1); });
  }

  CHECK(agrees(stack({y, z, x}, 1), [&](Index i, Index j) { return before(i, (j + 1) % 3); }));

  Grid wider = full({9001, 4}, 9.F);
  slice(wider, all, range(0, 3)) = turned;
  CHECK(agrees(wider, [&](Index i, Index j) { return j < 3 ? expected(i, j) : 9; }));
  p = turned;
  CHECK(agrees(p, expected));
}

TEST_CASE("the channels of a stack are read before any of them is overwritten") {
  const Index n = 9001;
  const Grid before = matrix(n + 1, 3, 1);
  for (const Index from : {0, 1}) {
    for (const Index to : {0, 1}) {
      Grid p = before;
      const auto column = [&](Index k) { return slice(p, range(from, from + n), k); };
      slice(p, range(to, to + n)) =
          stack(column(1) * column(1), column(2), column(0) * column(0), 1);
      CHECK(agrees(p, [&](Index i, Index j) {
        if (i < to || i >= to + n) return before(i, j);
        const float value = before(i - to + from, (j + 1) % 3);
        return j == 1 ? value : value * value;
      }));
    }
  }
}

TEST_CASE("channels are swapped in place where a block of a pass holds one item of a row") {
  // The blocks of a pass hold 2728 items, so the third starts with the last of a row.
  const Index width = 2 * 2728 + 1;
  const auto before = filled<3>({2, width + 3, 3}, 1);
  auto image = before;
  image = 10 * before + Vector{1, 2, 3};
  const auto crop = slice(image, all, range(0, width));
  const auto channel = [&](Index k) { return slice(crop, all, all, k); };
  auto doubled = zeros<float>({2, width, 3});
  run(defer(crop) = stack(channel(2), channel(1), channel(0), -1), defer(doubled) = crop * 2);
  for (const Index row : {0, 1}) {
    CHECK(agrees(slice(crop, row), [&](Index i, Index j) {
      return 10 * before(row, i, 2 - j) + static_cast<float>(3 - j);
    }));
  }
}

TEST_CASE("a loop reads a join or a padding from its sources") {
  const Grid a = matrix(170, 200, 1);
  const auto p = pad(a, 1, 2);
  const Range low = range(none, -2), mid = range(1, -1), high = range(2, none);
  check_without_temporaries(
      slice(p, low, mid) + slice(p, high, low) * slice(p, mid, high), [&](Index i, Index j) {
        return padded(a, i - 1, j, 2) + padded(a, i + 1, j - 1, 2) * padded(a, i, j + 1, 2);
      });
  const Grid square = matrix(190, 190, 2);
  const auto rolled =
      concatenate(slice(square, all, range(3, none)), slice(square, all, range(0, 3)), 1);
  check_without_temporaries(transpose(rolled) - slice(rolled, 5), [&](Index i, Index j) {
    return square(j, (i + 3) % 190) - square(5, (j + 3) % 190);
  });
}

TEST_CASE("a slice of a join, and a join of such slices, copy from its sources") {
  const Grid a = matrix(190, 200, 1);
  const Grid b = matrix(190, 200, 2);
  check_without_temporaries(slice(concatenate(a, b), range(185, 195)),
                            [&](Index i, Index j) { return i < 5 ? a(185 + i, j) : b(i - 5, j); });
  const auto rolled = [&](Index i, Index j) { return a((i + 187) % 190, (j + 5) % 200); };
  check_without_temporaries(roll(roll(a, 3, 0), -5, 1), rolled);
  CHECK(agrees(roll(a, {1, -5, 2}, {0, 1, 0}), rolled));
  Grid c = a;
  c = roll(roll(c, 3, 0), -5, 1);
  CHECK(agrees(c, rolled));
}

TEST_CASE("a reduction across a join reads its parts where they are") {
  Grid a = matrix(130, 150, 1);
  const Grid b = matrix(130, 150, 2);
  // Their sums overflow, so each mean is taken again by the careful fold.
  const Grid huge = full({130, 150}, 3e38F);
  check_without_temporaries(mean(stack(huge, huge), 0), [](Index, Index) { return 3e38F; });
  const auto largest = max(stack(a, b * 2, 1), 1);
  const Grid expected =
      tabulate(130, 150, [&](Index i, Index j) { return std::max(a(i, j), 2 * b(i, j)); });
  check_without_temporaries(largest, expected);
  CHECK(mentions(explain(largest), "map [max]"));
  a = largest;
  CHECK(agrees(a, expected));

  const Grid top = matrix(2, 9000, 3);
  const Grid bottom = matrix(3, 9000, 4);
  check_without_temporaries(sum(concatenate(top, bottom), 0, keepdims), [&](Index, Index j) {
    return total(5, [&](Index i) { return i < 2 ? top(i, j) : bottom(i - 2, j); });
  });
}

TEST_CASE("a join reads its parts before it overwrites them") {
  for (const Index n : {4, 190}) {
    const Grid before = matrix(n, n, 1);
    const auto next = [&](Index i, Index j) { return before((i + 1) % n, j); };
    Grid a = before;
    const auto rolled = concatenate(slice(a, range(1, none)), slice(a, range(0, 1)));
    a = rolled;
    CHECK(agrees(a, next));
    a = before;
    a -= rolled;
    CHECK(agrees(a, [&](Index i, Index j) { return before(i, j) - next(i, j); }));
    a = before;
    a = concatenate(slice(a, range(1, none)) * 2, slice(a, range(0, 1)) * 2);
    CHECK(agrees(a, [&](Index i, Index j) { return 2 * next(i, j); }));
  }
}

TEST_CASE("a bad index in one part of a join leaves the destination as it was") {
  const Grid a = matrix(2, 3, 1);
  Grid y = full({3, 3}, 9.F);
  CHECK_THROWS_AS(y = concatenate(a * 2, take(a, {2}, 0)), Error);
  CHECK(values(y) == Values(9, 9));
}

TEST_CASE("gathers share a pass with the maps and reductions that read them") {
  const Grid table = matrix(50, 37, 1);
  auto from = zeros<std::int64_t>({400});
  auto to = from;
  for (Index i = 0; i < 400; ++i) {
    from(i) = i * 7 % 50;
    to(i) = -1 - i % 50;
  }
  const auto step = [&](Index i, Index j) { return table(49 - i % 50, j) - table(i * 7 % 50, j); };
  const auto steps = take(table, to, 0) - take(table, from, 0);
  CHECK(explain(steps).kernels.size() == 1);
  check_without_temporaries(steps, step);
  check_without_temporaries(max(steps, 1, keepdims), [&](Index i, Index /*j*/) {
    float most = step(i, 0);
    for (Index j = 1; j < 37; ++j) most = std::max(most, step(i, j));
    return most;
  });

  Grid y = full({400, 37}, 9.F);
  from(399) = 50;
  CHECK_THROWS_AS(y = steps, Error);
  CHECK(agrees(y, [](Index, Index) { return 9.0; }));
}

TEST_CASE("a gather widens narrow indices as it goes") {
  constexpr Index count = 2500;
  const Grid table = matrix(50, 50, 1);
  const auto pick = [](Index i) { return (i * 7 + i / 50) % 50; };
  auto picks = zeros<std::int32_t>({count});
  for (Index i = 0; i < count; ++i) picks(i) = static_cast<std::int32_t>(pick(i) - i % 2 * 50);
  check_without_temporaries(take(table, picks, 0) * 2,
                            [&](Index i, Index j) { return 2 * table(pick(i), j); });
  check_without_temporaries(take(table, picks, 1),
                            [&](Index i, Index j) { return table(i, pick(j)); });

  // A join has the cast write its result transposed.
  const auto square = reshape(picks, {50, 50});
  const Grid turned = take(slice(table, 0), pad(transpose(cast<std::int64_t>(square)), 0));
  CHECK(agrees(turned, [&](Index i, Index j) { return table(0, pick(j * 50 + i)); }));

  const auto old = picks;
  picks = take(picks, picks) + 1;
  for (const Index i : {0, 2, 1024, 2498}) CHECK(picks(i) == old(pick(i)) + 1);

  picks = zeros<std::int32_t>({count});
  picks(2100) = 50;
  Grid y = full({50, count}, 9.F);
  CHECK_THROWS_WITH_AS(y = take(table, picks, 1),
                       "take: index 50 (at position 2100) is out of range for extent 50", Error);
  CHECK(agrees(y, [](Index, Index) { return 9.0; }));
}

TEST_CASE("bytes look up entries of any width") {
  constexpr Index count = 40'003;
  const Tensor<std::uint8_t, 1> picks = cast<std::uint8_t>(arange(count) * 7);
  for (const Index width : {1, 2, 3}) {
    const Grid table = matrix(256, width, 1);
    CHECK(agrees(Grid(take(table, picks, 0) * 2),
                 [&](Index i, Index j) { return 2 * table(i * 7 % 256, j); }));
  }
  Grid y = full({count, 1}, 9.F);
  CHECK_THROWS_AS(y = take(matrix(255, 1, 1), picks, 0), Error);
  CHECK(agrees(y, [](Index, Index) { return 9.0; }));
}

TEST_CASE("a gather reads all of its source before the statement overwrites that") {
  const Grid before = matrix(400, 37, 1);
  auto order = zeros<std::int64_t>({400});
  for (Index i = 0; i < 400; ++i) order(i) = i * 7 % 400;
  Grid a = before;
  a = take(a, order, 0) * 2;
  CHECK(agrees(a, [&](Index i, Index j) { return 2 * before(i * 7 % 400, j); }));
  a = take(before * 3, order, 0) + before;
  CHECK(agrees(a, [&](Index i, Index j) { return 3 * before(i * 7 % 400, j) + before(i, j); }));
}

TEST_CASE("a triangle is a loop, which shares a pass with the maps around it") {
  const Grid a = matrix(150, 130, 1);
  const Grid b = matrix(150, 130, 2);
  for (const Index k : {-151, -150, -149, -3, 0, 2, 129, 130, 131}) {
    check_without_temporaries(tril(a + b, k) - triu(b, k), [&](Index i, Index j) {
      return (j - i <= k ? a(i, j) + b(i, j) : 0) - (j - i >= k ? b(i, j) : 0);
    });
  }
  const Grid ab = product(a, Grid(transpose(b)));
  CHECK(explain(triu(dot(a, transpose(b)))).kernels.size() == 1);
  check_without_temporaries(triu(dot(a, transpose(b))),
                            [&](Index i, Index j) { return j >= i ? ab(i, j) : 0; });
}

TEST_CASE("a loop copies its overlapping operands where they are smaller than its result") {
  const Grid before = matrix(6, 6, 1);
  Grid d = before;
  const auto relax = (defer(d) = minimum(d, slice(d, all, 2, newaxis) + slice(d, 2)));
  const Plan plan = explain(relax);
  REQUIRE(plan.temporaries.size() == 2);
  CHECK(plan.temporaries[0].shape == Dims{6, 1});
  CHECK(plan.temporaries[1].shape == Dims{6});
  run(relax);
  CHECK(agrees(
      d, [&](Index i, Index j) { return std::min(before(i, j), before(i, 2) + before(2, j)); }));
}
