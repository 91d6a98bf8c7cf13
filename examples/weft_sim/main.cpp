// weft-sim: compiles an ONNX model for a many-core chip, and simulates it.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/output_file.hpp>
#include <weft/tiled/reports.hpp>

#include "../model_io.hpp"
#include "built_in.hpp"
#include "chips.hpp"
#include "onnx_job.hpp"
#include "options.hpp"
#include "printing.hpp"
#include "sweeping.hpp"
#include "team.hpp"

namespace {

using namespace weft_sim;
namespace tiled = weft::tiled;

Workload load(const Options& options) {
  return options.model ? onnx_workload(*options.model, options) : built_in_workload(options);
}

void fill(weft::detail::OutputFile& file, const std::string& text) {
  file.write(text.data(), std::ssize(text));
  file.commit();
}

void write_file(std::string_view option, const std::string& path, const std::string& text) {
  weft::detail::OutputFile file(option, path);
  fill(file, text);
}

void write_reports(const Options& options, const std::string& title,
                   const tiled::Program& program) {
  if (!options.json.empty()) write_file("--json", options.json, json_report(program));
  if (!options.csv.empty()) write_file("--csv", options.csv, csv_report(program));
  if (!options.trace.empty()) write_file("--trace", options.trace, perfetto_trace(program));
  if (!options.graph.empty()) write_file("--graph", options.graph, tile_graph(program));
  if (!options.report.empty()) write_file("--report", options.report, html_report(program, title));
}

void simulate(const Options& options, Team& team) {
  std::string title;
  std::optional<Job> job;
  team.together([&] {
    const tiled::Chip chip = chip_from(options);
    const Workload workload = load(options);
    title = workload.title;
    job = workload.compile(chip);
    if (!job->has_values() && !options.output.empty()) {
      weft::detail::fail("--output needs values, but --element-bytes ", options.element_bytes,
                         " is not their real size, so there is only timing");
    }
    team.agree_on(job->has_values() ? 1 : 0);
  });
  if (!job) return;

  const Job& compiled = *job;
  const weft::Arrays outputs = compiled.has_values() ? team.run(compiled) : weft::Arrays();
  team.together([&] {
    if (!team.leads()) return;
    const std::string described = compiled.has_values() ? compiled.deliver(outputs) : "";
    write_reports(options, title, compiled.program);
    print_results(title, compiled);
    std::cout << described;
  });
}

void run_sweep(const Options& options, Team& team) {
  team.together([&] {
    const tiled::Chip base = chip_from(options);
    Sweep sweep(base, axes_from(options));
    const Workload workload = load(options);
    // A sweep may take hours, so a path that cannot be written is refused first.
    std::optional<weft::detail::OutputFile> csv;
    std::optional<weft::detail::OutputFile> page;
    if (team.leads() && !options.csv.empty()) csv.emplace("--csv", options.csv);
    if (team.leads() && !options.report.empty()) page.emplace("--report", options.report);
    team.agree_on(std::hash<std::string>{}(sweep_csv(sweep.axes, sweep.points)));
    sweep.run(workload, team, options.jobs);
    if (!team.leads()) return;
    if (std::ranges::none_of(sweep.points,
                             [](const auto& point) { return point.summary.has_value(); }))
      weft::detail::fail("no point has a result: ", sweep.points.back().failure);
    const std::string table = sweep_csv(sweep.axes, sweep.points);
    if (csv) {
      fill(*csv, table);
    } else {
      std::cout << table << std::flush;
    }
    if (page)
      fill(*page, sweep_html(sweep.axes, sweep.points, workload.title + " on " + base.name));
  });
}

void run(int argc, char** argv, Team& team) {
  CLI::App app("Compiles an ONNX model for a many-core chip, and simulates it.", "weft-sim");
  Options options;
  declare(app, options);
  bool wants_help = false;
  team.together([&] {
    try {
      app.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      wants_help = true;
    }
    team.agree_on(wants_help ? 0 : 1 + options.sweeps.size());
  });
  if (wants_help) {
    if (team.leads()) std::cout << app.help();
  } else if (options.sweeps.empty()) {
    simulate(options, team);
  } else {
    options.timing_only = true;
    run_sweep(options, team);
  }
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
