#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include <weft/kernels/quantized/integer_depthwise.hpp>
#include <weft/kernels/quantized/integer_product.hpp>
#include <weft/kernels/quantized/narrow_product.hpp>

namespace {

using weft::Index;
using weft::detail::Window;
using weft::detail::WindowAxis;
namespace quantized = weft::detail::quantized;
using Bytes = std::vector<std::uint8_t>;

struct Draws {
  Index between(Index low, Index high) {
    return low + static_cast<Index>(engine() % static_cast<std::uint64_t>(high - low + 1));
  }
  /// Half of them are extremes, whose sums would saturate in 16 bits.
  Bytes bytes(Index count) {
    constexpr std::array<Index, 4> extremes{0, 127, 128, 255};
    Bytes values(count);
    for (std::uint8_t& value : values)
      value =
          static_cast<std::uint8_t>(between(0, 1) == 0 ? between(0, 255) : extremes[between(0, 3)]);
    return values;
  }
  WindowAxis axis() {
    WindowAxis axis{between(1, 9), 0, between(1, 3), between(1, 2), between(1, 2), between(0, 2)};
    const Index room =
        axis.pad_before + axis.input + between(0, 2) - (axis.taps - 1) * axis.dilation;
    axis.output = std::max<Index>(room - 1, 0) / axis.stride + 1;
    return axis;
  }

  std::mt19937_64 engine;
};

int level(std::uint8_t byte, bool is_signed) { return is_signed && byte > 127 ? byte - 256 : byte; }

struct IntegerCase {
  Window window;
  Index sets;
  Index groups;
  Index columns;
};

void check_integers(const IntegerCase& c, Draws& draws) {
  const Window& w = c.window;
  const bool signed_input = draws.between(0, 1) == 1, signed_weights = draws.between(0, 1) == 1;
  const bool depthwise = c.sets == 1 && quantized::suits_depthwise(w, c.groups, c.columns);
  const Index own_channels = w.channels / c.groups, own_columns = c.columns / c.groups;
  const Index depth = w.y.taps * w.x.taps * own_channels;
  const Index rows = c.sets * w.images * w.y.output * w.x.output;
  const Bytes input = draws.bytes(c.sets * w.images * w.y.input * w.x.input * w.channels);
  const Bytes weights = draws.bytes(c.sets * depth * c.columns);
  const int input_zero = level(draws.bytes(1)[0], signed_input);
  const Index zero_step = draws.between(0, 1), shift = signed_weights ? 0 : 128;
  const bool is_symmetric = draws.between(0, 2) == 0;
  std::vector<std::int32_t> zeros;
  for (const std::uint8_t byte : draws.bytes(c.columns))
    zeros.push_back(is_symmetric ? 0 : level(byte, true));

  std::vector<std::int32_t> wanted(rows * c.columns);
  for (Index i = 0; i < rows * c.columns; ++i) {
    const Index n = i % c.columns, row = i / c.columns, image = row / w.x.output / w.y.output;
    for (Index k = 0; k < depth; ++k) {
      const Index tap = k / own_channels,
                  channel = n / own_columns * own_channels + k % own_channels;
      const Index y = row / w.x.output % w.y.output * w.y.stride + tap / w.x.taps * w.y.dilation -
                      w.y.pad_before;
      const Index x =
          row % w.x.output * w.x.stride + tap % w.x.taps * w.x.dilation - w.x.pad_before;
      if (y < 0 || y >= w.y.input || x < 0 || x >= w.x.input) continue;
      const int a = level(input[((image * w.y.input + y) * w.x.input + x) * w.channels + channel],
                          signed_input);
      const int b = level(weights[(image / w.images * depth + k) * c.columns + n], signed_weights);
      wanted[i] += (a - input_zero) * static_cast<int>(b - shift - zeros[n * zero_step]);
    }
  }

  const quantized::Panels panels = quantized::panels_of(depth, own_columns);
  const Index each = panels.count() * panels.bytes_each();
  std::vector<std::int8_t> packed(depthwise ? std::ssize(weights) : c.sets * c.groups * each);
  for (Index i = 0; depthwise && i < std::ssize(weights); ++i)
    packed[i] = static_cast<std::int8_t>(weights[i] ^ shift);
  for (Index part = 0; !depthwise && part < c.sets * c.groups; ++part) {
    const Index corner =
        depth == 0 ? 0 : part / c.groups * depth * c.columns + part % c.groups * own_columns;
    quantized::pack_weights({weights.data() + corner, depth, own_columns, c.columns, 1},
                            signed_weights, packed.data() + part * each);
  }
  const auto kernel = depthwise ? quantized::integer_depthwise : quantized::integer_product;
  std::vector<std::int32_t> sums(wanted.size()), reported(wanted.size());
  quantized::IntegerProduct problem{w,
                                    c.sets,
                                    c.groups,
                                    c.columns,
                                    {input.data(), signed_input, input_zero},
                                    packed.data(),
                                    {zeros.data(), zero_step},
                                    {{reinterpret_cast<std::uint8_t*>(sums.data()), true, 0}}};
  kernel(problem, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) reported[i] += sums[i];
  });
  CHECK(sums == wanted);
  CHECK(reported == wanted);

  // Powers of two keep every step exact, and make ties.
  std::vector<float> scales, biases;
  for (Index n = 0; n < c.columns; ++n) {
    scales.push_back(std::ldexp(1.0F, -static_cast<int>(draws.between(1, 12))));
    biases.push_back(static_cast<float>(draws.between(-1000, 1000)));
  }
  const bool signed_result = draws.between(0, 1) == 1;
  const int result_zero = level(draws.bytes(1)[0], signed_result);
  const double lowest = signed_result ? -128 : 0;
  Bytes levels(wanted.size()), wanted_levels;
  for (Index i = 0; i < std::ssize(wanted); ++i) {
    const double steps = (wanted[i] + double{biases[i % c.columns]}) * scales[i % c.columns];
    wanted_levels.push_back(static_cast<std::uint8_t>(
        static_cast<int>(std::clamp(std::nearbyint(steps) + result_zero, lowest, lowest + 255))));
  }
  problem.results = {
      {levels.data(), signed_result, result_zero}, {scales.data(), 1}, {biases.data(), 1}};
  kernel(problem, {});
  CHECK(levels == wanted_levels);
}

