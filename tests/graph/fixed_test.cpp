#include <doctest/doctest.h>

#include "arrays.hpp"

namespace {

using namespace weft;
using arrays::expect, arrays::vector_of, checks::expect_error;

double total(Ref<const float, 1> v) { return sum(v); }

TEST_CASE("a Fixed mixes with Arrays") {
  Fixed<float, 2, 2> m{{1, 2}, {3, 4}};
  const Array x = vector_of({1, 10});
  expect(dot(m, x) + slice(m, 0), {2}, {22, 45});
  Fixed<float, 2> v = x * 2;
  v += x;
  slice(m, all, 0) = x;
  expect(Array(v + m), {2, 2}, {4, 32, 13, 34});
  expect_error([&] { m = x; }, {"(2, 2)", "(2,)"});
  CHECK(total(x) == 11);
  expect(grad(sum(dot(m, x)), {x})[0], {2}, {11, 6});
}

TEST_CASE("a compiled function sees the present value of a Fixed") {
  Fixed<float, 2> shift{1, 2};
  const auto f = compile([&](const Array& x) { return x + shift * 2; });
  expect(f(vector_of({0, 0})), {2}, {2, 4});
  shift = 5;
  expect(f(vector_of({0, 0})), {2}, {10, 10});
}

TEST_CASE("an Array takes an ellipsis, and tells one extent") {
  const Array a = reshape(arange<float>(12), {2, 3, 2});
  expect(slice(a, 1, ellipsis, newaxis, 0), {3, 1}, {6, 8, 10});
  expect_error([&] { slice(a, 0, 0, ellipsis, 0, 0); }, {"too many"});
  CHECK(a.shape(-2) == 3);
}

}  // namespace
