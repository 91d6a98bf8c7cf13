#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include <weft/kernels/col2im.hpp>
#include <weft/kernels/pool_backward.hpp>

#include "product/checks.hpp"

using namespace product_checks;
using weft::detail::average_pool_gradient;
using weft::detail::col2im;
using weft::detail::max_pool_gradient;
using weft::detail::max_pool_pick;
using weft::detail::Window;

namespace {

/// Every window touches the image. They tile it, tile it with padding, leave a remainder, leave
/// gaps, overlap, are dilated, and are larger than it.
constexpr Axis pool_axes[] = {{6, 2, 2},          {7, 3, 3, 1, 1, 1}, {5, 2, 2},         {7, 1, 3},
                              {7, 3, 2, 1, 1, 1}, {9, 3, 1, 2, 3, 2}, {2, 5, 1, 1, 2, 2}};

template <class T>
Values<T> filled(Index size, T value) {
  Values<T> values(size, 0);
  values.fill(value);
  return values;
}

template <class T>
Index errors(Values<T>& actual, Values<double>& expected, double tolerance = 0) {
  Index count = 0;
  for (Index i = 0; i < actual.size(); ++i)
    count += !(std::abs(actual[i] - expected[i]) <= tolerance);
  return count;
}

template <class T>
void check_col2im(const Window& window) {
  const Index taps = window.y.taps * window.x.taps;
  Values<T> patches(output_pixels(window) * taps * window.channels, 1);
  Values<double> expected = filled(input_size(window), 0.0);
  for (Index i = 0; i < patches.size(); ++i) {
    const Index at = tap_position(window, i / window.channels / taps, i / window.channels % taps);
    if (at >= 0) expected[at + i % window.channels] += patches[i];
  }
  Values<T> actual = filled(input_size(window), not_a_number<T>);
  col2im(window, patches.data(), actual.data());
  CHECK(errors(actual, expected) == 0);
}

/// The images hold few distinct values, so that most windows have ties.
template <class T>
void check_pooling(const Window& window, Values<T> images) {
  Values<T> gradient(output_pixels(window) * window.channels, 2);
  Values<T> positions = images;
  for (Index i = 0; i < positions.size(); ++i) positions[i] = static_cast<T>(i);
  Values<double> of_max = filled(images.size(), 0.0);
  Values<double> of_average = of_max;
  Values<double> chosen = filled(gradient.size(), 0.0);
  for (Index i = 0; i < gradient.size(); ++i) {
    std::vector<Index> cells;
    for (Index tap = 0; tap < window.y.taps * window.x.taps; ++tap) {
      const Index at = tap_position(window, i / window.channels, tap);
      if (at >= 0) cells.push_back(at + i % window.channels);
    }
    Index best = cells.front();
    for (const Index cell : cells) {
      if (!std::isnan(images[best]) && !(images[cell] <= images[best])) best = cell;
      of_average[cell] += gradient[i] / static_cast<double>(cells.size());
    }
    of_max[best] += gradient[i];
    chosen[i] = static_cast<double>(best);
  }

  Values<T> actual = filled(images.size(), not_a_number<T>);
  max_pool_gradient(window, images.data(), gradient.data(), actual.data());
  CHECK(errors(actual, of_max) == 0);
  actual.fill(not_a_number<T>);
  average_pool_gradient(window, gradient.data(), actual.data());
  CHECK(errors(actual, of_average, 100 * std::numeric_limits<T>::epsilon()) == 0);
  Values<T> picked = filled(gradient.size(), not_a_number<T>);
  max_pool_pick(window, images.data(), positions.data(), picked.data());
  CHECK(errors(picked, chosen) == 0);
}

}  // namespace

TEST_CASE_TEMPLATE("col2im adds each entry to the cell it was copied from", T, float, double) {
  std::mt19937 random(5);
  for (const Index channels : {1, 3, 16, 23}) {
    for (int trial = 0; trial < 12; ++trial) {
      INFO(channels, " channels, trial ", trial);
      const Axis y = random_axis(random, 6);
      const Axis x = random_axis(random, 12);
      check_col2im<T>(window_of(2, channels, y, x));
    }
  }
}

TEST_CASE_TEMPLATE("the gradients of pooling match naive loops", T, float, double) {
  for (const Index channels : {1, 23}) {
    for (const Axis& y : pool_axes) {
      for (const Axis& x : pool_axes) {
        INFO(channels, " channels, ", y.input, "x", x.input);
        const Window window = window_of(2, channels, y, x);
        check_pooling(window, Values<T>(input_size(window), 1));
      }
    }
  }
}

TEST_CASE("the gradient of max_pool goes to the first NaN, and never to padding") {
  const Window window = window_of(1, 23, pool_axes[4], pool_axes[4]);
  Values<float> images = filled(input_size(window), -std::numeric_limits<float>::infinity());
  for (Index i = 0; i < images.size(); i += 7) images[i] = not_a_number<float>;
  check_pooling(window, images);
}

TEST_CASE("threads may cut through windows without changing a bit") {
  for (const Axis& axis : {Axis{44, 2, 2}, Axis{41, 3, 2, 1, 1, 1}, Axis{40, 3, 1, 2, 2, 2}}) {
    const Window window = window_of(2, 19, axis, axis);
    Values<float> gradient(output_pixels(window) * window.channels, 2);
    gradient.make_inexact();
    const auto average = [&] {
      Values<float> result(input_size(window), 0);
      average_pool_gradient(window, gradient.data(), result.data());
      return result;
    };
    CHECK(differences(with_threads(1, average), with_threads(3, average)) == 0);
    with_threads(3, [&] {
      check_pooling(window, Values<float>(input_size(window), 1));
      check_col2im<float>(window);
    });
  }
}

TEST_CASE("col2im and the gradients of pooling take empty tensors") {
  const Axis some{4, 2};
  const Axis no_output{2, 3};
  for (const Window& window :
       {window_of(0, 3, some, some), window_of(2, 0, some, some), window_of(2, 3, no_output, some),
        window_of(2, 3, some, no_output)}) {
    check_col2im<float>(window);
    check_pooling(window, Values<float>(input_size(window), 1));
  }
  check_col2im<float>(window_of(2, 3, {0, 2, 1, 1, 2, 1}, some));
}
