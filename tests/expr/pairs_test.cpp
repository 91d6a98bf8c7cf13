// Reductions over all pairs of two sets of items, such as the distances between points.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

/// Points, centres and coordinates. The larger ones are cut into tiles and tasks within a row.
constexpr std::array<Shape<3>, 13> sizes{{{2, 2, 2},
                                          {37, 5, 3},
                                          {3, 5000, 4},
                                          {4100, 7, 3},
                                          {300, 701, 2},
                                          {50, 19, 6},
                                          {50, 19, 7},
                                          {90, 10, 40},
                                          {5, 530, 9},
                                          {531, 4, 65},
                                          {33, 130, 24},
                                          {6, 35, 300},
                                          {4, 33, 1025}}};

double squared_distance(const GridView& p, Index i, const GridView& c, Index j) {
  return total(p.shape(1), [&](Index k) { return (p(i, k) - c(j, k)) * (p(i, k) - c(j, k)); });
}

}  // namespace

TEST_CASE("every pair gets its own distance, wherever the points and the results lie") {
  for (const auto& [points, centres, terms] : sizes) {
    INFO(points, " ", centres, " ", terms);
    const Grid rows = matrix(points, terms, 1), columns = matrix(terms, points, 2);
    const Grid c = matrix(centres, terms, 3);
    for (const GridView& p : {GridView(rows), GridView(transpose(columns)), GridView(flip(rows))}) {
      const auto distances = sum(square(expand_dims(p, 1) - c), 2);
      const auto expected = [&](Index i, Index j) { return squared_distance(p, i, c, j); };
      Grid y = distances;
      CHECK(agrees(y, expected));
      y += distances;
      CHECK(agrees(y, [&](Index i, Index j) { return 2 * expected(i, j); }));

      Grid wider = zeros<float>({points, centres + 1});
      slice(wider, all, range(1, none)) = distances;
      CHECK(agrees(wider, [&](Index i, Index j) { return j == 0 ? 0 : expected(i, j - 1); }));

      const Tensor<std::int64_t, 1> nearest = argmin(distances, 1);
      Index wrong = 0;
      for (Index i = 0; i < points; ++i)
        wrong += nearest(i) != std::min_element(&y(i, 0), &y(i, 0) + centres) - &y(i, 0);
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("the norms of pairs stay in range, and are zero for equal points") {
  for (const auto& [points, centres, terms] : sizes) {
    INFO(points, " ", centres, " ", terms);
    const Grid p = matrix(points, terms, 1), c = matrix(centres, terms, 1);
    for (const float scale : {1.F, 0x1p100F, 0x1p-100F}) {
      const Grid far_p = p * scale, far_c = c * scale;
      const Grid y = norm(expand_dims(far_p, 1) - far_c, 2);
      CHECK(agrees(
          Grid(y / scale),
          [&](Index i, Index j) { return std::sqrt(squared_distance(p, i, c, j)); }, 1e-5));
    }
  }
}

TEST_CASE("pairs of bytes are matched and ranked within each of several sets") {
  for (const auto& [points, centres, terms] : sizes) {
    INFO(points, " ", centres, " ", terms);
    const auto p = filled<4, std::int8_t>({3, points, 1, terms}, 1);
    const auto c = filled<4, std::int8_t>({3, 1, centres, terms}, 2);
    const Tensor<bool, 3> below = all(p <= c, 3);
    const Tensor<std::int64_t, 3> widest = argmax(p - c, 3);
    Index wrong = 0;
    for (Index pair = 0; pair < below.size(); ++pair) {
      const Index set = pair / centres / points, i = pair / centres % points, j = pair % centres;
      const auto gap = [&](Index k) { return p(set, i, 0, k) - c(set, 0, j, k); };
      Index best = 0;
      for (Index k = 1; k < p.shape(3); ++k) best = gap(k) > gap(best) ? k : best;
      wrong += widest(set, i, j) != best || below(set, i, j) != (gap(best) <= 0);
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("pairs of other types are averaged with weights, within each of several sets") {
  for (const auto& [points, centres, terms] : sizes) {
    INFO(points, " ", centres, " ", terms);
    const auto p = filled<4, std::int8_t>({2, points, 1, terms}, 1);
    const auto c = filled<4, float>({2, 1, centres, terms}, 2);
    const auto weights = filled<1, double>({terms}, 3);
    const Tensor<double, 3> y = mean(abs(p - c) * weights, 3);
    Index wrong = 0;
    for (Index pair = 0; pair < y.size(); ++pair) {
      const Index set = pair / centres / points, i = pair / centres % points, j = pair % centres;
      const double sum = total(terms, [&](Index k) {
        return std::abs(static_cast<float>(p(set, i, 0, k)) - c(set, 0, j, k)) * weights(k);
      });
      wrong += !(std::abs(y(set, i, j) - sum / static_cast<double>(terms)) < 1e-9);
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("equal points are at equal distances, whichever lanes they fall into") {
  const Grid p = sin(matrix(70, 20, 1)), c = broadcast_to(cos(matrix(1, 20, 2)), {203, 20});
  const Grid y = sum(square(expand_dims(p, 1) - c), 2), z = sum(square(expand_dims(c, 1) - p), 2);
  CHECK(array_equal(y, broadcast_to(slice(y, all, range(0, 1)), y.shape())));
  CHECK(array_equal(y, transpose(z)));
}

TEST_CASE("a lambda sees each term of each pair once") {
  std::atomic<Index> calls = 0;
  const auto counted = [seen = &calls](float a, float b) { return ++*seen, a - b; };
  const Grid p = matrix(9, 10, 1), c = matrix(37, 10, 2);
  const Grid y = sum(map(counted, expand_dims(p, 1), c), 2);
  CHECK(calls == y.size() * 10);
}

TEST_CASE("explain says along which of a pair the vectors run") {
  const Grid many = matrix(1000, 20, 1), few = matrix(5, 20, 2);
  CHECK(mentions(explain(sum(expand_dims(many, 1) * few, 2)), "in vectors along axis 0"));
  CHECK(mentions(explain(sum(expand_dims(few, 1) * many, 2)), "in vectors along axis 1"));
  const Grid p = matrix(1000, 3, 1), c = matrix(16, 3, 2);
  CHECK(mentions(explain(sum(square(expand_dims(p, 1) - c), 2)), "in vectors along axis 1"));
}
