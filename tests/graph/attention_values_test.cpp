// The values of attention's kernels: types, strides, extremes and threads.

#include <doctest/doctest.h>

#include <array>
#include <cstddef>

#include "graph/attention_loops.hpp"
#include "kernels/with_threads.hpp"

using namespace weft;
using namespace weft::arrays;
using namespace weft::attention_loops;

TEST_CASE_TEMPLATE("attention on 16-bit floats rounds as its formula does", Half, float16,
                   bfloat16) {
  for (const Index queries : {2, 37}) {
    const Heads x({2, 2, queries, 203, 19, 24});
    const Places at(x.n);
    const Values wanted = by_rounding_loops<Half>(x);
    for (const Dims& order : {Dims{0, 1, 2, 3}, Dims{0, 1, 3, 2}, Dims{3, 2, 1, 0}}) {
      const auto stored = [&](const Values& values) {
        return stored_as(cast<Half>(array_of(values)), order);
      };
      const Array products = matmul(stored(x.q), matrix_transpose(stored(x.k)));
      const Array scores = where(at.key <= at.query + (203 - queries), products * 3, -infinity);
      const Array y = matmul(cast<Half>(softmax(cast<float>(scores))), stored(x.v));
      CHECK(is_fused(explain(y)));
      CHECK(temporary_bytes(explain(y)) < 2 * 203 * 19 * 4);
      expect_same_halves(y, wanted);
    }
  }
}

TEST_CASE("attention reads operands of any strides") {
  for (const Index queries : {1, 40}) {
    const Heads x({3, 2, queries, 131, 19, 10});
    for (const Dims& order : {Dims{2, 0, 1, 3}, Dims{0, 1, 3, 2}, Dims{3, 2, 1, 0}})
      check_graph(x, causal, DType::float32, order);
  }
}

TEST_CASE("attention spreads NaN and infinity from hidden keys as its formula does") {
  for (const double special : {not_a_number, infinity}) {
    for (Values Heads::* const operand : {&Heads::q, &Heads::k, &Heads::v, &Heads::inflow}) {
      Heads x({2, 1, 40, 130, 3, 3});
      (x.*operand).data.back() = special;
      for (const std::size_t k : {1, 3}) check_graph(x, spellings[k], DType::float64);
    }
  }
}

TEST_CASE("attention skips a large negative only where the scores cannot outweigh it") {
  Heads x({1, 5, 20, 200, 2, 2});
  x.k.data[200] = 0x1p20;
  check_graph(x, spellings[3], DType::float64);
}

TEST_CASE("attention keeps large values in range") {
  Heads x({1, 1, 20, 100, 4, 4});
  for (double& value : x.v.data) value = (value + 2) * 0x1p126;
  expect_close(by_graph(x, causal, DType::float32)[0], by_loops(x, causal.score)[0]);
}

TEST_CASE("attention holds no scores, and gives the same bits on any number of threads") {
  for (const Sizes& sizes : {Sizes{1, 1, 600, 600, 4, 4}, Sizes{3, 2, 2, 900, 16, 16}}) {
    const Heads x(sizes);
    const auto on = [&](int threads) {
      const WithThreads team(threads);
      return eval(by_graph(x, causal, DType::float32));
    };
    const Arrays alone = on(1), together = on(3);
    const std::array<Values, 4> wanted = by_loops(x, causal.score);
    for (std::size_t k = 0; k < alone.size(); ++k) {
      expect_close(alone[k], wanted[k]);
      CHECK(values_in(alone[k]).data == values_in(together[k]).data);
    }
  }
  const Plan plan = explain(by_graph(Heads({1, 2, 300, 300, 4, 4}), causal, DType::float32));
  CHECK(has_kernel(plan, "attention_gradients"));
  // The mask, which has a byte for each score of one head, is the largest.
  for (const Plan::Temporary& temporary : plan.temporaries) CHECK(temporary.bytes <= 300 * 300);
}
