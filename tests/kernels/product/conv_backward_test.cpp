#include <doctest/doctest.h>

#include <random>
#include <utility>

#include <weft/kernels/product/conv_backward.hpp>

#include "checks.hpp"

using namespace product_checks;
using weft::detail::convolve_filter_gradient;
using weft::detail::convolve_input_gradient;
using weft::detail::Window;

namespace {

struct Layer {
  Window window;
  Index filters;
  Index groups = 1;
  bool allows_winograd = false;
};

template <class T>
struct Tensors {
  Layer layer;
  Values<T> images;
  Values<T> weights;
  Values<T> gradient;

  explicit Tensors(const Layer& l)
      : layer(l),
        images(input_size(l.window), 1),
        weights(l.window.y.taps * l.window.x.taps * l.window.channels / l.groups * l.filters, 2),
        gradient(output_pixels(l.window) * l.filters, 3) {
    if (l.allows_winograd) weights.thin_out_zeros();
  }

  /// Of the images and of the weights.
  std::pair<Values<T>, Values<T>> gradients() {
    std::pair result{images, weights};
    result.first.fill(not_a_number<T>);
    result.second.fill(not_a_number<T>);
    const auto [window, filters, groups, allows_winograd] = layer;
    convolve_input_gradient(window, filters, groups, gradient.data(), weights.data(),
                            result.first.data(), allows_winograd);
    convolve_filter_gradient(window, filters, groups, images.data(), gradient.data(),
                             result.second.data());
    return result;
  }
};

template <class T>
Index differences_from(Values<T>& actual, Values<double>& expected) {
  Index count = 0;
  for (Index i = 0; i < actual.size(); ++i) count += actual[i] != expected[i];
  return count;
}

template <class T>
void check_gradients(const Layer& layer) {
  const auto [window, filters, groups, allows_winograd] = layer;
  const Index channels = window.channels / groups;
  Tensors<double> exact(layer);
  Values<double> of_images = exact.images;
  Values<double> of_weights = exact.weights;
  of_images.fill(0);
  of_weights.fill(0);
  for (Index pixel = 0; pixel < output_pixels(window); ++pixel) {
    for (Index tap = 0; tap < window.y.taps * window.x.taps; ++tap) {
      const Index at = tap_position(window, pixel, tap);
      for (Index filter = 0; at >= 0 && filter < filters; ++filter) {
        const Index first_cell = at + filter / (filters / groups) * channels;
        const double gradient = exact.gradient[pixel * filters + filter];
        for (Index c = 0; c < channels; ++c) {
          const Index weight = (tap * channels + c) * filters + filter;
          of_images[first_cell + c] += gradient * exact.weights[weight];
          of_weights[weight] += gradient * exact.images[first_cell + c];
        }
      }
    }
  }
  auto actual = Tensors<T>(layer).gradients();
  CHECK(differences_from(actual.first, of_images) == 0);
  CHECK(differences_from(actual.second, of_weights) == 0);
}

constexpr Axis same(Index input, Index taps, Index stride = 1) {
  return {input, taps, stride, 1, (taps - 1) / 2, taps / 2};
}

/// One for each kernel, all large enough for threads and for several parts.
const Layer large_layers[] = {{window_of(2, 1, same(25, 5), same(150, 3)), 32},
                              {window_of(4, 17, same(14, 3), same(14, 3)), 16},
                              {window_of(5, 9, same(31, 3, 2), same(30, 3, 2)), 20},
                              {window_of(2, 12, same(19, 3), same(21, 3)), 15, 3},
                              {window_of(2, 40, same(30, 3), same(31, 3)), 40, 40},
                              {window_of(3, 7, same(40, 3, 2), same(41, 3)), 21, 7},
                              {window_of(4, 17, same(14, 3), same(13, 3)), 18, 1, true}};

}  // namespace

