#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/core/layout.hpp>
#include <weft/core/strided.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/kernels/workspace.hpp>

namespace weft::detail::inline WEFT_ISA {

using Indices = Strided<const std::int64_t>;

/// Throws unless all the row-major `indices` lie in [lowest, extent). Kernels call this before
/// they write anything.
inline void check_indices(std::string_view operation, const Indices& indices, Index lowest,
                          Index extent) {
  for (Index i = 0, count = indices.size(); i < count; ++i) {
    const Index index = indices.data[i];
    if (index < lowest || index >= extent) {
      fail(operation, ": index ", index, " (at position ", i, ") is out of range for extent ",
           extent);
    }
  }
}

constexpr Index from_start(Index index, Index extent) { return index < 0 ? index + extent : index; }

/// All three are row-major.
template <class T>
void take_rows(T* result, const T* source, const Lines& lines, const Indices& indices) {
  const Index count = indices.size();
  const Index rows = lines.inner == 0 ? 0 : lines.outer * count;
  const auto cycles = static_cast<double>(rows * (16 + lines.inner)) / 8;
  parallel_for(rows, cycles, [&](Index first, Index last) {
    const T* block = source + first / count * lines.length * lines.inner;
    for (Index row = first, i = first % count; row < last; ++row) {
      const T* const from = block + from_start(indices.data[i], lines.length) * lines.inner;
      if (lines.inner == 1) {
        result[row] = *from;
      } else {
        std::copy_n(from, lines.inner, result + row * lines.inner);
      }
      if (++i < count) continue;
      i = 0;
      block += lines.length * lines.inner;
    }
  });
}

/// `target[index] = combine(target[index], row)` for each index in order. `rows` has the shape
/// that take_rows would give, with any strides.
template <class T, class Combine>
void update_rows(T* target, const Lines& lines, const Indices& indices,
                 const Strided<const T>& rows, const Combine& combine) {
  const Index count = indices.size();
  const bool dense = is_row_major(rows.shape, rows.strides);
  const bool uniform = std::all_of(rows.strides.begin(), rows.strides.end(),
                                   [](Index stride) { return stride == 0; });
  for (Index block = 0, position = 0; block < lines.outer; ++block) {
    for (Index i = 0; i < count; ++i, position += lines.inner) {
      T* __restrict const to =
          target + (block * lines.length + from_start(indices.data[i], lines.length)) * lines.inner;
      if (dense) {
        const T* __restrict const from = rows.data + position;
        in_blocks(lines.inner, [&](Index j) { to[j] = combine(to[j], from[j]); });
      } else if (uniform) {
        in_blocks(lines.inner, [&, value = *rows.data](Index j) { to[j] = combine(to[j], value); });
      } else {
        for (Index j = 0; j < lines.inner; ++j) {
          to[j] = combine(to[j], rows.data[offset_at(rows.shape, rows.strides, position + j)]);
        }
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
  static thread_local Workspace::Reserve reserve;
  Workspace workspace(reserve);
  Use* const uses = workspace.take<Use>(count);
  for (Index i = 0; i < count; ++i) uses[i] = {cell(i), i};
  std::sort(uses, uses + count);
  for (Index k = 1; k < count; ++k) last[uses[k - 1][1]] = uses[k - 1][0] != uses[k][0];
}

/// Visits every element of a take_along_axis result of shape `shape`, as
/// `visit(offset in the result, offset in the source)`. Source and indices are row-major, and
/// broadcast against each other off the axis.
template <class Visit>
void visit_along_axis(const Dims& shape, const Dims& source_shape, const Indices& indices,
                      std::size_t axis, const Visit& visit) {
  const auto strides_of = [&](const Dims& own) {
    Dims strides = row_major_strides(own);
    for (std::size_t i = 0; i < own.size(); ++i) strides[i] = own[i] == 1 ? 0 : strides[i];
    return strides;
  };
  const Lines lines(shape, axis);
  const Dims others = shape.without(axis);
  const Dims source_strides = strides_of(source_shape);
  const Dims index_strides = strides_of(indices.shape);
  const Dims source_others = source_strides.without(axis);
  const Dims index_others = index_strides.without(axis);
  for (Index line = 0; line < lines.count(); ++line) {
    const Index to = lines.start(line, lines.length);
    const Index from = offset_at(others, source_others, line);
    const Index at = offset_at(others, index_others, line);
    for (Index i = 0; i < lines.length; ++i) {
      const Index index =
          from_start(indices.data[at + i * index_strides[axis]], source_shape[axis]);
      visit(to + i * lines.inner, from + index * source_strides[axis]);
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA
