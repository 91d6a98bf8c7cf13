#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/schedule/value.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Runs a kernel over a two-dimensional block with any steps. Operands that the kernel cannot
/// read or write in place pass, a tile at a time, through a buffer that stays in L1.
class BlockRunner {
 public:
  /// `sizes` are those of an element of the result, then of each input.
  BlockRunner(const MapKernel& kernel, std::span<const Index> sizes)
      : kernel_(kernel), count_(sizes.size()) {
    for (std::size_t k = 0; k < count_; ++k) operands_[k].size = sizes[k];
  }
  BlockRunner(const MapKernel& kernel, std::span<const Value> inputs, Index result_size)
      : kernel_(kernel), count_(inputs.size() + 1) {
    operands_[0].size = result_size;
    for (std::size_t k = 1; k < count_; ++k) operands_[k].size = inputs[k - 1].dtype->size;
  }

  /// Where the block starts in the result and in each input; set these before each run.
  std::array<TileCursor, max_loop_operands> cursors;

  [[gnu::noinline]] void run(Index rows, Index columns) {
    joins_rows_ = joins(kernel_, rows, columns);
    Index staged_bytes = 0;
    bool transposes = false;
    for (std::size_t k = 0; k < count_; ++k) {
      const TileCursor& cursor = cursors[k];
      const bool takes_zero_step = k == 0 ? kernel_.folds_rows : kernel_.takes_repeating(k);
      const bool in_place = cursor.column_step == size(k) ||
                            (cursor.column_step == 0 && takes_zero_step && !joins_rows_);
      operands_[k].is_staged = ((columns > 1 || joins_rows_) && !in_place) ||
                               (joins_rows_ && cursor.row_step != columns * size(k));
      staged_bytes += operands_[k].is_staged ? size(k) : 0;
      transposes = transposes || (rows > 1 && crosses_rows(cursor));
    }
    const Index padded = round_up(rows * columns, 64);
    if (kernel_.run == nullptr && !transposes) {
      copy_tile(cursors[0], cursors[1], rows, columns, size(0));
    } else if (kernel_.run != nullptr && staged_bytes == 0) {
      call(cursors.data(), rows, columns);
    } else if (padded * std::max<Index>(staged_bytes, 8) <= buffer_bytes / 2) {
      run_tiles(rows, columns, rows, columns, padded);
    } else {
      const Index capacity =
          buffer_bytes / std::max<Index>(staged_bytes, transposes ? 4 : 8) / 16 * 16;
      // Rows that lie end to end must be whole.
      const Index widest =
          transposes && !joins_rows_ ? capacity / std::min(rows, band) / 16 * 16 : capacity;
      const Index tile_columns = std::min(columns, std::max<Index>(widest, 16));
      run_tiles(rows, columns, capacity / tile_columns, tile_columns, capacity);
    }
  }

  /// Short rows would leave most of each batch empty, so they are laid end to end.
  static bool joins(const MapKernel& kernel, Index rows, Index columns) {
    return kernel.run != nullptr && !kernel.folds_rows && columns < short_row &&
           rows * kernel.cycles > 64;
  }

  /// Whether neighbours in memory lie in different rows, as in a transposed operand.
  static bool crosses_rows(const TileCursor& cursor) {
    return cursor.row_step != 0 && magnitude(cursor.row_step) < magnitude(cursor.column_step);
  }

  /// The height of a transposing tile.
  static constexpr Index band = 32;

 private:
  static constexpr Index buffer_bytes = Index{32} * 1024;
  static constexpr Index short_row = 32;

  struct Operand {
    Index size;
    bool is_staged;
    const std::byte* buffered_from;
  };

  Index size(std::size_t k) const { return operands_[k].size; }

  void call(const TileCursor* tile, Index rows, Index columns) const {
    kernel_.run(kernel_.program, tile, joins_rows_ ? 1 : rows,
                joins_rows_ ? rows * columns : columns);
  }

  void run_tiles(Index rows, Index columns, Index tile_rows, Index tile_columns, Index capacity) {
    for (std::size_t k = 0; k < count_; ++k) operands_[k].buffered_from = nullptr;
    for (Index row = 0; row < rows; row += tile_rows) {
      for (Index column = 0; column < columns; column += tile_columns) {
        const Index height = std::min(tile_rows, rows - row);
        const Index width = std::min(tile_columns, columns - column);
        if (kernel_.run == nullptr) {
          copy_tile(moved(cursors[0], row, column), moved(cursors[1], row, column), height, width,
                    size(0));
        } else {
          run_staged(row, column, height, width, tile_columns, capacity);
        }
      }
    }
  }

  void run_staged(Index row, Index column, Index height, Index width, Index pitch, Index capacity) {
    std::array<TileCursor, max_loop_operands> tile;
    std::byte* next_buffer = buffer_.data();
    for (std::size_t k = 0; k < count_; ++k) {
      const TileCursor source = moved(cursors[k], row, column);
      tile[k] = source;
      if (!operands_[k].is_staged) continue;
      tile[k] = {next_buffer, pitch * size(k), size(k)};
      next_buffer += capacity * size(k);
      // A broadcast operand comes round again, and no later tile from one address is larger.
      const bool repeats = source.row_step == 0 && source.data == operands_[k].buffered_from &&
                           (source.column_step == 0 || column == 0);
      if (k == 0 || repeats) continue;
      copy_tile(tile[k], source, height, width, size(k));
      operands_[k].buffered_from = column == 0 ? source.data : nullptr;
    }
    call(tile.data(), height, width);
    if (operands_[0].is_staged)
      copy_tile(moved(cursors[0], row, column), tile[0], height, width, size(0));
  }

  const MapKernel& kernel_;
  std::size_t count_;
  bool joins_rows_ = false;
  std::array<Operand, max_loop_operands> operands_;
  alignas(64) std::array<std::byte, buffer_bytes> buffer_;
};

}  // namespace weft::detail::inline WEFT_ISA
