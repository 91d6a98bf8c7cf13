#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "expr/overlapping_windows.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

double row_sum(const Window& x, Index i) {
  return total(x.shape()[1], [&](Index j) { return x(i, j); });
}

double column_sum(const Window& x, Index j) {
  return total(x.shape()[0], [&](Index i) { return x(i, j); });
}

constexpr auto c = &Windows::c;
constexpr auto d = &Windows::d;

}  // namespace

TEST_CASE("a copy or a map reads overlapping operands before it writes") {
  CHECK(first_difference(Shapes::equal, [](const Windows& w) { slice(w.c) = w.a; },
                         {{c, [](const Windows& w, Index i, Index j) { return w.a(i, j); }}}) == 0);
  CHECK(first_difference(Shapes::equal, [](const Windows& w) { w.c += w.a * w.b; },
                         {{c, [](const Windows& w, Index i, Index j) {
                             return w.c(i, j) + w.a(i, j) * w.b(i, j);
                           }}}) == 0);
}

TEST_CASE("reductions read overlapping operands before the statement writes") {
  const auto statement = [](const Windows& w) {
    w.c = w.a - sum(w.b, {1}, keepdims) * sum(w.d, {0}, keepdims);
  };
  const auto formula = [](const Windows& w, Index i, Index j) {
    return w.a(i, j) - row_sum(w.b, i) * column_sum(w.d, j);
  };
  CHECK(first_difference(Shapes::equal, statement, {{c, formula}}) == 0);
}

TEST_CASE("a reduction written straight to its destination reads its operand first") {
  const auto statement = [](const Windows& w) {
    if (w.c.size() > 0) slice(w.c, all, range(0, 1)) = sum(w.a, {1}, keepdims);
  };
  const auto formula = [](const Windows& w, Index i, Index j) {
    return j == 0 ? row_sum(w.a, i) : w.c(i, j);
  };
  CHECK(first_difference(Shapes::equal, statement, {{c, formula}}) == 0);
}

TEST_CASE("a product reads overlapping operands before it writes") {
  CHECK(first_difference(Shapes::product, [](const Windows& w) { w.c = dot(w.a, w.b); },
                         {{c, ab}}) == 0);
  CHECK(first_difference(Shapes::product, [](const Windows& w) { w.c = 2 * w.d - dot(w.a, w.b); },
                         {{c, [](const Windows& w, Index i, Index j) {
                             return 2 * w.d(i, j) - ab(w, i, j);
                           }}}) == 0);
  CHECK(first_difference(Shapes::product, [](const Windows& w) { w.c -= dot(w.a, w.b) + w.d; },
                         {{c, [](const Windows& w, Index i, Index j) {
                             return w.c(i, j) - ab(w, i, j) - w.d(i, j);
                           }}}) == 0);
}

TEST_CASE("an epilogue does not overwrite what its product has yet to read") {
  const auto statement = [](const Windows& w) { w.c = relu(dot(w.a, w.b)) * w.d; };
  const auto formula = [](const Windows& w, Index i, Index j) {
    return std::max(ab(w, i, j), 0.0) * w.d(i, j);
  };
  CHECK(first_difference(Shapes::product, statement, {{c, formula}}) == 0);
}

TEST_CASE("fused maps and reductions of one run act as if in order") {
  const auto statements = [](const Windows& w) {
    run(defer(w.c) += w.a * w.b, defer(w.d) = w.c - sum(w.a, {1}, keepdims),
        defer(w.c) += w.d * w.b);
  };
  const std::vector<Step> steps{
      {c, [](const Windows& w, Index i, Index j) { return w.c(i, j) + w.a(i, j) * w.b(i, j); }},
      {d, [](const Windows& w, Index i, Index j) { return w.c(i, j) - row_sum(w.a, i); }},
      {c, [](const Windows& w, Index i, Index j) { return w.c(i, j) + w.d(i, j) * w.b(i, j); }}};
  CHECK(first_difference(Shapes::equal, statements, steps) == 0);
}

TEST_CASE("a product and the statements after it act as if in order") {
  const auto statements = [](const Windows& w) {
    run(defer(w.c) += dot(w.a, w.b), defer(w.d) -= w.c, defer(w.c) = dot(w.a, w.b));
  };
  const std::vector<Step> steps{
      {c, [](const Windows& w, Index i, Index j) { return w.c(i, j) + ab(w, i, j); }},
      {d, [](const Windows& w, Index i, Index j) { return w.d(i, j) - w.c(i, j); }},
      {c, ab}};
  CHECK(first_difference(Shapes::product, statements, steps) == 0);
}

TEST_CASE("an update that is assigned to its operand works in place") {
  Grid a{{1, 2}, {3, 4}, {5, 6}};
  const Vector row{10, 20};
  CHECK(explain(defer(a) = put(a, {2, 0}, row)).temporaries.empty());
  CHECK(explain(defer(a) = add_to_slice(a, row, 1)).temporaries.empty());
  a = scatter_add(a, {2, 0, 2}, row);
  CHECK(values(a) == Values{11, 22, 3, 4, 25, 46});
  a = set_slice(a, 0, all, 1) * 2;
  CHECK(values(a) == Values{22, 0, 6, 0, 50, 0});
  a = put(a, {0, 1}, take(a, {1, 0}, 0));
  CHECK(values(a) == Values{6, 0, 22, 0, 50, 0});

  CHECK_THROWS_AS(a = put(a, {0, 3}, row), Error);
  CHECK_THROWS_AS(a = put(a, {0}, row) + take(row, {0, 2}), Error);
  CHECK(values(a) == Values{6, 0, 22, 0, 50, 0});
}

TEST_CASE("an update reads what overlaps its destination before it writes") {
  Vector a{1, 2, 3, 4};
  a = put(a, {1, 2, 3}, slice(a, range(0, 3)));
  CHECK(values(a) == Values{1, 1, 2, 3});
  a = scatter_add(a, {3, 2, 1, 0}, a);
  CHECK(values(a) == Values{4, 3, 3, 4});
  a = put(a, {0}, 9) - a;
  CHECK(values(a) == Values{5, 0, 0, 0});
  slice(a, range(1, 4)) = set_slice(slice(a, range(0, 3)), 7, 2);
  CHECK(values(a) == Values{5, 5, 0, 7});
  Tensor<std::int64_t, 1> order{1, 2, 0};
  order = put(order, order, arange(3));
  CHECK(values(order) == Values{2, 0, 1});
}
