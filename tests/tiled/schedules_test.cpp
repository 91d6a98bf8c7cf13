#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tiled/graphs.hpp"
#include "tiled/models.hpp"
#include "tiled/recurrences.hpp"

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

/// The results of a scan within a scan, from a few steps and from all.
std::pair<tiled::Results, tiled::Results> nested_scans(Index outer, Index inner) {
  CAPTURE(outer);
  CAPTURE(inner);
  using Step = std::function<std::pair<Arrays, Arrays>(const Arrays&, const Arrays&)>;
  const Array weights = sample({8, 8}, 1);
  const Step cell = [&](const Arrays& carried, const Arrays& now) {
    const Array next = dot(carried[0], weights) + now[0];
    return std::pair{Arrays{next}, Arrays{next}};
  };
  const Step round = [&](const Arrays& carried, const Arrays& now) {
    return scan(cell, carried, now);
  };
  const auto compiled = [&](bool timing_only) {
    return tiled::compile(
        [&](const Arrays& in) { return scan(round, {in[0]}, {in[1]}).second; },
        {{"h", DType::float32, {8}}, {"x", DType::float32, {outer, inner, 8}}},
        {.grid = {1, 2}, .flops_per_cycle = 8, .dram_bytes_per_cycle = 4, .sync_cycles = 2},
        {.timing_only = timing_only});
  };
  const tiled::Program abridged = compiled(true);
  expect_sound(abridged);
  const tiled::Results& few = abridged.results();
  const tiled::Results whole = compiled(false).results();
  CHECK(few.flops == whole.flops);
  CHECK(few.dram_read_bytes == whole.dram_read_bytes);
  CHECK(few.dram_write_bytes == whole.dram_write_bytes);
  CHECK(static_cast<double>(few.cycles) ==
        doctest::Approx(static_cast<double>(whole.cycles)).epsilon(0.02));
  CHECK(static_cast<double>(few.steady.cycles) ==
        doctest::Approx(static_cast<double>(whole.steady.cycles)).epsilon(0.02));
  return {few, whole};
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

TEST_CASE("random masks on random chips match the CPU, and hidden keys cost nothing") {
  constexpr float hidden = -std::numeric_limits<float>::infinity();
  int skipping = 0;
  for (unsigned seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    std::minstd_rand random(seed + 1);
    const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
    const auto leaf = [&](const Dims& shape) { return eval(sample(shape, random()) * 0.2); };
    const Index rows = 20 + up_to(20), keys = rows + up_to(5), depth = up_to(4);
    const Array lower = tril(full({rows, keys}, 1, DType::float32), up_to(4) - 1);
    // Causal, a sliding window, or causal with one query that sees nothing.
    const Array is_seen = eval((seed % 3 == 0   ? lower
                                : seed % 3 == 1 ? triu(lower, -up_to(9))
                                                : set_slice(lower, 0, rows - 3)) > 0);
    const Array raw = matmul(leaf({2, rows, depth}), leaf({2, depth, keys})) + leaf({keys});
    const Array scores = seed % 2 == 0 ? where(is_seen, raw, hidden)
                                       : raw + eval(cast(where(is_seen, 0, -3e38), DType::float32));
    Chip chip = Generator(seed).chip();
    chip.operation_cycles = 100000;
    const Array y = matmul(softmax(scores), leaf({2, keys, depth}));
    const tiled::Results results = expect_as_on_cpu({y}, chip).results();
    skipping +=
        results.flops < 0.9 * static_cast<double>(2 * rows * keys * (4 * depth + 7)) ? 1 : 0;
  }
  CHECK(skipping >= 10);
}

TEST_CASE("what is not finite among skipped keys reaches the result as on the CPU") {
  constexpr float infinite = std::numeric_limits<float>::infinity();
  constexpr Index tokens = 48;
  // A view, so that its values are not in the order of its memory.
  const Array is_seen = transpose(eval(triu(full({tokens, tokens}, 1, DType::float32)) > 0));
  const Array lowest = eval(cast(where(is_seen, 0, -1e30), DType::float32));
  enum Masking : unsigned char { added, chosen, lowered };
  for (const Masking masking : {added, chosen, lowered}) {
    const auto attention = [&](const Arrays& in) -> Arrays {
      Array scores = matmul(in[0], transpose(in[1]));
      if (masking == added) scores = scores + in[3] + lowest * 1e30;
      if (masking == chosen) scores = where(is_seen, scores + in[3], -infinite);
      if (masking == lowered) scores = scores + lowest;
      return {matmul(softmax(scores), in[2])};
    };
    const std::vector<tiled::Input> shapes{{"queries", DType::float32, {tokens, 2}},
                                           {"keys", DType::float32, {tokens, 2}},
                                           {"values", DType::float32, {tokens, 2}},
                                           {"bias", DType::float32, {tokens, tokens}}};
    const tiled::Program program = tiled::compile(attention, shapes, {.operation_cycles = 100000});
    expect_sound(program);
    CHECK(program.results().flops < 0.7 * tokens * tokens * 14);
    // The last key, which only the last query sees, in the keys, the values or the bias.
    for (const std::size_t spoilt : {1, 2, 3}) {
      for (const float value : {std::nanf(""), infinite, -infinite, 1e35F}) {
        INFO("masking ", int{masking}, ", input ", spoilt, ", value ", value);
        Arrays inputs;
        for (const tiled::Input& input : shapes)
          inputs.push_back(eval(sample(input.shape, inputs.size() + 1) * 0.2));
        inputs[spoilt] = eval(spoilt == 3 ? set_slice(inputs[3], value, 0, -1)
                                          : set_slice(inputs[spoilt], value, -1, 0));
        const Array actual = program.run(inputs)[0];
        expect_same(actual, eval(attention(inputs)[0]));
        expect_same(actual, eval(rules::none, attention(inputs)[0]));
      }
    }
  }
}

TEST_CASE("random MLPs and inverted residual blocks on random chips match the CPU, and are fused") {
  std::size_t fused = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    std::minstd_rand random(seed + 1);
    const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
    const auto leaf = [&](const Dims& shape) { return eval(sample(shape, random()) * 0.2); };
    const Index narrow = 1 + up_to(3), wide = 4 + up_to(20);
    const Array x = leaf({up_to(2), up_to(9), up_to(9), narrow});
    Array y;
    if (seed % 3 == 0) {
      y = matmul(tanh(matmul(x, leaf({narrow, wide})) + leaf({wide})), leaf({wide, narrow})) + x;
    } else {
      const ConvOptions options{.strides = {up_to(2), up_to(2)},
                                .padding = Padding::same(),
                                .dilations = {up_to(2), 1},
                                .groups = wide};
      y = tanh(conv2d(x, leaf({1, 1, narrow, wide})) + leaf({wide}));
      y = tanh(conv2d(y, leaf({3, 1 + up_to(2), 1, wide}), options) + leaf({wide}));
      y = conv2d(y, leaf({1, 1, wide, narrow})) + leaf({narrow});
    }
    Chip chip = Generator(seed).chip();
    chip.operation_cycles = 1000000;
    fused += expect_as_on_cpu({y}, chip).results().layers.size() == 1 ? 1 : 0;
  }
  CHECK(fused >= 25);
}

