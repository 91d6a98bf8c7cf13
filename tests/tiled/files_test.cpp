#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/tiled/chip_file.hpp>
#include <weft/tiled/reports.hpp>
#include <weft/tiled/sweep.hpp>
#include <weft/tiled/vertex_graph.hpp>

#include "io/scratch_folder.hpp"
#include "io/wrong_files.hpp"
#include "ops/checks.hpp"

using namespace weft;
using checks::expect_error;
using tiled::Chip;

namespace {

Chip loaded(const std::string& text) {
  const test::ScratchFolder folder;
  return tiled::load_chip(folder.write("mine.json", text));
}

std::string utf16(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const auto high = static_cast<char>(unit >> 8U);
    const auto low = static_cast<char>(unit & 0xFFU);
    bytes += is_big_endian ? std::string{high, low} : std::string{low, high};
  }
  return bytes;
}

/// Runs a script that lies beside this file, in `folder`.
void expect_to_pass(const char* script, const test::ScratchFolder& folder) {
  const char* const chosen = std::getenv("WEFT_TEST_PYTHON");
  const auto path = std::filesystem::absolute(__FILE__).replace_filename(script);
  const std::string command =
      detail::join("cd '", folder.path().native(), "' && '", chosen != nullptr ? chosen : "python3",
                   "' -B '", path.native(), "'");
  INFO("WEFT_TEST_PYTHON must name a Python that has onnx, and WEFT_SIM the program");
  CHECK(std::system(command.c_str()) == 0);
}

void write_reports(const test::ScratchFolder& folder, const std::string& stem,
                   const tiled::Program& program, const std::string& title) {
  folder.write(stem + ".json", json_report(program));
  folder.write(stem + ".csv", csv_report(program));
  folder.write(stem + ".trace", perfetto_trace(program));
  folder.write(stem + ".dot", tile_graph(program));
  folder.write(stem + ".html", html_report(program, title));
}

}  // namespace

TEST_CASE("chip files: missing fields are quad's") {
  CHECK(loaded(R"({"grid": [4, 4], "sram_bytes": 65536})") ==
        Chip{.name = "mine", .grid = {4, 4}, .sram_bytes = 65536});
  // Stored files rely on these values.
  CHECK(loaded("{}") == Chip{"mine",
                             {2, 2},
                             262144,
                             1e9,
                             64,
                             0,
                             1,
                             1,
                             tiled::Fabric::mesh,
                             32,
                             2,
                             true,
                             true,
                             64,
                             32,
                             0,
                             20,
                             0});
}

TEST_CASE("chip files: version 1, which every release must read") {
  CHECK(loaded(R"({"version": 1, "name": "x", "grid": [3, 5], "sram_bytes": 1000, "clock_hz": 2e8,
      "flops_per_cycle": 0.5, "flops_per_cycle_16bit": 6, "matrix_tile": 7,
      "matrix_efficiency": 0.8, "fabric": "all_to_all", "link_bytes_per_cycle": 9,
      "hop_cycles": 1.5, "multicast": false, "overlaps_transfers": true,
      "sram_bytes_per_cycle": 11, "dram_bytes_per_cycle": 12, "dram_write_bytes_per_cycle": 13,
      "sync_cycles": 14, "launch_cycles": 15})") == Chip{"x",
                                                         {3, 5},
                                                         1000,
                                                         2e8,
                                                         0.5,
                                                         6,
                                                         7,
                                                         0.8,
                                                         tiled::Fabric::all_to_all,
                                                         9,
                                                         1.5,
                                                         false,
                                                         true,
                                                         11,
                                                         12,
                                                         13,
                                                         14,
                                                         15});
  expect_error([] { loaded(R"({"new": 1, "version": 2})"); }, {"version 2", "later release"});
}

