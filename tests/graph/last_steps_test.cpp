// The maps that products and convolutions take over, against the same maps on their own.

#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <cstring>
#include <functional>
#include <limits>
#include <vector>

#include <weft/graph.hpp>

using namespace weft;

namespace {

Array waves(const Dims& shape, double seed) {
  Tensor<float, 1> values = zeros<float>({shape.product()});
  for (Index i = 0; i < shape.product(); ++i)
    values(i) = static_cast<float>(std::sin(i * i + seed));
  return eval(reshape(Array(values), shape));
}

bool has_same_bits(const Array& a, const Array& b) {
  const Tensor<float, 1> left = reshape(a, {-1}), right = reshape(b, {-1});
  return std::memcmp(left.data(), right.data(), 4 * static_cast<std::size_t>(a.size())) == 0;
}

TEST_CASE("a bias, a second term and bounds give the bits of separate maps") {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const Array plain = waves({1, 9, 11, 88}, 1);
  // Whole pixels of zeros give sums that tie with a bound of the other sign.
  const Array x = eval(where(plain > 0.999999F, nan, plain * (waves({9, 11, 1}, 2) > 0)));
  const ConvOptions depthwise{.padding = Padding::same(), .groups = 88};
  const std::vector<std::function<Array()>> products{
      [&] { return matmul(reshape(x, {99, 88}), waves({88, 72}, 3)); },
      [&] { return matmul(reshape(x, {99, 88}), waves({88, 45}, 3)); },
      [&] { return conv2d(x, waves({1, 1, 88, 80}, 3)); },
      [&] { return conv2d(x, waves({3, 3, 1, 88}, 3), depthwise); },
      [&] { return conv2d(x, waves({9, 9, 1, 176}, 3), depthwise); }};
  for (const auto& product : products) {
    const Array sums = eval(product());
    const Array b = waves({sums.shape().back()}, 4), r = waves(sums.shape(), 5);
    const Array half = eval(full({}, 0.5, DType::float32));
    const std::vector<std::function<Array(const Array&)>> epilogues{
        [&](const Array& p) { return clip(p + b, 0, half); },
        [&](const Array& p) { return relu(r + (b + p)); },
        [&](const Array& p) { return p + b + r; },
        [&](const Array& p) { return p + b + b; },
        [&](const Array& p) { return minimum(p, -0.F); },
        [&](const Array& p) { return maximum(-0.F, p); },
        [&](const Array& p) { return maximum(minimum(p + b, 0), 1); },
        [&](const Array& p) { return maximum(p, b); },
        [&](const Array& p) { return clip(p + b, nan, 1); },
        [&](const Array& p) { return relu(p) + b; }};
    for (std::size_t k = 0; k < epilogues.size(); ++k) {
      INFO("shape ", detail::join(sums.shape()), ", epilogue ", k);
      CHECK(has_same_bits(eval(epilogues[k](product())), eval(epilogues[k](sums))));
    }
  }
}

}  // namespace
