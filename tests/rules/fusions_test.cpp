#include <doctest/doctest.h>

#include <cmath>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

/// Checks a matrix expression against a formula, with the rules on and off.
template <class X>
void check_values(const X& x, const Formula& expected, double tolerance = 0) {
  CHECK(agrees(eval(rules::standard, x), expected, tolerance));
  CHECK(agrees(eval(rules::none, x), expected, tolerance));
}

double row_sum(const Grid& x, Index i) {
  return total(x.shape()[1], [&](Index j) { return x(i, j); });
}

}  // namespace

TEST_CASE("fuse_maps: maps and views of maps are one loop") {
  const Grid a = matrix(5, 7, 1);
  const Grid b = matrix(7, 5, 2);
  const auto x = transpose(a + 1) * b;
  static_assert(matches<rules::fuse_maps, decltype(x)>);
  static_assert(!matches<rules::fuse_maps, decltype(a + a)>);

  const Plan plan = explain(x);
  CHECK(fired(plan, "fuse_maps"));
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.temporaries.empty());
  CHECK(!explain(rules::none, x).temporaries.empty());
  check_values(x, [&](Index i, Index j) { return (a(j, i) + 1) * b(i, j); });
}

TEST_CASE("fuse_maps: a reshape or a slice of a map applies after its operands broadcast") {
  const Grid a = matrix(4, 6, 1);
  const Vector row = filled<1>({6}, 2);
  check_values(slice(reshape(a + row, {3, 8}), range(1, 3)), [&](Index i, Index j) {
    const Index position = (i + 1) * 8 + j;
    return a(position / 6, position % 6) + row(position % 6);
  });
}

TEST_CASE("fuse_into_reduction: a map runs inside the reduction that reads it") {
  const Grid a = matrix(9, 300, 1);
  const Grid b = matrix(1, 300, 2);
  const auto x = sum(a * b, {1}, keepdims);
  static_assert(matches<rules::fuse_into_reduction, decltype(x)>);
  static_assert(!matches<rules::fuse_into_reduction, decltype(sum(a))>);

  const Plan plan = explain(x);
  CHECK(fired(plan, "fuse_into_reduction"));
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.temporaries.empty());
  check_values(
      x, [&](Index i, Index) { return total(300, [&](Index k) { return a(i, k) * b(0, k); }); });
}

TEST_CASE("fuse_rows: a reduction broadcast back along rows shares their pass") {
  const Grid before = matrix(700, 70, 1);
  Grid a = before;
  const auto x = a - sum(a, {1}, keepdims);
  static_assert(matches<rules::fuse_rows, decltype(x)>);
  static_assert(!matches<rules::fuse_rows, decltype(sum(a * a))>);

  const Plan plan = explain(x);
  CHECK(fired(plan, "fuse_rows"));
  CHECK(plan.kernels.size() == 1);
  const Vector sums = [&] {
    Vector each = zeros<float>({700});
    for (Index i = 0; i < 700; ++i) each(i) = static_cast<float>(row_sum(before, i));
    return each;
  }();
  const auto expected = [&](Index i, Index j) { return before(i, j) - sums(i); };
  check_values(x, expected);
  a = x;
  CHECK(agrees(a, expected));
}

TEST_CASE("fuse_rows: row sums that broadcast along columns are finished first") {
  const Grid a = matrix(100, 100, 1);
  const auto x = a - sum(a, {1});
  CHECK(explain(x).kernels.size() == 2);
  CHECK(agrees(eval(x), [&](Index i, Index j) { return a(i, j) - row_sum(a, j); }));
}

TEST_CASE("fuse_rows: layer norm spelled out is one pass") {
  const Grid a = matrix(300, 40, 1);
  const auto x = (a - mean(a, {1}, keepdims)) / sqrt(var(a, {1}, keepdims) + 1e-5);
  INFO(explain(x).str());
  CHECK(explain(x).kernels.size() == 1);
  const auto expected = [&](Index i, Index j) {
    const double centre = row_sum(a, i) / 40;
    const double spread = total(40, [&](Index k) { return std::pow(a(i, k) - centre, 2); }) / 40;
    return (a(i, j) - centre) / std::sqrt(spread + 1e-5);
  };
  CHECK(agrees(eval(x), expected, 1e-5));
}

