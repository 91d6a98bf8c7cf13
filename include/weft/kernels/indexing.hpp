#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include <weft/core/layout.hpp>
#include <weft/core/strided.hpp>
#include <weft/kernels/copy/matrices.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {

using Indices = Strided<const std::int64_t>;

/// Whether any of `count` indices lies outside [lowest, extent), where lowest <= 0 <= extent.
inline bool any_outside(const std::int64_t* indices, Index count, Index lowest, Index extent) {
  // The distance to one end is then negative. SSE2 could not compare 64-bit lanes.
  const auto distances = [&](auto index) {
    return (index - static_cast<std::uint64_t>(lowest)) |
           (static_cast<std::uint64_t>(extent - 1) - index);
  };
  constexpr Index lanes = tile::widest / size_of<std::int64_t>;
  using Lanes = LaneVector<std::uint64_t, lanes>;
  Lanes signs{};
  Index i = 0;
#pragma GCC unroll 2
  for (; i <= count - lanes; i += lanes)
    signs |= distances(load_lanes<Lanes>(reinterpret_cast<const std::byte*>(indices + i)));
  std::uint64_t sign = 0;
  for (Index lane = 0; lane < lanes; ++lane) sign |= signs[lane];
  for (; i < count; ++i) sign |= distances(static_cast<std::uint64_t>(indices[i]));
  return static_cast<std::int64_t>(sign) < 0;
}

/// Throws unless all the row-major `indices` lie in [lowest, extent). Kernels call this before
/// they write anything. They may be part of a longer list, from `position` on.
inline void check_indices(std::string_view operation, const Indices& indices, Index lowest,
                          Index extent, Index position = 0) {
  const Index count = indices.size();
  std::atomic<bool> is_wrong = false;
  parallel_for(count, static_cast<double>(count) / 2, [&](Index first, Index last) {
    if (any_outside(indices.data + first, last - first, lowest, extent)) is_wrong = true;
  });
  for (Index i = 0; is_wrong && i < count; ++i) {
    const Index index = indices.data[i];
    if (index < lowest || index >= extent) {
      fail(operation, ": index ", index, " (at position ", position + i,
           ") is out of range for extent ", extent);
    }
  }
}

constexpr Index from_start(Index index, Index extent) { return index < 0 ? index + extent : index; }

/// Copies the rows that `count` indices pick out of `extent`. A row has from `Chunk` to twice as
/// many bytes, and moves as two chunks that may overlap; or exactly `Chunk`, if `IsExact`.
template <Index Chunk, bool IsExact>
[[gnu::noinline]] void gather_chunks(std::byte* to, const std::byte* source, Index extent,
                                     Index row_bytes, const std::int64_t* indices, Index count) {
  const Index bytes = IsExact ? Chunk : row_bytes;
  const auto move = [&](Index i, Index row) __attribute__((always_inline)) {
    std::memcpy(to + i * bytes, source + row * bytes, Chunk);
    if constexpr (!IsExact)
      std::memcpy(to + (i + 1) * bytes - Chunk, source + (row + 1) * bytes - Chunk, Chunk);
  };
  Index i = 0;
  if constexpr (IsExact) {
    // Counting from the end would take as long as the move, and is seldom asked for.
    constexpr Index group = 8;
    for (; i + group <= count; i += group) {
      fetch_ahead(indices + i);
      Index rows[group], signs = 0;
#pragma GCC unroll 8
      for (Index k = 0; k < group; ++k) signs |= rows[k] = indices[i + k];
      if (signs < 0) break;
#pragma GCC unroll 8
      for (Index k = 0; k < group; ++k) move(i + k, rows[k]);
    }
  }
#pragma GCC unroll 2
  for (; i < count; ++i) move(i, from_start(indices[i], extent));
}

/// The same for rows of any size. Those longer than two chunks repay a call of memcpy.
template <Index Chunk = 2>
void gather_rows(std::byte* to, const std::byte* source, Index extent, Index row_bytes,
                 const std::int64_t* indices, Index count) {
  constexpr Index largest_chunk = 32;
  if (row_bytes <= 2 * Chunk) {
    gather_chunks<Chunk, false>(to, source, extent, row_bytes, indices, count);
  } else if constexpr (Chunk < largest_chunk) {
    gather_rows<2 * Chunk>(to, source, extent, row_bytes, indices, count);
  } else {
    for (Index i = 0; i < count; ++i) {
      std::memcpy(to + i * row_bytes, source + from_start(indices[i], extent) * row_bytes,
                  static_cast<std::size_t>(row_bytes));
    }
  }
}

