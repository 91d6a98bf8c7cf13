#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <span>

#include <weft/kernels/map/tile.hpp>

// A loop whose inputs may have any steps. It needs no buffers, so it starts at once.
namespace weft::detail::inline WEFT_ISA {

/// As run_tile, for at least one row and from one to pack_width columns.
template <class Program>
[[gnu::noinline]] void run_strip(const void* erased, const TileCursor* cursors, Index rows,
                                 Index columns) {
  using T = typename Program::value_type;
  constexpr Index width = pack_width<Program>;
  const Program program = *static_cast<const Program*>(erased);
  std::array<Row, Program::facts.inputs> inputs;
  std::array<Index, Program::facts.inputs + 1> row_steps{cursors[0].row_step};
#pragma GCC unroll 16
  for (std::size_t k = 0; k != inputs.size(); ++k) {
    inputs[k] = {cursors[k + 1].data, -1, cursors[k + 1].column_step};
    row_steps[k + 1] = cursors[k + 1].row_step;
  }
  for (std::byte* next = cursors[0].data;; next += row_steps[0]) {
    T* const result = reinterpret_cast<T*>(next);
    const auto pack =
        convert_pack<T, width>(program.template pack<width>(inputs.data(), 0, Stepped{columns}));
    columns == width ? store_pack(result, pack, Full{}) : store_pack(result, pack, columns);
    if (--rows == 0) return;
#pragma GCC unroll 16
    for (std::size_t k = 0; k != inputs.size(); ++k) inputs[k].data += row_steps[k + 1];
  }
}

/// A program's run_strip with its type erased, or nothing.
struct StripKernel {
  MapKernel::Run run = nullptr;
  Index width = 0;
};

/// Covers a block that is not empty with strips, and leaves the cursors anywhere.
[[gnu::noinline]] inline void run_in_strips(StripKernel strip, const void* program,
                                            std::span<TileCursor> cursors, Index rows,
                                            Index columns) {
  const Index packs = columns >> std::countr_zero(static_cast<std::size_t>(strip.width));
  Index done = 0;
  if (packs > rows) {
    std::array<TileCursor, max_loop_operands> folded;
    for (Index row = 0; row < rows; ++row) {
      for (std::size_t k = 0; k < cursors.size(); ++k) {
        const Index step = cursors[k].column_step;
        folded[k] = {cursors[k].data + row * cursors[k].row_step, step * strip.width, step};
      }
      strip.run(program, folded.data(), packs, strip.width);
    }
    done = packs * strip.width;
  }
  for (Index skip = done; done < columns; done += strip.width, skip = strip.width) {
    for (TileCursor& cursor : cursors) cursor.data += skip * cursor.column_step;
    strip.run(program, cursors.data(), rows, std::min(strip.width, columns - done));
  }
}

}  // namespace weft::detail::inline WEFT_ISA
