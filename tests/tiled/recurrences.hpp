#pragma once

#include <functional>
#include <random>
#include <utility>
#include <vector>

#include "tiled/graphs.hpp"
#include "tiled/models.hpp"

// Long scans, whose timing from a few steps is compared with that of all.
namespace weft::graphs {

inline constexpr unsigned recurrence_kinds = 12;

/// `h` are two carried values, and `x` a step's input and its own weights.
inline Arrays next_state(unsigned kind, const Arrays& h, const Arrays& x, const Arrays& weights) {
  const Array &u = weights[0], &v = weights[1], &up = weights[2], &down = weights[3];
  switch (kind) {
    case 0:
      return {tanh(h[0] + x[0])};
    case 1:
      return {dot(tanh(h[0] + x[0]), u)};
    case 2:
      return {tanh(dot(x[0], v) + dot(h[0], u))};
    case 3:
      return {tanh(dot(h[0], x[1]))};
    case 4:
      return {dot(dot(relu(h[0]), x[1]) + x[0], u)};
    case 5: {
      const Arrays gates = split(dot(h[0], up) + dot(x[0], transpose(down)), 4, 1);
      const Array cell = sigmoid(gates[0]) * h[1] + sigmoid(gates[1]) * tanh(gates[2]);
      return {sigmoid(gates[3]) * tanh(cell), cell};
    }
    case 6:
      return {tanh(dot(h[1], u) + x[0]), h[0]};
    case 7:
      return {h[0] + dot(relu(dot(softmax(h[0] + x[0]), up)), down)};
    case 8:
      return {tanh(dot(h[0], u)), h[1] + sum(x[0] * h[0], 0)};
    case 9:
      return {h[0] * sigmoid(x[0]) + dot(x[0], v)};
    default:  // Its input is projected beforehand, or it is differentiated.
      return {tanh(dot(h[0], u) + x[0])};
  }
}

inline void expect_abridged_alike(unsigned seed) {
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto below = [&](unsigned count) { return static_cast<Index>(random() % count); };
  const unsigned kind = seed % recurrence_kinds;
  const Index width = 8 << below(3), batch = 1 + 7 * below(2), steps = 129 + below(20);
  const bool stacks = below(2) == 0, reversed = below(3) == 0;
  const tiled::Chip chip{.grid = {1 + below(2), 1 + below(3)},
                         .sram_bytes = Index{8192} << below(6),
                         .flops_per_cycle = static_cast<double>(4 << below(5)),
                         .overlaps_transfers = below(5) > 0,
                         .dram_bytes_per_cycle = static_cast<double>(2 << below(5)),
                         .sync_cycles = 2 + 18 * below(2)};
  const auto model = [&](const Arrays& in) {
    models::Weights draw;
    const Arrays weights{draw({width, width}), draw({width, width}), draw({width, 4 * width}),
                         draw({4 * width, width})};
    const std::function<std::pair<Arrays, Arrays>(const Arrays&, const Arrays&)> cell =
        [&](const Arrays& h, const Arrays& x) {
          Arrays next = next_state(kind, h, x, weights);
          if (next.size() == 1) next.push_back(h[1]);
          return std::pair{next, stacks ? Arrays{next[0]} : Arrays{}};
        };
    const Arrays sequences{kind == 10 ? dot(in[0], weights[1]) : in[0],
                           draw({steps, width, width})};
    auto [results, stacked] = scan(cell, {in[1], in[1] * 2}, sequences, {.reversed = reversed});
    if (stacks) results.push_back(stacked[0]);
    return kind == 11 ? grad(sum(results[0]), {in[0], weights[0]}) : results;
  };
  const std::vector<tiled::Input> inputs{{"x", DType::float32, {steps, batch, width}},
                                         {"h", DType::float32, {batch, width}}};
  const tiled::Program abridged = tiled::compile(model, inputs, chip, {.timing_only = true});
  expect_sound(abridged);
  const tiled::Results& few = abridged.results();
  const tiled::Results whole = tiled::compile(model, inputs, chip).results();
  const auto near = [](Index count) {
    return doctest::Approx(static_cast<double>(count)).epsilon(0.02);
  };
  CHECK(few.flops == whole.flops);
  CHECK(static_cast<double>(few.cycles) == near(whole.cycles));
  CHECK(static_cast<double>(few.steady.cycles) == near(whole.steady.cycles));
  CHECK(static_cast<double>(few.dram_read_bytes) == near(whole.dram_read_bytes));
  CHECK(static_cast<double>(few.lower_bound.cycles()) == near(whole.lower_bound.cycles()));
}

}  // namespace weft::graphs