/// The same for single elements, at indices that are bytes.
template <class Word>
[[gnu::noinline]] void look_up_bytes(std::byte* to, const std::byte* table,
                                     const std::uint8_t* indices, Index count) {
  constexpr Index size = size_of<Word>, group = 8;
  Index i = 0;
  for (; i + group <= count; i += group) {
    fetch_ahead(to + i * size);
#pragma GCC unroll 8
    for (Index k = i; k < i + group; ++k)
      store_lanes(to + k * size, load_lanes<Word>(table + indices[k] * size));
  }
  for (; i < count; ++i) store_lanes(to + i * size, load_lanes<Word>(table + indices[i] * size));
}

inline constexpr Index small_block_bytes = 256;

/// A few picks from each of many small blocks, as of channels or columns, go down the blocks.
/// Returns how many of those it did: no more than stay in cache.
inline Index pick_down(std::byte* to, const std::byte* source, Index size, const Lines& lines,
                       std::span<const std::int64_t> indices, Index blocks) {
  constexpr Index in_cache = 16384;
  const Index row = lines.inner * size;
  blocks = std::min(blocks, in_cache / (lines.length * row));
  std::array<Index, most_picked_rows> offsets{};
  for (std::size_t k = 0; k < indices.size(); ++k)
    offsets[k] = from_start(indices[k], lines.length) * row;
  copy_picked_rows(to, {const_cast<std::byte*>(source), lines.length * row, size},
                   std::span(offsets).first(indices.size()), blocks, lines.inner, size);
  return blocks;
}

/// Writes the elements [begin, end) of take's flat result, of `size` bytes each, to `to`, which
/// stands for `begin`. `source` is row-major, and the `count` indices have been checked.
inline void take_range(std::byte* to, const std::byte* source, Index size, const Lines& lines,
                       const std::int64_t* indices, Index count, Index begin, Index end) {
  if (begin >= end) return;
  const Index row = lines.inner * size;
  auto* gather = &gather_rows<>;
  if (lines.inner == 1 && size <= size_of<std::uint64_t>)
    tile::with_word(size, [&](auto word) { gather = &gather_chunks<sizeof word, true>; });
  const bool picks_down =
      count <= most_picked_rows && row < tile::widest && lines.length * row <= small_block_bytes;
  const Index first_row = begin / lines.inner;
  const std::byte* block = source + first_row / count * lines.length * row;
  Index skipped = begin % lines.inner * size;
  for (Index left = (end - begin) * size, i = first_row % count; left > 0;) {
    if (i == count) {
      i = 0;
      block += lines.length * row;
    }
    if (picks_down && i == 0 && skipped == 0 && left > most_picked_rows * count * row) {
      const Index blocks =
          pick_down(to, block, size, lines, {indices, indices + count}, left / (count * row));
      block += blocks * lines.length * row;
      to += blocks * count * row;
      left -= blocks * count * row;
      continue;
    }
    Index rows = 1;
    Index written = std::min(left, row - skipped);
    if (written < row) {
      std::copy_n(block + from_start(indices[i], lines.length) * row + skipped, written, to);
      skipped = 0;
    } else {
      rows = (count - i) * row <= left ? count - i : left / row;
      written = rows * row;
      gather(to, block, lines.length, row, indices + i, rows);
    }
    i += rows;
    to += written;
    left -= written;
  }
}

/// The same from a source with any strides, of which the blocks from `first_block` on are read.
inline void take_strided_range(std::byte* to, const std::byte* source, IndexSpan shape,
                               IndexSpan strides, Index size, const Lines& lines, Index first_block,
                               const std::int64_t* indices, Index count, Index begin, Index end) {
  // The last two axes are a tile, as far as they lie within a row.
  const std::size_t last = shape.size() - 1, before = last > 0 ? last - 1 : 0;
  const Index width = lines.inner > 1 ? shape[last] : 1,
              height = lines.inner > width ? shape[before] : 1;
  while (begin < end) {
    const Index row = begin / lines.inner, within = begin % lines.inner;
    const Index picked =
        (first_block + row / count) * lines.length + from_start(indices[row % count], lines.length);
    const Index columns = std::min(width - within % width, end - begin);
    const Index rows =
        columns < width ? 1 : std::min(height - within / width % height, (end - begin) / width);
    const Index offset = offset_at(shape, strides, picked * lines.inner + within);
    copy_tile({to, width * size, size},
              {const_cast<std::byte*>(source) + offset * size, strides[before] * size,
               strides[last] * size},
              rows, columns, size);
    to += rows * columns * size;
    begin += rows * columns;
  }
}

