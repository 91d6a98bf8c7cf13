// Built without -march. CTest runs it under each cap, and on emulated processors that would stop at
// an instruction of a higher set. All values are small integers, so every set gives them exactly.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "portable/layer.hpp"

using namespace weft;

namespace {

template <std::size_t N>
Tensor<float, N> small_integers(const Index (&shape)[N]) {
  Tensor<float, N> x = zeros<float>(std::to_array(shape));
  for (Index i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(i * i % 7 - 2 * (i % 3));
  return x;
}

template <class Formula>
Index count_wrong(const Tensor<float, 2>& got, Formula formula) {
  Index wrong = 0;
  for (Index i = 0; i < got.shape(0); ++i) {
    for (Index j = 0; j < got.shape(1); ++j) wrong += got(i, j) == formula(i, j) ? 0 : 1;
  }
  return wrong;
}

constexpr Index rows = 45, depth = 70, columns = 29;
const auto x = small_integers({rows, depth});
const auto w = small_integers({depth, columns});

float product_at(Index i, Index j) {
  float total = 0;
  for (Index k = 0; k < depth; ++k) total += x(i, k) * w(k, j);
  return total;
}

}  // namespace

TEST_CASE("plans name the instruction set that was chosen") {
  const char* const expected = std::getenv("WEFT_EXPECTED_ISA");
  REQUIRE(expected != nullptr);
  CHECK(explain(dot(x, w)).instruction_set == expected);
  CHECK(explain(exp(Array(x))).str().ends_with(std::string("precompiled for: ") + expected + "\n"));
}

TEST_CASE("typed products, convolutions and transposes") {
  CHECK(count_wrong(dot(x, w), product_at) == 0);
  CHECK(count_wrong(transpose(x), [](Index i, Index j) { return x(j, i); }) == 0);
  const auto images = reshape(x, {1, 5, 9, depth});
  const auto filters = reshape(w, {1, 1, depth, columns});
  CHECK(count_wrong(reshape(conv2d(images, filters), {rows, columns}), product_at) == 0);
}

TEST_CASE("sums whose bodies have narrower batches than their driver") {
  CHECK(count_wrong(sum(expand_dims(x, 2) * w, 1), product_at) == 0);
  CHECK(count_wrong(sum(expand_dims(Array(x), 2) * w, 1).to<float, 2>(), product_at) == 0);
  const Tensor<float, 1> column = slice(w, all, 0);
  CHECK(count_wrong(sum(x * column, 1, keepdims), product_at) == 0);
}

TEST_CASE("a graph from a shared library runs, and has a gradient") {
  const Array weights(w);
  const Array layer = shared_layer(Array(x), weights);
  CHECK(count_wrong(layer.to<float, 2>(),
                    [](Index i, Index j) { return 2 * std::max(product_at(i, j), 0.F); }) == 0);
  const auto gradient_at = [](Index k, Index j) {
    float total = 0;
    for (Index i = 0; i < rows; ++i) total += product_at(i, j) > 0 ? 2 * x(i, k) : 0;
    return total;
  };
  CHECK(count_wrong(grad(sum(layer), {weights})[0].to<float, 2>(), gradient_at) == 0);
}

TEST_CASE("the graph's other kernels, and errors from inside them") {
  const Array a(x);
  CHECK(count_wrong(max(sort(a, 1), 1, keepdims).to<float, 2>(), [](Index i, Index /*j*/) {
          return *std::max_element(&x(i, 0), &x(i, 0) + depth);
        }) == 0);
  CHECK_THROWS_AS(eval(take(a, Tensor<Index, 1>{rows}, 0)), Error);
}
