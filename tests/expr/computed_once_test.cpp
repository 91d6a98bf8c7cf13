#include <doctest/doctest.h>

#include <atomic>
#include <cmath>
#include <cstddef>
#include <utility>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

std::atomic<Index> calls;

struct Successor {
  float operator()(float value) const {
    ++calls;
    return value + 1;
  }
};

template <class X>
Index calls_of(Grid& result, const X& x) {
  calls = 0;
  result = x;
  return calls;
}

/// Each level reads the one below it twice.
template <int Levels, class X>
auto doubled(const X& x) {
  if constexpr (Levels == 0) {
    return x;
  } else {
    return doubled<Levels - 1>(maximum(x, -x) - 1);
  }
}

}  // namespace

TEST_CASE("a costly map that is broadcast is computed once for each of its own values") {
  for (const Index n : {3, 150}) {
    const Grid column = matrix(n, 1, 1);
    const Grid row = matrix(1, n + 1, 2);
    const Grid full = matrix(n, n + 1, 3);
    Grid y;
    CHECK(calls_of(y, map(Successor{}, column) * map(Successor{}, row)) == 2 * n + 1);
    CHECK(agrees(y, [&](Index i, Index j) { return (column(i, 0) + 1) * (row(0, j) + 1); }));
    CHECK(calls_of(y, map(Successor{}, full) * map(Successor{}, row)) == (n + 1) * (n + 1));
    CHECK(agrees(y, [&](Index i, Index j) { return (full(i, j) + 1) * (row(0, j) + 1); }));

    calls = 0;
    slice(y) = map(Successor{}, row);
    CHECK(calls == n + 1);
    CHECK(agrees(y, [&](Index, Index j) { return row(0, j) + 1; }));
  }
}

TEST_CASE("a plan lists a hoisted map in its own loop alone") {
  const Grid column = matrix(20, 1, 1);
  const Grid full = matrix(20, 30, 2);
  const Plan hoisted = explain(exp(column) * full);
  CHECK(mentions(hoisted, "map [exp] into float32 (20, 1)"));
  CHECK(mentions(hoisted, "map [multiply] into float32 (20, 30)"));
  CHECK(mentions(explain(exp(full) * full), "map [exp, multiply] into"));
}

TEST_CASE("a costly map that appears twice is computed once, a block at a time") {
  const Grid a = matrix(300, 200, 1);
  const Grid b = matrix(300, 200, 2);
  const auto e = map(Successor{}, a);
  Grid y;
  CHECK(calls_of(y, e * (e + 2)) == a.size());
  CHECK(agrees(y, [&](Index i, Index j) { return (a(i, j) + 1) * (a(i, j) + 3); }));
  CHECK(explain(e * (e + 2)).kernels.size() == 1);
  CHECK(explain(e * (e + 2)).temporaries.empty());

  CHECK(calls_of(y, e * (map(Successor{}, b) + 2)) == 2 * a.size());
  CHECK(agrees(y, [&](Index i, Index j) { return (a(i, j) + 1) * (b(i, j) + 3); }));

  // Two rows do not repay computing all of it.
  CHECK(calls_of(y, slice(e, range(0, 1)) - slice(e, range(1, 2))) == 2 * 200);
  CHECK(agrees(y, [&](Index, Index j) { return a(0, j) - a(1, j); }));
}

TEST_CASE("an expression that is used twice at each of many levels grows with the levels") {
  const Grid a = tabulate(90, 100, [](Index i, Index j) { return static_cast<double>(i - j); });
  const auto x = doubled<10>(map(Successor{}, a));
  static_assert(sizeof(x) < 2048);
  Grid y;
  CHECK(calls_of(y, x) == a.size());
  CHECK(agrees(y, [&](Index i, Index j) {
    float value = a(i, j) + 1;
    for (int level = 0; level < 10; ++level) value = std::abs(value) - 1;
    return value;
  }));
}

