#pragma once

#include <functional>
#include <string>

#include <weft/tiled.hpp>

namespace weft_sim {

/// A model that is compiled for a chip.
struct Job {
  weft::tiled::Program program;
  weft::Arrays inputs;
  /// Saves the simulator's outputs, and returns lines that describe them.
  std::function<std::string(const weft::Arrays&)> deliver;

  bool has_values() const {
    return !weft::detail::manycore::ProgramAccess::code(program).timing_only;
  }
};

/// A model that is loaded. Several threads may compile it at once.
struct Workload {
  std::string title;
  std::function<Job(const weft::tiled::Chip&)> compile;
};

}  // namespace weft_sim
