#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/index.hpp>

namespace weft::tiled {

/// Cycles that no schedule can beat, from the unsplit graph and the chip alone.
struct LowerBound {
  Index compute = 0;        // All arithmetic, spread over all cores at their peak.
  Index critical_path = 0;  // The longest chain of operations that wait for each other.
  Index dram = 0;           // Reading what is needed once, and writing the outputs.

  Index cycles() const { return std::max({compute, critical_path, dram}); }
  /// "compute", "dram" or "critical path".
  std::string_view binding() const {
    if (cycles() == compute) return "compute";
    return cycles() == dram ? "dram" : "critical path";
  }
};

/// One superstep: an exchange, then the cores' tasks beside the background transfers, then a sync.
struct StepResult {
  std::string name;  // Of the operation that it works on.
  Index start = 0;
  /// It stands for this many equal supersteps in a row. The cycles below are those of one.
  Index repeats = 1;
  Index cycles = 0;
  Index exchange_cycles = 0;
  Index compute_cycles = 0;  // The slowest core's.
  Index background_cycles = 0;
  Index peak_sram_bytes = 0;   // Live on the fullest core.
  Index total_sram_bytes = 0;  // Live on all cores.
};

struct CoreResult {
  Index busy_cycles = 0;
  Index peak_sram_bytes = 0;
};

/// One direction of a link between two cores.
struct LinkResult {
  /// In place of a core: the switch of an all-to-all fabric.
  static constexpr Index crossbar = -1;

  Index from = 0;
  Index to = 0;
  Index bytes = 0;
};

/// How a program runs. None of it depends on the values.
struct Results {
  Index cycles = 0;
  double seconds = 0;
  LowerBound lower_bound;
  /// The share of all cores' cycles that is spent in tasks.
  double utilisation = 0;
  /// The fullest core's.
  Index peak_sram_bytes = 0;
  Index dram_read_bytes = 0;
  Index dram_write_bytes = 0;
  std::vector<CoreResult> cores;
  std::vector<LinkResult> links;  // Every link, used or not.
  std::vector<StepResult> steps;
};

}  // namespace weft::tiled
