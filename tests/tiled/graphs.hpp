#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <weft/tiled.hpp>
#include <weft/tiled/compiler/steady_state.hpp>

#include "graph/arrays.hpp"
#include "tiled/checker.hpp"

// Graphs and chips to compile, and the comparison with the CPU.
namespace weft::graphs {

inline const detail::manycore::Code& code_of(const tiled::Program& program) {
  return detail::manycore::ProgramAccess::code(program);
}

inline void expect_sound(const tiled::Program& program) {
  const std::vector<std::string> faults = checker::faults(code_of(program));
  CHECK_MESSAGE(faults.empty(), (faults.empty() ? "" : faults[0]));
  detail::manycore::Code later = code_of(program);
  if (!later.layers.empty() && detail::manycore::tiling::keep_constants(later).bytes > 0)
    CHECK(checker::faults(later).empty());
  CHECK(program.results().steady.cycles <= program.results().cycles);
  CHECK(program.results().cycles >= program.results().lower_bound.cycles());
  CHECK(program.results().peak_sram_bytes <= program.chip().sram_bytes);
  const auto& waits = program.results().limits.cycles;
  CHECK(std::accumulate(waits.begin(), waits.end(), 0.0) ==
        doctest::Approx(static_cast<double>(program.results().cycles)));
  CHECK(*std::ranges::min_element(waits) > -1e-6);
}

/// Sums may round differently, by a share of the largest value.
inline void expect_same(const Array& actual, const Array& expected) {
  REQUIRE(actual.dtype() == expected.dtype());
  REQUIRE(actual.shape() == expected.shape());
  const auto got = arrays::values_in(actual).data;
  const auto wanted = arrays::values_in(expected).data;
  double largest = 1;
  for (const double value : wanted) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double tolerance = detail::category(expected.dtype()) == 2 ? 1e-4 * largest : 0;
  const auto [at, _] = std::ranges::mismatch(got, wanted, [&](double a, double b) {
    return a == b || std::abs(a - b) <= tolerance || (std::isnan(a) && std::isnan(b));
  });
  CHECK_MESSAGE(at == got.end(), "element ", at - got.begin(), " differs");
}

/// The CPU goes last, since what it has evaluated would be a constant to the chip.
inline tiled::Program expect_as_on_cpu(const Arrays& outputs, const tiled::Chip& chip) {
  const tiled::Program program = tiled::compile(outputs, chip);
  expect_sound(program);
  const tiled::Results timed = tiled::compile(outputs, chip, {.timing_only = true}).results();
  CHECK(timed.cycles == program.results().cycles);
  CHECK(timed.dram_read_bytes == program.results().dram_read_bytes);
  CHECK(timed.peak_sram_bytes == program.results().peak_sram_bytes);
  CHECK(timed.steady.cycles == program.results().steady.cycles);
  const Arrays actual = program.run();
  const Arrays expected = eval(outputs);
  REQUIRE(actual.size() == expected.size());
  for (std::size_t k = 0; k < actual.size(); ++k) expect_same(actual[k], expected[k]);
  return program;
}

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  tiled::Chip chip() {
    return {
        .grid = {between(1, 4), between(1, 5)},
        .sram_bytes = one_of<Index>({1500, 2048, 4099, 16384, 262144}),
        .flops_per_cycle = one_of({0.25, 2.0, 64.0}),
        .fabric = one_of({tiled::Fabric::mesh, tiled::Fabric::torus, tiled::Fabric::all_to_all}),
        .link_bytes_per_cycle = one_of({1.0, 32.0}),
        .hop_cycles = one_of({0.0, 1.5}),
        .multicast = between(0, 3) > 0,
        .overlaps_transfers = between(0, 3) > 0,
        .dram_bytes_per_cycle = one_of({0.5, 8.0, 256.0}),
        .sync_cycles = one_of<Index>({0, 20})};
  }

  /// Each step reads a recent value, so that there are chains, forks and joins.
  Arrays graph() {
    values_ = {leaf({between(1, 3), between(1, 12), between(1, 12), between(1, 9)})};
    for (Index steps = between(3, 10); steps > 0; --steps) {
      Array x = values_[values_.size() - between(1, std::min<Index>(2, std::ssize(values_)))];
      if (x.rank() == 0 || x.rank() > 5) x = reshape(x, {-1});
      if (x.size() > 3000) x = slice(reshape(x, {-1}), range(0, 360));
      values_.push_back(between(0, 2) == 0 ? rearranged(x) : computed(x));
    }
    return {values_.back(), values_[between(0, std::ssize(values_) - 1)]};
  }

 private:
  Index between(Index least, Index most) {
    return least + static_cast<Index>(random_() % static_cast<unsigned>(most - least + 1));
  }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Index axis_of(const Array& x) { return between(0, static_cast<Index>(x.rank()) - 1); }
  Array leaf(const Dims& shape) { return eval(arrays::sample(shape, random_()) * 0.25); }

