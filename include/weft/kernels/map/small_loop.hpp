#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <weft/kernels/map/stepped_loop.hpp>
#include <weft/plan/block_runner.hpp>

// A loop over one two-dimensional block on the calling thread, for work too small to repay a Loop.
namespace weft::detail::inline WEFT_ISA {

/// The addresses from a block's lowest byte to just past its highest. It must not be empty.
struct ByteRange {
  ByteRange(const void* data, Index bytes)
      : begin(reinterpret_cast<std::intptr_t>(data)), end(begin + bytes) {}

  /// Takes in an axis.
  void stretch(Index extent, Index step) {
    const Index span = (extent - 1) * step;
    begin += std::min<Index>(span, 0);
    end += std::max<Index>(span, 0);
  }
  bool is_apart_from(const ByteRange& other) const {
    return end <= other.begin || other.end <= begin;
  }

  std::intptr_t begin;
  std::intptr_t end;
};

/// Whether a result has unit steps along rows that do not overlap.
inline bool has_plain_rows(const TileCursor& result, Index size, Index rows, Index columns) {
  return (columns == 1 || result.column_step == size) &&
         (rows == 1 || magnitude(result.row_step) >= columns * size);
}

/// Whether each input coincides with the result, which comes first, or lies apart from it.
[[gnu::noinline]] inline bool can_write_in_step(std::span<const TileCursor> cursors,
                                                const Index* sizes, Index rows, Index columns) {
  const TileCursor& result = cursors[0];
  const auto range_of = [&](std::size_t k) {
    ByteRange range(cursors[k].data, sizes[k]);
    range.stretch(rows, cursors[k].row_step);
    range.stretch(columns, cursors[k].column_step);
    return range;
  };
  const ByteRange written = range_of(0);
  for (std::size_t k = 1; k < cursors.size(); ++k) {
    const TileCursor& input = cursors[k];
    const bool coincides = input.data == result.data && sizes[k] == sizes[0] &&
                           input.row_step == result.row_step &&
                           input.column_step == result.column_step;
    if (!coincides && !written.is_apart_from(range_of(k))) return false;
  }
  return true;
}

[[gnu::noinline]] inline void run_through_buffers(const MapKernel& kernel,
                                                  std::span<const TileCursor> cursors,
                                                  const Index* sizes, Index rows, Index columns) {
  BlockRunner runner(kernel, {sizes, cursors.size()});
  for (std::size_t k = 0; k < cursors.size(); ++k) runner.cursors[k] = cursors[k];
  runner.run(rows, columns);
}

/// The step along an axis of extent one must be zero.
[[gnu::noinline]] inline void run_small_loop(const MapKernel& kernel, StripKernel strip,
                                             std::span<TileCursor> cursors, const Index* sizes,
                                             Index rows, Index columns) {
  if (columns == 1) {
    for (TileCursor& cursor : cursors) std::swap(cursor.row_step, cursor.column_step);
    std::swap(rows, columns);
  }
  bool in_place = true;
  // Two lanes do not repay asking each pack how its inputs step.
  bool in_batches = strip.width > 2;
  bool is_one_row = true;
  for (std::size_t k = 0; k < cursors.size(); ++k) {
    const Index step = cursors[k].column_step;
    in_place &= step == sizes[k] || (step == 0 && k > 0 && kernel.takes_repeating(k));
    in_batches &= magnitude(step) <= sizes[k] && sizes[k] >= 4;
    is_one_row &= cursors[k].row_step == columns * step;
  }
  if (is_one_row) columns *= std::exchange(rows, 1);
  if (kernel.run == nullptr) return copy_tile(cursors[0], cursors[1], rows, columns, sizes[0]);
  const bool joins = BlockRunner::joins(kernel, rows, columns);
  if (!joins && (in_place || columns == 1))
    return kernel.run(kernel.program, cursors.data(), rows, columns);
  // Strips are done with so little before buffers could be set up and filled.
  const bool is_little = rows * (columns + kernel.cycles) <= 288 && columns <= 6 * strip.width;
  if (cursors[0].column_step == sizes[0] && (is_little || (in_batches && !joins)))
    return run_in_strips(strip, kernel.program, cursors, rows, columns);
  run_through_buffers(kernel, cursors, sizes, rows, columns);
}

}  // namespace weft::detail::inline WEFT_ISA
