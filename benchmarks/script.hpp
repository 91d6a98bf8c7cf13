#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "workloads.hpp"

namespace bench {

/// A side written in Python. Each turn is a process of its own, so none of its threads is left to
/// spin beside another side. peers/harness.py is the other end.
class Script {
 public:
  /// Asks the script for its name, its remarks and its workloads.
  Script(std::filesystem::path python, std::filesystem::path file);

  struct Outcome {
    std::vector<Buffer> results;
    double microseconds = 0;
  };
  Outcome run(const Workload& workload, const std::vector<Input>& inputs, int threads,
              int repetitions) const;

  std::string name;
  std::string remarks;
  std::set<std::string> workloads;

 private:
  void execute(std::vector<std::string> arguments) const;

  std::filesystem::path python_;
  std::filesystem::path file_;
};

}  // namespace bench
