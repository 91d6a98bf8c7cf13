#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/map/row_loop.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A program with its type erased. Without `run` it copies its single input.
struct MapKernel {
  /// The result's cursor comes first, and `streams` only if each row starts a cache line. A column
  /// step is the element size, or 0 if `repeating`.
  using Run = void (*)(const void* program, const TileCursor* cursors, Index rows, Index columns);

  Run run = nullptr;
  const void* program = nullptr;
  std::span<const ListedOperation> operations;
  int cycles = 1;                // Per batch, roughly.
  std::uint64_t repeating = 0;   // See ProgramFacts.
  bool only_converts = false;    // Running it twice is cheap, and gives the same values.
  std::uint8_t block_width = 1;  // What is left of a row after such blocks may go singly.
  bool is_pure = false;          // It may see an element more than once.
  bool folds_rows = false;       // The result is one state per row, which `run` adds the row to.
  std::uint8_t batch_bytes = 0;  // Of the batches that `sum_lanes` adds to.
  Run run_folding = nullptr;     // If set, a `run` that folds rows for the reduction being fed.
  Run sum_lanes = nullptr;       // Likewise for a sum of floats, with a batch for each state.
  int shortest_folded = 0;       // Shorter rows are better laid end to end, for `run`.
  int channels = 1;              // Adjacent results for each position: see ChannelBodies.

  /// Whether the input at cursor `k` may have a column step of 0.
  bool takes_repeating(std::size_t k) const {
    return k <= 64 && ((repeating >> (k - 1)) & 1U) != 0;
  }
};

}  // namespace weft::detail::inline WEFT_ABI

namespace weft::detail::inline WEFT_ISA {

/// Room for a pack of any type.
struct alignas(64) Spread {
  std::array<std::byte, lanes<float> * sizeof(double)> bytes;

  /// Fills a pack of W elements with the one at `value`.
  template <Index W>
  [[gnu::always_inline]] void fill(const std::byte* value, Index size) {
    const auto as = [&]<class T>(T* pack) __attribute__((always_inline)) {
      store_pack(pack, fill_pack<W>(*reinterpret_cast<const T*>(value)), Full{});
    };
    if (size == 1) as(reinterpret_cast<bool*>(bytes.data()));
    if (size == 8) as(reinterpret_cast<double*>(bytes.data()));
    if constexpr (W == lanes<float>) {
      if (size == 4) as(reinterpret_cast<float*>(bytes.data()));
    }
  }
};

/// Calls `body(program, inputs, result)` for each row of a tile.
template <class Program, class Body>
[[gnu::always_inline]] inline void for_each_row(const void* erased, const TileCursor* cursors,
                                                Index rows, const Body& body) {
  constexpr std::uint64_t repeating = repeating_inputs<Program>;
  // Local copies, which the stores cannot alias, stay in registers.
  const Program program = *static_cast<const Program*>(erased);
  std::array<Row, Program::facts.inputs> inputs;
  std::array<Index, Program::facts.inputs> steps;
  std::array<Spread, static_cast<std::size_t>(std::bit_width(repeating))> spreads;
  const auto may_repeat = [](std::size_t k) { return k < 64 && (repeating >> k & 1U) != 0; };
#pragma GCC unroll 16
  for (std::size_t k = 0; k != inputs.size(); ++k) {
    const bool repeats = may_repeat(k) && cursors[k + 1].column_step == 0;
    inputs[k] = {repeats ? spreads[k].bytes.data() : cursors[k + 1].data, repeats ? 0 : 1};
    steps[k] = repeats ? 0 : cursors[k + 1].row_step;
  }
  std::byte* result = cursors[0].data;
  const Index result_step = cursors[0].row_step;
  for (Index row = 0; row < rows; ++row, result += result_step) {
    if constexpr (repeating != 0) {
#pragma GCC unroll 16
      for (std::size_t k = 0; k != spreads.size(); ++k) {
        if (!may_repeat(k) || inputs[k].step != 0) continue;
        spreads[k].template fill<pack_width<Program>>(
            cursors[k + 1].data + row * cursors[k + 1].row_step,
            program_table<Program>.input_sizes[k]);
      }
    }
    body(program, inputs.data(), result);
#pragma GCC unroll 16
    for (std::size_t k = 0; k != inputs.size(); ++k) inputs[k].data += steps[k];
  }
}

template <class Program>
[[gnu::noinline]] void run_tile(const void* erased, const TileCursor* cursors, Index rows,
                                Index columns) {
  RowStores stores{cursors[0].streams, overlaps_last_step<Program> && !cursors[0].streams};
  for (std::size_t k = 1; k <= Program::facts.inputs; ++k)
    stores.repeats &= cursors[k].data != cursors[0].data;
  const auto body = [columns, stores](const Program& program, Rows inputs,
                                      std::byte* result) __attribute__((always_inline)) {
    run_row(program, inputs, reinterpret_cast<typename Program::value_type*>(result), columns,
            stores);
  };
  for_each_row<Program>(erased, cursors, rows, body);
}

template <class Program>
inline constexpr bool is_lone_cast = false;
template <class To, class Arg>
inline constexpr bool is_lone_cast<Convert<To, Arg>> = Arg::facts.operations == 0;

/// `program` must outlive the kernel.
template <class Program>
MapKernel erase(const Program& program) {
  if constexpr (std::derived_from<Program, BodyInput<typename Program::value_type>>) {
    return {};
  } else {
    return {&run_tile<Program>,
            &program,
            {program_table<Program>.operations.data(), Program::facts.operations},
            Program::facts.cycles + 1,
            repeating_inputs<Program>,
            is_lone_cast<Program>,
            runs_in_packs<Program> ? 1 : block_width<Program>,
            !Program::facts.may_have_effects};
  }
}

inline TileCursor moved(const TileCursor& cursor, Index rows, Index columns) {
  return {cursor.data + rows * cursor.row_step + columns * cursor.column_step, cursor.row_step,
          cursor.column_step, cursor.streams};
}

}  // namespace weft::detail::inline WEFT_ISA