TEST_CASE("an expression keeps a large operand that was named and has gone") {
  const Grid a = matrix(4, 5, 1);
  const auto build = [&] {
    const auto large = (a + 1) * (a + 2) * (a + 3) * (a + 4);
    return slice(large, range(1, none)) - slice(large, range(none, -1));
  };
  const auto large = [&](Index i, Index j) {
    return (a(i, j) + 1) * (a(i, j) + 2) * (a(i, j) + 3) * (a(i, j) + 4);
  };
  CHECK(agrees(eval(build()), [&](Index i, Index j) { return large(i + 1, j) - large(i, j); }));
}

TEST_CASE("a repeated expression is not kept where that would take far more than it saves") {
  const Vector x = filled<1>({1000}, 1);
  const auto apart = exp(slice(x, all, newaxis) - x);
  const auto pairs = sum(apart, 0) / sum(apart * x, 0);
  for (const Plan::Temporary& temporary : explain(pairs).temporaries)
    CHECK(temporary.bytes <= 4000);

  const auto k = filled<2, int>({50, 40}, 2);
  const auto hash = ((k * 3 + 1) * k + 7) * k * 11 + 2;
  const auto row = slice(hash * hash, range(4, 5));
  CHECK(explain(row).kernels.size() == 1);
  const auto expected = [&](Index i, Index j) {
    const double value = ((k(i, j) * 3 + 1) * k(i, j) + 7) * k(i, j) * 11 + 2;
    return value * value;
  };
  CHECK(agrees(eval(cast<float>(row)), [&](Index, Index j) { return expected(4, j); }));
  CHECK(agrees(eval(cast<float>(hash * hash)), expected));
}

TEST_CASE("one loop reads any number of tensors") {
  constexpr std::size_t count = 140;
  const Grid a = matrix(7, 40 + count, 1);
  const auto part = [&](Index first) { return transpose(slice(a, all, range(first, first + 40))); };
  const Grid y = [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    return Grid(map([](auto... each) { return (each + ...); }, part(Is)...));
  }(std::make_index_sequence<count>{});
  CHECK(agrees(
      y, [&](Index i, Index j) { return total(count, [&](Index k) { return a(j, i + k); }); }));
}

TEST_CASE("the roots of a row are taken once, not for each row that they divide") {
  const Grid a = matrix(40, 30, 1), row = abs(matrix(1, 30, 2)) + 1;
  CHECK(explain(a / sqrt(row)).kernels.size() == 2);
  CHECK(explain(a / sqrt(a)).kernels.size() == 1);
  CHECK(agrees(Grid(a / sqrt(row)),
               [&](Index i, Index j) { return a(i, j) / std::sqrt(row(0, j)); }));
}

TEST_CASE("the remainders of a column of integers are taken once") {
  const auto column = reshape(arange(-20, 20), {40, 1});
  const auto row = arange(30);
  CHECK(explain(column % 7 * row).kernels.size() == 2);
  CHECK(agrees(Grid(cast<float>(column % 7 * row)),
               [](Index i, Index j) { return (i + 1) % 7 * j; }));
}

TEST_CASE("a cheap map times its own transpose is computed once") {
  const Grid a = matrix(40, 30, 1), row = matrix(1, 30, 2);
  const Grid centred = tabulate(40, 30, [&](Index i, Index j) { return a(i, j) - row(0, j); });
  const auto d = a - row;
  const Grid inner = product(transpose(centred), centred);
  const Grid outer = product(centred, transpose(centred));
  CHECK(agrees(Grid(dot(transpose(d), d)), [&](Index i, Index j) { return inner(i, j); }));
  CHECK(agrees(Grid(matmul(d, transpose(d))), [&](Index i, Index j) { return outer(i, j); }));
  CHECK(explain(dot(transpose(d), d) / 39).temporaries.size() == 1);

  // The same types, over other tensors.
  const Grid mixed = product(transpose(centred), Grid(a - a));
  CHECK(agrees(Grid(dot(transpose(d), a - a)), [&](Index i, Index j) { return mixed(i, j); }));
  CHECK(explain(dot(transpose(d), a - a)).temporaries.size() == 2);
}