  /// The same elements, with extents that cut across the old ones.
  Array refactored(const Array& x, std::size_t rank) {
    Dims shape = Dims::filled(rank, 1);
    for (Index rest = x.size(), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor)
        shape[between(0, static_cast<Index>(rank) - 1)] *= factor;
    }
    return reshape(x, shape);
  }

  Array rearranged(const Array& x) {
    const Index axis = axis_of(x);
    const Index length = x.shape()[axis];
    switch (between(0, 8)) {
      case 0:
        return transpose(x);
      case 1:
        return refactored(transpose(x), between(1, 4));
      case 2:
        return flip(x, axis);
      case 3:
        return slice(x, range(between(0, x.shape()[0] - 1), none, between(1, 3)));
      case 4:
        return concatenate(Arrays{x, leaf(x.shape()), flip(x, axis)}, axis);
      case 5:
        return stack(Arrays{x, -x}, axis);
      case 6:
        return pad(x, {{between(0, 2), between(0, 1)}}, 0.5);
      case 7: {
        const Dims count{between(1, 3), between(1, 4)};
        const auto indices = naive::generate(
            count, [&](const Dims&) { return static_cast<double>(between(-length, length - 1)); });
        return take(x, arrays::array_of(indices, DType::int64), axis);
      }
      default:
        return refactored(x, between(1, 4));
    }
  }

  Array windowed(const Array& x) {
    const Array images = x.rank() == 4 ? x : refactored(x, 4);
    const Index channels = images.shape()[3];
    const Shape<2> taps{between(1, 3), between(1, 3)};
    ConvOptions options{.strides = {between(1, 2), between(1, 3)}, .padding = Padding::same()};
    const Index kind = between(0, 5);
    if (kind == 0) return max_pool(images, taps, {options.strides, options.padding});
    if (kind == 1) return average_pool(images, taps, {options.strides, options.padding});
    if (kind == 2) return im2col(images, taps, options);
    if (between(0, 1) == 0) options.padding = {between(0, 4), 4, between(0, 4), 4};
    options.dilations = {between(1, 2), 1};
    options.groups = one_of<Index>({1, 1, channels, channels % 2 == 0 ? 2 : 1});
    const Index filters = options.groups * between(1, options.groups > 2 ? 2 : 7);
    return tanh(
        conv2d(images, leaf({taps[0], taps[1], channels / options.groups, filters}), options) +
        leaf({filters}));
  }

  Array computed(const Array& x) {
    const Index axis = axis_of(x);
    const Index width = x.shape().back();
    switch (between(0, 13)) {
      case 0:
        return dot(x, leaf({width, between(1, 40)}));
      case 1:
        return relu(matmul(x, leaf({width, between(1, 9)})) - 0.5);
      case 2:
        return dot(leaf({between(1, 5), x.shape()[x.rank() > 1 ? x.rank() - 2 : 0]}), x);
      case 3: {
        const Array stack = refactored(x, 3);
        return stack.shape()[1] > 60 ? -x : tanh(matmul(stack, transpose(stack, {0, 2, 1})));
      }
      case 4:
        return sum(x, axis) * 0.5;
      case 5:
        return between(0, 1) == 0 ? mean(x) : x - mean(x, axis, keepdims);
      case 6:
        return between(0, 1) == 0 ? max(x, axis) : min(x, axis, keepdims);
      case 7:
        return between(0, 1) == 0 ? softmax(x, axis) : log_softmax(x, axis);
      case 8:
        return layer_norm(x, leaf({width}), leaf({width}), 0.1);
      case 9: {
        const auto twin =
            std::ranges::find(values_, x.shape(), [](const Array& a) { return a.shape(); });
        return x * leaf({width}) + (twin == values_.end() ? x : *twin);
      }
      case 10:
        return cast(cast(sum(x, axis), DType::float64) * 3, DType::float32);
      default:
        return windowed(x);
    }
  }

  std::mt19937 random_;
  Arrays values_;
};

/// ResNet-18 with its batch norms folded. Its weights are lazy and never evaluated.
inline Arrays resnet18(const Arrays& inputs) {
  int count = 0;
  const auto weights = [&](const Dims& shape) { return exp(full(shape, ++count, DType::float32)); };
  const auto convolve = [&](const Array& x, Index taps, Index filters, Index stride) {
    const Index halo = taps / 2;
    return conv2d(x, weights({taps, taps, x.shape()[3], filters}),
                  {.strides = {stride, stride}, .padding = {halo, halo, halo, halo}}) +
           weights({filters});
  };
  Array x = max_pool(relu(convolve(inputs[0], 7, 64, 2)), {3, 3}, {{2, 2}, {1, 1, 1, 1}});
  for (const Index filters : {64, 64, 128, 128, 256, 256, 512, 512}) {
    const Index stride = filters == x.shape()[3] ? 1 : 2;
    const Array y = convolve(relu(convolve(x, 3, filters, stride)), 3, filters, 1);
    x = relu(y + (stride == 1 ? x : convolve(x, 1, filters, stride)));
  }
  return {dot(mean(x, {1, 2}), weights({512, 1000})) + weights({1000})};
}

}  // namespace weft::graphs
