#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "workloads.hpp"

namespace bench {

/// Whether an untimed call comes first. Work that keeps nothing between calls needs none.
enum class Start { warm, cold };

/// One side's turn at one workload. The side copies the inputs into its own containers and hands
/// its statement to measure(), which either times it or runs it once and keeps the results.
class Trial {
 public:
  Trial(const Workload& workload, const std::vector<Input>& inputs, benchmark::State* timer)
      : workload_(workload), inputs_(inputs), timer_(timer) {}

  const Workload& workload() const { return workload_; }
  const Input& input(int i) const { return inputs_.at(i); }
  const std::vector<Buffer>& results() const { return results_; }

  /// Each result has a data() that points to as many row-major floats as the workload's output.
  template <class Statement, class... Results>
  void measure(Statement statement, const Results&... results) {
    statement();  // When timing, this pays for page faults and waking threads.
    if (timer_ == nullptr) {
      const Index count = element_count(workload_.output);
      (results_.emplace_back(results.data(), results.data() + count), ...);
      return;
    }
    // Once the operands' addresses have escaped, the barrier makes each pass read their pointers,
    // shapes and values anew, so neither the work nor its checks can leave the loop.
    Statement escaped = statement;
    benchmark::DoNotOptimize(&escaped);
    repeat(statement);
  }

  /// For work too large to inline, or whose results are made anew. When not timing, `results` does
  /// the work instead.
  void measure_calls(const std::function<void()>& call,
                     const std::function<std::vector<Buffer>()>& results,
                     Start start = Start::warm) {
    if (timer_ == nullptr) {
      results_ = results();
      return;
    }
    if (start == Start::warm) call();
    for ([[maybe_unused]] const auto pass : *timer_) call();
  }

 private:
  /// Flattened, so that every side's statement is inlined here and none pays for a call that the
  /// compiler happened to spare another. That call takes as long as the smallest workload.
  template <class Statement>
  [[gnu::flatten, gnu::noinline]] void repeat(const Statement& statement) {
    for ([[maybe_unused]] const auto pass : *timer_) {
      statement();
      benchmark::ClobberMemory();
    }
  }
  const Workload& workload_;
  const std::vector<Input>& inputs_;
  benchmark::State* timer_;
  std::vector<Buffer> results_;
};

/// A library, and how it does each workload that it can.
struct Side {
  std::string name;
  std::string remarks;  // Its version, and what a reader of its times should know.
  std::map<std::string, void (*)(Trial&)> workloads;
};

inline std::string version_text(int major, int minor, int patch) {
  return std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

Side weft_side();
Side with_graph_workloads(Side side);
Side with_models(Side side);
Side eigen_side();
Side xtensor_side();
Side openblas_side();
Side onednn_side();

}  // namespace bench
