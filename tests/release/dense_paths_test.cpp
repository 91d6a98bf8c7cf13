// Only an optimised build calls a statement's one kernel from the assignment.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <complex>

#include "expr/overlapping_windows.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

constexpr auto c = &Windows::c;

}  // namespace

TEST_CASE("a small map of whole matrices is right in each of its packs") {
  for (Index n = 1; n <= 12; ++n) {
    const Grid a = matrix(n, n, 1), b = matrix(n, n, 2);
    Grid sum = matrix(n, n, 3);
    sum = a + b;
    CHECK(agrees(sum, [&](Index i, Index j) { return a(i, j) + b(i, j); }));
  }
}

TEST_CASE("a small map of views is right for any strides and overlap") {
  CHECK(first_difference(Shapes::equal, [](const Windows& w) { slice(w.c) = w.a; },
                         {{c, [](const Windows& w, Index i, Index j) { return w.a(i, j); }}}) == 0);
  const auto with_row_and_column = [](const Windows& w) {
    if (w.c.size() > 0) w.c += slice(w.a, 0) * slice(w.b, all, 0, newaxis);
  };
  CHECK(first_difference(Shapes::equal, with_row_and_column,
                         {{c, [](const Windows& w, Index i, Index j) {
                             return w.c(i, j) + w.a(0, j) * w.b(i, 0);
                           }}}) == 0);
  const auto first_column = [](const Windows& w) {
    if (w.c.size() > 0) slice(w.c, all, 0) -= slice(w.a, all, -1);
  };
  CHECK(first_difference(Shapes::equal, first_column, {{c, [](const Windows& w, Index i, Index j) {
                                                          const Index last = w.a.shape()[1] - 1;
                                                          return w.c(i, j) -
                                                                 (j == 0 ? w.a(i, last) : 0);
                                                        }}}) == 0);
}

TEST_CASE("a small view that overlaps itself is not written to") {
  Vector memory = filled<1>({4}, 1);
  const Grid source = matrix(3, 2, 2);
  CHECK_THROWS_AS(as_strided(memory, {3, 2}, {1, 1}) = source, Error);
  CHECK_THROWS_AS(as_strided(memory, {2}, {0}) = slice(source, 0), Error);
}

TEST_CASE("a small product is right for any strides and overlap") {
  CHECK(first_difference(Shapes::product, [](const Windows& w) { w.c = dot(w.a, w.b); },
                         {{c, ab}}) == 0);
  CHECK(first_difference(Shapes::product, [](const Windows& w) { w.c -= 0.5 * dot(w.a, w.b); },
                         {{c, [](const Windows& w, Index i, Index j) {
                             return w.c(i, j) - ab(w, i, j) / 2;
                           }}}) == 0);
}

TEST_CASE("a product with a factor of zero keeps its NaNs") {
  const Grid a{{not_a_number, 1}, {2, 3}};
  Vector y{5, 7};
  y += 0 * dot(a, Vector{1, 1});
  CHECK(std::isnan(y(0)));
  CHECK(y(1) == 7);
}

TEST_CASE("small statements with products allocate nothing") {
  const Grid a = matrix(3, 3, 1);
  const Grid b = matrix(3, 3, 2);
  Grid p = matrix(3, 3, 3);
  Vector x = filled<1>({3}, 4);
  const Grid ax = product(a, reshape(x, {3, 1}));
  const Grid apa = product(product(a, p), transpose(a));
  CHECK(support::allocations_of([&] { x = dot(a, x); }).count == 0);
  CHECK(support::allocations_of([&] { p = dot(dot(a, p), transpose(a)) + b; }).count == 0);
  CHECK(values(x) == values(ax));
  CHECK(agrees(p, [&](Index i, Index j) { return apa(i, j) + b(i, j); }));
}

TEST_CASE("a small total is right, however large or small its terms") {
  for (Index n = 1; n <= 140; ++n) {
    const Vector a = filled<1>({n}, 1);
    CHECK(item(sum(a + 1)) == total(n, [&](Index i) { return a(i) + 1; }));
    CHECK(item(sum(flip(a) + 1)) == total(n, [&](Index i) { return a(i) + 1; }));
    CHECK(item(max(a)) == *std::max_element(a.begin(), a.end()));
  }
  CHECK(item(norm(Vector{3e30F, 4e30F})) == doctest::Approx(5e30));
  CHECK(item(norm(Vector{3e-30F, 4e-30F})) * 1e30 == doctest::Approx(5));
}

TEST_CASE("a costly map of a small statement is computed once") {
  static int calls = 0;
  const auto counted = [](float value) { return ++calls, value + 1; };
  const Vector row = filled<1>({5}, 1);
  Grid y = matrix(4, 5, 2);
  y += map(counted, row);
  CHECK(calls == 5);
  const Grid before = y;
  const auto e = map(counted, before);
  y = e * e;
  CHECK(calls == 5 + 20);
  CHECK(agrees(y, [&](Index i, Index j) { return (before(i, j) + 1) * (before(i, j) + 1); }));
}

TEST_CASE("a costly map of complex numbers stays in a small block") {
  using Number = std::complex<double>;
  const Tensor<Number, 2> a = cast<double>(matrix(4, 5, 1)) * Number(0.5, 0.25);
  const Tensor<Number, 1> w = cast<double>(filled<1>({5}, 2)) * Number(0, 1);
  Tensor<Number, 2> z = a;
  z = exp(a) * w;
  for (Index i = 0; i < 20; ++i) {
    const Number expected = std::exp(a(i / 5, i % 5)) * w(i % 5);
    CHECK(std::abs(z(i / 5, i % 5) - expected) <= 1e-14 * std::abs(expected));
  }
}

TEST_CASE("a column is computed from others of its matrix, and from itself one row further") {
  const Grid before = matrix(20, 3, 1);
  const auto update = [&](Range to, Range from, Index column) {
    Grid y = before;
    slice(y, to, 1) -= slice(y, from, column);
    return y;
  };
  const Range head = range(0, 19), tail = range(1, 20);
  for (const Index k : {0, 1, 2}) {
    CHECK(agrees(update(tail, head, k), [&](Index i, Index j) {
      return before(i, j) - (j == 1 && i > 0 ? before(i - 1, k) : 0);
    }));
    CHECK(agrees(update(head, tail, k), [&](Index i, Index j) {
      return before(i, j) - (j == 1 && i < 19 ? before(i + 1, k) : 0);
    }));
  }
}
