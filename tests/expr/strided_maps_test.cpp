#include <doctest/doctest.h>

#include <algorithm>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

TEST_CASE("a small map reads operands of any steps, and writes nothing beside its destination") {
  for (const Index rows : {1, 2, 5, 19}) {
    for (const Index columns : {1, 3, 4, 8, 15, 16, 17, 32, 49, 100, 300}) {
      INFO(rows, " x ", columns);
      const Grid wide = matrix(rows, 3 * columns, 1);
      const Grid turned = matrix(columns, rows, 2);
      const Grid column = matrix(rows, 1, 3);
      const auto spaced = [&](Index step) {
        return slice(slice(wide, all, range(none, none, step)), all, range(0, columns));
      };
      const auto at = [&](Index step, Index i, Index j) {
        return wide(i, step > 0 ? j * step : 3 * columns - 1 + j * step);
      };
      const auto is_framed = [&](const Grid& y, const Formula& inside) {
        return agrees(y, [&](Index i, Index j) { return j < columns ? inside(i, j) : 9.0; });
      };
      for (const Index step : {1, -1, 3, -2}) {
        Grid y = full({rows, columns + 2}, 9.0F);
        const auto left = slice(y, all, range(0, columns));
        left = spaced(step) * column;
        CHECK(is_framed(y, [&](Index i, Index j) { return at(step, i, j) * column(i, 0); }));
        left += maximum(spaced(step), transpose(turned));
        CHECK(is_framed(y, [&](Index i, Index j) {
          return at(step, i, j) * column(i, 0) + std::max(at(step, i, j), turned(j, i));
        }));
      }
    }
  }
}

TEST_CASE("a map reads interleaved values at any offsets, of one item or of neighbours") {
  for (const Index step : {2, 3, 4, 5}) {
    for (const Index n : {5, 100, 1500}) {
      const Grid x = matrix(2, n * step + 5, 1);
      const auto from = [&](Index first) {
        return slice(x, all, range(first, first + n * step, step));
      };
      for (Index offsets = 0; offsets < 216; offsets += n > 100 ? 13 : 1) {
        const Index a = offsets % 6, b = offsets / 6 % 6, c = offsets / 36;
        INFO(n, " values ", step, " apart, from ", a, ", ", b, " and ", c);
        const Grid y = from(a) + 2 * from(b) - 8 * from(c);
        REQUIRE(agrees(y, [&](Index i, Index j) {
          return x(i, j * step + a) + 2 * x(i, j * step + b) - 8 * x(i, j * step + c);
        }));
      }
    }
  }
}

TEST_CASE("a small strided map mixes element types") {
  for (const Index n : {1, 3, 8, 9, 16, 21, 40}) {
    const auto a = filled<2>({2, n}, 1);
    const auto b = filled<2, double>({2, n}, 2);
    const auto k = filled<2, int>({n, 2}, 3);
    const Grid y = cast<float>(where(transpose(k) > 0, a + flip(b), flip(a)));
    CHECK(agrees(y, [&](Index i, Index j) {
      return k(j, i) > 0 ? a(i, j) + b(1 - i, n - 1 - j) : a(1 - i, n - 1 - j);
    }));
  }
}

TEST_CASE("a scalar function in a small strided map sees each element once, and no padding") {
  for (const Index n : {1, 3, 16, 21}) {
    const auto a = ones<float>({n, 3});
    float seen = 0;
    const auto count = [&seen](float x) { return seen += x; };
    const Grid y = map(count, transpose(a) + 1);
    CHECK(seen == static_cast<float>(6 * n));
  }
}

TEST_CASE("a transposed operand is right where it is read in tiles, and past the caches") {
  // Rows of 1 KiB compete for cache sets; the last shape is streamed, and fetched ahead.
  for (const auto [rows, columns] :
       {Shape<2>{150, 256}, Shape<2>{131, 333}, Shape<2>{2051, 2049}}) {
    INFO(rows, " x ", columns);
    const Grid numbered = reshape(arange<float>(rows * columns), {columns, rows});
    const Grid row = matrix(1, columns, 1);
    Grid y = transpose(numbered);
    CHECK(agrees(y, [&](Index i, Index j) { return j * rows + i; }));
    const Grid z = y + row + transpose(numbered);
    CHECK(agrees(z, [&](Index i, Index j) { return row(0, j) + 2.0 * (j * rows + i); }));
  }
}

TEST_CASE("the extremes of three values are NaN wherever a NaN stands") {
  const Grid a{{1, 3, 2},
               {not_a_number, 1, 2},
               {1, not_a_number, 2},
               {1, 2, not_a_number},
               {5, 4, -infinite}};
  const Grid largest = max(a, 1, keepdims);
  const Grid smallest = min(a, 1, keepdims);
  CHECK(agrees(largest, [](Index i, Index) { return i == 0 ? 3 : (i == 4 ? 5 : not_a_number); }));
  CHECK(agrees(smallest,
               [](Index i, Index) { return i == 0 ? 1 : (i == 4 ? -infinite : not_a_number); }));
}

TEST_CASE("long sums and wide column sums count every value") {
  for (const Index columns : {513, 1024, 2500}) {
    const Grid a = matrix(131, columns, 1);
    const Grid b = matrix(131, columns, 2);
    const auto column_sum = [&](Index j) { return total(131, [&](Index i) { return a(i, j); }); };
    CHECK(agrees(eval(sum(a, 0, keepdims)), [&](Index, Index j) { return column_sum(j); }));
    CHECK(item(sum(a)) == total(columns, column_sum));
    CHECK(item(sum(a * b)) == total(a.size(), [&](Index i) { return a.data()[i] * b.data()[i]; }));
  }
}

TEST_CASE("long rows that start off a cache line are written once, and nothing beside them") {
  // Rows that start alike or each elsewhere; the last two shapes are streamed.
  for (const auto [rows, columns] :
       {Shape<2>{11, 1024}, Shape<2>{3, 2501}, Shape<2>{4109, 1024}, Shape<2>{4099, 1031}}) {
    INFO(rows, " x ", columns);
    const Grid a = matrix(rows, columns, 1);
    const Range inner = range(1, -1);
    Grid y = full({rows, columns}, 9.F);
    slice(y, all, inner) = slice(a, all, range(2, none)) + slice(a, all, inner);
    slice(y, all, inner) += 1;
    const Index last = columns - 1;
    CHECK(
        agrees(y, [&](Index i, Index j) { return j % last == 0 ? 9 : a(i, j + 1) + a(i, j) + 1; }));
  }
}
