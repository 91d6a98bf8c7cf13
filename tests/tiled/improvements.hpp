#pragma once

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include <weft/tiled/chip_file.hpp>

#include "tiled/models.hpp"

// Seeded sweeps that improve one field of a random chip at a time.
namespace weft::improvements {

/// A field's values, from the worst to the best.
struct Ladder {
  std::string field;
  std::vector<std::string> values;
};

struct Workload {
  std::string name;
  std::function<Array(models::Weights&, const Array&)> function;
  Dims shape;

  Index cycles_on(const tiled::Chip& chip) const {
    const auto outputs = [&](const Arrays& in) {
      models::Weights weights;
      return Arrays{function(weights, in[0])};
    };
    return tiled::compile(outputs, {{"x", DType::float32, shape}}, chip,
                          {.timing_only = true, .element_bytes = 2})
        .results()
        .cycles;
  }
};

/// From one value of a field to the next.
struct Step {
  double ratio;  // Of the cycles to the fewest at any worse value.
  std::string description;
};

/// Climbs `swept` on a variant of `wormhole` that has a random value from each of `ladders`. Half
/// of the variants keep the port of each row.
inline std::vector<Step> climb(const Ladder& swept, const std::vector<Ladder>& ladders,
                               const Workload& workload, std::minstd_rand& random) {
  tiled::Chip chip = tiled::preset("wormhole");
  std::string settings;
  for (const Ladder& ladder : ladders) {
    const std::string& value = ladder.values[random() % ladder.values.size()];
    if (ladder.field == swept.field || (ladder.field == "dram_ports" && random() % 2 == 0))
      continue;
    chip = with_field(chip, ladder.field, value);
    settings += " " + ladder.field + "=" + value;
  }
  std::vector<Step> steps;
  double before = 0;
  for (const std::string& value : swept.values) {
    const auto cycles =
        static_cast<double>(workload.cycles_on(with_field(chip, swept.field, value)));
    if (before > 0) {
      steps.push_back({cycles / before, detail::join(workload.name, " ", swept.field, "=", value,
                                                     " with", settings)});
    }
    before = before > 0 ? std::min(before, cycles) : cycles;
  }
  return steps;
}

inline Workload product(Index m, Index k, Index n) {
  return {"product",
          [=](models::Weights& weights, const Array& x) { return matmul(x, weights({k, n})); },
          {m, k}};
}

inline Workload convolutions(const Dims& shape, int count) {
  return {"convolutions",
          [=](models::Weights& weights, Array x) {
            for (int k = 0; k < count; ++k) x = relu(models::convolve(weights, x, 3, 32, k + 1));
            return mean(x, {1, 2});
          },
          shape};
}

inline std::vector<Workload> wide_workloads() {
  const auto depthwise = [](models::Weights& weights, const Array& x) {
    return models::convolve(weights, x, 3, 144, 1, 144);
  };
  const auto block = [](models::Weights& weights, const Array& x) {
    return models::transformer_block(weights, x, true);
  };
  Workload row = product(1, 2048, 2048);
  row.name = "row";
  return {product(1024, 1024, 1024),
          row,
          {"depthwise", depthwise, {2, 56, 56, 144}},
          convolutions({4, 32, 32, 16}, 2),
          {"transformer", block, {1, 256, 256}}};
}

/// Efficiencies, and the rates for other widths and for writes, only vary one of these.
inline std::vector<Ladder> wide_ladders() {
  return {{"grid", {"3x4", "4x4", "4x6", "6x6", "6x7", "8x8", "8x9"}},
          {"sram_bytes", {"65536", "131072", "262144", "524288", "1499136"}},
          {"fabric", {"mesh", "torus"}},
          {"link_bytes_per_cycle", {"8", "12", "16", "32", "64"}},
          {"hop_cycles", {"9", "4", "1"}},
          {"multicast", {"false", "true"}},
          {"overlaps_transfers", {"false", "true"}},
          {"sram_bytes_per_cycle", {"16", "64", "256"}},
          {"dram_ports", {"2", "4", "6", "8", "9", "10", "12", "16"}},
          {"dram_port_bytes_per_cycle", {"16", "32", "64", "0"}},
          {"dram_bytes_per_cycle", {"72", "144", "288", "576", "1152"}},
          {"flops_per_cycle", {"32", "64", "128"}},
          {"flops_per_cycle_16bit", {"0", "256", "1024", "4096"}},
          {"matrix_tile", {"32", "16", "1"}},
          {"sync_cycles", {"400", "100", "20", "0"}},
          {"operation_cycles", {"1000", "100", "0"}}};
}

}  // namespace weft::improvements
