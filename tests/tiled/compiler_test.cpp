#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/fft.hpp>
#include <weft/linalg.hpp>

#include "graph/custom_operators.hpp"
#include "tiled/graphs.hpp"

using namespace weft;
using namespace weft::arrays;
using namespace weft::graphs;
using tiled::Chip;

namespace {

const Chip quad;
/// Almost nothing fits, and its cores are so slow that every split pays.
const Chip cramped{.grid = {2, 3}, .sram_bytes = 512, .flops_per_cycle = 0.25, .sync_cycles = 1};

Array typed(const Dims& shape, DType dtype, unsigned seed = 1) {
  return eval(cast(sample(shape, seed), dtype));
}

void expect_on_both_chips(const std::function<Arrays()>& outputs) {
  for (const Chip& chip : {quad, cramped}) {
    CAPTURE(chip.sram_bytes);
    expect_as_on_cpu(outputs(), chip);
  }
}

struct ReverseRows {
  static constexpr std::string_view name = "reverse_rows";
  static constexpr OpKind kind = OpKind::opaque;

  void compute(const Strided<float>& result, const Strided<const float>& x) const {
    const Index length = x.shape.back();
    for (Index start = 0; start < x.size(); start += length)
      std::reverse_copy(x.data + start, x.data + start + length, result.data + start);
  }
  void describe_loops(auto& loops) const {
    loops.lines(-1);
    loops.cost(3 * static_cast<double>(loops.shape(0).product()));
  }
};

}  // namespace

TEST_CASE("a product added to itself") {
  const tiled::Program program = tiled::compile(
      [](const Arrays& in) -> Arrays {
        const Array t = matmul(in[0], in[1]);
        return {t + t};
      },
      {{"X", DType::float32, {4, 2}}, {"Y", DType::float32, {2, 2}}}, quad);
  expect_sound(program);
  const Array y = floats({2, 2}, {1, 10, 100, 1000});
  expect(program.run({floats({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8}), y})[0], {4, 2},
         {402, 4020, 806, 8060, 1210, 12100, 1614, 16140});
  expect(program.run({floats({4, 2}, {1, 0, 0, 1, 0, 0, -1, 0}), y})[0], {4, 2},
         {2, 20, 200, 2000, 0, 0, -2, -20});
  expect_error([&] { program.run({y}); }, {"2 inputs"});
  expect_error([&] { program.run({y, y}); }, {"input X", "(4, 2)", "(2, 2)"});
}

TEST_CASE("products of every form") {
  expect_on_both_chips([]() -> Arrays {
    const Array x = sample({37, 37});
    const Array stack = sample({2, 3, 5, 37}, 2);
    const Array t = matmul(sample({4, 2}), sample({2, 8}, 2));
    return {t + t,
            dot(dot(sample({1, 2}), sample({2, 2}, 2)), sample({2, 2}, 3)),
            matmul(x, x),
            dot(x, transpose(x)) + sample({37}),
            dot(x, sample({37, 13})) + sample({1, 13}),
            dot(x, sample({37, 11})) + sample({}),
            dot(sample({1001}), sample({1001}, 2)),
            dot(sample({37}), x),
            matmul(stack, sample({37})),
            matmul(stack, sample({3, 37, 4})),
            matmul(sample({3, 1, 2, 5}), sample({4, 5, 6})),
            matmul(sample({5}), stack),
            dot(sample({2, 3, 5}), stack),
            dot(sample({}), x),
            einsum("bhqd,kd->hkbq", stack, x),
            dot(x, sample({37, 9}, 5)) > 0};
  });
}

TEST_CASE("every element type") {
  for (const DType dtype :
       {DType::boolean, DType::uint8, DType::int32, DType::int64, DType::float64}) {
    CAPTURE(name_of(dtype));
    expect_on_both_chips([&]() -> Arrays {
      const Array x = typed({3, 301}, dtype);
      return {dot(x, typed({301, 2}, dtype, 2)),
              sum(x, 1),
              mean(x),
              max(x, 1),
              min(x),
              any(x, 1),
              all(x, 1),
              transpose(x),
              prod(typed({70, 3}, dtype) * 0 + 2, 0),
              argmax(x, 1)};
    });
  }
}