// weft 0.1 (commit 040fb93) wrote these, as the `chip` of its results. Never write them anew.
TEST_CASE("chip files: those that 0.1 wrote are the same chips") {
  const auto saved = [](const char* name) {
    return tiled::load_chip(std::filesystem::path(__FILE__).parent_path() / "chips_of_0_1" / name);
  };
  using enum tiled::Fabric;
  // clang-format off
  CHECK(saved("every_field.json") == Chip{"Größe 1", {3, 5}, 70000, 2.5e8, 12.5, 96, 8, 0.75,
                                          all_to_all, 9, 1.5, false, false, 11, 0.25, 13, 14, 15});
  CHECK(saved("wormhole.json") == Chip{"wormhole", {8, 8}, 1499136, 1e9, 64, 1024, 32, 0.82,
                                       torus, 32, 9, true, true, 64, 288, 0, 100, 4000});
  CHECK(saved("epiphany-like.json") == Chip{"epiphany-like", {4, 4}, 32768, 6e8, 2, 0, 1, 1,
                                            mesh, 8, 1.5, true, true, 8, 155.0 / 600, 493.0 / 600,
                                            20, 0});
  // clang-format on
}

TEST_CASE("chip files: a file of another format is named") {
  for (const test::WrongFile& file : test::wrong_files())
    expect_error([&] { loaded(file.bytes); }, {"not a chip file", file.words.c_str()});
}

