#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

TEST_CASE("gemm: a scaled product is added to its destination by one kernel") {
  const Grid a = matrix(5, 7, 1);
  const Grid b = matrix(6, 7, 2);
  const Grid ab = product(a, transpose(b));
  const Grid before = matrix(5, 6, 3);
  Grid c = before;
  static_assert(!matches<rules::gemm, decltype(defer(c) += a * b)>);

  const auto check = [&](const auto& statement, double alpha, double beta) {
    static_assert(matches<rules::gemm, decltype(statement)>);
    const Plan plan = explain(statement);
    INFO(plan.str());
    CHECK(plan.kernels.size() == 1);
    CHECK(plan.temporaries.empty());
    CHECK(fired(plan, "gemm"));
    CHECK(mentions(plan, "transposed"));
    c = before;
    run(statement);
    CHECK(agrees(c, [&](Index i, Index j) { return alpha * ab(i, j) + beta * before(i, j); }));
  };
  check(defer(c) = dot(a, transpose(b)), 1, 0);
  check(defer(c) += dot(a, transpose(b)), 1, 1);
  check(defer(c) = 3 * c - -dot(a, transpose(b)) / 4, 0.25, 3);

  const auto subtract = (defer(c) -= 2 * dot(a, transpose(b)));
  check(subtract, -2, 1);
  c = before;
  run(rules::none, subtract);
  CHECK(agrees(c, [&](Index i, Index j) { return before(i, j) - 2 * ab(i, j); }));
  CHECK(explain(rules::none, subtract).rules.empty());
  CHECK(explain(rules::none, subtract).kernels.size() >= 3);
}

TEST_CASE("gemm: *= keeps its temporary") {
  Grid x{{2}};
  const Grid a{{3}};
  const Grid b{{4}};
  const auto statement = (defer(x) *= dot(a, b));
  static_assert(!matches<rules::gemm, decltype(statement)>);
  CHECK(explain(statement).temporaries.size() == 1);
  run(statement);
  CHECK(values(x) == Values{24});
}

TEST_CASE("gemm: a product broadcasts to a larger destination or addend") {
  Grid c{{1}, {1}};
  const Grid three{{3}};
  const Grid four{{4}};
  c += dot(three, four);
  CHECK(values(c) == Values{13, 13});

  const Grid column{{1}, {2}};
  const Grid one{{1}};
  const Grid row{{10, 20}};
  c = dot(column, one) + row;
  CHECK(values(c) == Values{11, 21, 12, 22});
}

TEST_CASE("gemm: NaNs are kept and overwritten as they would be without it") {
  for (const Index n : {2, 150}) {
    Grid a = matrix(n, n, 1);
    const Grid b = matrix(n, n, 2);
    Grid c = full({n, n}, not_a_number);
    c = dot(a, b) + 0 * c;
    CHECK(agrees(c, [](Index, Index) { return not_a_number; }));

    c = dot(a, b);
    const Grid ab = product(a, b);
    CHECK(values(c) == values(ab));

    a(0, 0) = not_a_number;
    c += 0 * dot(a, b);
    CHECK(agrees(c, [&](Index i, Index j) { return i == 0 ? not_a_number : ab(i, j); }));
  }
}

TEST_CASE("gemm: scalars whose own product overflows still give a finite result") {
  const Grid tiny{{0x1p-100F}};
  const Grid one{{1}};
  Grid c{{0}};
  c = 0x1p100 * (0x1p100 * dot(tiny, one));
  CHECK(values(c) == Values{0x1p100});
}

TEST_CASE("sum_products: summed products accumulate in one buffer") {
  const Grid a = matrix(4, 3, 1);
  const Grid b = matrix(3, 5, 2);
  const Grid p = matrix(4, 6, 3);
  const Grid q = matrix(6, 5, 4);
  static_assert(matches<rules::sum_products, decltype(dot(a, b) - 2 * dot(p, q))>);
  static_assert(!matches<rules::sum_products, decltype(dot(a, b) * dot(p, q))>);

  Grid c = matrix(4, 5, 5);
  const auto statement = (defer(c) = relu(dot(a, b) - 2 * dot(p, q)));
  const Plan plan = explain(statement);
  CHECK(fired(plan, "sum_products"));
  CHECK(plan.kernels.size() == 2);
  CHECK(plan.temporaries.empty());

  const Grid ab = product(a, b);
  const Grid pq = product(p, q);
  const auto expected = [&](Index i, Index j) { return std::max(ab(i, j) - 2 * pq(i, j), 0.F); };
  run(statement);
  CHECK(agrees(c, expected));
  c = 9;
  run(rules::none, statement);
  CHECK(agrees(c, expected));

  SUBCASE("unless one product serves twice") {
    c = relu(dot(a, b) - 2 * dot(a, b));
    CHECK(agrees(c, [&](Index i, Index j) { return std::max(-ab(i, j), 0.F); }));
  }
  SUBCASE("or is broadcast") {
    const Grid row = matrix(1, 3, 6);
    const Grid rb = product(row, b);
    c = relu(dot(row, b) - 2 * dot(p, q));
    CHECK(agrees(c, [&](Index i, Index j) { return std::max(rb(0, j) - 2 * pq(i, j), 0.F); }));
  }
}