TEST_CASE("the wide middle of an MLP stays on the chip, though it would not fit as a whole") {
  const Array wide = relu(matmul(sample({512, 4}), sample({4, 128}, 2)));
  const tiled::Results results =
      expect_as_on_cpu({matmul(wide, sample({128, 4}, 3))}, {.sram_bytes = 8192}).results();
  CHECK(results.dram_write_bytes == 512 * 4 * 4);
  CHECK(results.flops == 512 * 128 * (8 + 1 + 8));
}

TEST_CASE("MobileNetV2 takes at most three times its bound, and its flops are the graph's") {
  const tiled::Program program =
      tiled::compile(models::mobilenet_v2, {{"x", DType::float32, {1, 224, 224, 3}}},
                     tiled::preset("wormhole"), {.element_bytes = 2});
  const tiled::Results& results = program.results();
  expect_sound(program);
  CHECK(results.cycles <= 3 * results.lower_bound.cycles());
  // The paper's 300 million multiply-adds, and the maps.
  CHECK(results.flops == doctest::Approx(6.2e8).epsilon(0.02));
  CHECK(results.useful_utilisation() < results.utilisation / 2);
}

TEST_CASE("MobileNetV2's useful utilisation at batch 10 counts no padding") {
  const tiled::Results results =
      tiled::compile(models::mobilenet_v2, {{"x", DType::float32, {10, 224, 224, 3}}},
                     tiled::preset("wormhole"), {.element_bytes = 2})
          .results();
  CHECK(results.flops == doctest::Approx(6.2e9).epsilon(0.02));
  // The products at the matrix unit's peak, and three maps on each activation at the vector unit's.
  constexpr double busy_cycles = (6.0e9 / 1024 + 3 * 6.3e7 / 64) / 64;
  CHECK(results.useful_utilisation() * static_cast<double>(results.cycles) ==
        doctest::Approx(busy_cycles).epsilon(0.05));
  CHECK(results.limits[tiled::Limit::padding] > 0);
  CHECK(results.useful_utilisation() < results.utilisation / 2);
}

