#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include <weft/tiled/machine/dram.hpp>

#include "tiled/graphs.hpp"

using namespace weft;
using namespace weft::arrays;
using namespace weft::graphs;
namespace manycore = detail::manycore;
using manycore::Code, manycore::Core, manycore::dram, manycore::Id;
using tiled::Chip, tiled::Fabric;

namespace {

const Chip quad;

/// 800 bytes, which take a link 100 cycles.
struct Message {
  Core from;
  std::vector<Core> to;
};

Code code_sending(const Chip& chip, std::initializer_list<Message> messages) {
  constexpr Index bytes = 800;
  Code code;
  code.chip = chip;
  code.tensors = {{"message", DType::uint8, {bytes}, 1}};
  code.steps.resize(1);
  const auto block_on = [&](Core core) {
    code.blocks.push_back({0, core, bytes});
    return static_cast<Id>(code.blocks.size() - 1);
  };
  for (const Message& message : messages) {
    manycore::Transfer transfer{{block_on(message.from), 0, {{bytes, 1}}},
                                {block_on(message.to[0]), 0, {{bytes, 1}}}};
    for (std::size_t k = 1; k < message.to.size(); ++k)
      transfer.also.push_back(block_on(message.to[k]));
    code.steps[0].exchange.push_back(transfer);
  }
  return code;
}

Index cycles_of(const Chip& chip, std::initializer_list<Message> messages) {
  return manycore::measure(code_sending(chip, messages), {}).cycles;
}

Chip row_of_four(Fabric fabric = Fabric::mesh) {
  return {.grid = {1, 4},
          .fabric = fabric,
          .link_bytes_per_cycle = 8,
          .hop_cycles = 3,
          .sync_cycles = 0};
}

tiled::Results timed_product(const Chip& chip, Index m, Index k, Index n, Index element_bytes = 0) {
  return tiled::compile([](const Arrays& in) { return Arrays{matmul(in[0], in[1])}; },
                        {{"A", DType::float32, {m, k}}, {"B", DType::float32, {k, n}}}, chip,
                        {.timing_only = true, .element_bytes = element_bytes})
      .results();
}

tiled::Results timed_resnet18(const Chip& chip) {
  return tiled::compile(resnet18, {{"images", DType::float32, {1, 224, 224, 3}}}, chip,
                        {.timing_only = true})
      .results();
}

bool has_fault(const Code& code, const std::string& words) {
  return std::ranges::any_of(checker::faults(code), [&](const std::string& fault) {
    return fault.find(words) != std::string::npos;
  });
}

}  // namespace

TEST_CASE("transfers wait for the busiest link and the longest route") {
  Chip chip = row_of_four();
  CHECK(cycles_of(chip, {{0, {3}}}) == 100 + 3 * 3);
  CHECK(cycles_of(chip, {{0, {1}}, {1, {0}}, {2, {3}}}) == 100 + 3);
  CHECK(cycles_of(chip, {{0, {2}}, {1, {3}}}) == 200 + 2 * 3);
  CHECK(cycles_of(chip, {{0, {1, 2, 3}}}) == 100 + 3 * 3);
  chip.multicast = false;
  CHECK(cycles_of(chip, {{0, {1, 2, 3}}}) == 300 + 3 * 3);
  CHECK(cycles_of(row_of_four(Fabric::torus), {{0, {3}}}) == 100 + 3);
  CHECK(cycles_of(row_of_four(Fabric::all_to_all), {{0, {2}}, {1, {3}}}) == 100 + 3);
  CHECK(cycles_of(row_of_four(Fabric::all_to_all), {{0, {3}}, {1, {3}}}) == 200 + 3);
}

TEST_CASE("a route goes along its row first") {
  std::vector<std::pair<Index, Index>> used;
  for (const tiled::LinkResult& link : manycore::measure(code_sending({}, {{0, {3}}}), {}).links) {
    if (link.bytes == 800) used.emplace_back(link.from, link.to);
  }
  CHECK(used == std::vector<std::pair<Index, Index>>{{0, 1}, {1, 3}});
}

TEST_CASE("reads and writes of DRAM take turns") {
  Chip chip = row_of_four();
  chip.dram_bytes_per_cycle = 2;
  chip.dram_write_bytes_per_cycle = 1;
  CHECK(cycles_of(chip, {{dram, {0, 1}}}) == 400 + 3);
  CHECK(cycles_of(chip, {{dram, {0}}, {0, {dram}}}) == 400 + 800);
}

TEST_CASE("a port stays in its place when more are added, and no core has two") {
  for (const std::array<Index, 2> grid : {std::array<Index, 2>{6, 6}, {3, 7}, {8, 5}, {1, 4}}) {
    Chip chip{.grid = grid};
    std::vector<Core> places;
    for (chip.dram_ports = 1; chip.dram_ports <= chip.cores(); ++chip.dram_ports) {
      const manycore::DramPorts ports(chip);
      std::vector<Core> now(ports.count());
      for (Index port = 0; port < ports.count(); ++port) now[port] = ports.core_of(port);
      CHECK(std::equal(places.begin(), places.end(), now.begin()));
      CHECK(std::ranges::count(places, now.back()) == 0);
      CHECK((now.back() >= 0 && now.back() < chip.cores()));
      places = now;
    }
  }
}

