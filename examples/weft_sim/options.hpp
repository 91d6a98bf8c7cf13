#pragma once

#include <CLI/CLI.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <weft/core/index.hpp>
#include <weft/kernels/threads.hpp>

namespace weft_sim {

struct Options {
  std::optional<std::string> model;
  std::string chip = "quad";
  std::vector<std::string> settings;
  std::vector<std::string> sweeps;
  std::size_t jobs = weft::detail::thread_count();
  std::vector<std::string> inputs;
  std::vector<std::string> extents;
  std::string output;
  bool timing_only = false;
  weft::Index element_bytes = 0;
  std::string report;
  std::string trace;
  std::string json;
  std::string csv;
  std::string graph;
};

inline void declare(CLI::App& app, Options& options) {
  CLI::Option* const model = app.add_option_function<std::string>(
      "model", [&](const std::string& path) { options.model = path; },
      "The model; without one, a small built-in network runs");
  model->type_name("MODEL.onnx");
  app.add_option(
         "--chip", options.chip,
         "quad (the default), wormhole, wormhole-n150, gc200-like, epiphany-like, or a chip file")
      ->type_name("NAME|FILE.json");
  app.add_option("--set", options.settings, "Changes a field of the chip; repeat it for others")
      ->type_name("FIELD=VALUE")
      ->allow_extra_args(false);
  CLI::Option* const sweep = app.add_option(
      "--sweep", options.sweeps, "Times the model with each value; repeat it to combine fields");
  sweep->type_name("FIELD=A,B,...")->allow_extra_args(false);
  app.add_option("--jobs", options.jobs, "How many points of a sweep a process times at once")
      ->type_name("N")
      ->check(CLI::Range(1, 1024))
      ->needs(sweep);
  app.add_option("--input", options.inputs, "The values of one input; repeat it for the others")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false)
      ->needs(model);
  CLI::Option* const output =
      app.add_option("--output", options.output, "Writes DIR/NAME.npy for each output");
  output->type_name("DIR")->excludes(sweep);
  app.add_flag("--timing-only", options.timing_only, "Computes no values, and needs no inputs")
      ->excludes(output);
  app.add_option("--extent", options.extents,
                 "The value of a symbolic extent; repeat it for others")
      ->type_name("NAME=N")
      ->allow_extra_args(false)
      ->needs(model);
  app.add_option("--element-bytes", options.element_bytes,
                 "Times all floats as 1, 2, 4 or 8 bytes, whatever the model declares")
      ->type_name("N")
      ->check([](const std::string& bytes) {
        const bool is_valid = bytes == "1" || bytes == "2" || bytes == "4" || bytes == "8";
        return is_valid ? "" : "it must be 1, 2, 4 or 8, not " + bytes;
      });
  app.add_option("--report", options.report, "Writes a page on the run, or on a sweep's trade-offs")
      ->type_name("FILE.html");
  app.add_option("--trace", options.trace, "Writes a trace for Perfetto")
      ->type_name("FILE")
      ->excludes(sweep);
  app.add_option("--json", options.json, "Writes the results")->type_name("FILE")->excludes(sweep);
  app.add_option("--csv", options.csv, "Writes a row for each layer, or for each point of a sweep")
      ->type_name("FILE");
  app.add_option("--graph", options.graph, "Writes the tile graph for Graphviz")
      ->type_name("FILE")
      ->excludes(sweep);
}

}  // namespace weft_sim
