#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/kernels/copy_tile.hpp>

// Stacks of small matrices, copied into row-major order.
namespace weft::detail::inline WEFT_ISA {

/// A matrix with more rows is worth a copy of its own.
inline constexpr Index most_picked_rows = 16;

/// The most elements of a matrix that `copy_by_offsets` takes.
inline constexpr Index most_listed_cells = 64;

/// `copy_picked_rows` for matrices of at least two words of 8 bytes. It makes one pass, where a
/// pass for each cell would leave all the waits for memory to the first.
[[gnu::noinline]] inline void copy_by_offsets(const tile::TileCopy& copy,
                                              std::span<const Index> rows) {
  using Word = std::uint64_t;
  std::array<Index, most_listed_cells> offsets;
  Index cells = 0;
  for (const Index row : rows) {
    for (Index i = 0; i < copy.columns; ++i) offsets[cells++] = row + i * copy.from_column_step;
  }
  std::byte* to = copy.to;
  const std::byte* from = copy.from;
  const Index step = copy.from_row_step;
  for (Index left = copy.rows; left > 0; --left, from += step, to += cells * size_of<Word>) {
    fetch_ahead(from);
    const auto move_pair = [&](Index cell) __attribute__((always_inline)) {
      store_lanes(to + cell * size_of<Word>,
                  LaneVector<Word, 2>{load_lanes<Word>(from + offsets[cell]),
                                      load_lanes<Word>(from + offsets[cell + 1])});
    };
    for (Index cell = 0; cell < cells - 2; cell += 2) move_pair(cell);
    move_pair(cells - 2);
  }
}

/// `from` has a row for each of `count` matrices, whose own rows lie at `offsets` from that.
[[gnu::noinline]] inline void copy_picked_rows(std::byte* to, const TileCursor& from,
                                               std::span<const Index> offsets, Index count,
                                               Index columns, Index size) {
  const Index pitch = columns * size, matrix = std::ssize(offsets) * pitch;
  tile::TileCopy left{to,   from.data,        count, matrix, from.row_step, columns,
                      size, from.column_step, size};
  if (offsets.size() > 1 && size <= size_of<std::uint64_t>) tile::copy_permuted(left, offsets);
  if (size == size_of<std::uint64_t> && offsets.size() > 1 && from.column_step != size &&
      std::ssize(offsets) * columns <= most_listed_cells) {
    return copy_by_offsets(left, offsets);
  }
  for (std::byte* row = left.to; const Index offset : offsets) {
    if (left.rows == 0) return;
    copy_tile(
        {row, matrix, size},
        {from.data + (count - left.rows) * from.row_step + offset, from.row_step, from.column_step},
        left.rows, columns, size);
    row += pitch;
  }
}

/// `from` is the first of `count` matrices, which lie `step` bytes apart.
[[gnu::noinline]] inline void copy_matrices(std::byte* to, const TileCursor& from, Index step,
                                            Index count, Index rows, Index columns, Index size) {
  const Index pitch = columns * size;
  if (step == rows * from.row_step)
    return copy_tile({to, pitch, size}, from, count * rows, columns, size);
  if (from.row_step == columns * from.column_step) {
    return copy_tile({to, rows * pitch, size}, {from.data, step, from.column_step}, count,
                     rows * columns, size);
  }
  if (rows <= most_picked_rows && rows < count) {
    std::array<Index, most_picked_rows> offsets{};
    for (Index row = 0; row < rows; ++row) offsets[row] = row * from.row_step;
    return copy_picked_rows(to, {from.data, step, from.column_step}, std::span(offsets).first(rows),
                            count, columns, size);
  }
  for (Index i = 0; i < count; ++i) {
    copy_tile({to + i * rows * pitch, pitch, size},
              {from.data + i * step, from.row_step, from.column_step}, rows, columns, size);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
