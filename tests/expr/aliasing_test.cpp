#include <doctest/doctest.h>

#include <algorithm>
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
