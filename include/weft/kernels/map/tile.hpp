#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/map/program.hpp>
#include <weft/kernels/schedule/value.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The result and the inputs of one fused loop.
inline constexpr std::size_t max_loop_operands = 128;

/// A program with its type erased. Without `run` it copies its single input.
struct MapKernel {
  /// The result's cursor comes first. A column step is the element size, or 0 if `repeating`.
  using Run = void (*)(const void* program, const TileCursor* cursors, Index rows, Index columns);

  Run run = nullptr;
  const void* program = nullptr;
  std::span<const std::string_view> operations;
  int cycles = 1;               // Per batch, roughly.
  std::uint64_t repeating = 0;  // See ProgramFacts.
  bool folds_rows = false;      // The result is one state per row, which `run` adds the row to.
  Run run_folding = nullptr;    // If set, a `run` of that kind for the reduction being fed.

  /// Whether the input at cursor `k` may have a column step of 0.
  bool takes_repeating(std::size_t k) const {
    return k <= 64 && ((repeating >> (k - 1)) & 1U) != 0;
  }
};

/// Calls `body(program, inputs, result)` for each row of a tile.
template <class Program, class Body>
[[gnu::always_inline]] inline void for_each_row(const void* erased, const TileCursor* cursors,
                                                Index rows, const Body& body) {
  // Local copies, which the stores cannot alias, stay in registers.
  const Program program = *static_cast<const Program*>(erased);
  std::array<Row, Program::facts.inputs> inputs;
  for (Index row = 0; row < rows; ++row) {
#pragma GCC unroll 16
    for (std::size_t k = 0; k != inputs.size(); ++k) {
      const TileCursor& input = cursors[k + 1];
      inputs[k] = {input.data + row * input.row_step, input.column_step == 0};
    }
    body(program, inputs.data(), cursors[0].data + row * cursors[0].row_step);
  }
}

template <class Program>
[[gnu::noinline]] void run_tile(const void* erased, const TileCursor* cursors, Index rows,
                                Index columns) {
  for_each_row<Program>(
      erased, cursors, rows,
      [columns](const Program& program, Rows inputs, std::byte* result)
          __attribute__((always_inline)) {
            using T = typename Program::value_type;
            T* const row = reinterpret_cast<T*>(result);
            if constexpr (Program::facts.repeating != 0) {
              // The loop below would keep the compiler from hoisting the tests of `repeats`.
              run_row(program, inputs, row, columns);
            } else {
              // A long row starts with a short piece, after which no store straddles two cache
              // lines.
              const auto to_line =
                  static_cast<Index>(-reinterpret_cast<std::uintptr_t>(row) % 64 / sizeof(T));
              Index end = columns >= 256 && to_line > 0 ? to_line : columns;
#pragma GCC unroll 1
              for (Index begin = 0; begin < columns; begin = std::exchange(end, columns)) {
                run_row(program, inputs, row, end, begin);
              }
            }
          });
}

template <class Program>
MapKernel kernel_of(const Program& program, MapKernel::Run run) {
  static_assert(Program::facts.inputs < max_loop_operands,
                "weft: one loop reads at most 127 tensors; wrap a part in materialize().");
  return {run,
          &program,
          {operation_names<Program>.data(), Program::facts.operations},
          Program::facts.cycles + 1,
          Program::facts.repeating};
}

/// `program` must outlive the kernel.
template <class Program>
MapKernel erase(const Program& program) {
  if constexpr (std::derived_from<Program, Input<typename Program::value_type>>) {
    return {};
  } else {
    return kernel_of(program, &run_tile<Program>);
  }
}

inline TileCursor moved(const TileCursor& cursor, Index rows, Index columns) {
  return {cursor.data + rows * cursor.row_step + columns * cursor.column_step, cursor.row_step,
          cursor.column_step};
}

