#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include <weft/kernels/pool.hpp>

#include "product/checks.hpp"

using namespace product_checks;
using weft::detail::average_pool;
using weft::detail::max_pool;
using weft::detail::Window;

namespace {

/// Every window touches the image. The last are padded, dilated, and larger than the image.
constexpr Axis axes[] = {
    {6, 2, 2}, {5, 1}, {7, 3, 2, 1, 1, 1}, {9, 3, 1, 2, 3, 2}, {2, 5, 1, 1, 2, 2}};
constexpr Index channel_counts[] = {1, 3, 5, 16, 21, 70};

/// Compares `pool` with `reduce` applied to the list of each window's cells.
template <class T, class Pool, class Reduce>
Index pool_errors(const Window& window, Values<T> images, Pool pool, Reduce reduce) {
  Values<T> result(output_pixels(window) * window.channels, 2);
  Values<T> expected = result;
  for (Index i = 0; i < expected.size(); ++i) {
    std::vector<T> cells;
    for (Index tap = 0; tap < window.y.taps * window.x.taps; ++tap) {
      const Index at = tap_position(window, i / window.channels, tap);
      if (at >= 0) cells.push_back(images[at + i % window.channels]);
    }
    expected[i] = reduce(cells);
  }
  pool(window, images.data(), result.data());
  return differences(result, expected);
}

template <class T>
T largest(const std::vector<T>& cells) {
  for (const T cell : cells) {
    if (cell != cell) return cell;
  }
  return *std::max_element(cells.begin(), cells.end());
}

template <class T>
T mean(const std::vector<T>& cells) {
  return std::accumulate(cells.begin(), cells.end(), T{}) / static_cast<T>(cells.size());
}

template <class T, class Pool, class Reduce>
void check_all_windows(Pool pool, Reduce reduce) {
  for (const Index channels : channel_counts) {
    for (const Axis& y : axes) {
      for (const Axis& x : axes) {
        INFO(channels, " channels, ", y.input, "x", x.input);
        const Window window = window_of(2, channels, y, x);
        REQUIRE(pool_errors(window, Values<T>(input_size(window), 1), pool, reduce) == 0);
      }
    }
  }
}

}  // namespace

TEST_CASE_TEMPLATE("max_pool takes the largest cell inside the image", T, float, double,
                   std::int8_t, std::uint16_t, std::int64_t, bool) {
  check_all_windows<T>(max_pool<T>, largest<T>);
}

TEST_CASE_TEMPLATE("average_pool divides by the cells inside the image", T, float, double) {
  check_all_windows<T>(average_pool<T>, mean<T>);
}

TEST_CASE("max_pool keeps NaN from any cell, and ranks padding below minus infinity") {
  for (const Index channels : channel_counts) {
    const Window window = window_of(1, channels, axes[2], axes[2]);
    Values<float> images(input_size(window), 1);
    images.fill(-std::numeric_limits<float>::infinity());
    for (Index i = 0; i < images.size(); i += 11) images[i] = not_a_number<float>;
    CHECK(pool_errors(window, images, max_pool<float>, largest<float>) == 0);
  }
}

TEST_CASE("pooling shares rows among threads, and takes empty batches") {
  for (const Index images : {0, 5}) {
    const Window window = window_of(images, 4, {41, 3, 2, 1, 1, 1}, {50, 3, 2, 1, 1, 1});
    const Values<float> values(input_size(window), 1);
    with_threads(3, [&] {
      CHECK(pool_errors(window, values, max_pool<float>, largest<float>) == 0);
      CHECK(pool_errors(window, values, average_pool<float>, mean<float>) == 0);
    });
  }
}
