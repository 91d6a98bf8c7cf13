#include <doctest/doctest.h>

#include <cstdint>
#include <random>

#include <weft/kernels/im2col.hpp>

#include "product/checks.hpp"

using namespace product_checks;
using weft::detail::Window;

namespace {

template <class T>
Index im2col_errors(const Window& window) {
  const Index taps = window.y.taps * window.x.taps;
  Values<T> images(input_size(window), 1);
  Values<T> patches(output_pixels(window) * taps * window.channels, 2);
  Values<T> expected = patches;
  for (Index i = 0; i < expected.size(); ++i) {
    const Index at = tap_position(window, i / window.channels / taps, i / window.channels % taps);
    expected[i] = at < 0 ? T{} : images[at + i % window.channels];
  }
  weft::detail::im2col(window, images.data(), patches.data());
  return differences(patches, expected);
}

}  // namespace

TEST_CASE_TEMPLATE("im2col matches a naive loop for any window", T, float, std::uint8_t,
                   std::int64_t) {
  std::mt19937 random(11);
  for (const Index channels : {1, 2, 3, 7, 40}) {
    for (int trial = 0; trial < 40; ++trial) {
      INFO(channels, " channels, trial ", trial);
      const Axis y = random_axis(random, 6);
      const Axis x = random_axis(random, 14);
      REQUIRE(im2col_errors<T>(window_of(1 + trial % 2, channels, y, x)) == 0);
    }
  }
}

TEST_CASE("im2col cuts long rows and shares them among threads") {
  const Window window = window_of(2, 5, {7, 5, 2, 1, 1, 2}, {300, 5, 1, 1, 2, 2});
  CHECK(with_threads(3, [&] { return im2col_errors<std::int32_t>(window); }) == 0);
}

TEST_CASE("im2col takes empty images") {
  const Axis axis{3, 2};
  const Axis only_padding{0, 2, 1, 1, 2, 1};
  CHECK(im2col_errors<float>(window_of(0, 2, axis, axis)) == 0);
  CHECK(im2col_errors<float>(window_of(2, 0, axis, axis)) == 0);
  CHECK(im2col_errors<float>(window_of(2, 2, only_padding, axis)) == 0);
  CHECK(im2col_errors<float>(window_of(2, 2, axis, only_padding)) == 0);
}
