#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

double rectified(double x) { return x < 0 ? 0 : x; }

}  // namespace

TEST_CASE("a bias and relu are applied once, however the product is cut into blocks") {
  using Extents = std::array<Index, 3>;
  for (const auto [rows, depth, columns] :
       {Extents{301, 9, 64}, Extents{83, 20, 147}, Extents{75, 1100, 112}, Extents{7, 70, 1300},
        Extents{2101, 7, 96}}) {
    INFO(rows, " x ", depth, " x ", columns);
    Grid x = matrix(rows, depth, 1);
    x(rows - 1, 0) = not_a_number;
    const Grid w = matrix(depth, columns, 2);
    const Vector b = filled<1>({columns}, 3);
    const Grid xw = product(x, w);
    Grid y = relu(dot(x, w) + b);
    CHECK(agrees(y, [&](Index i, Index j) { return rectified(xw(i, j) + b(j)); }));
    run(defer(y) = b + 2 * dot(x, w));
    CHECK(agrees(y, [&](Index i, Index j) { return 2 * xw(i, j) + b(j); }));
    run(defer(y) = dot(x, w) - b);
    CHECK(agrees(y, [&](Index i, Index j) { return xw(i, j) - b(j); }));
    y = relu(dot(x, w) + dot(x, w) + b);
    CHECK(agrees(y, [&](Index i, Index j) { return rectified(2 * xw(i, j) + b(j)); }));
  }
}

TEST_CASE("bounds and a second term are applied once too") {
  using Extents = std::array<Index, 3>;
  for (const auto [rows, depth, columns] : {Extents{301, 9, 64}, Extents{75, 1100, 112}}) {
    INFO(rows, " x ", depth, " x ", columns);
    Grid x = matrix(rows, depth, 1);
    x(rows - 1, 0) = not_a_number;
    const Grid w = matrix(depth, columns, 2), r = matrix(rows, columns, 4);
    const Vector b = filled<1>({columns}, 3);
    const Grid xw = product(x, w);
    for (const float high : {3.F, -2.F, not_a_number}) {
      const Grid y = clip(dot(x, w) + b, -1, high);
      CHECK(agrees(y, [&](Index i, Index j) {
        const float bounded = std::max(xw(i, j) + b(j), -1.F);
        return std::isnan(high) ? high : std::min(bounded, high);
      }));
    }
    const Grid y = relu(r + (dot(x, w) + b));
    CHECK(agrees(y, [&](Index i, Index j) { return rectified(xw(i, j) + b(j) + r(i, j)); }));
  }
}

TEST_CASE("only a row as wide as the product is taken for its bias") {
  const Grid x = matrix(128, 9, 1);
  const Grid w = matrix(9, 128, 2);
  const Grid xw = product(x, w);
  const Grid column = matrix(128, 1, 3);
  const Vector b = filled<1>({128}, 4);
  const Vector half = filled<1>({64}, 5);
  CHECK(agrees(eval(relu(dot(x, w) + column)),
               [&](Index i, Index j) { return rectified(xw(i, j) + column(i, 0)); }));
  CHECK(agrees(eval(relu(dot(x, w) + flip(b))),
               [&](Index i, Index j) { return rectified(xw(i, j) + b(127 - j)); }));
  CHECK(agrees(eval(relu(transpose(dot(x, w)) + b)),
               [&](Index i, Index j) { return rectified(xw(j, i) + b(j)); }));
  CHECK(agrees(eval(relu(reshape(dot(x, w), {256, 64}) + half)),
               [&](Index i, Index j) { return rectified(xw.data()[i * 64 + j] + half(j)); }));
}

TEST_CASE("a product that is also kept does not get the bias") {
  const Grid x = matrix(128, 9, 1);
  const Grid w = matrix(9, 128, 2);
  const Vector b = filled<1>({128}, 3);
  const Grid xw = product(x, w);
  Grid kept;
  const Grid y = relu((defer(kept) = dot(x, w)) + b);
  CHECK(values(kept) == values(xw));
  CHECK(agrees(y, [&](Index i, Index j) { return rectified(xw(i, j) + b(j)); }));
}

TEST_CASE("a convolution takes a bias and relu") {
  const Images x = filled<4>({2, 9, 11, 3}, 1);
  const Images w = filled<4>({3, 3, 3, 16}, 2);
  const Vector b = filled<1>({16}, 3);
  const Grid expected = convolution(x, w);
  const Images y = relu(conv2d(x, w, {.padding = Padding::same()}) + b);
  CHECK(agrees(reshape(y, {-1, 16}),
               [&](Index i, Index j) { return rectified(expected(i, j) + b(j)); }));
}
