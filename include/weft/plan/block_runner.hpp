#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/plan/value.hpp>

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
      run_tiles(rows, columns, {rows, columns, columns, padded});
    } else {
      const Index capacity =
          buffer_bytes /
          std::max<Index>(staged_bytes, transposes ? std::max<Index>(size(0), 4) : 8) / 16 * 16;
      // Rows that lie end to end must be whole.
      if (transposes && !joins_rows_)
        return run_tiles(rows, columns, turning(rows, columns, capacity));
      const Index width = std::min(columns, capacity);
      run_tiles(rows, columns, {capacity / width, width, width, capacity});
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
  static constexpr Index band = 64;

 private:
  static constexpr Index buffer_bytes = Index{36} * 1024;
  static constexpr Index beyond_caches = Index{4} << 20;
  static constexpr Index short_row = 2 * lanes<float>;

  struct Operand {
    Index size;
    bool is_staged;
    const std::byte* buffered_from;
  };

  struct Tiling {
    Index rows;
    Index columns;
    Index pitch;     // Between the rows of a buffer, in elements.
    Index capacity;  // Of each buffer, in elements.
    bool fetches = false;
  };

  /// Tiles for a transposed operand. Their buffers' rows are padded, or a column would fall into
  /// a few sets of the cache. The processor cannot foresee such a walk, so a large one is fetched.
  Tiling turning(Index rows, Index columns, Index capacity) const {
    const Index pitch = std::max<Index>(capacity / std::min(rows, band) / 16 * 16, 16);
    const Index width = std::min(columns, pitch > 32 ? pitch - 16 : pitch);
    if (width == columns) return {capacity / width, width, width, capacity};
    return {capacity / pitch, width, pitch, capacity, rows * columns * size(0) >= beyond_caches};
  }

  Index size(std::size_t k) const { return operands_[k].size; }

  void call(const TileCursor* tile, Index rows, Index columns) const {
    kernel_.run(kernel_.program, tile, joins_rows_ ? 1 : rows,
                joins_rows_ ? rows * columns : columns);
  }

  void run_tiles(Index rows, Index columns, const Tiling& tiling) {
    for (std::size_t k = 0; k < count_; ++k) operands_[k].buffered_from = nullptr;
    for (Index row = 0; row < rows; row += tiling.rows) {
      for (Index column = 0; column < columns; column += tiling.columns) {
        const Index height = std::min(tiling.rows, rows - row);
        const Index width = std::min(tiling.columns, columns - column);
        if (kernel_.run == nullptr) {
          copy(moved(cursors[0], row, column), moved(cursors[1], row, column), height, width,
               tiling);
        } else {
          run_staged(row, column, height, width, tiling);
        }
      }
    }
  }

  void copy(const TileCursor& to, TileCursor from, Index height, Index width,
            const Tiling& tiling) {
    // Rows this far apart compete for a few sets of the cache, so each is best written in one go.
    if (to.row_step % 1024 == 0 && tiling.pitch > tiling.columns) {
      const TileCursor buffer{buffer_->data(), tiling.pitch * size(0), size(0)};
      copy_tile(buffer, std::exchange(from, buffer), height, width, size(0));
    }
    copy_tile(to, from, height, width, size(0));
  }

  /// Runs a tile a few rows at a time, and meanwhile fetches the tile to its right.
  void call_fetching(TileCursor* tile, Index row, Index column, Index height, Index width) const {
    constexpr Index at_once = 4;
    for (Index top = 0; top < height; top += at_once) {
      const Index bottom = std::min(top + at_once, height);
      for (std::size_t k = 1; k < count_; ++k) {
        const TileCursor corner = moved(cursors[k], row, column);
        const bool turns = crosses_rows(corner);
        const Index step = turns ? corner.column_step : corner.row_step;
        const Index bytes = (turns ? height : width) * size(k);
        const Index last = turns ? bottom * width / height : bottom;
        for (Index line = turns ? top * width / height : top; line < last; ++line) {
          for (Index at = 0; at < bytes; at += 64)
            fetch_ahead(corner.data, width * corner.column_step + line * step + at);
        }
      }
      call(tile, bottom - top, width);
      for (std::size_t k = 0; k < count_; ++k) tile[k] = moved(tile[k], at_once, 0);
    }
  }

  void run_staged(Index row, Index column, Index height, Index width, const Tiling& tiling) {
    std::array<TileCursor, max_loop_operands> tile;
    std::byte* next_buffer = buffer_->data();
    for (std::size_t k = 0; k < count_; ++k) {
      const TileCursor source = moved(cursors[k], row, column);
      tile[k] = source;
      if (!operands_[k].is_staged) continue;
      tile[k] = {next_buffer, tiling.pitch * size(k), size(k)};
      next_buffer += tiling.capacity * size(k);
      // A broadcast operand comes round again, and no later tile from one address is larger.
      const bool repeats = source.row_step == 0 && source.data == operands_[k].buffered_from &&
                           (source.column_step == 0 || column == 0);
      if (k == 0 || repeats) continue;
      copy_tile(tile[k], source, height, width, size(k));
      operands_[k].buffered_from = column == 0 ? source.data : nullptr;
    }
    const TileCursor result = tile[0];
    tiling.fetches ? call_fetching(tile.data(), row, column, height, width)
                   : call(tile.data(), height, width);
    if (operands_[0].is_staged)
      copy_tile(moved(cursors[0], row, column), result, height, width, size(0));
  }

  const MapKernel& kernel_;
  std::size_t count_;
  bool joins_rows_ = false;
  std::array<Operand, max_loop_operands> operands_;
  OffStack<std::array<std::byte, buffer_bytes>> buffer_;
};

}  // namespace weft::detail::inline WEFT_ISA
