#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include <weft/tiled/vertices/box_index.hpp>

#include "ops/checks.hpp"
#include "tiled/checker.hpp"
#include "tiled/vertex_graphs.hpp"

using namespace weft;
using namespace weft::vertex_graphs;
using checks::expect_error;
using detail::manycore::ProgramAccess;
using tiled::Chip, tiled::Program;

namespace {

constexpr DType real = DType::float64;

/// The checker reads the steps in order, so cores that waited for each other would be a fault.
Program checked(const VertexGraph& graph, const Chip& chip = {}) {
  Program program = tiled::compile(graph, chip);
  const checker::Faults faults = checker::faults(ProgramAccess::code(program));
  REQUIRE_MESSAGE(faults.empty(), (faults.empty() ? "" : faults[0]));
  CHECK(program.results().cycles >= program.results().lower_bound.cycles());
  CHECK(program.results().peak_sram_bytes <= chip.sram_bytes);
  return program;
}

/// A row times one square matrix after another, with a vertex for each element of each result.
struct Chain {
  Chain(Index width, unsigned layers) : input(Matrix::sample(1, width, 1)), expected(input) {
    Slice x = graph.input("x", real, {1, width});
    for (unsigned layer = 1; layer <= layers; ++layer) {
      const Matrix weights = Matrix::sample(width, width, 7 * layer);
      const Slice y = layer == layers ? graph.output("y", real, {1, width})
                                      : graph.variable("t", real, {1, width});
      add_product(graph, "layer " + std::to_string(layer), x, graph.constant("w", weights.array()),
                  y);
      expected = product(expected, weights);
      x = y;
    }
  }

  Program run_on(const Chip& chip) const {
    Program program = checked(graph, chip);
    CHECK(Matrix(program.run({input.array()})[0]) == expected);
    return program;
  }

  VertexGraph graph;
  Matrix input;
  Matrix expected;
};

Index link_bytes(const Program& program) {
  Index bytes = 0;
  for (const tiled::LinkResult& link : program.results().links) bytes += link.bytes;
  return bytes;
}

}  // namespace

TEST_CASE("vertices: a product added to itself, with the readers added first") {
  VertexGraph graph;
  const Slice x = graph.input("X", real, {4, 2});
  const Slice y = graph.input("Y", real, {2, 8});
  const Slice t = graph.variable("T", real, {4, 8});
  add_sum(graph, t, t, graph.output("Z", real, {4, 8}), 1, 8);
  add_product(graph, "matmul", x, y, t);
  const Program program = checked(graph);

  const Matrix a = Matrix::sample(4, 2, 3);
  const Matrix b = Matrix::sample(2, 8, 5);
  Matrix expected = product(a, b);
  for (double& value : expected.values) value *= 2;
  CHECK(Matrix(program.run({a.array(), b.array()})[0]) == expected);
  const tiled::LowerBound& bound = program.results().lower_bound;
  CHECK(bound.compute == (32 * 4 + 4 * 8) / 4);
  CHECK(bound.critical_path == 4 + 8);
  CHECK(bound.dram == (8 + 16 + 32) * 8 / 32);
}

TEST_CASE("vertices: chains of products never make cores wait for each other in a cycle") {
  for (const Index width : {2, 3, 4, 5, 8, 16}) {
    for (const unsigned layers : {2U, 3U, 4U, 8U}) Chain(width, layers).run_on({});
  }
}

TEST_CASE("vertices: every core works in each of 8 layers at batch 1") {
  const Chain chain(64, 8);
  const Program program = chain.run_on({.link_bytes_per_cycle = 1e3, .dram_bytes_per_cycle = 1e3});
  const detail::manycore::Code& code = ProgramAccess::code(program);
  std::map<std::string, std::vector<Index>> tasks;
  for (const auto& step : code.steps) {
    for (const auto& task : step.tasks)
      ++tasks.try_emplace(code.kernels[task.kernel].name, 4).first->second[task.core];
  }
  CHECK(tasks.size() == 8);
  for (const auto& layer : tasks) CHECK(layer.second == std::vector<Index>(4, 16));
  CHECK(program.results().cycles < 1.1 * (8 * 64 * 128 / 4.0));
}