TEST_CASE("lines that are longer than SRAM are split too") {
  expect_on_both_chips([]() -> Arrays {
    const Array x = sample({2, 700});
    const Array holes =
        eval(where(sample({2, 700}, 2) == 3, std::numeric_limits<float>::quiet_NaN(), x));
    return {softmax(x),
            log_softmax(transpose(x), 0),
            layer_norm(x, sample({700}, 3), sample({700}, 4)),
            argmax(x, 1),
            argmin(x),
            argmax(holes, 1, keepdims),
            max(holes, 1),
            nanmin(holes, 1),
            logsumexp(x, 1),
            var(x, 1, ddof(1)),
            norm(x)};
  });
}

TEST_CASE("attention splits as its products and its softmax do") {
  expect_on_both_chips([]() -> Arrays {
    const Array x = sample({32, 4});
    return {dot(softmax(dot(x, transpose(x)) / 8), x)};
  });
}

TEST_CASE("operations along lines, and changes of layout") {
  expect_on_both_chips([]() -> Arrays {
    const Array x = sample({23, 3, 11}) + 1;
    const Array labels = eval(abs(typed({23, 3}, DType::int64, 2)));
    return {cumsum(x, 2),
            convolve(sample({150}), sample({6}, 2)),
            correlate(sample({4}), sample({90}, 2), ConvolveMode::same),
            sort(x, 1),
            argsort(x, 2),
            top_k(x, 2, 2).values,
            take_along_axis(x, expand_dims(labels, 2), 2),
            one_hot<float>(labels, 5),
            cross_entropy(x, labels),
            take(x, labels + 1, 2),
            take(x, typed({}, DType::int32), 0),
            tril(transpose(x, {1, 0, 2}), -2),
            triu(sample({40}), 3),
            as_strided(x, {100, 7}, {5, 3}, 2),
            broadcast_to(sample({9}), {50, 9}),
            full({33, 9}, 7, DType::int32),
            Array(2.5),
            materialize(x) * 2};
  });
}

// None of these fits the cramped chip as a whole.
TEST_CASE("an operation splits as it says that it can") {
  expect_on_both_chips([]() -> Arrays {
    const Array x = sample({40, 9});
    const Array line = sample({360}, 2);
    return {apply_op(ReverseRows{}, x),
            cumprod(x * 0.2, 1),
            partition(x, 4, 1),
            median(x, 1),
            searchsorted(eval(sort(sample({7}))), x),
            relu(correlate(line, sample({5}), ConvolveMode::same)),
            grad(sum(sort(x, 1) * sample({9}, 3)), {x})[0],
            roll(x, 13, 0),
            diff(x, 0),
            pad(x, 2, PadMode::reflect)};
  });
  CHECK(tiled::compile({apply_op(ReverseRows{}, sample({40, 9}))}, quad).results().flops ==
        3 * 360);
}

TEST_CASE("transforms split between their lines, and linear algebra between its matrices") {
  const auto matrices = [](double diagonal) {
    return eval(sample({5, 8, 3, 3}) * 0.1 + cast(Array(eye<bool>(3)), DType::float32) * diagonal);
  };
  expect_on_both_chips([&]() -> Arrays {
    const Array spectra = fft::rfft(sample({12, 3, 8}));
    return {fft::irfft(spectra, 8), abs(fft::fft(spectra, none, 0)),
            linalg::solve(matrices(9), sample({5, 8, 3, 2}, 2)), linalg::cholesky(matrices(9))};
  });
  expect_error([&] { tiled::compile({linalg::cholesky(matrices(-9))}, cramped).run(); },
               {"in a tile of cholesky", "positive definite"});
}

TEST_CASE("outputs that are empty, repeated, or not computed at all") {
  expect_on_both_chips([]() -> Arrays {
    const Array x = sample({90, 4});
    const Array y = x + 1;
    const Array nothing = sample({90, 0});
    return {x,
            y,
            y,
            reshape(y, {-1}),
            y * 2,
            nothing + 1,
            sum(nothing, 1),
            mean(nothing, 1),
            dot(nothing, transpose(nothing)),
            concatenate(Arrays{nothing, y}, 1),
            pad(nothing, 1)};
  });
  CHECK(tiled::compile(Arrays{}, quad).results().cycles == 0);
}

