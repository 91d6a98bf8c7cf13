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

namespace weft::detail::inline WEFT_ISA {

/// A program with its type erased. Without `run` it copies its single input.
struct MapKernel {
  /// The result's cursor comes first. A column step is the element size, or 0 if `repeating`.
  using Run = void (*)(const void* program, const TileCursor* cursors, Index rows, Index columns);

  Run run = nullptr;
  const void* program = nullptr;
  std::span<const ListedOperation> operations;
  int cycles = 1;               // Per batch, roughly.
  std::uint64_t repeating = 0;  // See ProgramFacts.
  bool folds_rows = false;      // The result is one state per row, which `run` adds the row to.
  Run run_folding = nullptr;    // If set, a `run` of that kind for the reduction being fed.

  /// Whether the input at cursor `k` may have a column step of 0.
  bool takes_repeating(std::size_t k) const {
    return k <= 64 && ((repeating >> (k - 1)) & 1U) != 0;
  }
};

/// Room for a pack of any type.
struct alignas(64) Spread {
  std::array<std::byte, lanes<float> * sizeof(double)> bytes;

  /// Fills a pack of W elements with the one at `value`.
  template <Index W>
  [[gnu::always_inline]] const std::byte* fill(const std::byte* value, Index size) {
    const auto as = [&]<class T>(T* pack) __attribute__((always_inline)) {
      store_pack(pack, fill_pack<W>(*reinterpret_cast<const T*>(value)), Full{});
    };
    if (size == 1) as(reinterpret_cast<bool*>(bytes.data()));
    if (size == 8) as(reinterpret_cast<double*>(bytes.data()));
    if constexpr (W == lanes<float>) {
      if (size == 4) as(reinterpret_cast<float*>(bytes.data()));
    }
    return bytes.data();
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
  [[maybe_unused]] std::array<Spread, static_cast<std::size_t>(std::bit_width(repeating))> spreads;
  for (Index row = 0; row < rows; ++row) {
#pragma GCC unroll 16
    for (std::size_t k = 0; k != inputs.size(); ++k) {
      const TileCursor& input = cursors[k + 1];
      inputs[k] = {input.data + row * input.row_step, -1};
      if constexpr (repeating != 0) {
        if (k >= spreads.size() || (repeating >> k & 1U) == 0 || input.column_step != 0) continue;
        const Index size = program_table<Program>.input_sizes[k];
        inputs[k] = {spreads[k].template fill<pack_width<Program>>(inputs[k].data, size), 0};
      }
    }
    body(program, inputs.data(), cursors[0].data + row * cursors[0].row_step);
  }
}

/// From this length on, a row repays starting its stores at a cache line, as run_tile does.
inline constexpr Index aligned_row = 256;

template <class Program>
[[gnu::noinline]] void run_tile(const void* erased, const TileCursor* cursors, Index rows,
                                Index columns) {
  using T = typename Program::value_type;
  // A line that is only partly streamed costs many whole ones, so a short row must have none.
  const auto start = static_cast<Index>(reinterpret_cast<std::uintptr_t>(cursors[0].data) % 64);
  const bool streams =
      cursors[0].streams &&
      (columns >= aligned_row ? start % size_of<T> == 0
                              : (start | cursors[0].row_step | columns * size_of<T>) % 64 == 0);
  const auto body = [columns, streams](const Program& program, Rows inputs,
                                       std::byte* result) __attribute__((always_inline)) {
    T* const row = reinterpret_cast<T*>(result);
    // A long row starts with a short piece, after which no store straddles two cache lines.
    const auto to_line =
        static_cast<Index>(-reinterpret_cast<std::uintptr_t>(row) % 64 / sizeof(T));
    Index end = columns >= aligned_row && to_line > 0 ? to_line : columns;
#pragma GCC unroll 1
    for (Index begin = 0; begin < columns; begin = std::exchange(end, columns)) {
      run_row(program, inputs, row, end, begin, streams && begin == to_line);
    }
  };
  for_each_row<Program>(erased, cursors, rows, body);
}

/// `program` must outlive the kernel.
template <class Program>
MapKernel erase(const Program& program) {
  if constexpr (std::derived_from<Program, Input<typename Program::value_type>>) {
    return {};
  } else {
    return {&run_tile<Program>,
            &program,
            {program_table<Program>.operations.data(), Program::facts.operations},
            Program::facts.cycles + 1,
            repeating_inputs<Program>};
  }
}

inline TileCursor moved(const TileCursor& cursor, Index rows, Index columns) {
  return {cursor.data + rows * cursor.row_step + columns * cursor.column_step, cursor.row_step,
          cursor.column_step, cursor.streams};
}

}  // namespace weft::detail::inline WEFT_ISA