TEST_CASE("messages divide among shared ports as well as they can") {
  const auto near = [](Index cycles, Index best) {
    return cycles >= best && 100 * cycles <= 101 * best + 100;
  };
  // Cores 0 and 2 have the ports.
  Chip chip = row_of_four();
  chip.dram_bytes_per_cycle = 1000;
  chip.dram_ports = 2;
  chip.hop_cycles = 0;
  CHECK(near(cycles_of(chip, {{dram, {1}}}), 50));
  CHECK(near(cycles_of(chip, {{1, {dram}}, {dram, {1}}}), 50));
  CHECK(near(cycles_of(chip, {{dram, {3}}}), 100));
  // One of the two links into core 1 is taken.
  CHECK(near(cycles_of(chip, {{0, {1}}, {dram, {1}}}), 100));
  CHECK(near(cycles_of(chip, {{0, {1}}, {dram, {1}}, {dram, {1}}}), 150));
  chip.dram_port_bytes_per_cycle = 2;
  CHECK(near(cycles_of(chip, {{dram, {2, 3}}}), 200));
  // The far port saves 200 cycles, and its two more hops may cost less or more than that.
  chip.hop_cycles = 50;
  CHECK(near(cycles_of(chip, {{dram, {3}}}), 200 + 3 * 50));
  chip.hop_cycles = 150;
  CHECK(cycles_of(chip, {{dram, {3}}}) == 400 + 150);
}

TEST_CASE("background transfers hide behind tasks if the chip allows it") {
  Code code = code_sending(row_of_four(), {{0, {1}}});
  code.chip.sync_cycles = 20;
  code.chip.launch_cycles = 477;
  std::swap(code.steps[0].exchange, code.steps[0].background);
  code.steps[0].tasks = {{0, 0, 300, {}, {}}, {0, 0, 200, {}, {}}, {1, 0, 400, {}, {}}};
  CHECK(manycore::measure(code, {}).cycles == 477 + 500 + 20);
  code.chip.overlaps_transfers = false;
  const tiled::Results results = manycore::measure(code, {});
  CHECK(results.cycles == 477 + 500 + 103 + 20);
  CHECK(results.utilisation == doctest::Approx(900.0 / (4 * 1100)));
}

TEST_CASE("blocks share SRAM when their lives do not overlap") {
  Code code;
  code.chip.sram_bytes = 160;
  code.tensors = {{"long", DType::uint8, {80}, 1}, {"short", DType::uint8, {80}, 1}};
  code.steps = {{"first", {}, {}, {}}, {"second", {}, {}, {}}};
  code.blocks = {{0, 2, 80, 0, 0, 3}, {1, 2, 80, 0, 0, 1}, {1, 2, 80, 0, 2, 3}};
  manycore::allocate_sram(code);
  CHECK(checker::faults(code).empty());
  code.blocks[1].last_phase = 2;
  expect_error([&] { manycore::allocate_sram(code); },
               {"core 2", "step 1 (second)", "short (160 bytes), long (80 bytes)",
                "shortfall of 80 bytes", "at least 240"});
}

TEST_CASE("the checker and the simulator notice a broken schedule") {
  const tiled::Program program = tiled::compile({dot(sample({8, 8}), sample({8, 8}, 2))}, {});
  Code code = code_of(program);
  REQUIRE(checker::faults(code).empty());
  const manycore::Task task = code.steps[0].tasks[0];

  SUBCASE("a transfer is missing") {
    code.steps[0].exchange.pop_back();
    CHECK(has_fault(code, "read before it arrives"));
    CHECK(item<bool>(any(isnan(manycore::simulate(code, {})[0]))));
  }
  SUBCASE("a block is freed too soon") {
    code.blocks[task.reads[0]].last_phase = 0;
    CHECK(has_fault(code, "outside its lifetime"));
    CHECK(item<bool>(any(isnan(manycore::simulate(code, {})[0]))));
  }
  SUBCASE("two live blocks overlap") {
    code.blocks[task.reads[0]].offset = code.blocks[task.reads[1]].offset;
    CHECK(has_fault(code, "overlaps"));
  }
  SUBCASE("a block leaves the SRAM") {
    code.blocks[task.writes[0]].offset = code.chip.sram_bytes;
    CHECK(has_fault(code, "exceeds the SRAM"));
    expect_error([&] { manycore::simulate(code, {}); }, {"outside the SRAM"});
  }
  SUBCASE("a transfer leaves its block") {
    code.steps[0].exchange[0].target.offset += 1;
    CHECK(has_fault(code, "out of bounds"));
    expect_error([&] { manycore::simulate(code, {}); }, {"reaches outside"});
  }
  SUBCASE("a task uses another core's memory") {
    code.steps[0].tasks[0].core = task.core + 1;
    CHECK(has_fault(code, "used by a task of core"));
    expect_error([&] { manycore::simulate(code, {}); }, {"not its own"});
  }
}

