// A weight that is zero or negligible lets nothing through, whatever form a convolution takes.
#include <cmath>

#include "graph/both_tiers.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

using Images = Tensor<float, 4>;

const ConvOptions same{.padding = Padding::same()};

Images convolved(const Images& x, const Images& w) {
  CHECK(occurrences(explain(conv2d(x, w, same)).str(), "Winograd") == 1);
  Images y = conv2d(x, w, same);
  CHECK(array_equal(y, conv2d(Array(x), w, same).to<float, 4>()));
  return y;
}

}  // namespace

TEST_CASE("an identity filter copies an image with a huge pixel") {
  auto x = ones<float>({1, 16, 16, 16});
  slice(x, 0, 5, 6) = -1e9;
  for (const float around : {0.F, 1e-20F}) {
    Images w = broadcast_to(eye<float>(16) * around, {3, 3, 16, 16});
    slice(w, 1, 1) = eye<float>(16);
    CHECK(array_equal(convolved(x, w), x));
  }
}

TEST_CASE("a few zero weights among many keep huge pixels out") {
  Random random(1);
  // Several blocks of channels and of filters, and tiles that hang over the edges.
  auto w = uniform<float>(random, {3, 3, 70, 70}, 0.5, 1);
  auto x = uniform<float>(random, {2, 15, 17, 70});
  for (const auto& [channel, filter] : {Shape<2>{3, 69}, {68, 69}, {3, 2}, {68, 2}}) {
    slice(w, all, all, channel, filter) = Tensor<float, 2>{{0, 1, 1}, {1, 1, 1e-20}, {1, 1, 1}};
    x(1, 5, 6, channel) = 1e9;
  }
  const Images y = convolved(x, w);
  for (Index pixel = 0; pixel < 15 * 17; ++pixel) {
    const Index row = pixel / 17, column = pixel % 17;
    for (const Index filter : {2, 3, 69}) {
      double wanted = 0;
      for (Index tap = 0; tap < 9; ++tap) {
        const Index i = row + tap / 3 - 1, j = column + tap % 3 - 1;
        for (Index c = 0; c < 70 && i >= 0 && i < 15 && j >= 0 && j < 17; ++c)
          wanted += double{x(1, i, j, c)} * w(tap / 3, tap % 3, c, filter);
      }
      REQUIRE(std::abs(y(1, row, column, filter) - wanted) <= 1e-5 * wanted);
    }
  }
}

TEST_CASE("a sparse image and a causal filter without negatives give none, nor does the gradient") {
  Random random(2);
  const Images x = where(uniform<float>(random, {1, 16, 16, 16}) < 0.01, 0.7F, 0.F);
  auto w = uniform<float>(random, {3, 3, 16, 16});
  slice(w, 2) = 0;
  slice(w, 1, 2) = 0;
  CHECK(item(min(convolved(x, w))) == 0);
  const Array images(x);
  CHECK(item(min(vjp({conv2d(images, w, same)}, {images}, {Array(x)})[0])) == 0);
}
