#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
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
  Index dram_ports = 0;     // The same bytes, spread over all ports.

  Index cycles() const { return std::max({compute, critical_path, dram, dram_ports}); }
  /// "compute", "dram", "dram ports" or "critical path".
  std::string_view binding() const {
    if (cycles() == compute) return "compute";
    if (cycles() == dram) return "dram";
    return cycles() == dram_ports ? "dram ports" : "critical path";
  }
};

/// What a cycle can be spent waiting for.
enum class Limit : unsigned char {
  compute,     // Useful arithmetic.
  padding,     // Arithmetic that the graph did not ask for.
  idle_cores,  // The slowest core, while others have less to do.
  dram,
  dram_ports,
  links,
  sram,  // Copies within a core.
  sync,  // Barriers, and the latency of routes.
  fixed  // The launch, and each operation's fixed cost.
};

inline constexpr std::array<std::string_view, 9> limit_names{
    "compute", "padding", "idle cores", "dram", "dram ports", "links", "sram", "sync", "fixed"};

inline std::string_view name_of(Limit limit) {
  return limit_names[static_cast<std::size_t>(limit)];
}

/// Each cycle, charged to the one thing that held it up.
struct Limits {
  double& operator[](Limit limit) { return cycles[static_cast<std::size_t>(limit)]; }
  double operator[](Limit limit) const { return cycles[static_cast<std::size_t>(limit)]; }
  Limit largest() const {
    return static_cast<Limit>(std::max_element(cycles.begin(), cycles.end()) - cycles.begin());
  }

  std::array<double, limit_names.size()> cycles{};
};

/// In joules.
struct Energy {
  double total() const { return compute + sram + links + dram + standing; }

  double compute = 0;
  double sram = 0;
  double links = 0;
  double dram = 0;
  double standing = 0;  // What the chip draws whatever it does.
};

/// One superstep: an exchange, then the cores' tasks beside the background transfers, then a sync.
struct StepResult {
  std::string name;  // Of the operation that it works on.
  Index start = 0;
  /// It stands for this many equal supersteps in a row. The figures below are those of one.
  Index repeats = 1;
  Index cycles = 0;
  Index exchange_cycles = 0;
  Index compute_cycles = 0;  // The slowest core's.
  Index background_cycles = 0;
  Index peak_sram_bytes = 0;   // Live on the fullest core.
  Index total_sram_bytes = 0;  // Live on all cores.
  Index fixed_cycles = 0;      // The chip's fixed costs, in an operation's first superstep.
  Index dram_read_bytes = 0;
  Index dram_write_bytes = 0;
};

/// A tensor as a layer sees it.
struct LayerTensor {
  std::string name;
  std::vector<Index> shape;
  double element_bytes = 0;
  bool is_in_sram = false;  // Before the layer if it is an operand, and after it if the result.
};

/// How a layer's loops are spread over the chip. The loops that reduce come last.
struct LayerMapping {
  std::vector<Index> loops;
  std::vector<Index> grid;  // How many cores share each loop.
  std::vector<Index> tile;  // What a core does of each in one superstep.
  bool uses_matrix_unit = false;
  bool is_double_buffered = false;
};

/// One operation with the maps that follow it, and the supersteps that it takes.
struct LayerResult {
  std::string name;
  std::vector<std::string> nodes = {};  // The labels of its operations, such as ONNX's node names.
  std::vector<LayerTensor> operands = {};
  LayerTensor result = {};
  LayerMapping mapping = {};
  /// It stands for this many steps of a scan. The figures below are those of all.
  Index repeats = 1;
  Index first_step = 0;  // In Results::steps.
  Index start = 0;
  Index cycles = 0;
  double flops = 0;  // Without padding.
  Index dram_read_bytes = 0;
  Index dram_write_bytes = 0;
  Index prefetched_bytes = 0;  // The part of its reads that happens during earlier layers.
  double joules = 0;
  Limits limits = {};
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

/// One of many runs in a row, between which some constants stay in SRAM.
struct SteadyState {
  Index cycles = 0;
  double seconds = 0;
  double joules = 0;
  Index dram_read_bytes = 0;
  Index resident_bytes = 0;  // On all cores.
};

/// How a program runs. None of it depends on the values.
struct Results {
  /// The share of the chip's peak that goes into the graph's own arithmetic.
  double useful_utilisation() const {
    return cycles == 0 ? 0 : static_cast<double>(lower_bound.compute) / static_cast<double>(cycles);
  }

  Index cycles = 0;
  double seconds = 0;
  LowerBound lower_bound;
  /// The share of all cores' cycles that is spent in tasks, padding included.
  double utilisation = 0;
  /// The fullest core's.
  Index peak_sram_bytes = 0;
  Index dram_read_bytes = 0;
  Index dram_write_bytes = 0;
  std::vector<CoreResult> cores;
  std::vector<LinkResult> links;  // Every link, used or not.
  std::vector<StepResult> steps;
  std::vector<LayerResult> layers;
  double flops = 0;  // Without padding.
  Limits limits;
  Energy energy;
  SteadyState steady;
};

}  // namespace weft::tiled
