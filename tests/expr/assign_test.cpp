#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

TEST_CASE("a tensor can be assigned an expression over its own transpose") {
  Grid a{{1, 2}, {3, 4}};
  a = a + transpose(a);
  CHECK(values(a) == Values{2, 5, 5, 8});

  Grid row{{1, 2, 3, 4}};
  row = transpose(row);
  CHECK(row.shape() == Shape<2>{4, 1});
  CHECK(values(row) == Values{1, 2, 3, 4});
}

TEST_CASE("a tensor can be assigned its own square") {
  Grid a{{1, 2}, {3, 4}};
  Grid b = a;
  a = dot(a, a);
  b += dot(b, b);
  CHECK(values(a) == Values{7, 10, 15, 22});
  CHECK(values(b) == Values{8, 12, 18, 26});
}

TEST_CASE("squaring in place is right where the product spans many blocks") {
  constexpr Index n = 512;
  const Grid before = matrix(n, n, 1);
  Values square(n * n);
  const float* const old = before.data();
  for (Index i = 0; i < n; i += 37) {
    for (Index j = 0; j < n; ++j) {
      for (Index k = 0; k < n; ++k) square[i * n + j] += old[i * n + k] * old[k * n + j];
    }
  }
  Grid a = before;
  Grid b = before;
  a = dot(a, a);
  b += dot(b, b);
  const auto sampled = range(0, n, 37);
  CHECK(agrees(slice(a, sampled), [&](Index i, Index j) { return square[37 * i * n + j]; }));
  CHECK(agrees(slice(b, sampled),
               [&](Index i, Index j) { return square[37 * i * n + j] + before(37 * i, j); }));
}

TEST_CASE("dividing a tensor by its own sum reduces once, beforehand") {
  Vector x{1, 3};
  const Plan plan = explain(defer(x) = x / sum(x));
  REQUIRE(plan.kernels.size() == 2);
  CHECK(plan.kernels[0].name == "sum");
  x = x / sum(x);
  CHECK(values(x) == Values{0.25, 0.75});
}

TEST_CASE("a tensor can be permuted into itself") {
  Vector a{10, 20, 30};
  a = take(a, {2, 0, 1});
  CHECK(values(a) == Values{30, 10, 20});
}

TEST_CASE("a compound assignment writes through a reversed view") {
  Vector z = zeros<float>({6});
  const Vector x{0, 1, 2, 3, 4, 5};
  slice(z, range(none, none, -1)) += 2 * slice(x, range(none, none, -1));
  CHECK(values(z) == Values{0, 2, 4, 6, 8, 10});
}

TEST_CASE("each compound assignment broadcasts its right side") {
  Grid a{{2, 4}, {6, 8}};
  const Vector row{1, 2};
  CHECK(values(a += row) == Values{3, 6, 7, 10});
  CHECK(values(a /= row) == Values{3, 3, 7, 5});
  CHECK(values(a -= row) == Values{2, 1, 6, 3});
  CHECK(values(a *= row) == Values{2, 2, 6, 6});
}

TEST_CASE("a scalar fills a tensor, if it fits the element type") {
  Tensor<std::int8_t, 1> bytes{1, 2};
  bytes = -128;
  CHECK_THROWS_AS(bytes = 128, Error);
  CHECK(values(bytes) == Values{-128, -128});
}

TEST_CASE("writing to a view that overlaps itself throws and writes nothing") {
  Vector storage{1, 2, 3, 4};
  const Grid source{{1, 1}, {1, 1}, {1, 1}};
  const auto windows = as_strided(storage, {3, 2}, {1, 1}, 0);
  const auto repeated = view(storage.data(), {3, 2}, {0, 1});
  CHECK_THROWS_WITH_AS(windows = source, doctest::Contains("overlaps itself"), Error);
  CHECK_THROWS_AS(repeated = source, Error);
  CHECK_THROWS_AS(windows += 1, Error);
  CHECK_THROWS_AS(windows <<= source, Error);
  CHECK(values(storage) == Values{1, 2, 3, 4});
}

TEST_CASE("a view whose axes interleave without meeting can be written") {
  Vector storage = zeros<float>({8});
  const Grid source{{1, 2}, {3, 4}, {5, 6}};
  const auto interleaved = view(storage.data(), {3, 2}, {2, 3});
  interleaved = source;
  CHECK(values(storage) == Values{1, 0, 3, 2, 5, 4, 0, 6});
}

TEST_CASE("a reshape is written through unless it needs a copy") {
  Grid a{{1, 2, 3, 4}, {5, 6, 7, 8}};
  const Vector four{-1, -2, -3, -4};
  reshape(slice(a, all, range(0, 4, 2)), {4}) = four;
  CHECK(values(a) == Values{-1, 2, -2, 4, -3, 6, -4, 8});
  CHECK_THROWS_WITH_AS(reshape(slice(a, all, range(0, 2)), {4}) = four,
                       doctest::Contains("needs a copy"), Error);
  reshape(a, {4, 2}) += 1;
  CHECK(values(a) == Values{0, 3, -1, 5, -2, 7, -3, 9});
}

