#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>

#include <weft/kernels/copy_tile.hpp>

// Short rows that are put together from the rows of a few sources.
namespace weft::detail::inline WEFT_ISA::tile {

static_assert(most_channels <= most_windows, "Each source is one window of a permutation.");

/// Some of the columns. `from` steps forwards, by no more than the joined rows do.
struct Columns {
  TileCursor from;
  Index count;
};

/// Whether one permutation can put together a row of so many elements.
constexpr bool fits_a_vector(Index columns, Index size) {
  return can_permute &&
         columns * size <= (size < 4 ? size_of<PermutedBytes> : size_of<PermutedWords>);
}

/// Returns how many rows it joined. It leaves the last, since its vectors reach beyond their rows.
template <class V>
[[gnu::noinline]] Index permute_columns(std::byte* to, std::span<const Columns> parts, Index rows,
                                        Index row_bytes, Index size) {
  constexpr Index bytes = size_of<V>, unit = size_of<LaneOf<V>>;
  Permutation<V> p{{}, 1, rows, bytes / row_bytes, row_bytes, {}, {}, 0};
  std::array<V, most_windows> constants{};
  std::array<LaneOf<V>, width_of<V>> sources{};
  Index spared = p.group * row_bytes < bytes ? 1 : 0;
  for (Index k = 0, start = 0; k < std::ssize(parts); start += parts[k++].count * size) {
    const auto& [from, count] = parts[k];
    const Index span = (p.group - 1) * from.row_step + (count - 1) * from.column_step + size;
    p.windows[k] = from.data;
    p.steps[k] = from.row_step;
    if (from.row_step == 0) {
      std::memcpy(&constants[k], from.data, static_cast<std::size_t>(span));
      p.windows[k] = reinterpret_cast<const std::byte*>(&constants[k]);
    } else {
      spared = std::max(spared, ceil_div(bytes - span, from.row_step));
    }
    for (Index at = 0; at < count * size; at += unit) {
      const Index first = k * bytes + (from.column_step == 0 ? at % size : at);
      for (Index row = 0; row < p.group; ++row) {
        sources[(row * row_bytes + start + at) / unit] =
            static_cast<LaneOf<V>>((first + row * from.row_step) / unit);
      }
    }
  }
  p.items -= spared;
  if (p.items < p.group) return 0;
  p.sources = load_lanes<V>(sources.data());
  permuting_loops<V>[parts.size() - 1](to, 0, 0, p);
  return p.items;
}

/// Fills rows that have no gaps between them. Either the parts are planes, each a single column
/// without gaps, or the rows fit a vector.
inline void join_columns(std::byte* to, std::span<const Columns> parts, Index rows, Index size) {
  std::array<const std::byte*, most_channels> planes{};
  Index row_bytes = 0;
  bool are_planes = true;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    planes[k] = parts[k].from.data;
    row_bytes += parts[k].count * size;
    are_planes &= parts[k].count == 1 && parts[k].from.row_step == size;
  }
  if (are_planes) return join_channels(to, planes.data(), std::ssize(parts), rows, size);
  Index done = 0;
  if constexpr (can_permute) {
    done = size < 4 ? permute_columns<PermutedBytes>(to, parts, rows, row_bytes, size)
                    : permute_columns<PermutedWords>(to, parts, rows, row_bytes, size);
  }
  to += done * row_bytes;
  for (const auto& [from, count] : parts) {
    if (done == rows) return;
    copy_tile({to, row_bytes, size},
              {from.data + done * from.row_step, from.row_step, from.column_step}, rows - done,
              count, size);
    to += count * size;
  }
}

}  // namespace weft::detail::inline WEFT_ISA::tile
