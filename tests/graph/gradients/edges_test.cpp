// Gradients at zeros, at masked values and far out in the tails.
#include <cmath>
#include <numbers>

#include "graph/both_tiers.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

using In = const Array&;

Array slope(Array (*f)(In), In x) { return grad(sum(f(x)), {x})[0]; }

}  // namespace

TEST_CASE("norm and stddev have the gradient zero where they are zero") {
  const auto normalised = [](In x) { return x / maximum(norm(x, 1, keepdims), 1e-6); };
  expect_near(slope(normalised, floats({2, 2}, {0, 0, 3, 4})), {1e6, 1e6, 0.032, -0.024}, 1e-5);
  expect_near(slope([](In x) { return stddev(x); }, vector_of({2, 2, 2})), {0, 0, 0}, 0);
  expect_near(slope([](In x) { return norm(x); }, vector_of({3e19, 4e19})), {0.6, 0.8}, 1e-6);
  expect_near(slope([](In x) { return norm(x); }, vector_of({3e-24, 4e-24})), {0.6, 0.8}, 1e-6);
}

TEST_CASE("the gradient of prod is in range wherever the product of the others is") {
  const auto product = [](In x) { return prod(x); };
  expect_near(slope(product, vector_of({1e14, 0, 0, 1e14, 1e14, 1e14})), {0, 0, 0, 0, 0, 0}, 0);
  expect_near(slope(product, vector_of({1e30, 0, 1e30})), {0, checks::inf, 0}, 0);
  expect_near(slope(product, vector_of({1e-30, 1e-30, 2})), {2e-30, 2e-30, 0}, 1e-6);
  expect_near(slope(product, vector_of({-1e30, 1e30, 2})), {2e30, -2e30, -checks::inf}, 1e-6);
  expect_near(slope(product, vector_of({1e-200, -1e-200}, DType::float64)), {-1e-200, 1e-200},
              1e-15);
  expect_near(slope(product, vector_of({2, 3, 5})), {15, 10, 6}, 0);
}

TEST_CASE("no gradient passes through a row of logsumexp that is all masked") {
  const Array x = floats({2, 2}, {-checks::inf, -checks::inf, 0, 1});
  const double e = std::numbers::e;
  expect_near(slope([](In v) { return logsumexp(logsumexp(v, 1)); }, x),
              {0, 0, 1 / (1 + e), e / (1 + e)}, 1e-6);
}

TEST_CASE("gradients keep their digits where the function has levelled off") {
  expect_near(slope([](In x) { return expm1(x); }, vector_of({-20})), {std::exp(-20.)}, 1e-6);
  expect_near(slope([](In x) { return sigmoid(x); }, vector_of({-20, 0, 20, checks::inf})),
              {std::exp(-20.), 0.25, std::exp(-20.), 0}, 1e-6);
  expect_near(slope([](In x) { return tanh(x); }, vector_of({-10, 0, 10})),
              {std::pow(std::cosh(10.), -2), 1, std::pow(std::cosh(10.), -2)}, 1e-6);
  const double density = std::exp(-18.) / std::sqrt(2 * std::numbers::pi);
  expect_near(slope([](In x) { return gelu(x); }, vector_of({-6, -checks::inf, checks::inf})),
              {std::erfc(6 / std::numbers::sqrt2) / 2 - 6 * density, 0, 1}, 1e-5);
}

TEST_CASE("the gradient of layer_norm on a huge row") {
  const Array x = vector_of({1e20, -1e20, 3e20, 0}), gain = vector_of({1, 1, 1, 1});
  const Arrays g = grad(slice(layer_norm(x, gain, zeros<float>({4})), 0), {x, gain});
  const double spread = std::sqrt(2.1875), first = 0.25 / spread;
  const auto by = [&](double own, double centred) {
    return (own - 0.25 - first * centred / spread / 4) / spread * 1e-20;
  };
  expect_near(g[0], {by(1, 0.25), by(0, -1.75), by(0, 2.25), by(0, -0.75)}, 1e-5);
  expect_near(g[1], {first, 0, 0, 0}, 1e-5);
}
