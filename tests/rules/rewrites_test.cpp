#include <doctest/doctest.h>

#include <cmath>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

auto spelled(const Grid& x, const Grid& shifted_by, int max_axis, int sum_axis) {
  const auto e = exp(x - max(shifted_by, {max_axis}, keepdims));
  return e / sum(e, {sum_axis}, keepdims);
}

/// What `spelled` means, for square matrices.
Formula plain_spelled(const Grid& x, const Grid& shifted_by, int max_axis, int sum_axis) {
  return [=](Index i, Index j) {
    const Index n = x.shape()[0];
    const auto e = [&](Index row, Index column) {
      double top = -infinite;
      for (Index k = 0; k < n; ++k) {
        top = std::fmax(top, max_axis == 0 ? shifted_by(k, column) : shifted_by(row, k));
      }
      return std::exp(x(row, column) - top);
    };
    return e(i, j) / total(n, [&](Index k) { return sum_axis == 0 ? e(k, j) : e(i, k); });
  };
}

}  // namespace

TEST_CASE("identity_cast: a cast to the same type leaves only a copy") {
  const Grid a = matrix(3, 4, 1);
  const auto x = cast<float>(cast<float>(a));
  static_assert(matches<rules::identity_cast, decltype(x)>);
  static_assert(!matches<rules::identity_cast, decltype(cast<float>(cast<int>(a)))>);
  const Plan plan = explain(x);
  CHECK(fired(plan, "identity_cast"));
  REQUIRE(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].name == "copy");
  CHECK(values(eval(x)) == values(a));
  CHECK(values(eval(rules::none, x)) == values(a));
}

TEST_CASE("double_negation: a = -(-a) runs nothing") {
  Grid a{{1, -2}};
  static_assert(matches<rules::double_negation, decltype(-(-a))>);
  static_assert(!matches<rules::double_negation, decltype(-abs(-a))>);
  const auto statement = (defer(a) = -(-a));
  CHECK(fired(explain(statement), "double_negation"));
  CHECK(explain(statement).kernels.empty());
  run(statement);
  CHECK(values(a) == Values{1, -2});
  run(rules::none, statement);
  CHECK(values(a) == Values{1, -2});
}

TEST_CASE("double_transpose: two permutations compose in the right order") {
  const auto a = filled<3>({2, 3, 4}, 1);
  const auto x = transpose(transpose(-a, {1, 0, 2}), {0, 2, 1});
  static_assert(matches<rules::double_transpose, decltype(x)>);
  static_assert(!matches<rules::double_transpose, decltype(transpose(-a))>);
  const Plan plan = explain(x);
  CHECK(fired(plan, "double_transpose"));
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.temporaries.empty());

  Values expected;
  for (Index i = 0; i < 24; ++i) expected.push_back(-a(i % 2, i / 8, i / 2 % 4));
  CHECK(values(eval(x)) == expected);
  CHECK(values(eval(rules::none, x)) == expected);
}

TEST_CASE("spelled_softmax: the formula becomes one softmax along either axis") {
  Grid x = matrix(7, 7, 1);
  static_assert(matches<rules::spelled_softmax, decltype(spelled(x, x, 1, 1))>);
  static_assert(!matches<rules::spelled_softmax, decltype(exp(x) / sum(exp(x), {1}, keepdims))>);
  SUBCASE("of finite values") {}
  SUBCASE("with infinities and NaN") {
    for (Index j = 0; j < 7; ++j) x(0, j) = -infinite;
    x(1, 1) = -infinite;
    x(2, 2) = infinite;
    x(3, 3) = not_a_number;
  }
  for (const int axis : {0, 1}) {
    const auto formula = spelled(x, x, axis, axis - 2);
    const Plan plan = explain(formula);
    CHECK(fired(plan, "spelled_softmax"));
    CHECK(plan.kernels.size() == 1);
    CHECK(plan.temporaries.empty());
    CHECK(agrees(eval(formula), plain_spelled(x, x, axis, axis), 1e-6));
    CHECK(agrees(eval(rules::none, formula), plain_spelled(x, x, axis, axis), 1e-6));
  }
}

TEST_CASE("spelled_softmax: the guard declines other axes and other operands") {
  const Grid x = matrix(4, 4, 1);
  const Grid other = matrix(4, 4, 2);
  CHECK(!fired(explain(spelled(x, x, 0, 1)), "spelled_softmax"));
  CHECK(agrees(eval(spelled(x, x, 0, 1)), plain_spelled(x, x, 0, 1), 1e-6));
  CHECK(!fired(explain(spelled(x, other, 1, 1)), "spelled_softmax"));
  CHECK(agrees(eval(spelled(x, other, 1, 1)), plain_spelled(x, other, 1, 1), 1e-6));
}

TEST_CASE("a user's rule checks its literals and repeated placeholders at run time") {
  static constexpr auto p = placeholder<0, 2, float>;
  static constexpr auto twice_less_once =
      rule("twice_less_once", 2 * p - p, [](const auto& match) { return match[p]; });
  static constexpr auto mine = rules::standard.with(twice_less_once);
  const Grid a{{1, 2}};
  const Grid b{{5, 7}};
  static_assert(matches<twice_less_once, decltype(2 * a - a)>);
  static_assert(!matches<twice_less_once, decltype(2 * slice(a, 0) - slice(a, 0))>);

  CHECK(fired(explain(mine, 2 * a - a), "twice_less_once"));
  CHECK(values(eval(mine, 2 * a - a)) == Values{1, 2});
  CHECK(values(eval(mine, 3 * a - a)) == Values{2, 4});
  CHECK(values(eval(mine, 2 * a - b)) == Values{-3, -3});
}

TEST_CASE("a rule whose builder changes the shape is reported by name") {
  static constexpr auto p = placeholder<0>;
  static constexpr auto wrong =
      rule("wrong", -p, [](const auto& match) { return transpose(match[p]); });
  const Grid a{{1, 2}};
  CHECK_THROWS_WITH_AS(eval(rules::none.with(wrong), -a),
                       "rule wrong: it turned shape (1, 2) into (2, 1)", Error);
}
