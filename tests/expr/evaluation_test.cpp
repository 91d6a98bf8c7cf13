#include <doctest/doctest.h>

#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "expr/checks.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace expr_checks;
using support::allocations_of;

TEST_CASE("a fused map into an existing tensor allocates nothing") {
  for (const Index n : {4, 300}) {
    Grid a = matrix(n, n, 1);
    Grid b = matrix(n, n, 2);
    Grid row = matrix(1, n, 3);
    Grid y = matrix(n, n, 4);
    for (const View<float, 2>& operand : {view(b), view(row), transpose(b), flip(b), view(y)}) {
      const Grid before = operand;
      CHECK(allocations_of([&] { y = a * operand + 0.5; }).count == 0);
      CHECK(agrees(
          y, [&](Index i, Index j) { return a(i, j) * before(i % before.shape()[0], j) + 0.5; }));
    }
    CHECK(allocations_of([&] { a = a * 2; }).count == 0);
  }
}

TEST_CASE("adding a product with a transposed operand allocates nothing") {
  for (const Index n : {8, 60, 200}) {
    const Grid a = matrix(n, n + 1, 1);
    const Grid b = matrix(n + 2, n + 1, 2);
    Grid c = matrix(n, n + 2, 3);
    CAPTURE(n);
    CHECK(allocations_of([&] { c += dot(a, transpose(b)); }).count == 0);
  }
}

TEST_CASE("explain lists the temporaries that are really allocated") {
  Grid a = matrix(200, 200, 1);
  const Grid b = matrix(200, 200, 2);
  const auto check = [](const auto& rule_set, const auto& statement, std::size_t count) {
    const Plan plan = explain(rule_set, statement);
    std::size_t bytes = 0;
    for (const Plan::Temporary& temporary : plan.temporaries)
      bytes += detail::padded_size(temporary.bytes);
    const support::Allocations counted = allocations_of([&] { run(rule_set, statement); });
    CHECK(plan.temporaries.size() == count);
    CHECK(counted.count == count);
    CHECK(counted.bytes == bytes);
  };
  check(rules::standard, defer(a) = a * transpose(b) + 0.5, 0);
  check(rules::standard, defer(a) = b * transpose(a) + 0.5, 1);
  check(rules::none, defer(a) = (b + b) + (b + b), 2);
  CHECK(mentions(explain(defer(a) = b * transpose(a) + 0.5), "overlaps an operand"));
}

#ifdef _OPENMP

namespace {

class Threads {
 public:
  explicit Threads(int count) { omp_set_num_threads(count); }
  ~Threads() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

}  // namespace

TEST_CASE("results are the same to the bit on one, two and three threads") {
  Random random(1);
  const Grid a = normal<float>(random, {611, 203});
  const Grid w = normal<float>(random, {203, 5});
  REQUIRE(!mentions(explain(relu(dot(a, w))), "OpenBLAS"));
  // Their sums overflow on the way, so each mean is computed again.
  Grid far = ones<float>({1000, 190});
  slice(far, all, range(0, 2)) = 3e38F;
  slice(far, all, range(150, 152)) = -3e38F;
  const Grid columns = ones<float>({190, 37});
  const auto results = [&](int count) {
    const Threads threads(count);
    return std::vector<Grid>{sum(square(expand_dims(a, 2) - w), 1),
                             mean(expand_dims(far, 1) * transpose(columns), 2),
                             tanh(a * a + 0.5),
                             sum(a, {0, 1}, keepdims),
                             sum(a, {0}, keepdims),
                             a / sum(a, {1}, keepdims),
                             softmax(a, 0),
                             relu(dot(a, w))};
  };
  const std::vector<Grid> alone = results(1);
  for (const int count : {2, 3}) {
    const std::vector<Grid> shared = results(count);
    for (std::size_t k = 0; k < alone.size(); ++k) {
      CAPTURE(k);
      CHECK(std::memcmp(alone[k].data(), shared[k].data(), sizeof(float) * alone[k].size()) == 0);
    }
  }
}

TEST_CASE("an exception from a lambda in a parallel loop reaches the caller") {
  const Threads threads(3);
  Grid a = zeros<float>({600, 600});
  a(599, 599) = 1;
  const auto refusing = map(
      [](float value) {
        if (value == 1) throw std::domain_error("refused");
        return value + 2;
      },
      a);
  Grid y{{7}};
  CHECK_THROWS_WITH_AS(y = refusing, "refused", std::domain_error);
  CHECK_THROWS_WITH_AS(y = sum(refusing, {1}, keepdims), "refused", std::domain_error);
  CHECK(values(y) == Values{7});

  a(599, 599) = 0;
  y = refusing;
  CHECK(values(y) == Values(600 * 600, 2));
}

#endif
