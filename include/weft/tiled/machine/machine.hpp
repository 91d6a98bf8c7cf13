#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/results.hpp>

// What can be done with Code, whichever front end made it.
namespace weft::detail::inline WEFT_ABI::manycore {

/// Gives each block in SRAM an offset, from the lifetimes. If they do not fit, throws an Error
/// that names the core, the step, the live tensors and the shortfall.
WEFT_COMPILED void allocate_sram(Code& code);

/// Routes the transfers and counts cycles, traffic and memory.
WEFT_COMPILED tiled::Results measure(const Code& code, const tiled::LowerBound& bound);

using Bytes = std::vector<std::byte>;

/// The processes that share a simulation. Each holds its own cores' SRAM and a copy of DRAM.
struct RankGroup {
  /// The rank that holds a core. A rank may have none.
  int owner(Core core, Index cores) const { return static_cast<int>(Index{core} * count / cores); }

  int rank = 0;
  int count = 1;
  /// Sends outgoing[r] to rank r and fills incoming[r], which has the right size already. All
  /// ranks call it equally often, from the thread that called `simulate`, and never with bytes
  /// for themselves.
  std::function<void(std::span<const Bytes> outgoing, std::span<Bytes> incoming)> exchange = {};
};

/// Runs the code on real values. Every rank must bring the same inputs, and gets all outputs.
WEFT_COMPILED Arrays simulate(const Code& code, std::span<const Array> inputs,
                              const RankGroup& ranks = {});

}  // namespace weft::detail::inline WEFT_ABI::manycore