TEST_CASE("fuse_epilogue: a map runs on each tile of its product") {
  for (const Shape<3> size :
       {Shape<3>{3, 4, 5}, {3, 0, 5}, {701, 3, 270}, {1, 9, 5000}, {130, 90, 131}}) {
    const Index rows = size[0];
    const Index columns = size[2];
    const Grid x = matrix(rows, size[1], 1);
    const Grid w = matrix(size[1], columns, 2);
    const Vector bias = filled<1>({columns}, 3);
    const Grid xw = product(x, w);
    const auto layer = relu(dot(x, w) + bias);
    static_assert(matches<rules::fuse_epilogue, decltype(dot(x, w) + bias)>);
    static_assert(!matches<rules::fuse_epilogue, decltype(dot(x + x, w))>);

    Grid by_rows = matrix(rows, columns, 4);
    Grid by_columns = matrix(columns, rows, 5);
    for (const View<float, 2>& h : {view(by_rows), transpose(by_columns)}) {
      const Plan plan = explain(defer(h) = layer);
      INFO(plan.str());
      CHECK(fired(plan, "fuse_epilogue"));
      CHECK(plan.kernels.size() == 1);
      CHECK(plan.temporaries.empty());
      run(defer(h) = layer);
      CHECK(agrees(h, [&](Index i, Index j) { return std::max(xw(i, j) + bias(j), 0.F); }));
    }
    CHECK(values(eval(rules::none, layer)) == values(by_rows));
  }
}

TEST_CASE("fuse_epilogue: a map that reads a product in two orders waits for all of it") {
  const Grid a = matrix(300, 3, 1);
  const Grid b = matrix(3, 300, 2);
  const Grid ab = product(a, b);
  const auto both = dot(a, b) * transpose(dot(a, b));
  CHECK(!fired(explain(both), "fuse_epilogue"));
  CHECK(agrees(eval(both), [&](Index i, Index j) { return ab(i, j) * ab(j, i); }));
}

TEST_CASE("reorder_chain: the extents choose the order, unless the rules are exact") {
  const Grid tall = matrix(40, 2, 1);
  const Grid wide = matrix(2, 40, 2);
  const Grid last = matrix(40, 3, 3);
  const auto chain = dot(dot(tall, wide), last);
  static_assert(matches<rules::reorder_chain, decltype(chain)>);
  static_assert(!matches<rules::reorder_chain, decltype(dot(relu(dot(tall, wide)), last))>);

  const Plan plan = explain(chain);
  CHECK(fired(plan, "reorder_chain"));
  REQUIRE(plan.temporaries.size() == 1);
  CHECK(plan.temporaries[0].shape == Dims{2, 3});

  const Plan written = explain(rules::exact, chain);
  CHECK(!fired(written, "reorder_chain"));
  REQUIRE(written.temporaries.size() == 1);
  CHECK(written.temporaries[0].shape == Dims{40, 40});

  const Values expected = values(product(product(tall, wide), last));
  CHECK(values(eval(chain)) == expected);
  CHECK(values(eval(rules::none, chain)) == expected);

  const auto already_cheapest = dot(dot(wide, tall), wide);
  CHECK(!fired(explain(already_cheapest), "reorder_chain"));
  CHECK(values(eval(already_cheapest)) == values(product(product(wide, tall), wide)));
}

TEST_CASE("reorder_chain: a vector may end a chain but not stand inside one") {
  const Grid a = matrix(6, 6, 1);
  const Grid b = matrix(6, 6, 2);
  const Vector v = filled<1>({6}, 3);
  static_assert(!matches<rules::reorder_chain, decltype(dot(dot(a, v), b))>);
  const auto chain = dot(dot(a, b), v);
  CHECK(fired(explain(chain), "reorder_chain"));
  CHECK(values(eval(chain)) == values(product(product(a, b), reshape(v, {6, 1}))));
}
