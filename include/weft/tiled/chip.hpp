#pragma once

#include <array>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/core/index.hpp>

namespace weft::tiled {

enum class Fabric : unsigned char { mesh, torus, all_to_all };

/// A grid of cores that each compute only on their own SRAM. The defaults are the preset `quad`.
struct Chip {
  std::string name = "quad";
  /// Rows and columns. Cores are numbered row by row.
  std::array<Index, 2> grid{2, 2};
  Index sram_bytes = Index{256} * 1024;
  double clock_hz = 1e9;

  /// Per core. A multiply-add counts as two.
  double flops_per_cycle = 64;
  /// The peak of a matrix unit for products of 16-bit elements, or 0 if there is none.
  double flops_per_cycle_16bit = 0;
  /// That unit pads each extent of a product to a multiple of this,
  Index matrix_tile = 1;
  /// and sustains this share of its peak.
  double matrix_efficiency = 1;

  Fabric fabric = Fabric::mesh;
  /// Per link and direction.
  double link_bytes_per_cycle = 32;
  double hop_cycles = 2;
  /// Whether data for several cores crosses each link only once.
  bool multicast = true;
  /// Whether a core can compute while its data moves.
  bool overlaps_transfers = true;
  /// How fast a core copies within its own SRAM.
  double sram_bytes_per_cycle = 64;

  /// For the whole chip. Reads and writes take turns.
  double dram_bytes_per_cycle = 32;
  /// Or 0 if writes are as fast as reads.
  double dram_write_bytes_per_cycle = 0;

  /// The barrier that ends each superstep.
  Index sync_cycles = 20;
  /// Once per run.
  Index launch_cycles = 0;

  // New fields come last, since programs may list the fields in order.

  /// Once per operation.
  Index operation_cycles = 0;
  /// How many cores have a port to DRAM that all share, or 0 if each row has its own.
  Index dram_ports = 0;
  /// Per port and direction, or 0 if only the links limit a port.
  double dram_port_bytes_per_cycle = 0;
  /// The share of its peak that DRAM sustains.
  double dram_efficiency = 1;

  /// The matrix unit's peaks for other widths. With 0, a width runs as the next wider one does.
  double flops_per_cycle_4bit = 0;
  double flops_per_cycle_8bit = 0;
  double flops_per_cycle_32bit = 0;
  /// The rates of all other arithmetic. With 0, a width runs as the next one towards 32 bits does.
  double vector_flops_per_cycle_8bit = 0;
  double vector_flops_per_cycle_16bit = 0;
  double vector_flops_per_cycle_64bit = 0;

  double picojoules_per_flop = 1;
  double matrix_picojoules_per_flop = 0.25;
  /// For each byte that a task or a transfer reads or writes.
  double sram_picojoules_per_byte = 1;
  /// For each link that a byte crosses.
  double link_picojoules_per_byte = 1;
  double dram_picojoules_per_byte = 60;
  /// Whatever the core does.
  double watts_per_core = 0;
  /// What the software takes to go from one operation of a graph to the next, fused or not.
  Index handover_cycles = 0;
  /// Whether the software runs a grouped convolution as a dense one whose other weights are zero.
  bool pads_groups = false;

  Index cores() const { return grid[0] * grid[1]; }
  friend bool operator==(const Chip&, const Chip&) = default;
};

inline constexpr std::array<std::string_view, 5> preset_names{"quad", "wormhole", "wormhole-n150",
                                                              "gc200-like", "epiphany-like"};

/// docs/simulator.md says which figures are published, derived, assumed or calibrated.
inline Chip preset(std::string_view name) {
  if (name == "quad") return {};
  if (name == "wormhole") {
    return {.name = "wormhole",
            .grid = {8, 8},
            .sram_bytes = Index{1464} * 1024,
            .flops_per_cycle_16bit = 1024,
            .matrix_tile = 32,
            .matrix_efficiency = 0.82,
            .fabric = Fabric::torus,
            .hop_cycles = 9,
            .dram_bytes_per_cycle = 288,
            .sync_cycles = 100,
            .launch_cycles = 4000,
            .dram_port_bytes_per_cycle = 64,
            .flops_per_cycle_8bit = 4096};
  }
  if (name == "wormhole-n150") {
    Chip chip = preset("wormhole");
    chip.name = name;
    chip.flops_per_cycle_8bit = 0;
    chip.handover_cycles = 20000;
    chip.pads_groups = true;
    return chip;
  }
  if (name == "gc200-like") {
    return {.name = "gc200-like",
            .grid = {23, 64},
            .sram_bytes = Index{624} * 1024,
            .clock_hz = 1.325e9,
            .flops_per_cycle = 32,
            .flops_per_cycle_16bit = 128,
            .fabric = Fabric::all_to_all,
            .link_bytes_per_cycle = 4,
            .overlaps_transfers = false,
            .sram_bytes_per_cycle = 8,
            .dram_bytes_per_cycle = 48,
            .sync_cycles = 600};
  }
  if (name == "epiphany-like") {
    return {.name = "epiphany-like",
            .grid = {4, 4},
            .sram_bytes = Index{32} * 1024,
            .clock_hz = 600e6,
            .flops_per_cycle = 2,
            .link_bytes_per_cycle = 8,
            .hop_cycles = 1.5,
            .sram_bytes_per_cycle = 8,
            .dram_bytes_per_cycle = 155.0 / 600,
            .dram_write_bytes_per_cycle = 493.0 / 600};
  }
  detail::fail("there is no chip \"", name,
               "\": the presets are quad, wormhole, wormhole-n150, gc200-like and epiphany-like");
}

}  // namespace weft::tiled

