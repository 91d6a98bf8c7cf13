#pragma once

#include <algorithm>
#include <vector>

#include <weft/tiled/machine/dram.hpp>
#include <weft/tiled/vertices/building.hpp>
#include <weft/tiled/vertices/code_builder.hpp>
#include <weft/tiled/vertices/partition.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::manycore::vertices {

inline tiled::LowerBound lower_bound_of(const Dataflow& flow, const Chip& chip) {
  Index work = 0;
  for (const VertexWork& each : flow.works) work += each.vertex->cycles;
  const double moving = dram_cycles(chip, flow.needed_bytes, flow.output_bytes);
  const double ported = DramPorts(chip).cycles_through_all(flow.needed_bytes, flow.output_bytes);
  return {.compute = (work + chip.cores() - 1) / chip.cores(),
          .critical_path = flow.critical_path,
          .dram = static_cast<Index>(std::min(moving, 0x1p60)),
          .dram_ports = static_cast<Index>(std::min(ported, 0x1p60))};
}

/// The first way that fits, from the fastest to the most sparing.
inline Code fit(const tiled::VertexGraph& graph, const Dataflow& flow, const Chip& chip) {
  using enum Thrift::Keep;
  const std::vector<Core> core_of = Partitioner(flow, chip).partition();
  const auto attempt = [&](const Thrift& thrift) {
    Code code = CodeBuilder(graph, flow, core_of, chip, thrift).lower();
    allocate_sram(code);
    return code;
  };
  for (const Thrift& thrift :
       {Thrift{everything, 1}, Thrift{everything, 0.25}, Thrift{results, 0.5},
        Thrift{results, 0.125}, Thrift{nothing, 0.5}}) {
    try {
      return attempt(thrift);
    } catch (const Error&) {
      continue;  // Only the last attempt's shortfall is worth reporting.
    }
  }
  return attempt({nothing, 0});
}

}  // namespace detail::inline WEFT_ABI::manycore::vertices

namespace tiled::inline WEFT_ABI {

WEFT_COMPILED Program compile(const VertexGraph& graph, const Chip& chip) {
  using namespace detail::manycore;
  detail::validate(chip);
  const vertices::Dataflow flow(graph);
  return ProgramAccess::make(vertices::fit(graph, flow, chip),
                             vertices::lower_bound_of(flow, chip));
}

}  // namespace tiled::inline WEFT_ABI
}  // namespace weft
