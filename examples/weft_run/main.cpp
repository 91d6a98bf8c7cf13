// weft-run: runs an ONNX model on .npy files.

#include <CLI/CLI.hpp>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

#include <weft/onnx.hpp>

#include "../model_io.hpp"

extern "C" void openblas_set_num_threads(int count);

namespace {

using weft::OnnxModel;

struct Options {
  std::string model;
  std::vector<std::string> inputs;
  std::string output;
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
  app.add_option("--output", options.output, "Writes DIR/NAME.npy for each output")
      ->type_name("DIR");
  app.add_flag("--explain", options.explain, "Prints the plan: kernels, rules and temporaries");
  app.add_flag("--profile", options.profile, "Prints the plan with the time of each kernel");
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

void print_times(const OnnxModel& model, const OnnxModel::Named& inputs, int runs) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (int run = 0; run < runs; ++run) {
    const Clock::time_point start = Clock::now();
    model(inputs);
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  std::cout << runs << " runs: median " << times[times.size() / 2] << " ms, fastest " << times[0]
            << " ms\n";
}

void run(const Options& options) {
  if (options.threads > 0) use_threads(options.threads);
  const OnnxModel model = weft::load_onnx(options.model);
  const OnnxModel::Named inputs = model_io::read_inputs(model, options.inputs);
  if (options.explain) std::cout << model.explain(inputs);

  const OnnxModel::Named outputs = model(inputs);
  if (!options.output.empty()) model_io::write_outputs(model, outputs, options.output);
  for (const weft::OnnxPort& port : model.outputs()) {
    std::cout << model_io::one_line(port.name) << ": " << port.type << ' '
              << weft::detail::join(outputs.at(port.name).shape()) << '\n';
  }
  if (options.repeat > 0) print_times(model, inputs, options.repeat);
  if (options.profile) std::cout << model.profile(inputs);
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
