// Reductions that have kernels of their own for few terms, for short rows or for narrow values.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <random>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

TEST_CASE("columns of bytes are summed and averaged without overflow, at every width") {
  std::mt19937 random(1);
  for (const Index rows : {1, 3, 64, 65, 257, 258, 700}) {
    for (const Index columns : {1, 3, 15, 17, 43, 1031}) {
      INFO(rows, " x ", columns);
      auto x = full<std::uint8_t>({rows, columns}, 255);
      for (Index i = 0; i < x.size(); ++i) {
        if (i % columns % 2 == 1) x.data()[i] = static_cast<std::uint8_t>(random());
      }
      const Tensor<std::uint8_t, 2> turned = transpose(x);
      const Tensor<std::uint64_t, 1> sums = sum(x, 0);
      const Tensor<double, 1> means = mean(x, 0);
      Tensor<std::int64_t, 1> counts = sum(x > 100, 0);
      counts += sum(turned > 200, 1);
      Index wrong = 0;
      for (Index j = 0; j < columns; ++j) {
        const double sum = total(rows, [&](Index i) { return x(i, j); });
        const double count =
            total(rows, [&](Index i) { return (x(i, j) > 100) + (x(i, j) > 200); });
        wrong += static_cast<double>(sums(j)) != sum || static_cast<double>(counts(j)) != count ||
                 means(j) != sum / static_cast<double>(rows);
      }
      CHECK(wrong == 0);
      CHECK(array_equal(sum(turned, 1), sums));
      CHECK(array_equal(mean(turned, 1), means));
    }
  }
}

TEST_CASE("masks are counted across a stack of them") {
  const Grid x = matrix(300, 201, 1);
  const Tensor<bool, 2> low = x < 0, high = x > 1;
  CHECK(agrees(Grid(cast<float>(sum(stack(low, high, low), 0))),
               [&](Index i, Index j) { return 2 * low(i, j) + high(i, j); }));
  CHECK(agrees(Grid(cast<float>(mean(stack(x < 0, x < 1), 0))),
               [&](Index i, Index j) { return ((x(i, j) < 0) + (x(i, j) < 1)) / 2.0; }));
}

TEST_CASE("no bytes sum to zero, and their mean is NaN") {
  const auto none_set = zeros<bool>({0, 40});
  CHECK(array_equal(sum(none_set, 0), zeros<std::int64_t>({40})));
  CHECK(item(all(isnan(mean(none_set, 0)))));
}

TEST_CASE("short rows of a map are summed many at a time, wherever they and their sums lie") {
  for (const Index rows : {16, 129, 1100}) {
    for (const Index columns : {17, 32, 100, 1024, 1025}) {
      INFO(rows, " x ", columns);
      const Grid a = matrix(rows, columns, 1), b = matrix(columns, rows, 2);
      const auto squares = [&](Index i) {
        return total(columns, [&](Index j) { return (a(i, j) - b(j, i)) * (a(i, j) - b(j, i)); });
      };
      Grid both = zeros<float>({rows, 2});
      slice(both, all, 1) = sum(square(a - transpose(b)), 1);
      CHECK(agrees(both, [&](Index i, Index j) { return static_cast<double>(j) * squares(i); }));
      const Grid far = a * 0x1p100F, far_too = transpose(b) * 0x1p100F;
      const Grid lengths = norm(far - far_too, 1, keepdims);
      CHECK(agrees(
          Grid(lengths / 0x1p100F), [&](Index i, Index) { return std::sqrt(squares(i)); }, 1e-5));
    }
  }
}

TEST_CASE("a NaN anywhere in a short row is its extreme, and that of no other row") {
  for (const Index columns : {17, 32, 50}) {
    Grid x = matrix(2 * columns + 1, columns, 1);
    Vector clean = zeros<float>({x.shape(0)});
    for (Index i = 0; i < x.shape(0); ++i)
      clean(i) = *std::min_element(&x(i, 0), &x(i, 0) + columns);
    for (Index j = 0; j < columns; ++j) x(2 * j, j) = NAN;
    const Vector least = min(x, 1), greatest = max(-x, 1);
    Index wrong = 0;
    for (Index i = 0; i < x.shape(0); ++i) {
      wrong += i % 2 == 0 && i < 2 * columns ? !std::isnan(least(i)) || !std::isnan(greatest(i))
                                             : least(i) != clean(i) || greatest(i) != -clean(i);
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE_TEMPLATE("narrow columns find their first extreme, also among equals and NaN", T, float,
                   std::int8_t) {
  std::mt19937 random(1);
  for (const Index columns : {2, 3, 7, 20, 39}) {
    for (const Index rows : {300, 1500, 40001}) {
      INFO(rows, " x ", columns);
      auto x = zeros<T>({rows, columns});
      for (T& value : x)
        value = static_cast<T>(random() % 900 == 0 ? 9 + random() % 2 : random() % 5);
      slice(x, all, 0) = std::numeric_limits<T>::lowest();
      if (std::floating_point<T>)
        x(rows / 2, 1) = x(rows / 2 + 9, 1) = std::numeric_limits<T>::quiet_NaN();
      const Tensor<std::int64_t, 1> places = argmax(x, 0);
      const Tensor<T, 1> greatest = max(x, 0);
      Index wrong = 0;
      for (Index j = 0; j < columns; ++j) {
        Index best = 0;
        for (Index i = 1; i < rows && !std::isnan(x(best, j)); ++i)
          best = x(i, j) <= x(best, j) ? best : i;
        wrong += places(j) != best || (greatest(j) != x(best, j) && !std::isnan(x(best, j)));
      }
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("a few values pass over NaN for their extreme") {
  const Grid x = tile(Grid{{NAN, 1, 2}, {NAN, NAN, NAN}, {3, NAN, -INFINITY}}, {11, 1});
  const Vector least = nanmin(x, 1);
  for (Index i = 0; i < least.size(); i += 3) {
    CHECK(least(i) == 1);
    CHECK(std::isnan(least(i + 1)));
    CHECK(least(i + 2) == -INFINITY);
  }
}

TEST_CASE("many short rows have running sums of their own") {
  for (const Index columns : {1, 2, 3, 7, 8}) {
    const Grid x = matrix(1003, columns, 1);
    CHECK(agrees(Grid(cumsum(x, 1)),
                 [&](Index i, Index j) { return total(j + 1, [&](Index k) { return x(i, k); }); }));
  }
}

TEST_CASE("a few factors multiply in their order, and floats in doubles") {
  for (const Index rows : {1, 7, 45}) {
    const Grid factors =
        broadcast_to(Vector{0x1p100F, 0x1p100F, 3, 0x1p-100F, 0x1p-99F}, {rows, 5});
    const Vector counts = arange<float>(rows);
    const Grid x = concatenate(factors, expand_dims(counts, 1), 1);
    CHECK(array_equal(prod(x, 1), 6 * counts));
    const Tensor<double, 2> far = pow(cast<double>(x), 10);
    CHECK(item(all(isinf(slice(prod(far, 1), range(1, none))))));
  }
}