TEST_CASE("vertices: only what is live is charged, and what does not fit waits in DRAM") {
  VertexGraph graph;
  const Slice x = graph.input("X", real, {8, 4096});  // All of one core's SRAM.
  add_sum(graph, x, x, graph.output("Z", real, {8, 4096}), 1, 4096);
  CHECK(checked(graph).results().peak_sram_bytes == 128 * 1024);

  VertexGraph two_passes;
  const Slice in = two_passes.input("X", real, {16, 16});
  const Slice t = two_passes.variable("T", real, {16, 16});
  add_sum(two_passes, in, in, t, 1, 16);
  add_sum(two_passes, t, in, two_passes.output("Z", real, {16, 16}), 16, 1);
  const Program spilled = checked(two_passes, {.sram_bytes = 3 * 128});
  const Matrix values = Matrix::sample(16, 16, 1);
  Matrix expected = values;
  for (double& value : expected.values) value *= 3;
  CHECK(Matrix(spilled.run({values.array()})[0]) == expected);
  CHECK(spilled.results().dram_write_bytes == 2 * 2048);
  CHECK(checked(two_passes).results().dram_write_bytes == 2048);
  expect_error([&] { tiled::compile(two_passes, {.sram_bytes = 300}); },
               {"core ", "step ", "shortfall of 84 bytes", "T (128 bytes)", "at least 384"});
}

TEST_CASE("vertices: costs are balanced, and data stays where it is") {
  VertexGraph uneven;
  for (const Index cycles : {10, 70, 20, 100, 30, 60, 40, 50, 20})
    uneven.add({.name = "work", .inputs = {}, .outputs = {}, .cycles = cycles});
  const Program balanced = checked(uneven);
  // The mean is 100, and dealing the vertices out in turn would give one core 150.
  for (const tiled::CoreResult& core : balanced.results().cores) CHECK(core.busy_cycles <= 110);
  expect_error([&] { balanced.run(); }, {"timing only"});

  const auto doubled = [](int times) {
    VertexGraph graph;
    Slice x = graph.input("x", real, {32, 32});
    for (int k = 1; k <= times; ++k) {
      const Slice y =
          k == times ? graph.output("y", real, {32, 32}) : graph.variable("t", real, {32, 32});
      add_sum(graph, x, x, y, 4, 4);
      x = y;
    }
    return checked(graph, {.grid = {4, 4}});
  };
  CHECK(link_bytes(doubled(6)) == link_bytes(doubled(1)));
  CHECK(doubled(6).results().steps.size() == 2);
}

TEST_CASE("vertices: random graphs on random chips, which fit if each vertex does") {
  for (unsigned seed = 1; seed <= 200; ++seed) {
    CAPTURE(seed);
    RandomGraph random(seed);
    const Chip chip{.grid = {random.between(1, 3), random.between(1, 4)},
                    .sram_bytes = random.largest_vertex_bytes * random.between(1, 4),
                    .fabric = static_cast<tiled::Fabric>(random.between(0, 2)),
                    .multicast = random.between(0, 1) == 0};
    const Arrays outputs = checked(random.graph, chip).run({random.input.array()});
    REQUIRE(outputs.size() == random.expected.size());
    for (std::size_t k = 0; k < outputs.size(); ++k)
      CHECK(Matrix(outputs[k]) == random.expected[k]);
  }
}

TEST_CASE("vertices: finding overlaps looks at few slices") {
  using detail::manycore::vertices::BoxIndex;
  const auto tiles = tiles_of({256, 256}, 4, 4);
  std::vector<BoxIndex::Entry> entries;
  entries.reserve(tiles.size());
  for (detail::manycore::Id id = 0; id < tiles.size(); ++id) entries.push_back({&tiles[id], id});
  const BoxIndex index(entries);
  std::set<unsigned> found;
  CHECK(index.for_each_meeting({{127, 129}, {7, 12}}, [&](unsigned id) { found.insert(id); }) <
        100);
  CHECK(found == std::set<unsigned>{31 * 64 + 1, 31 * 64 + 2, 32 * 64 + 1, 32 * 64 + 2});
}