TEST_CASE("chip files: load however they were saved") {
  const Chip expected{.name = "\u00b5\U0001F9F5", .sram_bytes = 65536};
  const std::u16string wide =
      u"\uFEFF{\"name\": \"\u00b5\U0001F9F5\",\r\n\"sram_bytes\": 65536}\r\n";
  CHECK(loaded(utf16(wide, false)) == expected);
  CHECK(loaded(utf16(wide, true)) == expected);
  CHECK(loaded("\uFEFF{\r\n\t\"name\": \"\u00b5\U0001F9F5\",\r\n\t\"sram_bytes\": 65536.0\r\n}") ==
        expected);
  CHECK(loaded(R"(// A note.
      {"name": "\u00b5\ud83e\uddf5", /* 64 KiB */ "sram_bytes": 6.5536e4})") == expected);
  expect_error([&] { loaded(utf16(wide, false) + "x"); }, {"UTF-16"});
}

TEST_CASE("chip files: an error names the file and the field") {
  const std::pair<const char*, const char*> mistakes[] = {
      {R"({"sram": 1})", "unknown field 'sram'"},
      {R"({"sram_bytes": 0})", "sram_bytes must be between"},
      {R"({"sram_bytes": 18446744073709551615})", "sram_bytes must be between"},
      {R"({"sram_bytes": 1.5})", "sram_bytes must be a whole number"},
      {R"({"sram_bytes": "64K"})", "sram_bytes must be a whole number"},
      {R"({"sram_bytes": 1, "sram_bytes": 2})", "'sram_bytes' is repeated"},
      {R"({"grid": [4]})", "grid must be [rows, columns]"},
      {R"({"grid": [-2, -2]})", "grid must be"},
      {R"({"grid": [1000, 1000]})", "grid must be"},
      {R"({"fabric": "ring"})", "fabric must be"},
      {R"({"multicast": 1})", "multicast must be true or false"},
      {R"({"name": 1})", "name must be a string"},
      {R"({"clock_hz": null})", "clock_hz must be a number"},
      {R"({"clock_hz": 1e999})", "clock_hz"},
      {R"({"dram_efficiency": 1.5})", "dram_efficiency must be between"},
      {R"({"dram_ports": -1})", "dram_ports must be between"},
      {R"({"picojoules_per_flop": -1})", "picojoules_per_flop must be between"},
      {R"({"version": 0})", "version must be"},
      {"{\n\"grid\": [2, 2],\n}", "line 3"},
      {"[]", "one object"},
      {"", "not JSON"}};
  for (const auto& mistake : mistakes)
    expect_error([&] { loaded(mistake.first); }, {"mine.json", mistake.second});
  expect_error([] { loaded(std::string(100'000, '[')); }, {"nested"});
  std::string many_fields = "{";
  for (int i = 0; i < 90'000; ++i) many_fields += '"' + std::to_string(i) + "\":0,";
  expect_error([&] { loaded(many_fields + "\"last\":0}"); }, {"more than 1000 values"});
  expect_error([] { loaded(std::string(2'000'000, ' ')); }, {"1 MiB"});
  const test::ScratchFolder folder;
  expect_error([&] { tiled::load_chip(folder / "absent.json"); }, {"absent.json", "No such file"});
  expect_error([&] { tiled::load_chip(folder.path()); }, {"directory"});
}

TEST_CASE("one field of a chip is changed as in a file") {
  using tiled::with_field;
  CHECK(with_field({}, "grid", "4x8") == Chip{.grid = {4, 8}});
  CHECK(with_field({}, "grid", "[4, 8]") == Chip{.grid = {4, 8}});
  CHECK(with_field({}, "fabric", "torus") == Chip{.fabric = tiled::Fabric::torus});
  CHECK(with_field({}, "multicast", "false") == Chip{.multicast = false});
  CHECK(with_field({}, "name", "12") == Chip{.name = "12"});
  CHECK(with_field({.sync_cycles = 3}, "dram_ports", "1e1") ==
        Chip{.sync_cycles = 3, .dram_ports = 10});
  expect_error([] { with_field({}, "sram", "1"); }, {"unknown field 'sram'", "sram_bytes"});
  expect_error([] { with_field({}, "sram_bytes", "64K"); }, {"64K", "whole number"});
  expect_error([] { with_field({}, "grid", "4x"); }, {"grid must be"});
  expect_error([] { with_field({}, "clock_hz", "0"); }, {"clock_hz must be between"});
}

TEST_CASE("reports: Python's parsers find the right figures, and names as text") {
  const test::ScratchFolder folder;
  const std::string name = "</script><!--<b>\"\\N&amp;\n\xFF\u00b5\\";
  tiled::VertexGraph graph;
  const tiled::Slice x = graph.input(name, DType::float32, {16});
  const tiled::Slice t = graph.variable("t", DType::float32, {16});
  graph.add({"left", {{"in", x.slice({{0, 8}})}}, {{"out", t.slice({{0, 8}})}}, 100});
  graph.add({"right", {{"in", x.slice({{8, 16}})}}, {{"out", t.slice({{8, 16}})}}, 70});
  graph.add({name, {{"in", t}}, {{"out", graph.output("y", DType::float32, {})}}, 30});
  write_reports(folder, "small", compile(graph, {.name = name, .grid = {1, 2}, .clock_hz = 5e8}),
                name);

  const auto product = [](const Arrays& in) -> Arrays { return {matmul(in[0], in[1])}; };
  const std::vector<tiled::Input> inputs{{"a", DType::float32, {2048, 1 << 19}},
                                         {"b", DType::float32, {1 << 19, 2048}}};
  const Chip many{.grid = {23, 64}, .sram_bytes = 1 << 17, .dram_bytes_per_cycle = 1e4};
  write_reports(folder, "large", compile(product, inputs, many, {.timing_only = true}), "");
  write_reports(folder, "empty", compile(tiled::VertexGraph(), {}), "");

  // The third point is as fast as the second, with more SRAM.
  const std::vector<tiled::SweepAxis> axes{{"name", {"=" + name}},
                                           {"sram_bytes", {"8", "4096", "8192"}}};
  std::vector<tiled::SweepPoint> points = tiled::sweep_points({}, axes);
  points[0].failure = name;
  points[1].summary = points[2].summary = tiled::Summary(compile(graph, {}).results());
  folder.write("sweep.csv", sweep_csv(axes, points));
  folder.write("sweep.html", sweep_html(axes, points, name));
  folder.write("no_sweep.html", tiled::sweep_html({}, {}));
  expect_to_pass("check_reports.py", folder);
}

TEST_CASE("weft-sim, as a user runs it") { expect_to_pass("check_weft_sim.py", {}); }