/// The step, 0 or 1, between the elements within each group of `length` that ends the row-major
/// order of `values`; or -1 if there is no such step.
template <class T>
Index step_within(const Strided<const T>& values, Index length) {
  bool is_dense = true;
  bool is_uniform = true;
  Index covered = 1;
  for (std::size_t axis = values.rank(); covered < length; covered *= values.shape[axis]) {
    if (values.shape[--axis] == 1) continue;
    is_dense = is_dense && values.strides[axis] == covered;
    is_uniform = is_uniform && values.strides[axis] == 0;
  }
  return is_uniform ? 0 : is_dense ? 1 : -1;
}

/// The `combine` of an update that does not look at the old value.
struct Replacing {
  template <class T>
  T operator()(T /*old*/, T value) const {
    return value;
  }
};

/// `to[j] = combine(to[j], from[j * Step])`, in ever shorter pieces that each pass through a
/// vector.
template <Index Step, Index Bytes = tile::widest, class T, class Combine>
[[gnu::always_inline]] inline void update_row(T* to, const T* from, Index count,
                                              const Combine& combine) {
  constexpr Index width = Bytes >= tile::narrowest ? Bytes / size_of<T> : 1;
  for (; count >= width; count -= width, to += width, from += width * Step) {
    std::array<T, width> piece;
    // GCC would copy into the piece in halves, and the load of the whole must wait for those.
    constexpr bool copies = std::same_as<Combine, Replacing> && Step == 1;
    for (Index j = 0; !copies && j < width; ++j) piece[j] = combine(to[j], from[j * Step]);
    store_lanes(to,
                load_lanes<LaneVector<std::uint8_t, sizeof piece>>(copies ? from : piece.data()));
  }
  if constexpr (width > 1) {
    if (count > 0) update_row<Step, Bytes / 2>(to, from, count, combine);
  }
}

/// `target[index] = combine(target[index], row)` for each index in order. `rows` has the shape
/// that take_rows would give, with any strides.
template <class T, class Combine>
[[gnu::noinline]] void update_rows(T* target, const Lines& lines, const Indices& indices,
                                   const Strided<const T>& rows, const Combine& combine) {
  if (rows.size() == 0) return;
  // Copies, which no store can change.
  const std::int64_t* const at = indices.data;
  const Index count = indices.size();
  const Index extent = lines.length;
  const Index inner = lines.inner;
  const Index block_step = step_within(rows, count * inner);
  const Index row_step = block_step >= 0 ? block_step : step_within(rows, inner);
  const auto row_at = [&](Index position) {
    return rows.data + offset_at(rows.shape, rows.strides, position);
  };
  for (Index block = 0; block < lines.outer; ++block, target += extent * inner) {
    const Index start = block * count * inner;
    const T* const first = row_at(start);
    Index i = 0;
    // A load may have to wait for the addresses of earlier stores, so several are found ahead.
    constexpr Index ahead = 8;
    for (; inner == 1 && block_step >= 0 && i + ahead <= count; i += ahead) {
      Index cells[ahead];
#pragma GCC unroll 8
      for (Index j = 0; j < ahead; ++j) cells[j] = from_start(at[i + j], extent);
#pragma GCC unroll 8
      for (Index j = 0; j < ahead; ++j)
        target[cells[j]] = combine(target[cells[j]], first[(i + j) * block_step]);
    }
    for (; block_step == 1 && i < count; ++i)
      update_row<1>(target + from_start(at[i], extent) * inner, first + i * inner, inner, combine);
    for (; i < count; ++i) {
      T* const to = target + from_start(at[i], extent) * inner;
      const T* const from = block_step == 0 ? first : row_at(start + i * inner);
      if (row_step == 1) {
        update_row<1>(to, from, inner, combine);
      } else if (row_step == 0) {
        update_row<0>(to, from, inner, combine);
      } else {
        for (Index j = 0; j < inner; ++j) to[j] = combine(to[j], *row_at(start + i * inner + j));
      }
    }
  }
}

