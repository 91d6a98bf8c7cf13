#include <doctest/doctest.h>
#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include <weft/kernels/product/conv.hpp>
#include <weft/kernels/quantized/narrow_convolution.hpp>

#include "checks.hpp"

using namespace product_checks;
using weft::detail::Convolution;
using weft::detail::convolution_implementation;
using weft::detail::convolve;
using weft::detail::Window;

namespace {

struct Layer {
  Window window;
  Index filters;
  Index groups = 1;
  bool allows_winograd = false;
};

template <class T>
void naive_convolve(const Convolution<T>& conv) {
  const Window& window = conv.window;
  const Index channels = window.channels / conv.groups;
  for (Index pixel = 0; pixel < output_pixels(window); ++pixel) {
    for (Index filter = 0; filter < conv.filters; ++filter) {
      const Index first_channel = filter / (conv.filters / conv.groups) * channels;
      T sum{};
      for (Index tap = 0; tap < window.y.taps * window.x.taps; ++tap) {
        const Index at = tap_position(window, pixel, tap);
        for (Index c = 0; c < channels; ++c) {
          const T value = at < 0 ? T{} : conv.images[at + first_channel + c];
          const T weight = conv.weights[(tap * channels + c) * conv.filters + filter];
          sum = wrapping_add(sum, wrapping_multiply(value, weight));
        }
      }
      T& result = conv.result[pixel * conv.filters + filter];
      result = scaled_sum(conv.alpha, sum, conv.beta, result);
    }
  }
}

template <class T>
struct Tensors {
  Layer layer;
  Values<T> images;
  Values<T> weights;
  Values<T> result;

  explicit Tensors(const Layer& l)
      : layer(l),
        images(input_size(l.window), 1),
        weights(l.window.y.taps * l.window.x.taps * l.window.channels / l.groups * l.filters, 2),
        result(output_pixels(l.window) * l.filters, 3) {
    if (l.allows_winograd) weights.thin_out_zeros();
  }

  Convolution<T> convolution(T alpha = T{1}, T beta = T{}) {
    return {layer.window,  layer.filters, layer.groups, images.data(),        weights.data(),
            result.data(), alpha,         beta,         layer.allows_winograd};
  }

  Index errors(T alpha = T{1}, T beta = T{}) {
    Tensors expected = *this;
    naive_convolve(expected.convolution(alpha, beta));
    convolve(convolution(alpha, beta), {});
    return differences(result, expected.result);
  }
};

constexpr Axis same(Index input, Index taps) {
  return {input, taps, 1, 1, (taps - 1) / 2, taps / 2};
}

Layer winograd_layer(Index images, Index channels, Axis y, Axis x, Index filters) {
  return {window_of(images, channels, y, x), filters, 1, true};
}

template <class T>
bool takes_winograd(Tensors<T>& tensors) {
  bool takes = convolution_implementation(tensors.convolution()) == "Winograd";
  // Only such a layer has nine taps for each channel and filter to look at.
  if constexpr (std::floating_point<T>) {
    using weft::detail::products::winograd::Exceptions;
    takes = takes && std::make_unique<Exceptions>()->find(tensors.convolution());
  }
  return takes;
}

/// One for each kernel, all large enough for threads: strips, strips that skip rows of
/// padding, taps, groups, both depthwise, and Winograd's form with few and with many slabs.
const Layer large_layers[] = {{window_of(3, 3, same(25, 5), same(29, 5)), 20},
                              {window_of(8, 3, {7, 8, 1, 1, 9, 4}, same(5, 4)), 70},
                              {window_of(1, 50, same(9, 3), same(11, 3)), 70},
                              {window_of(2, 12, same(19, 3), same(21, 3)), 15, 3},
                              {window_of(2, 40, same(30, 3), same(31, 3)), 40, 40},
                              {window_of(2, 7, same(40, 3), same(41, 3)), 21, 7},
                              winograd_layer(1, 70, same(9, 3), same(11, 3), 70),
                              winograd_layer(3, 16, same(25, 3), same(21, 3), 17)};

}  // namespace

