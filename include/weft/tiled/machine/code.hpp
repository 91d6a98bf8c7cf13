#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <weft/graph/array.hpp>
#include <weft/tiled/chip.hpp>
#include <weft/tiled/results.hpp>

// What a chip executes. A core's program is, step by step, the tasks and transfers that name it.
namespace weft::detail::inline WEFT_ABI::manycore {

using tiled::Chip;
using Id = std::uint32_t;  // A position in one of Code's tables.
using Core = std::int32_t;

inline constexpr Core dram = -1;
inline constexpr Index sram_alignment = 8;

/// Lifetimes count phases, of which each superstep has two.
constexpr Index exchange_phase(Index step) { return 2 * step; }
constexpr Index compute_phase(Index step) { return 2 * step + 1; }
constexpr Index step_of(Index phase) { return phase / 2; }

struct TensorInfo {
  std::string name;
  DType dtype;
  Dims shape;
  /// On the chip. The host holds the values as `dtype`, which may be wider.
  double element_bytes;
};

/// Consecutive elements, which are a whole tensor in DRAM and any part of one in SRAM. It is
/// written before it is read, and lives from `first_phase` to `last_phase` inclusive. Inputs,
/// constants and outputs live for the whole run whatever their phases say.
struct MemoryBlock {
  Id tensor = 0;
  Core core = dram;
  Index elements = 0;
  Index offset = 0;  // In bytes, within the core's SRAM.
  Index first_phase = 0;
  Index last_phase = 0;
};

struct Stride {
  Index extent;
  Index step;  // In elements. In a source it may be zero or negative.
  friend bool operator==(const Stride&, const Stride&) = default;
};

/// Elements of a block, in the order of nested loops with the last axis innermost.
struct BlockPart {
  Id block = 0;
  Index offset = 0;  // In elements.
  std::vector<Stride> axes;

  Index elements() const {
    Index count = 1;
    for (const Stride& axis : axes) count *= axis.extent;
    return count;
  }
};

/// Makes a transfer from DRAM to one core read its source once for each int64 in `indices`, a
/// block on that core, moved by index * step. A negative index counts from `rows`. A transfer to
/// DRAM writes its target so.
struct Lookup {
  Id indices;
  Index rows;
  Index step;
};

/// Copies the source's elements, in order, into `target` and into the same region of each block
/// in `also`. Either side may be DRAM, but not both. Both may be on one core.
struct Transfer {
  BlockPart source;
  BlockPart target;
  std::vector<Id> also = {};
  std::optional<Lookup> lookup = {};
};

/// Gets the address of each block. Many threads may call it at once.
using KernelFunction = std::function<void(std::span<const std::byte* const> reads,
                                          std::span<std::byte* const> writes)>;

struct Kernel {
  std::string name;
  KernelFunction run;  // Empty if the code is only for timing.
};

/// Reads and writes whole blocks of its own core. A block that it updates is in both lists.
struct Task {
  Core core = 0;
  Id kernel = 0;
  Index cycles = 0;
  std::vector<Id> reads;
  std::vector<Id> writes;
};

/// What the cycles of some tasks go into.
struct Effort {
  double flops = 0;         // Those that the graph asks for,
  double matrix_flops = 0;  // and the part of them that matrix units do.
  double wasted_cycles = 0;
  double copy_cycles = 0;
};

/// Bytes that a superstep reads from DRAM for a later layer.
struct Prefetch {
  std::size_t layer;
  double bytes;
};

/// The transfers of one list run at once, so none may read or write what another of them writes.
struct Superstep {
  std::string name;
  /// The exchange phase, for which the tasks wait.
  std::vector<Transfer> exchange;
  /// The compute phase. Each core runs its tasks in this order.
  std::vector<Task> tasks;
  /// Also the compute phase: they read nothing that the tasks write, and write nothing they use.
  std::vector<Transfer> background;
  /// Above 1 only in code for timing, where it stands for a run of steps that cost the same.
  Index repeats = 1;
  /// It pays the chip's operation_cycles.
  bool starts_operation = false;
  Id scan_step = 0;  // If its layer is in a step of a long scan, the number of that.
  Effort effort = {};
  std::vector<Prefetch> prefetches = {};
  /// How often it pays the chip's handover_cycles.
  Index handovers = 0;
};

struct ConstantBlock {
  Id block;
  Array value;  // Perhaps still lazy.
};

/// A block in DRAM that takes over an input's place, and so starts with its values.
struct Update {
  Id block;
  Id input;
};

struct Code {
  /// That so many elements of a tensor take on the chip.
  Index bytes(Id tensor, Index elements) const {
    return static_cast<Index>(
        std::ceil(static_cast<double>(elements) * tensors[tensor].element_bytes));
  }
  Index bytes(const MemoryBlock& block) const { return bytes(block.tensor, block.elements); }

  Index end_step(std::size_t layer) const {
    return layer + 1 < layers.size() ? layers[layer + 1].first_step : std::ssize(steps);
  }

  Chip chip;
  bool timing_only = false;
  std::vector<TensorInfo> tensors;
  std::vector<MemoryBlock> blocks;
  std::vector<Kernel> kernels;
  std::vector<Superstep> steps;
  // Blocks in DRAM.
  std::vector<Id> inputs;
  std::vector<ConstantBlock> constants;
  std::vector<Id> outputs;
  std::vector<Update> updates;
  /// Without their figures. If there are none, each run of steps with one name counts as one.
  std::vector<tiled::LayerResult> layers;
  /// Blocks in SRAM that the run before has left filled. Such code is only timed.
  std::vector<Id> residents;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