/// `weight(k, n)` is the value that `weights` stands for.
void check_narrow(const auto& weights, const auto& weight, Index depth, Index columns,
                  Draws& draws) {
  for (const Index rows : {1, 3, 9}) {
    std::vector<float> a(rows * depth), c(rows * columns, 1), wanted;
    for (float& value : a) value = static_cast<float>(draws.between(-8, 8));
    const float beta = rows == 1 ? 0 : 3;
    for (Index i = 0; i < rows * columns; ++i) {
      double sum = 0;
      for (Index k = 0; k < depth; ++k) sum += a[k * rows + i / columns] * weight(k, i % columns);
      wanted.push_back(static_cast<float>(2 * sum + beta));
    }
    quantized::narrow_product({{a.data(), rows, depth, 1, rows}, c.data(), columns, 2, beta},
                              weights);
    CHECK(c == wanted);  // Small whole numbers and halves add exactly in any order.
  }
}

template <int Bits>
void check_blocks(Draws& draws) {
  const Index block = Index{8} << draws.between(0, 4), depth = draws.between(1, 300);
  const Index blocks = (depth + block - 1) / block, columns = draws.between(1, 11);
  const Bytes bytes = draws.bytes(columns * blocks * block * Bits / 8);
  std::vector<float> scales, zeros;
  for (Index i = 0; i < columns * blocks; ++i) {
    scales.push_back(static_cast<float>(draws.between(-4, 4)) / 2);
    zeros.push_back(static_cast<float>(draws.between(0, (1 << Bits) - 1)));
  }
  const quantized::BlockWeights<Bits> weights{bytes.data(),
                                              blocks,
                                              block * Bits / 8,
                                              {scales.data(), columns, blocks, blocks, 1},
                                              {zeros.data(), columns, blocks, 1, columns}};
  const auto weight = [&](Index k, Index n) {
    const Index bit = (n * blocks * block + k) * Bits;
    const int field = (bytes[bit / 8] >> bit % 8) % (1 << Bits);
    return (field - double{zeros[k / block * columns + n]}) * scales[n * blocks + k / block];
  };
  check_narrow(weights, weight, depth, columns, draws);
}

template <class T>
void check_halves(Draws& draws) {
  const Index depth = draws.between(1, 70), columns = draws.between(1, 11);
  std::vector<double> exact(depth * columns);
  for (double& value : exact) value = static_cast<double>(draws.between(-100, 100)) / 4;
  const std::vector<T> values(exact.begin(), exact.end());
  check_narrow(
      quantized::HalfWeights<T>{values.data(), depth},
      [&](Index k, Index n) { return exact[n * depth + k]; }, depth, columns, draws);
}

}  // namespace

TEST_CASE("integer products are exact") {
  Draws draws{std::mt19937_64(1)};
  constexpr WindowAxis point{1, 1, 1, 1, 1, 0};
  // Sets, rows, depth and columns.
  for (const auto [sets, rows, depth, columns] :
       std::to_array<std::array<Index, 4>>({{1, 1, 1, 1},
                                            {1, 3, 0, 5},
                                            {1, 1, 130, 801},
                                            {1, 9, 64, 400},
                                            {3, 7, 33, 17},
                                            {1, 25, 16, 96},
                                            {2, 50, 67, 33},
                                            {1, 201, 24, 40}})) {
    INFO(sets, " x ", rows, " x ", depth, " x ", columns);
    for (int round = 0; round < 4; ++round)
      check_integers({{rows, depth, point, point}, sets, 1, columns}, draws);
  }
}

TEST_CASE("integer convolutions are exact") {
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    INFO("seed ", seed);
    Draws draws{std::mt19937_64(seed)};
    const bool depthwise = seed % 3 == 0;
    const Index groups = depthwise ? draws.between(2, 40) : draws.between(1, 2);
    const Index channels = groups * (depthwise ? 1 : draws.between(1, 20));
    const Window window{draws.between(1, 2), channels, draws.axis(), draws.axis()};
    check_integers({window, 1, groups, groups * (depthwise ? 1 : draws.between(1, 35))}, draws);
  }
}

TEST_CASE("a product with small scales stays in range") {
  const Bytes bytes(32, 100);
  const std::vector<float> a(32, 1e36F);
  const float scale = 1e-4F, zero = 0;
  float c = 0;
  const quantized::BlockWeights<8> weights{
      bytes.data(), 1, 32, {&scale, 1, 1, 0, 0}, {&zero, 1, 1, 0, 0}};
  quantized::narrow_product({{a.data(), 1, 32, 32, 1}, &c, 1, 1, 0}, weights);
  CHECK(c == doctest::Approx(3.2e35));
}

TEST_CASE("narrow weights multiply as the floats that they stand for") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    INFO("seed ", seed);
    Draws draws{std::mt19937_64(seed)};
    check_blocks<2>(draws);
    check_blocks<4>(draws);
    check_blocks<8>(draws);
    check_halves<weft::float16>(draws);
    check_halves<weft::bfloat16>(draws);
  }
}
