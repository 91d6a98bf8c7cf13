#include <cmath>

#include "checks.hpp"

using namespace weft;
using checks::expect, checks::inf;

TEST_CASE("NaN sorts last and counts as the largest") {
  const Tensor<float, 1> x{2, NAN, -INFINITY, 2, INFINITY};
  expect(sort(x), {5}, {-inf, 2, 2, inf, checks::nan});
  expect(argsort(x), {5}, {2, 0, 3, 4, 1});
  expect(top_k(x, 3).indices, {3}, {1, 4, 0});
}

TEST_CASE("take without an axis flattens first") {
  expect(take(Tensor<float, 2>{{1, 2}, {3, 4}}, {3, 0, -2}), {3}, {4, 1, 3});
}

TEST_CASE("put and scatter_add take a scalar, along any axis") {
  const Tensor<float, 2> x{{1, 2, 3}, {4, 5, 6}};
  expect(put(x, {0, -1}, 9, 1), {2, 3}, {9, 2, 9, 9, 5, 9});
  expect(scatter_add(x, {1, 1}, 10, 1), {2, 3}, {1, 22, 3, 4, 25, 6});
}

TEST_CASE("one width pads every side with zeros") {
  expect(pad(Tensor<float, 2>{{7}}, 1), {3, 3}, {0, 0, 0, 0, 7, 0, 0, 0, 0});
}

TEST_CASE("tril takes a vector as the rows of a square") {
  expect(tril(Tensor<float, 1>{1, 2}), {2, 2}, {1, 0, 1, 2});
}

TEST_CASE("an index out of range throws and leaves the destination untouched") {
  const Tensor<float, 1> x{1, 2, 3};
  Tensor<float, 1> y{7, 7};
  checks::expect_error([&] { y = take(x, {0, 3}, 0); }, {"take", "3"});
  checks::expect_error([&] { y = take(x, {0, -4}, 0); }, {"take", "-4"});
  expect(y, {2}, {7, 7});
}

TEST_CASE("labels must lie among the classes") {
  checks::expect_error([] { checks::values_of(one_hot(Tensor<Index, 1>{0, -1}, 3)); },
                       {"one_hot", "-1"});
}