TEST_CASE_TEMPLATE("convolve matches a naive loop for any window", T, float, double, std::int32_t,
                   std::uint8_t, bool) {
  struct Channels {
    Index in;
    Index out;
    Index groups;
  };
  std::mt19937 random(7);
  for (const auto [in, out, groups] : {Channels{1, 16, 1},
                                       {3, 10, 1},
                                       {5, 67, 1},
                                       {49, 3, 1},
                                       {6, 10, 2},
                                       {3, 3, 3},
                                       {67, 67, 67},
                                       {11, 33, 11},
                                       {2, 70, 2}}) {
    for (int trial = 0; trial < 12; ++trial) {
      INFO(in, " to ", out, " in ", groups, ", trial ", trial);
      const Axis y = random_axis(random, 5);
      const Axis x = random_axis(random, 30);
      Tensors<T> tensors({window_of(1 + trial % 2, in, y, x), out, groups});
      REQUIRE(tensors.errors(static_cast<T>(3), static_cast<T>(trial % 3)) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("convolve is right when a patch spans several blocks", T, float, double) {
  for (const Layer& layer : {Layer{window_of(1, 131, same(5, 3), same(6, 3)), 140},
                             Layer{window_of(1, 1500, same(3, 1), same(4, 2)), 5},
                             Layer{window_of(1, 23, same(7, 7), same(8, 7)), 70},
                             Layer{window_of(1, 1, same(70, 60), same(3, 2)), 4},
                             Layer{window_of(1, 2, same(9, 9), {30, 9, 1, 2, 8, 8}), 4},
                             Layer{window_of(1, 40, same(2, 1), same(400, 350)), 2},
                             Layer{window_of(8, 23, same(7, 7), same(8, 7)), 10},
                             Layer{window_of(1, 20, same(9, 9), same(8, 9)), 20, 20},
                             Layer{window_of(1, 1030, same(3, 3), same(3, 2)), 2060, 1030}}) {
    CHECK(Tensors<T>(layer).errors(-1, 2) == 0);
  }
}

TEST_CASE("convolve needs no memory for enormous padding, strides or dilation") {
  constexpr Index far = 1'000'000'000;
  const Axis dilated{4, 3, 1, far, far, far};
  const Axis strided{4, 2, far, 1, far, far};
  for (const Index groups : {1, 2}) {
    CHECK(Tensors<float>({window_of(1, 2, dilated, strided), 4, groups}).errors() == 0);
    CHECK(Tensors<float>({window_of(1, 2, strided, dilated), 4, groups}).errors() == 0);
  }
}

TEST_CASE("convolve takes empty tensors") {
  const Axis only_padding{0, 2, 1, 1, 2, 1};
  for (const Index groups : {1, 2, 4}) {
    CHECK(Tensors<float>({window_of(0, 4, same(3, 3), same(3, 3)), 4, groups}).errors() == 0);
    CHECK(Tensors<float>({window_of(2, 4, same(3, 3), same(3, 3)), 0, groups}).errors() == 0);
    CHECK(Tensors<float>({window_of(2, 0, same(3, 3), same(3, 3)), 4, groups}).errors(1, 2) == 0);
    CHECK(Tensors<float>({window_of(2, 4, only_padding, same(3, 3)), 4, groups}).errors() == 0);
    CHECK(Tensors<float>({window_of(2, 4, same(3, 3), only_padding), 4, groups}).errors() == 0);
  }
}

TEST_CASE("convolve spreads NaN as im2col and gemm would") {
  for (const Layer& layer : large_layers) {
    Tensors<float> tensors(layer);
    tensors.result.fill(not_a_number<float>);
    tensors.images[tensors.images.size() / 2] = not_a_number<float>;
    CHECK(tensors.errors() == 0);

    // The first tap of the first pixel lies in the padding.
    tensors.weights[0] = std::numeric_limits<float>::infinity();
    CHECK(tensors.errors() == 0);
    CHECK(tensors.result[0] != tensors.result[0]);
  }
}

TEST_CASE("convolve gives the same bits and ranges on any number of threads") {
  for (const Layer& layer : large_layers) {
    Tensors<float> fresh(layer);
    fresh.images.make_inexact();
    Tensors<float> expected = fresh;
    with_threads(2, [&] { convolve(expected.convolution(0.3F, 0.7F), {}); });
    for (Index i = 0; i < expected.result.size(); ++i) expected.result[i] += 1;

    const auto run = [&] {
      Tensors<float> tensors = fresh;
      const Ranges ranges = ranges_adding_one(
          tensors.result.size(), [&](Index i) -> float& { return tensors.result[i]; },
          [&](const auto& done) { convolve(tensors.convolution(0.3F, 0.7F), done); });
      CHECK(differences(tensors.result, expected.result) == 0);
      return ranges;
    };
    CHECK(with_threads(1, run) == with_threads(3, run));
  }
}

TEST_CASE("the epilogue of a convolution may itself convolve") {
  for (const Layer& layer : {large_layers[0], large_layers[7]}) {
    Tensors<float> outer(layer);
    Tensors<float> expected = outer;
    naive_convolve(expected.convolution());
    convolve(outer.convolution(), [](Index, Index) {
      for (const Index channels : {2, 17}) {
        Tensors<float> inner(winograd_layer(1, channels, same(8, 3), same(8, 3), 16));
        convolve(inner.convolution(), {});
      }
    });
    CHECK(differences(outer.result, expected.result) == 0);
  }
}

TEST_CASE_TEMPLATE("Winograd's form matches a naive loop for any extents and padding", T, float,
                   double) {
  std::mt19937 random(5);
  const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
  for (int trial = 0; trial < 24;) {
    const Axis y{1 + below(12), 3, 1, 1, below(4), 2 + below(2)};
    const Axis x{3 + below(14), 3, 1, 1, below(3), below(3)};
    Tensors<T> tensors(winograd_layer(1 + below(2), 16 + below(5), y, x, 16 + below(19)));
    if (!takes_winograd(tensors)) continue;
    INFO("trial ", trial);
    if (trial % 3 == 0) tensors.result.fill(not_a_number<T>);
    REQUIRE(tensors.errors(static_cast<T>(1 - trial % 2 * 3), static_cast<T>(trial % 3)) == 0);
    ++trial;
  }
  // The fewest tiles, several blocks of channels and of filters, and tiles in a single column.
  for (const Layer& layer : {winograd_layer(1, 16, same(2, 3), same(26, 3), 16),
                             winograd_layer(1, 131, same(8, 3), same(8, 3), 17),
                             winograd_layer(2, 17, same(11, 3), same(12, 3), 133),
                             winograd_layer(60, 16, same(2, 3), same(2, 3), 16)}) {
    Tensors<T> tensors(layer);
    REQUIRE(takes_winograd(tensors));
    CHECK(tensors.errors(-1, 2) == 0);
  }
}

TEST_CASE("Winograd's form keeps infinities, and overflows only where the plain sum does") {
  const Layer layer = winograd_layer(2, 16, same(13, 3), same(11, 3), 70);
  for (const Index place : {Index{0}, input_size(layer.window) / 3, input_size(layer.window) - 1}) {
    Tensors<float> tensors(layer);
    REQUIRE(takes_winograd(tensors));
    tensors.images[place] = -std::numeric_limits<float>::infinity();
    CHECK(tensors.errors(2, 1) == 0);
  }
  Tensors<float> huge(layer);
  huge.images.fill(0x1p127F);
  huge.weights.fill(0x1p-120F);
  CHECK(huge.errors() == 0);
  CHECK(huge.result[0] == 4 * 16 * 128);
}

TEST_CASE("Winograd's form stays within its stated error bound") {
  std::mt19937 random(9);
  // Outliers beside small weights are what it handles worst.
  for (const auto& [exponents, weight_exponents] : {std::pair{1, 1}, {30, 3}, {30, 30}}) {
    for (const Index channels : {16, 150}) {
      const Layer layer = winograd_layer(1, channels, same(9, 3), same(8, 3), 16);
      Tensors<float> actual(layer);
      Tensors<double> exact(layer);
      const auto draw = [&](int spread) {
        const float fraction = std::uniform_real_distribution<float>(-1, 1)(random);
        return std::ldexp(fraction, static_cast<int>(random() % spread));
      };
      for (Index i = 0; i < exact.images.size(); ++i)
        exact.images[i] = actual.images[i] = draw(exponents);
      for (Index i = 0; i < exact.weights.size(); ++i)
        exact.weights[i] = actual.weights[i] = draw(weight_exponents);
      REQUIRE(takes_winograd(actual) == (weight_exponents < 30));
      convolve(actual.convolution(), {});
      naive_convolve(exact.convolution());

      double worst = 0;
      for (Index i = 0; i < exact.result.size(); ++i) {
        double scale = 0;
        for (Index c = 0; c < channels; ++c) {
          double largest = 0;
          double weights = 0;
          for (Index tap = 0; tap < 9; ++tap) {
            const Index at = tap_position(layer.window, i / layer.filters, tap);
            if (at >= 0) largest = std::max(largest, std::abs(exact.images[at + c]));
            weights +=
                std::abs(exact.weights[(tap * channels + c) * layer.filters + i % layer.filters]);
          }
          scale += largest * weights;
        }
        worst = std::max(worst, std::abs(actual.result[i] - exact.result[i]) / (0x1p-24 * scale));
      }
      INFO(channels, " channels, ", exponents, " exponents");
      CHECK(worst > 0);
      CHECK(worst <= 16.0 * static_cast<double>(channels + 10));
      // Roundings mostly cancel, so random values stay far below the bound.
      CHECK(worst < 8);
    }
  }
}

TEST_CASE("convolve names its kernel without seeing any data") {
  const auto name = [](Index channels, Index filters, Index groups) {
    const Window window = window_of(1, channels, same(8, 3), same(8, 3));
    return convolution_implementation<float>(
        {window, filters, groups, nullptr, nullptr, nullptr, 1, 0});
  };
  CHECK(name(1, 16, 1) == "micro-kernel");
  CHECK(name(8, 16, 2) == "micro-kernel");
  CHECK(name(8, 16, 8) == "depthwise");
  CHECK(name(0, 16, 1) == "empty product");
}

TEST_CASE("Winograd's form is taken only where it is allowed, fits and pays") {
  const auto takes = [](const Layer& layer) {
    Tensors<float> tensors(layer);
    return takes_winograd(tensors);
  };
  const Axis axis = same(12, 3);
  CHECK(takes(winograd_layer(1, 16, axis, axis, 16)));
  CHECK(!takes({window_of(1, 16, axis, axis), 16}));
  CHECK(!takes({window_of(1, 32, axis, axis), 32, 2, true}));
  CHECK(!takes(winograd_layer(1, 15, axis, axis, 16)));
  CHECK(!takes(winograd_layer(1, 16, axis, axis, 15)));
  CHECK(!takes(winograd_layer(1, 16, same(7, 3), same(7, 3), 16)));
  for (const Axis other : {same(30, 5), Axis{30, 3, 2}, Axis{30, 3, 1, 2}}) {
    CHECK(!takes(winograd_layer(1, 16, axis, other, 16)));
    CHECK(!takes(winograd_layer(1, 16, other, axis, 16)));
  }
  Tensors<std::int32_t> integers(winograd_layer(1, 16, axis, axis, 16));
  CHECK(!takes_winograd(integers));
}

TEST_CASE("narrow filters give the sums of the values that they stand for") {
  using weft::detail::NarrowFilters;
  for (const Layer& layer : large_layers) {
    const Index channels = layer.window.channels / layer.groups, filters = layer.filters;
    const Index taps = layer.window.y.taps * layer.window.x.taps, rows = taps * channels;
    for (const Index bits : {16, 8, 4, 2}) {
      INFO(channels, " channels, ", filters, " filters, ", bits, " bits");
      const Index block = bits == 8 ? 0 : 2, blocks = bits == 8 ? 1 : (channels + 1) / 2;
      std::vector<float> scales((block == 0 ? 1 : taps * blocks) * filters);
      for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = i % 7 < 3 ? 2 : -2;
      const float zero = 1.5;
      std::vector<weft::bfloat16> halves;
      std::vector<std::uint8_t> bytes(rows * filters);
      Tensors<float> tensors(layer);
      for (Index i = 0; i < rows * filters; ++i) {
        const Index row = i / filters, filter = i % filters, level = i * i / 7 % 4;
        const Index at = block == 0 ? 0 : row / channels * blocks + row % channels / block;
        const float weight = (static_cast<float>(level) - zero) * scales[at * filters + filter];
        tensors.weights.data()[i] = weight;
        halves.emplace_back(weight);
        if (bits < 16) bytes[row * bits / 8 * filters + filter] |= level << (row * bits % 8);
      }
      const Index all_blocks = std::ssize(scales) / filters;
      const NarrowFilters stored =
          bits == 16 ? NarrowFilters{NarrowFilters::Type::bfloat16, halves.data()}
                     : NarrowFilters{NarrowFilters::Type::levels,
                                     bytes.data(),
                                     0,
                                     bits,
                                     channels,
                                     block,
                                     {scales.data(), all_blocks, filters, filters, 1},
                                     {&zero, all_blocks, filters, 0, 0}};
      Tensors<float> expected = tensors;
      convolve(expected.convolution(), {});
      Convolution<float> narrow = tensors.convolution();
      narrow.weights = nullptr;
      weft::detail::quantized::narrow_convolve(narrow, stored);
      CHECK(differences(tensors.result, expected.result) == 0);
    }
  }
}