namespace weft::detail {

/// Throws an Error that names the first impossible field.
inline void validate(const tiled::Chip& chip) {
  // The limits keep every count of cycles and bytes far from overflow. NaN fails each test.
  const auto check = [](std::string_view field, auto value, double least, double most,
                        std::string_view range) {
    const auto number = static_cast<double>(value);
    if (!(number >= least && number <= most)) fail("chip: ", field, " must be ", range);
  };
  const auto check_rate = [&](std::string_view field, double rate, bool may_be_zero = false) {
    if (may_be_zero && rate == 0) return;
    check(field, rate, 1e-3, 1e9,
          may_be_zero ? "0, or between 0.001 and 1e9" : "between 0.001 and 1e9");
  };
  constexpr std::string_view grid_range = "two positive numbers, with at most 16384 cores in all";
  for (const Index extent : chip.grid) check("grid", extent, 1, 16384, grid_range);
  check("grid", chip.cores(), 1, 16384, grid_range);
  check("sram_bytes", chip.sram_bytes, 1, 0x1p40, "between 1 and 2^40");
  check("clock_hz", chip.clock_hz, 1, 1e15, "between 1 and 1e15");
  check_rate("flops_per_cycle", chip.flops_per_cycle);
  check_rate("flops_per_cycle_16bit", chip.flops_per_cycle_16bit, true);
  check("matrix_tile", chip.matrix_tile, 1, 4096, "between 1 and 4096");
  check("matrix_efficiency", chip.matrix_efficiency, 1e-3, 1, "between 0.001 and 1");
  check_rate("link_bytes_per_cycle", chip.link_bytes_per_cycle);
  check("hop_cycles", chip.hop_cycles, 0, 1e9, "between 0 and 1e9");
  check_rate("sram_bytes_per_cycle", chip.sram_bytes_per_cycle);
  check_rate("dram_bytes_per_cycle", chip.dram_bytes_per_cycle);
  check_rate("dram_write_bytes_per_cycle", chip.dram_write_bytes_per_cycle, true);
  check("sync_cycles", chip.sync_cycles, 0, 1e9, "between 0 and 1e9");
  check("launch_cycles", chip.launch_cycles, 0, 1e12, "between 0 and 1e12");
  check("operation_cycles", chip.operation_cycles, 0, 1e9, "between 0 and 1e9");
  check("handover_cycles", chip.handover_cycles, 0, 1e9, "between 0 and 1e9");
  check("dram_ports", chip.dram_ports, 0, 16384, "between 0 and 16384");
  check_rate("dram_port_bytes_per_cycle", chip.dram_port_bytes_per_cycle, true);
  check("dram_efficiency", chip.dram_efficiency, 1e-3, 1, "between 0.001 and 1");
  check_rate("flops_per_cycle_4bit", chip.flops_per_cycle_4bit, true);
  check_rate("flops_per_cycle_8bit", chip.flops_per_cycle_8bit, true);
  check_rate("flops_per_cycle_32bit", chip.flops_per_cycle_32bit, true);
  check_rate("vector_flops_per_cycle_8bit", chip.vector_flops_per_cycle_8bit, true);
  check_rate("vector_flops_per_cycle_16bit", chip.vector_flops_per_cycle_16bit, true);
  check_rate("vector_flops_per_cycle_64bit", chip.vector_flops_per_cycle_64bit, true);
  check("picojoules_per_flop", chip.picojoules_per_flop, 0, 1e9, "between 0 and 1e9");
  check("matrix_picojoules_per_flop", chip.matrix_picojoules_per_flop, 0, 1e9, "between 0 and 1e9");
  check("sram_picojoules_per_byte", chip.sram_picojoules_per_byte, 0, 1e9, "between 0 and 1e9");
  check("link_picojoules_per_byte", chip.link_picojoules_per_byte, 0, 1e9, "between 0 and 1e9");
  check("dram_picojoules_per_byte", chip.dram_picojoules_per_byte, 0, 1e9, "between 0 and 1e9");
  check("watts_per_core", chip.watts_per_core, 0, 1e9, "between 0 and 1e9");
}

}  // namespace weft::detail