TEST_CASE("a gradient is a graph like any other") {
  const Array x = sample({2, 6, 6, 3});
  const Array filters = eval(sample({3, 3, 3, 4}, 2) * 0.1);
  const Array weights = eval(sample({16, 5}, 3) * 0.1);
  const Array features = max_pool(tanh(conv2d(x, filters)), {2, 2});
  const Array labels = vector_of({4, 1}, DType::int64);
  const Array loss = cross_entropy(dot(reshape(features, {2, 16}), weights), labels);
  expect_as_on_cpu(grad(loss, {x, filters, weights}), quad);
}

TEST_CASE("the gradients of windows are split too") {
  const Chip small{.grid = {2, 3}, .sram_bytes = 4096, .flops_per_cycle = 1};
  const Array x = sample({2, 9, 10, 6});
  const auto weighed = [](const Array& y) { return sum(y * sample(y.shape(), 3)); };
  for (const ConvOptions& options : std::initializer_list<ConvOptions>{
           {},
           {.strides = {2, 3}, .padding = Padding::same(), .groups = 2},
           {.strides = {2, 4}, .padding = {5, 0, 1, 2}, .dilations = {3, 2}},
           {.strides = {11, 1}, .dilations = {1, 2}, .groups = 6}}) {
    const Array filters = sample({3, 4, 6 / options.groups, 12}, 2);
    expect_as_on_cpu(grad(weighed(conv2d(x, filters, options)), {x, filters}), small);
  }
  const PoolOptions overlapping{{2, 1}, Padding::same()};
  for (const Array& y :
       {max_pool(x, {3, 2}, overlapping), average_pool(x, {3, 2}, overlapping), im2col(x, {2, 2})})
    expect_as_on_cpu(grad(weighed(y), {x}), small);
}

TEST_CASE("rows and slices are updated in tiles") {
  expect_on_both_chips([]() -> Arrays {
    const Array x = sample({13, 5, 17});
    const Array indices = typed({2, 3}, DType::int64);
    return {put(x, indices, sample({13, 2, 3, 17}, 2), 1),
            scatter_add(x, indices, sample({3, 1}, 2), 1),
            scatter_add(x, indices, sample({5, 1, 1}, 2), 2),
            put(x, indices, 7, 0),
            set_slice(x, sample({9, 1, 12}, 2), range(3, 12), all, range(4, -1)),
            add_to_slice(x, sample({3, 17}, 2), 7, range(none, none, -2)),
            set_slice(x, 9, newaxis, range(1, none, 3), 2)};
  });
}

TEST_CASE("a scan is unrolled") {
  using Step = std::function<std::pair<Arrays, Arrays>(const Arrays&, const Arrays&)>;
  const Array weights = eval(sample({20, 20}) * 0.1);
  const Step cell = [&](const Arrays& carried, const Arrays& now) {
    const Array next = tanh(dot(carried[0], weights) + now[0]);
    return std::pair{Arrays{next}, Arrays{next * 2}};
  };
  const Step nested = [&](const Arrays& carried, const Arrays& now) {
    return scan(cell, carried, now, {.reversed = true});
  };
  expect_on_both_chips([&]() -> Arrays {
    const Array start = sample({20});
    const auto [last, all_steps] = scan(nested, {start}, {sample({2, 3, 20})});
    const auto [unchanged, no_steps] = scan(cell, {start}, {sample({0, 20})});
    return {last[0], all_steps[0], unchanged[0], no_steps[0], grad(sum(last[0]), {weights})[0]};
  });
  const Arrays endless = scan(cell, {sample({20})}, {full({1000000, 20}, 1, DType::float32)}).first;
  expect_error([&] { tiled::compile(endless, quad); }, {"scan", "1000000 steps", "limit"});
}

