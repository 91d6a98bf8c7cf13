// Times the workloads on every side, after checking that the sides compute the same values.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <iostream>
#include <regex>
#include <stdexcept>
#include <string>
#include <vector>

#include "limits.hpp"
#include "machine.hpp"
#include "report.hpp"
#include "script.hpp"
#include "side.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

constexpr double seconds_per_batch = 0.04;

struct Options {
  std::string filter;
  std::vector<int> thread_counts = default_thread_counts();
  int repetitions = 5;
};

Options parse_options(const std::vector<std::string>& arguments) {
  const std::regex numeric_option("--(threads|repetitions)=([1-9][0-9]{0,3})");
  Options options;
  for (const std::string& argument : arguments) {
    if (std::smatch match; std::regex_match(argument, match, numeric_option)) {
      if (match[1] == "threads") options.thread_counts = {std::stoi(match[2])};
      if (match[1] == "repetitions") options.repetitions = std::stoi(match[2]);
    } else if (!argument.starts_with('-') && options.filter.empty()) {
      options.filter = argument;
    } else {
      throw std::runtime_error("the arguments are [--threads=N] [--repetitions=N] [FILTER]");
    }
  }
  return options;
}

/// Those whose names match, and the named forms that they are compared with.
std::vector<Workload> select_workloads(const std::string& filter, const Side& weft) {
  const std::regex pattern(filter);
  std::vector<Workload> selected;
  for (const Workload& candidate : all_workloads()) {
    if (!weft.workloads.contains(candidate.name)) continue;
    const auto asks_for_candidate = [&](const Workload& workload) {
      return (workload.name == candidate.name || workload.named_form == candidate.name) &&
             std::regex_search(workload.name, pattern);
    };
    if (std::ranges::any_of(all_workloads(), asks_for_candidate)) selected.push_back(candidate);
  }
  if (selected.empty()) throw std::runtime_error("no workload matches '" + filter + "'");
  return selected;
}

bool agree(const Buffer& a, const Buffer& b, double tolerance) {
  float largest = 0;
  for (const float value : a) largest = std::max(largest, std::abs(value));
  const auto close = [&](float x, float y) { return std::abs(x - y) <= tolerance * largest; };
  return largest > 0 && std::isfinite(largest) && std::ranges::equal(a, b, close);
}

std::vector<Buffer> results_of(const Side& side, const std::string& spelling,
                               const Workload& workload, const std::vector<Input>& inputs) {
  Trial trial(workload, inputs, nullptr);
  side.workloads.at(spelling)(trial);
  return trial.results();
}

/// Keeps the shortest time per pass under each benchmark's name.
class BestTimes : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const double time = run.GetAdjustedRealTime();
      double& best = by_name.try_emplace(run.run_name.function_name, time).first->second;
      best = std::min(best, time);
    }
  }

  std::map<std::string, double> by_name;
};

/// The sides take turns, so that a slow spell of the machine does not fall on one alone.
std::map<std::string, double> time_sides(const Workload& workload, const std::vector<Input>& inputs,
                                         const std::vector<Side>& sides, int repetitions) {
  benchmark::ClearRegisteredBenchmarks();
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    for (const Side& side : sides) {
      if (!side.workloads.contains(workload.name)) continue;
      const auto batch = [&](benchmark::State& timer) {
        Trial trial(workload, inputs, &timer);
        side.workloads.at(workload.name)(trial);
      };
      benchmark::RegisterBenchmark(side.name.c_str(), batch)
          ->Unit(benchmark::kMicrosecond)
          ->MinTime(seconds_per_batch)
          ->UseRealTime();
    }
  }
  BestTimes best;
  benchmark::RunSpecifiedBenchmarks(&best, ".");
  return best.by_name;
}

/// Microseconds by side, for results that agree with weft's.
std::map<std::string, double> check_and_time(const Workload& workload,
                                             const std::vector<Side>& sides,
                                             const std::vector<Script>& scripts, int threads,
                                             int repetitions) {
  const std::vector<Input> inputs = make_inputs(workload);
  const std::string& reference = workload.named_form.empty() ? workload.name : workload.named_form;
  const std::vector<Buffer> expected = results_of(sides[0], reference, workload, inputs);
  const auto check = [&](const std::string& side, const std::vector<Buffer>& results) {
    const auto same = [&](const Buffer& a, const Buffer& b) {
      return agree(a, b, workload.tolerance);
    };
    if (std::ranges::equal(expected, results, same)) return;
    throw std::runtime_error(workload.name + ": the values of " + side + " differ from " +
                             "weft's first results, or are all zero or not finite");
  };

  for (const Side& side : sides) {
    if (!side.workloads.contains(workload.name)) continue;
    check(side.name, results_of(side, workload.name, workload, inputs));
  }
  std::map<std::string, double> times = time_sides(workload, inputs, sides, repetitions);
  for (const Script& script : scripts) {
    if (!script.workloads.contains(workload.name)) continue;
    const Script::Outcome outcome = script.run(workload, inputs, threads, repetitions);
    check(script.name, outcome.results);
    times[script.name] = outcome.microseconds;
  }
  return times;
}

void run(const Options& options) {
  require_one_thread_pool();

  std::vector<Side> sides{with_graph_workloads(weft_side())};
  std::vector<Script> scripts;
#ifdef WEFT_BENCHMARK_PEERS
  sides[0] = with_models(sides[0]);
  sides.insert(sides.end(), {eigen_side(), xtensor_side(), openblas_side(), onednn_side()});
  scripts.emplace_back(WEFT_PEER_PYTHON, WEFT_PEER_SCRIPTS "/pytorch_side.py");
  scripts.emplace_back(WEFT_PEER_PYTHON, WEFT_PEER_SCRIPTS "/jax_side.py");
  scripts.emplace_back(WEFT_PEER_PYTHON, WEFT_PEER_SCRIPTS "/onnxruntime_side.py");
#endif
  const std::vector<Workload> workloads = select_workloads(options.filter, sides[0]);

  std::string report = describe_machine();
  std::vector<std::string> names;
  const auto introduce = [&](const auto& side) {
    names.push_back(side.name);
    report += "- " + side.name + ": " + side.remarks + "\n";
  };
  std::ranges::for_each(sides, introduce);
  std::ranges::for_each(scripts, introduce);

  // One thread comes first, while no other exists that could spin beside it.
  for (const int threads : options.thread_counts) {
    use_threads(threads);
    const std::string heading = std::to_string(threads) + (threads == 1 ? " thread" : " threads");
    std::clog << heading << ':';
    Times times;
    std::map<std::string, double> limits;
    double peak = 0;  // The best of many tries, since a busy neighbour can halve any one of them.
    for (const Workload& workload : workloads) {
      std::clog << ' ' << workload.name << std::flush;
      times[workload.name] = check_and_time(workload, sides, scripts, threads, options.repetitions);
      limits[workload.name] = reading_microseconds(workload);
      peak = std::max(peak, peak_flops());
    }
    for (const Workload& workload : workloads)
      limits[workload.name] = std::max(limits[workload.name], 2 * workload.multiply_adds / peak);
    std::clog << '\n';
    report += "\nMicroseconds on " + heading + ", best of " + std::to_string(options.repetitions) +
              "; the peak is " + std::to_string(std::lround(peak / 1000)) + " GFLOP/s:\n\n" +
              format_table(workloads, names, times, limits);
  }
  std::cout << '\n' << report;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    int name_only = 1;
    benchmark::Initialize(&name_only, argv);
    bench::run(bench::parse_options({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::cerr << "\nbench: " << error.what() << '\n';
    return 1;
  }
}
