#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <random>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

// Fusions over three axes, where kernels and loops can disagree about the order of the elements.
namespace {

using Cube = View<float, 3>;

/// Values of this shape, with their axes in a random order in memory.
Cube scattered(const Shape<3>& shape, std::mt19937& random) {
  Shape<3> order{0, 1, 2};
  for (auto turns = random() % 12; turns > 6; --turns)
    std::next_permutation(order.begin(), order.end());
  Shape<3> stored{};
  for (std::size_t axis = 0; axis < 3; ++axis) stored[order[axis]] = shape[axis];
  return transpose(filled<3>(stored, static_cast<unsigned>(random())), order);
}

Values each(const Shape<3>& shape, const std::function<double(Index, Index, Index)>& formula) {
  Values all;
  for (Index n = 0; n < shape[0] * shape[1] * shape[2]; ++n) {
    all.push_back(formula(n / shape[2] / shape[1], n / shape[2] % shape[1], n % shape[2]));
  }
  return all;
}

constexpr std::array<Index, 6> extents{1, 1, 2, 5, 17, 33};

Index extent(std::mt19937& random) { return extents[random() % extents.size()]; }

}  // namespace

TEST_CASE("batched products are summed, accumulated and given epilogues in any layout") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Shape<3> shape{extent(random), extent(random), extent(random)};
    const Index depth = seed % 4;
    const Cube a = scattered({shape[0], shape[1], depth}, random);
    const Cube b = scattered({seed % 3 == 0 ? 1 : shape[0], depth, shape[2]}, random);
    const Cube w = scattered({1, depth, shape[2]}, random);
    const Cube c = scattered(shape, random);
    const auto a_times = [&](const Cube& x, Index n, Index i, Index j) {
      return total(depth, [&](Index k) { return a(n, i, k) * x(n % x.shape()[0], k, j); });
    };

    Values expected = each(shape, [&](Index n, Index i, Index j) {
      return c(n, i, j) + a_times(b, n, i, j) - 2 * a_times(w, n, i, j);
    });
    c += matmul(a, b) - 2 * dot(a, slice(w, 0));
    CHECK(values(c) == expected);

    expected =
        each(shape, [&](Index n, Index i, Index j) { return a_times(b, n, i, j) * c(n, i, j); });
    c *= matmul(a, b);
    CHECK(values(c) == expected);

    c = relu(matmul(a, b));
    CHECK(values(c) == each(shape, [&](Index n, Index i, Index j) {
            return std::max(a_times(b, n, i, j), 0.0);
          }));
  }
}

TEST_CASE("reductions along any two axes broadcast back into their own operand") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Shape<3> shape{extent(random), extent(random), extent(random)};
    const Cube a = scattered(shape, random);
    const Index first = seed % 3;
    const Index second = seed / 3 % 3;
    const auto sum_along = [&](Index axis, Shape<3> at) {
      double sum = 0;
      for (at[axis] = 0; at[axis] < shape[axis]; ++at[axis]) sum += a(at[0], at[1], at[2]);
      return sum;
    };
    const Values expected = each(shape, [&](Index n, Index i, Index j) {
      return a(n, i, j) + sum_along(first, {n, i, j}) * sum_along(second, {n, i, j});
    });
    a += sum(a, {first}, keepdims) * sum(a, {second}, keepdims);
    CHECK(values(a) == expected);
  }
}
