// weft-run: runs an ONNX model on .npy files.

#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

#include <weft/io/npz.hpp>
#include <weft/onnx.hpp>

#include "../model_io.hpp"
#include "random_inputs.hpp"
#include "reports.hpp"

extern "C" void openblas_set_num_threads(int count);

namespace {

using weft::OnnxModel;

struct Options {
  std::string model;
  std::vector<std::string> inputs;
  std::string archive;
  std::vector<std::string> extents;
  std::string output;
  bool list = false;
  bool random = false;
  bool times = false;
  bool explain = false;
  bool profile = false;
  int repeat = 0;
  int threads = 0;
};

void declare(CLI::App& app, Options& options) {
  app.add_option("model", options.model, "The model")->required()->type_name("MODEL.onnx");
  app.add_option("--input", options.inputs, "The values of one input; repeat it for the others")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false);
  app.add_option("--inputs", options.archive, "The values of several inputs, under their names")
      ->type_name("FILE.npz");
  CLI::Option* const random =
      app.add_flag("--random", options.random, "Makes random values for the inputs not given");
  app.add_option("--extent", options.extents, "A symbolic extent of those; the default is 1")
      ->type_name("SYMBOL=N")
      ->allow_extra_args(false)
      ->needs(random);
  app.add_flag("--list", options.list, "Prints the inputs and outputs, and runs nothing");
  app.add_flag("--times", options.times, "Prints the time of loading, planning and the first run");
  app.add_option("--output", options.output, "Writes DIR/NAME.npy for each output")
      ->type_name("DIR");
  app.add_flag("--explain", options.explain, "Prints the plan: kernels, rules and temporaries");
  app.add_flag("--profile", options.profile,
               "Prints the plan with the time of each kernel and kind");
  app.add_option("--repeat", options.repeat, "Times N more runs after the first, which plans")
      ->type_name("N")
      ->check(CLI::Range(1, 10'000'000).description(""));
  app.add_option("--threads", options.threads, "The default is OMP_NUM_THREADS, or every core")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
}

void use_threads(int count) {
#ifdef _OPENMP
  omp_set_num_threads(count);
#endif
  openblas_set_num_threads(count);
}

class Stopwatch {
 public:
  /// The milliseconds since the last lap.
  double lap() {
    const Clock::time_point start = std::exchange(last_, Clock::now());
    return std::chrono::duration<double, std::milli>(last_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

void print_times(const OnnxModel& model, const OnnxModel::Named& inputs, int runs) {
  std::vector<double> times;
  Stopwatch watch;
  for (int run = 0; run < runs; ++run) {
    model(inputs);
    times.push_back(watch.lap());
  }
  std::ranges::sort(times);
  std::cout << runs << " runs: median " << times[times.size() / 2] << " ms, fastest " << times[0]
            << " ms\n";
}

weft_run::Extents parse_extents(const std::vector<std::string>& arguments) {
  weft_run::Extents extents;
  for (const std::string& argument : arguments) {
    const std::size_t end = argument.rfind('=');
    const char* const last = argument.data() + argument.size();
    weft::Index extent = -1;
    if (end == std::string::npos ||
        std::from_chars(argument.data() + end + 1, last, extent).ptr != last || extent < 0)
      throw weft::Error("--extent " + argument + " is not SYMBOL=N");
    extents[argument.substr(0, end)] = extent;
  }
  return extents;
}

OnnxModel::Named inputs_for(const OnnxModel& model, const Options& options) {
  OnnxModel::Named inputs = model_io::read_inputs(model, options.inputs);
  if (!options.archive.empty()) {
    for (const auto& [name, values] : weft::load_npz(options.archive))
      model_io::add_input(model, inputs, name, values);
  }
  if (options.random) weft_run::add_random_inputs(model, inputs, parse_extents(options.extents));
  return inputs;
}

void run(const Options& options) {
  if (options.threads > 0) use_threads(options.threads);
  Stopwatch watch;
  const OnnxModel model = weft::load_onnx(options.model);
  const double loading = watch.lap();
  if (options.list) {
    for (const weft::OnnxPort& port : model.inputs()) weft_run::print_port("input", port);
    for (const weft::OnnxPort& port : model.outputs()) weft_run::print_port("output", port);
    return;
  }
  const OnnxModel::Named inputs = inputs_for(model, options);
  watch.lap();
  const OnnxModel::Named outputs = model(inputs);
  const double first_run = watch.lap();
  if (options.explain) std::cout << model.explain(inputs);
  if (!options.output.empty()) model_io::write_outputs(model, outputs, options.output);
  for (const weft::OnnxPort& port : model.outputs()) {
    std::cout << model_io::one_line(port.name) << ": " << port.type << ' '
              << weft::detail::join(outputs.at(port.name).shape()) << '\n';
  }
  if (options.times) {
    // Segments are planned as they run, so only a second run can tell the two apart.
    watch.lap();
    model(inputs);
    const double planning = std::max(first_run - watch.lap(), 0.0);
    std::cout << "loading " << loading << " ms, planning " << planning << " ms, first run "
              << first_run << " ms\n";
  }
  if (options.repeat > 0) print_times(model, inputs, options.repeat);
  if (!options.profile) return;
  const weft::Plan timed = model.profile(inputs);
  std::cout << timed;
  weft_run::print_totals(timed);
}

}  // namespace

int main(int argc, char** argv) {
  return model_io::run_program("weft-run", [&] {
    CLI::App app("Runs an ONNX model on .npy files.", "weft-run");
    Options options;
    declare(app, options);
    try {
      app.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      std::cout << app.help();
      return 0;
    }
    run(options);
    return 0;
  });
}
