#include <doctest/doctest.h>

#include <algorithm>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

TEST_CASE_TEMPLATE("a light map updates each element once where its last batches overlap", T, float,
                   double) {
  for (const Index rows : {1, 3, 70}) {
    for (const Index columns : {1, 2, 3, 5, 7, 9, 17, 23, 33, 47, 65, 301}) {
      INFO(rows, " x ", columns);
      const auto old = filled<2, T>({rows, columns + 1}, 1);
      const auto row = filled<1, T>({columns}, 2);
      const auto column = filled<2, T>({rows, 1}, 3);
      for (const Index step : {1, -1}) {
        auto y = old;
        // The slice starts off a cache line.
        slice(y, all, range(1, none)) += slice(row, range(none, none, step)) * column;
        CHECK(agrees(eval(cast<float>(y)), [&](Index i, Index j) {
          return old(i, j) + (j == 0 ? 0 : row(step > 0 ? j - 1 : columns - j) * column(i, 0));
        }));
      }
    }
  }
}

TEST_CASE("a light map of floats may pass through doubles") {
  for (const Index n : {3, 21, 40}) {
    const auto a = filled<2>({2, n}, 1);
    const auto limit = filled<2, double>({2, 1}, 2);
    const Grid y = where(limit > 0, a, flip(a));
    CHECK(agrees(
        y, [&](Index i, Index j) { return limit(i, 0) > 0 ? a(i, j) : a(1 - i, n - 1 - j); }));
  }
}

TEST_CASE("short rows reduce alike whether or not they are planned, dense or added to") {
  for (const Index columns : {1, 3, 10, 17, 37, 64, 65, 128, 256}) {
    INFO(columns);
    const Index rows = 2100;
    const Grid a = matrix(rows, columns, 1);
    const auto row_sum = [&](Index i, Index) {
      return total(columns, [&](Index j) { return a(i, j); });
    };
    const auto row_max = [&](Index i, Index) {
      return *std::max_element(&a(i, 0), &a(i, 0) + columns);
    };
    Grid y = sum(a, 1, keepdims);
    CHECK(agrees(y, row_sum));
    run(defer(y) += sum(a, 1, keepdims));
    CHECK(agrees(y, [&](Index i, Index j) { return 2 * row_sum(i, j); }));
    run(defer(y) = max(a, 1, keepdims));
    CHECK(agrees(y, row_max));
    run(defer(y) = mean(a, 1, keepdims));
    CHECK(agrees(
        y, [&](Index i, Index j) { return row_sum(i, j) / static_cast<double>(columns); }, 1e-6));

    Grid both = zeros<float>({rows, 2});
    run(defer(slice(both, all, 1)) = sum(a, 1));
    CHECK(agrees(both, [&](Index i, Index j) { return j * row_sum(i, j); }));
    run(defer(y) = sum(slice(a, all, range(0, (columns + 1) / 2)), 1, keepdims));
    CHECK(agrees(y, [&](Index i, Index) {
      return total((columns + 1) / 2, [&](Index j) { return a(i, j); });
    }));
  }
}

TEST_CASE("the sum of a short map leaves out what its padding would give") {
  for (Index n = 1; n <= 140; ++n) {
    const Vector a = filled<1>({n}, 1);
    const double expected = total(n, [&](Index i) { return a(i) + 1; });
    CHECK(item(sum(a + 1)) == expected);
    CHECK(item(mean(a + 1)) == doctest::Approx(expected / static_cast<double>(n)));
  }
}

TEST_CASE("a row that is broadcast down many others meets each, and their columns fold") {
  for (const Index columns : {2, 3, 15, 33, 100, 127}) {
    INFO(columns);
    const Index rows = 333;
    const Grid a = matrix(rows, columns, 1);
    const Vector row = filled<1>({columns}, 2);
    Grid y = a;
    y -= row * flip(row);
    CHECK(agrees(y, [&](Index i, Index j) { return a(i, j) - row(j) * row(columns - 1 - j); }));
    CHECK(agrees(eval(sum(a + row, 0, keepdims)), [&](Index, Index j) {
      return total(rows, [&](Index i) { return a(i, j) + row(j); });
    }));
    CHECK(agrees(eval(min(a, 0, keepdims)), [&](Index, Index j) {
      const auto column = slice(a, all, j);
      return *std::min_element(column.begin(), column.end());
    }));
  }
}
