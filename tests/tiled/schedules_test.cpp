#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tiled/graphs.hpp"
#include "tiled/models.hpp"

using namespace weft;
using namespace weft::arrays;
using namespace weft::graphs;
using tiled::Chip;

namespace {

bool has_chain(const tiled::Results& results) {
  return std::ranges::any_of(results.layers, [](const tiled::LayerResult& layer) {
    return layer.name.find(" > ") != std::string::npos;
  });
}

/// Scans that each multiply by weights of their own, one after the other.
Arrays recurrences(const Array& sequence, int count) {
  using Step = std::function<std::pair<Arrays, Arrays>(const Arrays&, const Arrays&)>;
  const Index width = sequence.shape()[1];
  Array x = sequence;
  for (int k = 0; k < count; ++k) {
    const Array weights = eval(sample({width, width}, k + 1) * 0.01);
    const Step cell = [&](const Arrays& carried, const Arrays& now) {
      const Array next = tanh(dot(carried[0], weights) + now[0]);
      return std::pair{Arrays{next}, Arrays{next}};
    };
    x = scan(cell, {slice(x, 0)}, {x}).second[0];
  }
  return {x};
}

tiled::Program recurrent(Index steps, int count, const Chip& chip, bool timing_only = true) {
  return tiled::compile([&](const Arrays& in) { return recurrences(in[0], count); },
                        {{"x", DType::float32, {steps, 64}}}, chip, {.timing_only = timing_only});
}

}  // namespace

TEST_CASE("random attentions on random chips match the CPU, and many are fused") {
  int fused = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    std::minstd_rand random(seed + 1);
    const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
    const auto leaf = [&](const Dims& shape) { return eval(sample(shape, random()) * 0.2); };
    const Index heads = up_to(3), rows = 30 + up_to(30), keys = 6 + up_to(20), depth = up_to(6);
    const Array k = seed % 2 == 0 ? leaf({heads, keys, depth}) : leaf({1, keys, depth});
    const Array scores =
        matmul(leaf({heads, rows, depth}), transpose(k, {0, 2, 1})) + leaf({rows, keys});
    const Array weights =
        seed % 3 == 0 ? layer_norm(softmax(scores), leaf({keys}), leaf({keys})) : softmax(scores);
    const Array y = tanh(matmul(weights, leaf({heads, keys, depth})) + leaf({heads, 1, depth}));
    fused += has_chain(expect_as_on_cpu({y}, Generator(seed).chip()).results()) ? 1 : 0;
  }
  CHECK(fused >= 12);
}

TEST_CASE("a GPT-2 block of 2048 tokens keeps its scores on the chip") {
  const tiled::Program program =
      tiled::compile(models::gpt2_block, {{"x", DType::float32, {2048, 768}}},
                     tiled::preset("wormhole"), {.element_bytes = 2});
  const tiled::Results& results = program.results();
  CHECK(has_chain(results));
  CHECK(results.dram_write_bytes < 12 * 2048 * 2048 * 2 / 4);
  CHECK(2 * results.cycles <= 3 * results.lower_bound.cycles());
  CHECK(results.limits.largest() == tiled::Limit::compute);
}

TEST_CASE("weights stay for as long as they are needed, and no longer") {
  // One matrix takes a quarter of the SRAM.
  const tiled::Program program = recurrent(6, 3, {.sram_bytes = 16384});
  expect_sound(program);
  CHECK(program.results().dram_read_bytes <= (3 * 64 * 64 + 2 * 6 * 64) * 4);

  // Nor do they move between the cores at each step.
  const auto link_bytes = [](Index steps) {
    Index total = 0;
    const tiled::Program scanned = recurrent(steps, 1, {});
    for (const tiled::LinkResult& link : scanned.results().links) total += link.bytes;
    return total;
  };
  CHECK(link_bytes(5) - link_bytes(4) < 64 * 64 * 4 / 8);
}

TEST_CASE("one step of a long scan stands for the rest") {
  const tiled::Results whole = recurrent(130, 1, {}, false).results();
  const tiled::Program abridged = recurrent(130, 1, {});
  expect_sound(abridged);
  CHECK(abridged.results().flops == whole.flops);
  CHECK(abridged.results().lower_bound.compute == whole.lower_bound.compute);
  CHECK(static_cast<double>(abridged.results().cycles) ==
        doctest::Approx(static_cast<double>(whole.cycles)).epsilon(0.05));

  const tiled::Results endless = recurrent(1000000, 1, {}).results();
  CHECK(endless.flops == 1e6 * (2 * 64 * 64 + 2 * 64));
  CHECK(endless.layers.size() < 20);
}

TEST_CASE("the step that stands for many still does once it is spelled out or rewritten") {
  using Step = std::function<std::pair<Arrays, Arrays>(const Arrays&, const Arrays&)>;
  using Cell = Array (*)(const Array&, const Array&);
  // A line of 80 is too long for a softmax in one pass on this chip.
  const std::vector<Cell> cells{
      [](const Array& state, const Array& x) -> Array { return softmax(state + x); },
      [](const Array& state, const Array&) -> Array { return softmax(state); },
      [](const Array& state, const Array& x) -> Array { return log(softmax(state + x)); }};
  for (const Cell cell : cells) {
    const Step step = [&](const Arrays& carried, const Arrays& now) {
      return std::pair{Arrays{cell(carried[0], now[0])}, Arrays{}};
    };
    const auto flops = [&](Index steps) {
      return tiled::compile(
                 [&](const Arrays& in) { return scan(step, {slice(in[0], 0)}, {in[0]}).first; },
                 {{"x", DType::float32, {steps, 80}}}, {.sram_bytes = 800}, {.timing_only = true})
          .results()
          .flops;
    };
    CHECK(flops(1000) == 500 * flops(2));
  }
}

TEST_CASE("a few rows are put into an input where it lies") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    const Index axis = seed % 3;
    const Dims shape{9, 8, 11};
    Dims rows = shape;
    rows[axis] = 3;
    const auto update = [&](const Arrays& in) -> Arrays {
      const Array cache = put(in[0], in[1], in[2] * 2, axis);
      return {cache, sum(cache, 1)};
    };
    const Arrays inputs{sample(shape), vector_of({5, -1, 5}, DType::int64), sample(rows, 2)};
    const tiled::Program program = tiled::compile(update,
                                                  {{"cache", DType::float32, shape},
                                                   {"at", DType::int64, {3}},
                                                   {"new", DType::float32, rows}},
                                                  Generator(seed).chip());
    expect_sound(program);
    CHECK(code_of(program).updates.size() == 1);
    const Arrays actual = program.run(inputs);
    const Arrays expected = eval(update(inputs));
    expect_same(actual[0], expected[0]);
    expect_same(actual[1], expected[1]);
    expect_same(inputs[0], sample(shape));
    expect_error([&] { program.run({inputs[0], vector_of({0, 11, 0}, DType::int64), inputs[2]}); },
                 {"put", "index 11"});
  }
}

TEST_CASE("a layer's weights arrive while the layer before it computes") {
  const Array first = matmul(sample({64, 64}), sample({64, 64}, 2));
  const tiled::Results results =
      expect_as_on_cpu({matmul(mean(first, 0), sample({64, 32}, 3))}, {}).results();
  CHECK(results.dram_read_bytes == (2 * 64 * 64 + 64 * 32) * 4);
  CHECK(results.layers.back().dram_read_bytes == 64 * 32 * 4);
  CHECK(results.layers.back().prefetched_bytes > 64 * 32 * 4 / 2);
}