/// Runs a kernel over a two-dimensional block with any steps. Operands that the kernel cannot
/// read or write in place pass, a tile at a time, through a buffer that stays in L1.
class BlockRunner {
 public:
  /// Only the element sizes of `inputs` are read.
  BlockRunner(const MapKernel& kernel, std::span<const Value> inputs, Index result_size)
      : kernel_(kernel), inputs_(inputs), result_size_(result_size) {}

  /// Where the block starts in the result and in each input; set these before each run.
  std::array<TileCursor, max_loop_operands> cursors;

  [[gnu::noinline]] void run(Index rows, Index columns) {
    // Short rows would leave most of each batch empty, so they are laid end to end.
    joins_rows_ = kernel_.run != nullptr && !kernel_.folds_rows && rows > 1 && columns < short_row;
    Index staged_bytes = 0;
    bool transposes = false;
    for (std::size_t k = 0; k <= inputs_.size(); ++k) {
      const TileCursor& cursor = cursors[k];
      const bool takes_zero_step = k == 0 ? kernel_.folds_rows : kernel_.takes_repeating(k);
      const bool in_place = cursor.column_step == size(k) ||
                            (cursor.column_step == 0 && takes_zero_step && !joins_rows_);
      staged_[k] = ((columns > 1 || joins_rows_) && !in_place) ||
                   (joins_rows_ && cursor.row_step != columns * size(k));
      staged_bytes += staged_[k] ? size(k) : 0;
      transposes = transposes || (rows > 1 && crosses_rows(cursor));
    }
    if (kernel_.run == nullptr && !transposes) {
      copy_tile(cursors[0], cursors[1], rows, columns, size(0));
    } else if (kernel_.run != nullptr && staged_bytes == 0) {
      call(cursors.data(), rows, columns);
    } else {
      const Index capacity =
          buffer_bytes / std::max<Index>(staged_bytes, transposes ? 4 : 8) / 16 * 16;
      const Index widest = transposes ? capacity / std::min(rows, band) / 16 * 16 : capacity;
      const Index tile_columns = std::min(columns, std::max<Index>(widest, 16));
      run_tiles(rows, columns, capacity / tile_columns, tile_columns, capacity);
    }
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

  Index size(std::size_t k) const { return k == 0 ? result_size_ : inputs_[k - 1].dtype->size; }

  void call(const TileCursor* tile, Index rows, Index columns) const {
    kernel_.run(kernel_.program, tile, joins_rows_ ? 1 : rows,
                joins_rows_ ? rows * columns : columns);
  }

  void run_tiles(Index rows, Index columns, Index tile_rows, Index tile_columns, Index capacity) {
    std::fill_n(buffered_from_.begin(), inputs_.size() + 1, nullptr);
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
    for (std::size_t k = 0; k <= inputs_.size(); ++k) {
      const TileCursor source = moved(cursors[k], row, column);
      tile[k] = source;
      if (!staged_[k]) continue;
      tile[k] = {next_buffer, pitch * size(k), size(k)};
      next_buffer += capacity * size(k);
      // A broadcast operand comes round again, and no later tile from one address is larger.
      const bool repeats = source.row_step == 0 && source.data == buffered_from_[k] &&
                           (source.column_step == 0 || column == 0);
      if (k == 0 || repeats) continue;
      copy_tile(tile[k], source, height, width, size(k));
      buffered_from_[k] = column == 0 ? source.data : nullptr;
    }
    call(tile.data(), height, width);
    if (staged_[0]) copy_tile(moved(cursors[0], row, column), tile[0], height, width, size(0));
  }

  const MapKernel& kernel_;
  std::span<const Value> inputs_;
  Index result_size_;
  bool joins_rows_ = false;
  std::array<bool, max_loop_operands> staged_;
  std::array<const std::byte*, max_loop_operands> buffered_from_;
  alignas(64) std::array<std::byte, buffer_bytes> buffer_;
};

}  // namespace weft::detail::inline WEFT_ISA
