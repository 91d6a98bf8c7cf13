#include <doctest/doctest.h>

#include <cstdint>

#include <weft/kernels/product/batched_gemm.hpp>

#include "checks.hpp"

using namespace product_checks;
using weft::Dims;
using weft::Strided;
using weft::detail::batched_gemm;
using weft::detail::batched_gemm_implementation;

namespace {

/// How the two leading axes of a stack of matrices are stored.
enum class Leading { both, outer_only, inner_only, neither, swapped };

template <class T>
struct Stack {
  Dims shape;
  Dims strides;
  Values<T> values;

  Stack(const Dims& extents, Leading leading, unsigned seed)
      : shape(extents), values(extents.product(), seed) {
    const Index size = shape[2] * shape[3];
    const bool outer = leading == Leading::both || leading == Leading::outer_only;
    const bool inner = leading == Leading::both || leading == Leading::inner_only;
    strides = {outer ? shape[1] * size : 0, inner ? size : 0, shape[3], 1};
    if (leading == Leading::swapped) strides = {size, shape[0] * size, shape[3], 1};
  }

  template <class U = T>
  Strided<U> strided() {
    return {values.data(), shape, strides};
  }
  template <class U = T>
  weft::GemmMatrix<U> matrix(Index outer, Index inner) {
    return {values.data() + outer * strides[0] + inner * strides[1], shape[2], shape[3], strides[2],
            strides[3]};
  }
  T& element(Index flat) {
    const Index item = flat / (shape[2] * shape[3]);
    return matrix(item / shape[1], item % shape[1])(flat / shape[3] % shape[2], flat % shape[3]);
  }
};

template <class T>
Ranges check_batch(Index outer, Index inner, Extents e, Leading of_a, Leading of_b, Leading of_c) {
  INFO(outer, "x", inner, " of ", e.rows, "x", e.depth, "x", e.columns, " ", of_a, of_b, of_c);
  Stack<T> a({outer, inner, e.rows, e.depth}, of_a, 1);
  Stack<T> b({outer, inner, e.depth, e.columns}, of_b, 2);
  Stack<T> c({outer, inner, e.rows, e.columns}, of_c, 3);
  Stack<T> expected = c;
  for (Index i = 0; i < outer; ++i) {
    for (Index j = 0; j < inner; ++j) {
      naive_gemm<T>({a.template matrix<const T>(i, j), b.template matrix<const T>(i, j),
                     expected.matrix(i, j), 2, 3});
    }
  }
  const auto multiply = [&](Stack<T>& into, weft::detail::RangeDone done) {
    batched_gemm(into.strided(), a.template strided<const T>(), b.template strided<const T>(), 2, 3,
                 done);
  };
  Stack<T> plain = c;
  multiply(plain, {});
  CHECK(differences(plain.values, expected.values) == 0);

  const Ranges ranges = ranges_adding_one(
      c.values.size(), [&](Index i) -> T& { return c.element(i); },
      [&](const auto& done) { multiply(c, done); });
  for (Index i = 0; i < expected.values.size(); ++i) expected.values[i] += 1;
  CHECK(differences(c.values, expected.values) == 0);
  return ranges;
}

}  // namespace

TEST_CASE_TEMPLATE("batched_gemm broadcasts either operand along any axis", T, float,
                   std::uint32_t) {
  using enum Leading;
  for (const Extents extents :
       {Extents{4, 5, 6}, Extents{1, 9, 6}, Extents{4, 9, 1}, Extents{4, 0, 6}, Extents{0, 5, 6}}) {
    for (const Leading a : {both, outer_only, inner_only, neither, swapped}) {
      for (const Leading b : {both, outer_only, inner_only, neither, swapped}) {
        for (const Leading c : {both, swapped}) {
          check_batch<T>(2, 3, extents, a, b, c);
          check_batch<T>(3, 1, extents, a, b, c);
          check_batch<T>(0, 3, extents, a, b, c);
          check_batch<T>(3, 0, extents, a, b, c);
        }
      }
    }
  }
}

TEST_CASE_TEMPLATE("a long stack of tiny products is right", T, float, double) {
  using enum Leading;
  for (const Extents extents : {Extents{3, 3, 3}, {3, 3, 1}, {1, 4, 2}, {4, 4, 4}, {2, 1, 3}}) {
    for (const Leading a : {both, outer_only, swapped}) {
      for (const Leading c : {both, swapped}) {
        check_batch<T>(2, 301, extents, a, both, c);
        check_batch<T>(3, 33, extents, a, inner_only, c);
      }
    }
  }
}

TEST_CASE("batched_gemm reports the same ranges on any number of threads") {
  using enum Leading;
  for (const auto& [count, extents] :
       {std::pair{700, Extents{3, 4, 5}}, {2, Extents{200, 20, 170}}, {3, Extents{70, 150, 70}}}) {
    const auto run = [count = count, extents = extents] {
      return check_batch<float>(count, 2, extents, both, both, both);
    };
    CHECK(with_threads(1, run) == with_threads(3, run));
  }
}

TEST_CASE("batched_gemm of rank 2 is gemm") {
  const auto multiply = [](const weft::Gemm<float>& p) {
    batched_gemm<float>({p.c.data, {5, 7}, {7, 1}}, {p.a.data, {5, 6}, {1, 5}},
                        {p.b.data, {6, 7}, {7, 1}}, p.alpha, p.beta, {});
  };
  CHECK(Operands<float>({5, 6, 7}, Layout::columns).errors_of(multiply, 2, 3) == 0);
}

TEST_CASE("a stack of vectors times one matrix becomes one matrix product") {
  const Strided<float> c{nullptr, {50, 1, 30}, {30, 30, 1}};
  const Strided<const float> a{nullptr, {50, 1, 20}, {20, 20, 1}};
  const Strided<const float> shared{nullptr, {50, 20, 30}, {0, 30, 1}};
  const Strided<const float> separate{nullptr, {50, 20, 30}, {600, 30, 1}};
  CHECK(batched_gemm_implementation(c, a, shared, false) == "micro-kernel");
  CHECK(batched_gemm_implementation(c, a, separate, false) == "direct loop");
}