TEST_CASE("fuse_statements: an Adam update is one pass") {
  const Grid g = matrix(210, 101, 1);
  const Grid m0 = matrix(210, 101, 2);
  const Grid v0 = full({210, 101}, 2.F);
  const Grid p0 = matrix(210, 101, 3);
  Grid m = m0;
  Grid v = v0;
  Grid p = p0;
  const auto first = (defer(m) = 0.9 * m + 0.1 * g);
  const auto second = (defer(v) = 0.99 * v + 0.01 * g * g);
  const auto step = (defer(p) -= 0.5 * m / (sqrt(v) + 1e-8));
  static_assert(matches<rules::fuse_statements, decltype(step)>);
  static_assert(!matches<rules::fuse_statements, decltype(m + g)>);

  const Plan plan = explain(first, second, step);
  CHECK(fired(plan, "fuse_statements"));
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.temporaries.empty());

  SUBCASE("with the rules") { run(first, second, step); }
  SUBCASE("without them") { run(rules::none, first, second, step); }
  const auto new_m = [&](Index i, Index j) { return 0.9 * m0(i, j) + 0.1 * g(i, j); };
  const auto new_v = [&](Index i, Index j) { return 0.99 * v0(i, j) + 0.01 * g(i, j) * g(i, j); };
  CHECK(agrees(m, new_m, 1e-5));
  CHECK(agrees(v, new_v, 1e-5));
  CHECK(agrees(
      p, [&](Index i, Index j) { return p0(i, j) - 0.5 * new_m(i, j) / std::sqrt(new_v(i, j)); },
      1e-5));
}

TEST_CASE("merge_assignments: a kernel writes straight into its destination") {
  const Grid a = matrix(6, 9, 1);
  Grid row = matrix(1, 6, 2);
  static_assert(matches<rules::merge_assignments, decltype(sum(a))>);
  static_assert(!matches<rules::merge_assignments, decltype(a + a)>);

  const auto statement = (defer(row) = transpose(sum(a, {1}, keepdims)));
  const Plan plan = explain(statement);
  CHECK(fired(plan, "merge_assignments"));
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.temporaries.empty());
  CHECK(explain(rules::none, statement).temporaries.size() == 1);

  SUBCASE("with the rules") { run(statement); }
  SUBCASE("without them") { run(rules::none, statement); }
  CHECK(agrees(row, [&](Index, Index j) { return row_sum(a, j); }));
}

TEST_CASE("share_duplicates: only kernels with equal operands and attributes run once") {
  const Grid a = matrix(4, 4, 1);
  const Grid b = matrix(4, 4, 2);
  static_assert(matches<rules::share_duplicates, decltype(sum(a))>);
  static_assert(!matches<rules::share_duplicates, decltype(a * a)>);
  const auto times_sum_of = [&](const Grid& other, int axis) {
    return sum(a, {1}, keepdims) * sum(other, {axis}, keepdims);
  };

  CHECK(fired(explain(times_sum_of(a, 1)), "share_duplicates"));
  check_values(times_sum_of(a, 1), [&](Index i, Index) { return row_sum(a, i) * row_sum(a, i); });
  CHECK(!fired(explain(times_sum_of(b, 1)), "share_duplicates"));
  check_values(times_sum_of(b, 1), [&](Index i, Index) { return row_sum(a, i) * row_sum(b, i); });
  CHECK(!fired(explain(times_sum_of(a, 0)), "share_duplicates"));
  check_values(times_sum_of(a, 0), [&](Index i, Index j) {
    return row_sum(a, i) * total(4, [&](Index k) { return a(k, j); });
  });
}

TEST_CASE("share_duplicates: a value is computed again after its operand is written") {
  Grid a{{1, 2}};
  run(defer(a) += sum(a, {1}, keepdims), defer(a) += sum(a, {1}, keepdims));
  CHECK(values(a) == Values{13, 14});
}

TEST_CASE("materialize keeps exactly one temporary that no rule removes") {
  const Grid a = matrix(3, 4, 1);
  const Plan plan = explain(materialize(a + 1) * a);
  CHECK(plan.kernels.size() == 2);
  REQUIRE(plan.temporaries.size() == 1);
  CHECK(plan.temporaries[0].reason == "asked for by materialize");
  CHECK(agrees(eval(materialize(a + 1) * a),
               [&](Index i, Index j) { return (a(i, j) + 1) * a(i, j); }));
  CHECK(explain(materialize(sum(a, {1}, keepdims))).temporaries.size() == 1);
}