TEST_CASE("a GPT-2 block of 2048 tokens keeps its scores on the chip") {
  const tiled::Program program =
      tiled::compile(models::gpt2_block, {{"x", DType::float32, {1, 2048, 768}}},
                     tiled::preset("wormhole"), {.element_bytes = 2});
  const tiled::Results& results = program.results();
  CHECK(has_chain(results));
  CHECK(results.dram_write_bytes < 12 * 2048 * 2048 * 2 / 4);
  // A score takes 256 flops in the products and 7 between, and half of them are hidden.
  CHECK(results.flops < 2048.0 * 768 * 768 * 24 * 1.01 + 12.0 * 2048 * 2048 * 263 * 0.55);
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

TEST_CASE("a few steps of a long scan stand for the rest") {
  // On the small chips the results of all the steps outgrow the SRAM.
  for (const Chip& chip :
       {Chip{}, Chip{.sram_bytes = 12000, .dram_bytes_per_cycle = 2},
        Chip{.grid = {1, 3}, .sram_bytes = 20000, .sync_cycles = 300, .operation_cycles = 500}}) {
    CAPTURE(chip.sram_bytes);
    const tiled::Results whole = recurrent(130, 2, chip, false).results();
    const tiled::Program abridged = recurrent(130, 2, chip);
    expect_sound(abridged);
    CHECK(abridged.results().flops == whole.flops);
    CHECK(abridged.results().lower_bound.compute == whole.lower_bound.compute);
    CHECK(abridged.results().lower_bound.critical_path == whole.lower_bound.critical_path);
    CHECK(abridged.results().dram_write_bytes == whole.dram_write_bytes);
    CHECK(static_cast<double>(abridged.results().cycles) ==
          doctest::Approx(static_cast<double>(whole.cycles)).epsilon(0.02));
  }

  const tiled::Results endless = recurrent(1000000, 1, {}).results();
  CHECK(endless.flops == 1e6 * (2 * 64 * 64 + 2 * 64));
  CHECK(endless.layers.size() < 20);
}

TEST_CASE("recurrences of every kind are timed as their whole schedules are") {
  for (unsigned seed = 0; seed < recurrence_kinds; ++seed) expect_abridged_alike(seed);
}

TEST_CASE("long: many more recurrences are timed as their whole schedules are" * doctest::skip()) {
  for (unsigned seed = recurrence_kinds; seed < 30 * recurrence_kinds; ++seed)
    expect_abridged_alike(seed);
}

TEST_CASE("a long scan within or around a short one is timed as its whole schedule is") {
  for (const auto& [few, whole] : {nested_scans(2, 131), nested_scans(131, 2)})
    CHECK(few.lower_bound.critical_path == whole.lower_bound.critical_path);
}

TEST_CASE("long: a long scan within another is timed as its whole schedule is" * doctest::skip()) {
  const auto [few, whole] = nested_scans(131, 131);
  CHECK(few.lower_bound.critical_path <= whole.lower_bound.critical_path);
}

TEST_CASE("the program for timing a scan does not grow with its steps") {
  const auto size = [](Index steps) {
    const tiled::Program program = recurrent(steps, 2, {.sram_bytes = 16384});
    return std::pair(code_of(program).steps.size(), code_of(program).blocks.size());
  };
  CHECK(size(1000) == size(1000000000));
}

TEST_CASE("the bound counts every part of an input that is read, and each once") {
  const auto read_bytes = [](const std::function<Arrays(const Array&)>& parts) {
    const auto sums = [&](const Arrays& in) {
      Arrays totals;
      for (const Array& part : parts(in[0])) totals.push_back(sum(part));
      return totals;
    };
    const tiled::Program program =
        tiled::compile(sums, {{"x", DType::float32, {10, 12}}}, {.dram_bytes_per_cycle = 1},
                       {.timing_only = true});
    expect_sound(program);
    return program.results().lower_bound.dram - program.results().dram_write_bytes;
  };
  CHECK(read_bytes([](const Array& x) { return Arrays{slice(x, 0), slice(x, range(3, 5))}; }) ==
        4 * 36);
  CHECK(read_bytes([](const Array& x) { return split(x, 3, 1); }) == 4 * 120);
  CHECK(read_bytes([](const Array& x) { return Arrays{slice(x, range(2, 6)), slice(x, 3)}; }) ==
        4 * 48);
}

TEST_CASE("each step of a long scan reads its own part of a constant sequence") {
  using Step = std::function<std::pair<Arrays, Arrays>(const Arrays&, const Arrays&)>;
  constexpr Index steps = 300;
  constexpr Index bytes = steps * 32 * 32 * 4;
  const Array weights = eval(sample({steps, 32, 32}));
  // Three reads of a step's weights earn them a copy in SRAM.
  for (const int reads : {1, 3}) {
    CAPTURE(reads);
    const Step cell = [&](Arrays carried, const Arrays& now) {
      for (int k = 0; k < reads; ++k) carried[0] = tanh(dot(carried[0], now[0]));
      return std::pair{carried, Arrays{}};
    };
    const tiled::Program program =
        tiled::compile([&](const Arrays& in) { return scan(cell, in, {weights}).first; },
                       {{"x", DType::float32, {32}}}, {.sram_bytes = 65536}, {.timing_only = true});
    expect_sound(program);
    const tiled::Results& results = program.results();
    CHECK(results.dram_read_bytes == bytes + 32 * 4);
    CHECK(results.lower_bound.dram == (bytes + 2 * 32 * 4) / 32);
    CHECK(results.steady.dram_read_bytes >= bytes - 4 * 65536);
  }
}

TEST_CASE("the steps of a long scan put their results in place") {
  using Step = std::function<std::pair<Arrays, Arrays>(const Arrays&, const Arrays&)>;
  const Step cell = [](const Arrays& carried, const Arrays& now) {
    const Array next = tanh(carried[0] + now[0]);
    return std::pair{Arrays{next}, Arrays{next, carried[0], transpose(next), sum(next), next}};
  };
  for (const bool reversed : {false, true}) {
    Arrays stacks =
        scan(cell, {sample({2, 3})}, {sample({129, 2, 3}, 2)}, {.reversed = reversed}).second;
    stacks[0] = stacks[0] * 2;
    expect_sound(tiled::compile(stacks, {}, {.timing_only = true}));
    const tiled::Program program = tiled::compile(stacks, {});
    expect_sound(program);
    const Arrays actual = program.run();
    for (std::size_t k = 0; k < stacks.size(); ++k) expect_same(actual[k], eval(stacks[k]));
  }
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