TEST_CASE("vertices: scalars, empty slices, slices of slices and no vertices at all") {
  CHECK(checked(VertexGraph()).run().empty());
  VertexGraph graph;
  const Slice x = graph.input("x", real, {4, 4});
  graph.output("nothing", real, {0, 3});
  graph.add(
      {"pick",
       {{"one", x.slice({{1, 4}, {2, 4}}).slice({{1, 2}, {1, 2}})}, {"none", x.slice({{2, 2}})}},
       {{"out", graph.output("picked", real, {})}},
       1,
       [](const Ports& ports) {
         *ports.out<double, 0>("out").data() = ports.in<double, 2>("one")(0, 0);
       }});
  Matrix values(4, 4);
  values(2, 3) = 5;
  const Arrays outputs = checked(graph).run({values.array()});
  CHECK(outputs[0].shape() == Dims{0, 3});
  CHECK(item<double>(outputs[1]) == 5);
}

TEST_CASE("vertices: mistakes are named") {
  VertexGraph base;
  const Slice x = base.input("x", real, {2, 4});
  const Slice t = base.variable("t", real, {2, 4});
  const Slice y = base.output("y", real, {2, 4});
  const auto running = [&](const std::vector<tiled::Vertex>& vertices) {
    return [&base, vertices] {
      VertexGraph graph = base;
      for (const tiled::Vertex& vertex : vertices) graph.add(vertex);
      tiled::compile(graph, {}).run({Matrix(2, 4).array()});
    };
  };
  const Slice top = t.slice({{0, 1}});
  const tiled::Vertex last{"last", {{"in", t}}, {{"out", y}}};
  expect_error([&] { top.slice({{0, 2}}); }, {"[0:2]", "(1, 4)", "of t"});
  expect_error(running({{"v", {}, {{"out", x}}}}), {"vertex v", "x is an input"});
  expect_error(running({{"v", {{"p", x}, {"p", t}}, {}}}), {"two ports are named p"});
  expect_error(running({{"v", {}, {}, -1}}), {"cycles"});
  expect_error([&] { VertexGraph().add(last); }, {"another graph"});
  expect_error(running({{"v", {}, {{"out", y.slice({{0, 1}})}}}}), {"4 elements of output y"});
  expect_error(running({{"v", {}, {{"out", top}}}, last}),
               {"(last) reads t[0:2, 0:4]", "4 of its"});
  expect_error(running({{"v", {}, {{"out", top}}}, {"w", {}, {{"out", t}}}, last}),
               {"(v)", "(w)", "both write t[0:1, 0:4]"});
  expect_error(running({{"v", {{"in", y}}, {{"out", t}}}, last}), {"cycle"});
  expect_error(running({{"v", {{"a", x}}, {{"c", y}}, 1, multiply_blocks}}),
               {"vertex v has no input b"});
  expect_error(
      running({{"v", {}, {{"c", y}}, 1, [](const Ports& ports) { ports.out<float, 2>("c"); }}}),
      {"output c is float64 of shape (2, 4), not float32"});
  const auto one_element = [](const Ports& ports) { ports.out<double, 2>("c")(1, 2) = 0; };
  expect_error(running({{"v", {}, {{"c", y}}, 1, one_element}}),
               {"vertex v leaves 7 of the 8 elements of its output c unwritten"});
  const auto adding = [](const Ports& ports) {
    for (double& element : ports.out<double, 2>("c")) element += 1;
  };
  expect_error(running({{"v", {}, {{"c", y}}, 1, adding}}), {"leaves 8 of the 8"});
}

TEST_CASE("vertices: no value is taken for an unwritten element") {
  const auto count_to = [](int written) {
    VertexGraph graph;
    const auto count = [written](const Ports& ports) {
      for (int k = 0; k < written; ++k) ports.out<std::uint8_t, 1>("c")(k) = k;
    };
    graph.add({"v", {}, {{"c", graph.output("y", DType::uint8, {256})}}, 1, count});
    return tiled::compile(graph, {}).run({})[0].to<std::uint8_t, 1>();
  };
  const auto all_bytes = count_to(256);
  std::vector<int> expected(256);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(std::ranges::equal(all_bytes, expected));
  expect_error([&] { count_to(255); }, {"leaves 1 of the 256"});
}
