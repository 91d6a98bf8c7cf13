#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <weft/kernels/copy/matrices.hpp>
#include <weft/plan/block.hpp>

namespace weft::detail::inline WEFT_ABI {

/// Three levels of a nest: equal Blocks, each a step further on. How to run them is decided once.
class Sheets {
 public:
  /// Whether all rows are laid end to end: they are too short for vectors, a sheet has too few for
  /// a call of its own, and the result has no gaps.
  bool joins_all() const {
    return first.columns * first.sizes[0] < size_of<Batch<float>> &&
           first.rows * first.columns < small_sheet && count >= fewest_joined && is_even(0);
  }

  /// Moves the cursors, which are those of `first`.
  [[gnu::noinline]] void run(std::span<TileCursor> cursors) const {
    joins_all() ? run_joined() : first.run({count - 1, steps, cursors.data()});
  }

  Block first;
  const Index* steps;  // In bytes, for each operand.
  Index count;

 private:
  static constexpr Index small_sheet = 128;
  static constexpr Index fewest_joined = 4;
  static constexpr Index buffer_bytes = Index{16} * 1024;

  /// Whether an operand takes one and the same step through all three levels.
  bool is_even(std::size_t k) const {
    const TileCursor& cursor = first.cursors[k];
    return cursor.row_step == first.columns * cursor.column_step &&
           steps[k] == first.rows * cursor.row_step;
  }

  /// The other inputs are copied into the result's order, a few sheets at a time.
  void run_joined() const {
    const bool only_copies =
        first.body.run == nullptr && first.cursors[0].column_step == first.sizes[0] && !is_even(1);
    const std::size_t operands = first.cursors.size();
    const Index cells = first.rows * first.columns;
    Index staged_bytes = 0;
    for (std::size_t k = 1; k < operands; ++k) staged_bytes += is_even(k) ? 0 : first.sizes[k];
    // Each turn is whole vectors, and each buffer whole cache lines.
    const Index fitting = buffer_bytes / std::max<Index>(staged_bytes, 1) / cells;
    const Index together = std::min(count, round_up(fitting + 1, lanes<float>));
    const Index capacity = round_up(together * cells, storage_alignment);
    const OffStackArray<std::byte> buffers(capacity * std::max<Index>(staged_bytes, 1));
    const OffStackArray<TileCursor> line(operands);
    for (Index sheet = 0; sheet < count; sheet += together) {
      const Index length = std::min(together, count - sheet);
      std::byte* next = buffers.data();
      for (std::size_t k = 0; k < operands; ++k) {
        line[k] = first.cursors[k];
        line[k].data += sheet * steps[k];
        if (is_even(k)) continue;
        std::byte* const buffer = only_copies ? line[0].data : next;
        next += capacity * first.sizes[k];
        if (sheet == 0 || steps[k] != 0 || only_copies) {
          copy_matrices(buffer, line[k], steps[k], length, first.rows, first.columns,
                        first.sizes[k]);
        }
        line[k] = {buffer, 0, first.sizes[k]};
      }
      if (!only_copies)
        run_block(first.body, {line.data(), operands}, first.sizes, 1, length * cells);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ABI
