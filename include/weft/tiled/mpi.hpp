#pragma once

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include <weft/io/held_values.hpp>
#include <weft/kernels/host/communicator.hpp>
#include <weft/tiled.hpp>

// The simulator on MPI ranks: see docs/weft-sim.md.
namespace weft {
namespace detail::inline WEFT_ABI::manycore {

/// Differs, almost surely, between runs that differ in their inputs or in what the program moves.
inline std::uint64_t fingerprint(const Code& code, const Arrays& inputs) {
  std::uint64_t hash = code.chip.cores();
  const auto mix = [&](std::uint64_t value) { hash = (hash ^ value) * 0x100000001b3U + 1; };
  for (const Superstep& step : code.steps) {
    mix(step.tasks.size());
    for (const auto* transfers : {&step.exchange, &step.background}) {
      mix(transfers->size());
      for (const Transfer& transfer : *transfers) {
        mix(code.blocks[transfer.source.block].core);
        mix(code.blocks[transfer.target.block].core);
        mix(transfer.also.size());
        mix(transfer.target.elements());
      }
    }
  }
  for (const Array& input : inputs) mix(std::hash<std::string_view>{}(hold_values(input).bytes()));
  return hash;
}

}  // namespace detail::inline WEFT_ABI::manycore

namespace tiled::inline WEFT_ABI {

/// Program::run with the cores divided among the ranks, which all call this with the same program
/// and inputs, and all get the outputs. If any rank fails, all throw an Error with its message.
inline Arrays run(const Program& program, const Arrays& inputs, MPI_Comm ranks) {
  using namespace detail::manycore;
  const Code& code = ProgramAccess::code(program);
  detail::Communicator communicator(ranks);
  Arrays outputs;
  communicator.together([&] {
    if (!communicator.all_have(fingerprint(code, inputs))) {
      detail::fail("run: the ranks have different programs or inputs");
    }
    const auto exchange = [&](std::span<const Bytes> outgoing, std::span<Bytes> incoming) {
      communicator.exchange(outgoing, incoming);
    };
    outputs = simulate(code, inputs, {communicator.rank(), communicator.count(), exchange});
  });
  return outputs;
}

}  // namespace tiled::inline WEFT_ABI
}  // namespace weft

#pragma pop_macro("I")