TEST_CASE("the weights of a long chain are read from DRAM once") {
  const Array weights = eval(sample({32, 32}) * 0.02);
  Arrays states{sample({2, 32})};
  for (int step = 0; step < 40; ++step) states.push_back(tanh(dot(states.back(), weights) + 0.5));
  states.erase(states.begin());
  const tiled::Program program =
      expect_as_on_cpu({stack(states, -1), concatenate(states, 1)}, quad);
  CHECK(program.results().dram_read_bytes == (32 * 32 + 2 * 32) * 4);
}

TEST_CASE("an operation that states no loops runs as one tile, or is refused by name") {
  const auto scaled = [] { return apply_custom(Scale{3}, {sample({20, 20}) + 1}); };
  expect_as_on_cpu({scaled()[0] * 2}, quad);
  const Array x = sample({12});
  expect_as_on_cpu(grad(sum(square(as_strided(x, {4, 3}, {2, 1}))), {x}), quad);
  expect_error([&] { tiled::compile(scaled(), cramped); },
               {"core 0", "step", "scale#2", "add#1 (1600 bytes)", "shortfall of 2688 bytes",
                "sram_bytes of at least 3200", "cannot be split"});
  Chip enough = cramped;
  enough.sram_bytes = 3200;
  expect_as_on_cpu(scaled(), enough);

  Array counter = sample({2});
  expect_error([&] { tiled::compile({defer(counter) += 1}, quad); }, {"+=", "side effects"});
  expect_error([] { tiled::compile(apply_custom(Nonzero{}, {sample({5})}), quad); },
               {"nonzero", "depends on its values"});
  Random random(1);
  const auto noisy = [&](const Arrays& x) { return Arrays{x[0] + uniform<float>(random, {2})}; };
  expect_error([&] { tiled::compile(noisy, {{"x", DType::float32, {2}}}, quad); },
               {"random", "input"});
}

TEST_CASE("only what is live is charged") {
  const Array x = sample({8, 8192});
  const tiled::Results results = expect_as_on_cpu({x + x}, quad).results();
  CHECK(results.dram_read_bytes == 8 * 8192 * 4);
  CHECK(results.dram_write_bytes == 8 * 8192 * 4);
  CHECK(results.lower_bound.binding() == "dram");
}

TEST_CASE("at batch 1 every core works in every layer, and activations stay on the chip") {
  Array x = sample({1, 128});
  for (unsigned layer = 1; layer <= 8; ++layer)
    x = tanh(dot(x, eval(sample({128, 128}, layer) * 0.05)));
  const tiled::Program program = expect_as_on_cpu({x}, quad);
  std::map<std::string, std::set<int>> workers;
  for (const auto& step : code_of(program).steps) {
    for (const auto& task : step.tasks) workers[step.name].insert(task.core);
  }
  for (int layer = 1; layer <= 8; ++layer)
    CHECK(workers["dot+tanh#" + std::to_string(layer)].size() == 4);
  CHECK(program.results().dram_read_bytes == (8 * 128 * 128 + 128) * 4);
  CHECK(program.results().dram_write_bytes == 128 * 4);
}

TEST_CASE("what is kept on the chip is spilled when a layer needs the room") {
  const Array kept = cumsum(sample({100}), 0);
  const Array whole = apply_custom(Scale{2}, {sample({450})})[0];
  const tiled::Program program =
      expect_as_on_cpu({kept * sum(whole)}, {.grid = {1, 1}, .sram_bytes = 3800});
  CHECK(std::ranges::count(program.results().steps, "spill for scale#2",
                           &tiled::StepResult::name) == 1);
}

TEST_CASE("random graphs on random chips match the CPU") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Generator generator(seed);
    Chip chip = generator.chip();
    const Arrays outputs = generator.graph();
    if (seed % 3 == 0) {
      chip.dram_ports = seed % 7;
      chip.dram_port_bytes_per_cycle = seed % 5;
      chip.dram_efficiency = 0.7;
    }
    if (seed % 4 == 0) {
      chip.flops_per_cycle_16bit = 8 * chip.flops_per_cycle;
      chip.matrix_tile = 4;
      expect_sound(tiled::compile(outputs, chip, {.element_bytes = 2}));
    }
    expect_as_on_cpu(outputs, chip);
  }
}