/// Marks each of the row-major indices that no later one repeats. The work is that of sorting
/// them, whatever the extent.
inline void mark_last_uses(bool* last, const Indices& indices, Index extent) {
  const Index count = indices.size();
  const auto cell = [&](Index i) { return from_start(indices.data[i], extent); };
  std::fill_n(last, count, true);
  Index rising = 1;
  while (rising < count && cell(rising - 1) < cell(rising)) ++rising;
  if (rising >= count) return;

  using Use = std::array<Index, 2>;  // The cell, then the position.
  const OffStackArray<Use> uses(count);
  for (Index i = 0; i < count; ++i) uses[i] = {cell(i), i};
  std::sort(uses.data(), uses.data() + count);
  for (Index k = 1; k < count; ++k) last[uses[k - 1][1]] = uses[k - 1][0] != uses[k][0];
}

/// Walks a take_along_axis result in the order of memory. Source and indices broadcast against each
/// other off the axis.
class PicksAlongAxis {
 public:
  PicksAlongAxis(const Dims& shape, const Layout& source, const Indices& indices, std::size_t axis)
      : shape_(shape),
        source_strides_(broadcast_strides(source.shape, source.strides)),
        index_strides_(broadcast_strides(indices.shape, indices.strides)),
        indices_(indices.data),
        extent_(source.shape[axis]),
        axis_stride_(std::exchange(source_strides_[axis], 0)) {
    // One pick from each row is one long line.
    while (shape_.size() > 1 && shape_.back() == 1) {
      for (Dims* list : {&shape_, &source_strides_, &index_strides_})
        *list = list->without(list->size() - 1);
    }
  }

  /// The number of lines along the last axis.
  Index rows() const { return shape_.back() == 0 ? 0 : shape_.product() / shape_.back(); }

  /// Calls `visit(offset in the result, offset in the source)` for the rows [first, last).
  template <class Visit>
  void walk(Index first, Index last, Visit visit) const {
    const Index columns = shape_.back();
    // Offsets advance evenly down the last axis but one, which spares short rows the divisions.
    const std::size_t down = shape_.size() > 1 ? shape_.size() - 2 : 0;
    for (Index row = first; row < last;) {
      const Index end = std::min(last, round_up(row + 1, shape_[down]));
      walk_rows(row * columns, end - row, down, visit);
      row = end;
    }
  }

  /// Copies what those rows pick, in elements of `size` bytes.
  void copy(std::byte* to, const std::byte* from, Index size, Index first, Index last) const {
    const auto in_words = [&]<class Word>(Word) {
      walk(first, last, [to, from](Index value, Index cell) {
        store_lanes(to + value * size_of<Word>, load_lanes<Word>(from + cell * size_of<Word>));
      });
    };
    if (size > size_of<std::uint64_t>) return in_words(LaneVector<std::uint64_t, 2>{});
    tile::with_word(size, in_words);
  }

 private:
  /// Apart, so that all it needs stays in registers.
  template <class Visit>
  [[gnu::noinline]] void walk_rows(Index to, Index rows, std::size_t down, Visit visit) const {
    // Copies, which no store can change.
    const Index source_step = source_strides_.back(), index_step = index_strides_.back();
    const Index source_down = source_strides_[down], index_down = index_strides_[down];
    const Index extent = extent_, axis_stride = axis_stride_, columns = shape_.back();
    Index start = offset_at(shape_, source_strides_, to);
    const std::int64_t* first = indices_ + offset_at(shape_, index_strides_, to);
    for (; rows > 0; --rows, start += source_down, first += index_down) {
      if (source_step == 0 && axis_stride == 1 && index_step == 1) {
#pragma GCC unroll 4
        for (Index i = 0; i < columns; ++i) visit(to + i, start + from_start(first[i], extent));
        to += columns;
        continue;
      }
      const std::int64_t* picks = first;
      for (Index from = start, end = to + columns; to < end;
           ++to, from += source_step, picks += index_step)
        visit(to, from + from_start(*picks, extent) * axis_stride);
    }
  }

  static Dims broadcast_strides(const Dims& shape, Dims strides) {
    for (std::size_t i = 0; i < shape.size(); ++i) strides[i] = shape[i] == 1 ? 0 : strides[i];
    return strides;
  }

  Dims shape_;
  Dims source_strides_;
  Dims index_strides_;
  const std::int64_t* indices_;
  Index extent_;
  Index axis_stride_;
};

}  // namespace weft::detail::inline WEFT_ISA
