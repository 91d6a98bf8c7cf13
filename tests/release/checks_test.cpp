#include <doctest/doctest.h>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

TEST_CASE("these tests are built with NDEBUG") {
#ifndef NDEBUG
  FAIL("NDEBUG is not defined");
#endif
}

TEST_CASE("mismatched shapes throw, naming the operation and both shapes") {
  const Grid a = matrix(2, 3, 1);
  const Grid b = matrix(4, 2, 2);
  const Grid before = matrix(2, 3, 3);
  Grid c = before;
  CHECK_THROWS_WITH_AS(c = a + b, "add: shapes (2, 3) and (4, 2) do not broadcast together", Error);
  CHECK_THROWS_WITH_AS(c += b, "+=: shape (4, 2) does not broadcast to (2, 3)", Error);
  CHECK_THROWS_WITH_AS(slice(c) = b, "assignment: shape (4, 2) does not broadcast to (2, 3)",
                       Error);
  CHECK_THROWS_WITH_AS(dot(a, b), doctest::Contains("dot: shapes (2, 3) and (4, 2)"), Error);
  CHECK_THROWS_WITH_AS(reshape(a, {4, 2}), "reshape: cannot reshape (2, 3) into (4, 2)", Error);
  CHECK(c.shape() == before.shape());
  CHECK(values(c) == values(before));
}

TEST_CASE("a fault in the second statement of a run stops the first from writing") {
  const Grid a = matrix(2, 3, 1);
  const Grid b = matrix(4, 2, 2);
  const Grid before = matrix(2, 3, 3);
  Grid c = before;
  Grid d = before;

  SUBCASE("a wrong shape") {
    CHECK_THROWS_WITH_AS(run(defer(c) = a, defer(d) += b),
                         "+=: shape (4, 2) does not broadcast to (2, 3)", Error);
  }
  SUBCASE("a destination whose shape changed after it was deferred") {
    const auto second = (defer(d) += a);
    d = b;
    CHECK_THROWS_WITH_AS(run(defer(c) = a, second), doctest::Contains("resized"), Error);
  }
  SUBCASE("the same when it was empty, and so had no storage to lose") {
    Grid empty;
    const auto second = (defer(empty) += 1);
    empty = b;
    CHECK_THROWS_WITH_AS(run(defer(c) = a, second), doctest::Contains("(0, 0) to (4, 2)"), Error);
  }
  SUBCASE("a destination that overlaps itself") {
    CHECK_THROWS_WITH_AS(run(defer(c) = a, defer(view(d.data(), {2, 3}, {1, 1})) = a),
                         doctest::Contains("overlaps itself"), Error);
  }
  CHECK(values(c) == values(before));
}