TEST_CASE("when even the smallest tiles do not fit, the error says what would") {
  const auto outputs = [] { return Arrays{conv2d(sample({1, 9, 9, 4}), sample({7, 7, 4, 2}))}; };
  // One channel of one window and of one filter, and one result.
  expect_error(
      [&] { tiled::compile(outputs(), {.sram_bytes = 400}, {.output_names = {"y"}}); },
      {"core 0", "step 0", "conv2d", "y (8 bytes)", "shortfall of 8 bytes", "at least 408"});
  expect_as_on_cpu(outputs(), {.sram_bytes = 408});
}

TEST_CASE("bad requests") {
  const Arrays outputs{take(sample({5, 2}), vector_of({1, 5}, DType::int64), 0)};
  expect_error([&] { tiled::compile(outputs, quad).run(); }, {"take", "index 5"});
  expect_error([&] { tiled::compile(outputs, quad, {.timing_only = true}).run(); },
               {"timing only"});
  expect_error([&] { tiled::compile(outputs, quad, {.element_bytes = 2}).run(); }, {"timing only"});
  expect_error([&] { tiled::compile(outputs, quad, {.element_bytes = 3}); }, {"element_bytes"});
  expect_error([&] { tiled::compile(outputs, {.grid = {0, 4}}); }, {"grid"});
  const Array deep = sample(Dims::filled(16, 1));
  expect_error([&] { tiled::compile({matmul(deep, deep)}, quad); }, {"matmul", "16 nested loops"});
  expect_error([] { tiled::preset("octo"); }, {"octo", "quad"});
  const auto twice = [](const Arrays& in) { return Arrays{in[0] * 2}; };
  expect_error([&] { tiled::compile(twice, {{"x", DType::float32, {-1, 4}}}, quad); },
               {"input x", "negative"});
  expect_error([&] { tiled::compile(twice, {{"x", DType::float32, {Index{1} << 55}}}, quad); },
               {"limit", "tasks"});
}

TEST_CASE("each lower bound binds somewhere") {
  const tiled::LowerBound thin = timed_product({}, 1, 1024, 1024).lower_bound;
  CHECK(thin.binding() == "dram");
  CHECK(thin.dram == (1024 * 1024 + 2 * 1024) * 4 / 32);
  CHECK(thin.compute == 2 * 1024 * 1024 / (4 * 64));

  // One multiplication, then ten levels of additions.
  const tiled::LowerBound deep =
      timed_product({.flops_per_cycle = 1e6, .dram_bytes_per_cycle = 1e6}, 1, 1024, 1).lower_bound;
  CHECK(deep.binding() == "critical path");
  CHECK(deep.cycles() == 11);
}

TEST_CASE("quad runs a large product and ResNet-18 within 1.3 times the bound") {
  const tiled::Results product = timed_product({}, 1024, 1024, 1024);
  CHECK(product.lower_bound.cycles() == 8388608);
  CHECK(product.lower_bound.binding() == "compute");
  for (const tiled::Results& results : {product, timed_resnet18({})}) {
    CHECK(results.cycles >= results.lower_bound.cycles());
    CHECK(10 * results.cycles <= 13 * results.lower_bound.cycles());
  }
}

TEST_CASE("less SRAM means smaller tiles and more DRAM traffic") {
  constexpr Index operand_bytes = 2 * 256 * 256 * 4;
  Index before = 0;
  for (const Index sram_bytes : {262144, 16384, 2048}) {
    const tiled::Results results = timed_product({.sram_bytes = sram_bytes}, 256, 256, 256);
    CHECK(results.peak_sram_bytes <= sram_bytes);
    CHECK(results.dram_read_bytes >= operand_bytes);
    CHECK(results.dram_read_bytes > before);
    before = results.dram_read_bytes;
  }
}

TEST_CASE("ResNet-18 spreads over 1472 cores") {
  const tiled::Results results = timed_resnet18(tiled::preset("gc200-like"));
  CHECK(std::ranges::count(results.cores, 0, &tiled::CoreResult::busy_cycles) < 100);
  CHECK(results.cycles >= results.lower_bound.cycles());
  CHECK(10 * results.cycles <= 13 * results.lower_bound.cycles());
}

TEST_CASE("both wormholes predict measured bf16 products within 15%") {
  // From tech_reports/GEMM_FLOPS in tenstorrent/tt-metal: HiFi4, traced, timed from the host.
  const std::pair<Index, double> microseconds[]{{512, 12.75},   {1024, 46.97}, {2048, 332.5},
                                                {3072, 1118},   {4096, 2711},  {8192, 20846},
                                                {16384, 162119}};
  for (const auto& row : microseconds) {
    const Index n = row.first;
    CAPTURE(n);
    for (const char* const name : {"wormhole", "wormhole-n150"}) {
      const double predicted = timed_product(tiled::preset(name), n, n, n, 2).seconds * 1e6;
      CHECK(std::abs(predicted / row.second - 1) <= 0.15);
    }
  }
}