TEST_CASE_TEMPLATE("the gradients of a convolution match naive loops for any window", T, float,
                   double) {
  struct Channels {
    Index in;
    Index out;
    Index groups;
  };
  std::mt19937 random(11);
  for (const auto [in, out, groups] : {Channels{1, 16, 1},
                                       {3, 10, 1},
                                       {9, 67, 1},
                                       {35, 18, 1},
                                       {6, 10, 2},
                                       {3, 3, 3},
                                       {35, 35, 35},
                                       {11, 33, 11}}) {
    for (int trial = 0; trial < 16; ++trial) {
      INFO(in, " to ", out, " in ", groups, ", trial ", trial);
      const Axis y = random_axis(random, 6);
      const Axis x = random_axis(random, 20);
      check_gradients<T>({window_of(1 + trial % 2, in, y, x), out, groups});
    }
  }
}

TEST_CASE_TEMPLATE("the gradients of a convolution are right across blocks, slabs and parts", T,
                   float, double) {
  for (const Layer& layer : large_layers) check_gradients<T>(layer);
  for (const Layer& layer : {Layer{window_of(1, 101, same(4, 3), same(5, 3)), 70},
                             Layer{window_of(1, 160, same(3, 2), same(4, 2)), 6, 2},
                             Layer{window_of(1, 500, same(3, 1), same(4, 1)), 5},
                             Layer{window_of(150, 9, same(2, 3), same(1, 3)), 4},
                             Layer{window_of(1, 20, same(9, 9), same(8, 9)), 20, 20},
                             Layer{window_of(1, 1030, same(3, 3), same(3, 2)), 2060, 1030}}) {
    check_gradients<T>(layer);
  }
}

TEST_CASE("the gradient of the images takes Winograd's form under any padding") {
  for (const Index before : {0, 1, 2, 5}) {
    const Window window = window_of(2, 16, {9, 3, 1, 1, before, 4}, {8, 3, 1, 1, 5 - before, 0});
    REQUIRE(weft::detail::products::winograd_pays_for_gradient(window, 19, 1));
    check_gradients<float>({window, 19, 1, true});
  }
  // A phase of these has three taps, but the plan does not promise that form.
  const Window strided = window_of(1, 16, same(20, 6, 2), same(20, 6, 2));
  CHECK(!weft::detail::products::winograd_pays_for_gradient(strided, 16, 1));
}

TEST_CASE("the gradients of a convolution need no memory for enormous padding or strides") {
  constexpr Index far = 1'000'000'000;
  const Axis dilated{4, 3, 1, far, far, far};
  const Axis strided{4, 2, far, 1, far, far};
  const Axis one_output{4, 2, far};
  for (const Index channels : {2, 10}) {
    for (const Index groups : {1, 2}) {
      check_gradients<float>({window_of(1, channels, dilated, strided), 4, groups});
      check_gradients<float>({window_of(1, channels, strided, dilated), 4, groups});
      check_gradients<float>({window_of(1, channels, one_output, one_output), 4, groups});
    }
  }
}

TEST_CASE("the gradients of a convolution take empty tensors") {
  const Axis only_padding{0, 2, 1, 1, 2, 1};
  const Axis no_output{2, 3};
  for (const Index groups : {1, 2, 4}) {
    check_gradients<float>({window_of(0, 4, same(3, 3), same(3, 3)), 4, groups});
    check_gradients<float>({window_of(2, 4, same(3, 3), same(3, 3)), 0, groups});
    check_gradients<float>({window_of(2, 0, same(3, 3), same(3, 3)), 4, groups});
    for (const Axis& empty : {only_padding, no_output}) {
      check_gradients<float>({window_of(2, 4, empty, same(3, 3)), 4, groups});
      check_gradients<float>({window_of(2, 4, same(3, 3), empty), 4, groups});
    }
  }
}

TEST_CASE("the gradients of a convolution have the same bits on any number of threads") {
  for (const Layer& layer : large_layers) {
    Tensors<float> tensors(layer);
    tensors.gradient.make_inexact();
    const auto one = with_threads(1, [&] { return tensors.gradients(); });
    const auto three = with_threads(3, [&] { return tensors.gradients(); });
    CHECK(differences(one.first, three.first) == 0);
    CHECK(differences(one.second, three.second) == 0);
  }
}