TEST_CASE("a reshape that copies reads the values of the moment it is evaluated") {
  Grid a{{1, 2, 3}, {4, 5, 6}};
  const auto by_columns = reshape(transpose(a), {2, 3});
  a(0, 1) = 9;
  a = by_columns;
  CHECK(values(a) == Values{1, 4, 9, 5, 3, 6});
}

TEST_CASE("<<= sums over the axes that its destination is broadcast along") {
  Grid wide{{0, 0}};
  Vector flat{0, 0};
  Grid single{{5}};
  const Vector row{1, 2};
  const Grid square{{1, 2}, {3, 4}};
  const Grid empty = zeros<float>({0, 1});
  CHECK(values(wide <<= row) == Values{1, 2});
  CHECK(values(flat <<= square) == Values{4, 6});
  CHECK(values(single <<= empty) == Values{5});
  CHECK(values(single <<= square) == Values{15});
  CHECK(values(single <<= 2) == Values{17});

  Grid column{{10}, {20}};
  CHECK(values(column <<= wide) == Values{13, 23});
  CHECK(values(column <<= column) == Values{26, 46});
  const Grid tall = matrix(3, 2, 1);
  CHECK_THROWS_WITH_AS(column <<= tall, doctest::Contains("(2, 1) and (3, 2)"), Error);
}

TEST_CASE("<<= sums over several axes that are not neighbours") {
  const auto source = filled<5>({3, 2, 10, 2, 10}, 1);
  auto sums = filled<5>({3, 2, 1, 2, 1}, 2);
  Values expected = values(sums);
  for (Index i = 0; i < source.size(); ++i) expected[i / 200 * 2 + i / 10 % 2] += source.data()[i];
  CHECK(values(sums <<= source) == expected);
}

TEST_CASE("a deferred assignment writes only when it runs, and each time it runs") {
  Vector a{5, 7};
  const Vector b{1, 2};
  const auto update = (defer(a) -= b);
  CHECK(explain(update).kernels.size() == 1);
  CHECK(values(a) == Values{5, 7});
  run(update);
  CHECK(values(a) == Values{4, 5});
  run(update);
  CHECK(values(a) == Values{3, 3});
}

TEST_CASE("an assignment used as a value writes, and gives what it wrote") {
  const Vector one{1};
  const Vector two{2};
  const Vector ten{10};
  Vector a{1};
  Vector result;

  SUBCASE("inside a map") {
    result = (defer(a) += one + one) + ten;
    CHECK(values(result) == Values{13});
    CHECK(values(a) == Values{3});
  }
  SUBCASE("chained, with both tensors taking a new shape") {
    Vector b;
    result = (defer(b) = one + two);
    CHECK(values(result) == Values{3});
    CHECK(values(b) == Values{3});
  }
  SUBCASE("once, however often it appears") {
    const auto u = (defer(a) += two);
    result = u + u;
    CHECK(values(result) == Values{6});
    CHECK(values(a) == Values{3});
  }
  SUBCASE("twice, when two assignments have equal operands") {
    result = (defer(a) += two) + (defer(a) += two);
    CHECK(values(result) == Values{8});
    result = (defer(a) += two) + (defer(a) -= two);
    CHECK(values(result) == Values{12});
    CHECK(values(a) == Values{5});
  }
  SUBCASE("after the operands to its left are read") {
    result = sum(a) * a + (defer(a) += two) + sum(a) * ten;
    CHECK(values(result) == Values{34});
  }
  SUBCASE("keeping its value when an assignment around it overwrites the tensor") {
    const auto u = (defer(a) += two);
    result = (defer(a) = u * ten) + u;
    CHECK(values(result) == Values{33});
    CHECK(values(a) == Values{30});
  }
  SUBCASE("even when none of its values is used") {
    result = slice(defer(a) += two, range(0, 0));
    CHECK(result.size() == 0);
    CHECK(values(a) == Values{3});
  }
}

TEST_CASE("a statement refuses to write a tensor that its own right side resizes") {
  Vector y{1};
  const Vector longer{1, 2, 3};
  CHECK_THROWS_AS(y = slice(defer(y) = longer, range(2, 3)), Error);
  CHECK(values(y) == Values{1});
}

TEST_CASE("run refuses to read a tensor that an earlier statement resizes") {
  Vector a{1};
  Vector b{0};
  const Vector longer{1, 2, 3};
  CHECK_THROWS_WITH_AS(run(defer(a) = longer, defer(b) = a), doctest::Contains("resizes"), Error);
  CHECK(values(a) == Values{1});
  run(defer(b) = a, defer(a) = longer);
  CHECK(values(a) == Values{1, 2, 3});
  CHECK(values(b) == Values{1});
}

TEST_CASE("a deferred scalar fills whatever shape its tensor has by then") {
  Vector a;
  const auto fill = (defer(a) = 7);
  a = {1, 2, 3};
  run(fill);
  CHECK(values(a) == Values{7, 7, 7});
}
