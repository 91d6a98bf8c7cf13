// weft-sim: compiles an ONNX model for a many-core chip, and simulates it.

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/output_file.hpp>
#include <weft/tiled/chip_file.hpp>
#include <weft/tiled/reports.hpp>

#include "../model_io.hpp"
#include "built_in.hpp"
#include "onnx_job.hpp"
#include "options.hpp"
#include "team.hpp"

namespace {

using namespace weft_sim;
namespace tiled = weft::tiled;

tiled::Chip chip_from(const std::string& argument) {
  const bool is_preset = std::ranges::count(tiled::preset_names, argument) > 0;
  const bool is_path =
      argument.find_first_of("./") != std::string::npos || std::filesystem::exists(argument);
  return is_path && !is_preset ? tiled::load_chip(argument) : tiled::preset(argument);
}

Job compile_job(const Options& options) {
  const tiled::Chip chip = chip_from(options.chip);
  Job job = options.model ? onnx_job(*options.model, options, chip) : built_in_job(options, chip);
  if (!job.has_values() && !options.output.empty()) {
    weft::detail::fail("--output needs values, but --element-bytes ", options.element_bytes,
                       " is not their real size, so there is only timing");
  }
  return job;
}

void write_file(std::string_view option, const std::string& path, const std::string& text) {
  weft::detail::OutputFile file(option, path);
  file.write(text.data(), std::ssize(text));
  file.commit();
}

void write_reports(const Options& options, const Job& job) {
  const tiled::Program& program = job.program;
  if (!options.json.empty()) write_file("--json", options.json, json_report(program));
  if (!options.trace.empty()) write_file("--trace", options.trace, perfetto_trace(program));
  if (!options.graph.empty()) write_file("--graph", options.graph, tile_graph(program));
  if (!options.report.empty())
    write_file("--report", options.report, html_report(program, job.title));
}

void print_results(const Job& job) {
  const tiled::Chip& chip = job.program.chip();
  const tiled::Results& results = job.program.results();
  weft::Index busiest_link = 0;
  for (const tiled::LinkResult& link : results.links)
    busiest_link = std::max(busiest_link, link.bytes);
  std::cout << std::setprecision(4) << model_io::one_line(job.title + " on " + chip.name) << ", "
            << chip.grid[0] << " x " << chip.grid[1] << " cores"
            << (job.has_values() ? "" : ", timing only")  //
            << "\ncycles        " << results.cycles << " (" << results.seconds * 1e3 << " ms)"
            << "\nlower bound   " << results.lower_bound.cycles() << " ("
            << results.lower_bound.binding() << ")"  //
            << "\nutilisation   " << results.utilisation * 100 << "%"
            << "\npeak SRAM     " << results.peak_sram_bytes << " of " << chip.sram_bytes
            << " bytes"
            << "\nDRAM          " << results.dram_read_bytes << " bytes read, "
            << results.dram_write_bytes << " written"  //
            << "\nbusiest link  " << busiest_link << " bytes\n";
}

void run(int argc, char** argv, Team& team) {
  CLI::App app("Compiles an ONNX model for a many-core chip, and simulates it.", "weft-sim");
  Options options;
  declare(app, options);
  std::optional<Job> job;
  team.together([&] {
    try {
      app.parse(argc, argv);
      job = compile_job(options);
    } catch (const CLI::CallForHelp&) {
      if (team.leads()) std::cout << app.help();
    }
    team.agree_on(job.has_value());
    team.agree_on(job && job->has_values());
  });
  if (!job) return;

  const Job& compiled = *job;
  const weft::Arrays outputs = compiled.has_values() ? team.run(compiled) : weft::Arrays();
  team.together([&] {
    if (!team.leads()) return;
    const std::string described = compiled.has_values() ? compiled.deliver(outputs) : "";
    write_reports(options, compiled);
    print_results(compiled);
    std::cout << described;
  });
}

}  // namespace

int main(int argc, char** argv) {
  Team team;
  // Every rank learns of a failure, and one line about it is enough.
  if (!team.leads()) std::cerr.setstate(std::ios::failbit);
  return model_io::run_program("weft-sim", [&] {
    run(argc, argv, team);
    return 0;
  });
}
