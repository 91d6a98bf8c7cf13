#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>
#include <vector>

#include <weft/core/index.hpp>

namespace weft_sim {

struct Options {
  std::optional<std::string> model;
  std::string chip = "quad";
  std::vector<std::string> inputs;
  std::vector<std::string> extents;
  std::string output;
  bool timing_only = false;
  weft::Index element_bytes = 0;
  std::string report;
  std::string trace;
  std::string json;
  std::string graph;
};

inline void declare(CLI::App& app, Options& options) {
  CLI::Option* const model = app.add_option_function<std::string>(
      "model", [&](const std::string& path) { options.model = path; },
      "The model; without one, a small built-in network runs");
  model->type_name("MODEL.onnx");
  app.add_option("--chip", options.chip,
                 "quad (the default), wormhole, gc200-like, epiphany-like, or a chip file")
      ->type_name("NAME|FILE.json");
  app.add_option("--input", options.inputs, "The values of one input; repeat it for the others")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false)
      ->needs(model);
  CLI::Option* const output =
      app.add_option("--output", options.output, "Writes DIR/NAME.npy for each output");
  output->type_name("DIR");
  app.add_flag("--timing-only", options.timing_only, "Computes no values, and needs no inputs")
      ->excludes(output);
  app.add_option("--extent", options.extents,
                 "The value of a symbolic extent; repeat it for others")
      ->type_name("NAME=N")
      ->allow_extra_args(false)
      ->needs(model);
  app.add_option("--element-bytes", options.element_bytes,
                 "Times floats as 1, 2, 4 or 8 bytes; 1 and 2 select the 16-bit rate")
      ->type_name("N")
      ->check([](const std::string& bytes) {
        const bool is_valid = bytes == "1" || bytes == "2" || bytes == "4" || bytes == "8";
        return is_valid ? "" : "it must be 1, 2, 4 or 8, not " + bytes;
      });
  app.add_option("--report", options.report, "Writes a timeline, a link heat map and memory use")
      ->type_name("FILE.html");
  app.add_option("--trace", options.trace, "Writes a trace for Perfetto")->type_name("FILE");
  app.add_option("--json", options.json, "Writes the results")->type_name("FILE");
  app.add_option("--graph", options.graph, "Writes the tile graph for Graphviz")->type_name("FILE");
}

}  // namespace weft_sim
