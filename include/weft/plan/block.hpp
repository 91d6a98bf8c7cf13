#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/tiles.hpp>

namespace weft::detail::inline WEFT_ABI {

/// Two levels of a nest, with any steps, for its body to run over. Operands that the body cannot
/// read or write in place pass, a tile at a time, through buffers that stay in L1.
class Block {
 public:
  /// The height of a transposing tile.
  static constexpr Index band = 64;

  /// Whether neighbours in memory lie in different rows, as in a transposed operand.
  static bool crosses_rows(Index row_step, Index column_step) {
    return row_step != 0 && magnitude(row_step) < magnitude(column_step);
  }

  /// Equal blocks that follow this one, and run as it does.
  struct Later {
    Index count;
    const Index* steps;   // From each to the next.
    TileCursor* cursors;  // The block's own, which are moved.

    [[gnu::always_inline]] bool next(std::size_t operands) {
      if (count-- == 0) return false;
      for (std::size_t k = 0; k < operands; ++k) cursors[k].data += steps[k];
      return true;
    }
  };

  [[gnu::always_inline]] void run(Later later) const {
    const bool joins = joins_rows();
    bool in_place = body.run != nullptr;
    for (std::size_t k = 0; in_place && k < cursors.size(); ++k) in_place = is_in_place(k, joins);
    if (!in_place) return run_staged(joins, later);
    do {
      call(cursors.data(), joins ? 1 : rows, joins ? rows * columns : columns);
    } while (later.next(cursors.size()));
  }

  /// Whether rows are laid end to end, since short ones would leave much of each batch empty.
  [[gnu::always_inline]] bool joins_rows() const {
    return columns < longest_joined_row && rows >= fewest_joined_rows && joining_pays();
  }

  const MapKernel& body;
  std::span<const TileCursor> cursors;  // The result's, then each input's.
  const Index* sizes;                   // Of an element of each.
  Index rows;
  Index columns;

 private:
  static constexpr Index buffer_bytes = Index{36} * 1024;
  static constexpr Index beyond_caches = Index{4} << 20;
  /// From so many bytes on, a row may start with a call of its own for those before a cache line.
  static constexpr Index aligned_row = 1024;
  /// Unless the row is streamed, that call must serve so many bytes, of one row or of several.
  static constexpr Index aligned_band = 8192;
  static constexpr Index long_row = 4 * lanes<float>;
  static constexpr Index longest_joined_row = 128;
  static constexpr Index fewest_joined_rows = 6;
  /// A tile of joined rows has about this many elements, if its buffers are filled only once.
  static constexpr Index repeated_tile = 1024;
  /// Each buffer holds a multiple of this many elements, so that all start at a whole batch.
  static constexpr Index granule = 16;

  struct Tiling {
    Index rows;
    Index columns;
    Index pitch;     // Between the rows of a buffer, in elements.
    Index capacity;  // Of each buffer, in elements.
    bool joins = false;
    bool fetches = false;
  };

  /// Where an operand's buffer lies, in capacities, and where its present contents came from.
  struct Staging {
    static constexpr Index none = -1;
    Index place;
    const std::byte* source;
    bool is_twin = false;  // Of an earlier input, which fills its buffer.
    /// An input that is one of a few interleaved channels has a buffer for each. Its twins read the
    /// channels in this set, whose middle bit is its own.
    std::uint8_t read_channels = 1U << own_channel;
  };
  static constexpr Index own_channel = most_channels - 1;

  bool is_in_place(std::size_t k, bool joins) const {
    const TileCursor& cursor = cursors[k];
    if (joins && cursor.row_step != columns * cursor.column_step) return false;
    return cursor.column_step == sizes[k] || (columns == 1 && !joins) ||
           (k == 0 && body.channels > 1) ||
           (cursor.column_step == 0 && (k == 0 ? body.folds_rows : body.takes_repeating(k)));
  }

  [[gnu::always_inline]] void call(const TileCursor* tile, Index height, Index width) const {
    if (tile[0].streams || (width * sizes[0] >= aligned_row && tile[0].column_step == sizes[0]))
      return call_aligned(tile, height, width);
    body.run(body.program, tile, height, width);
  }

  /// Starts each long row with a short piece, after which no store straddles two cache lines. A
  /// line that is only partly streamed costs many whole ones, so short rows stream only if they
  /// have none.
  [[gnu::noinline]] void call_aligned(const TileCursor* tile, Index height, Index width) const {
    const auto to_line = [](const TileCursor& at) {
      return -reinterpret_cast<std::uintptr_t>(at.data) % line_bytes;
    };
    const Index bytes = width * sizes[0];
    const bool start_alike = height == 1 || tile[0].row_step % line_bytes == 0;
    const Index together = std::min<Index>(start_alike ? 8 : 1, height);
    const bool cuts = tile[0].streams ? bytes >= aligned_row : together * bytes >= aligned_band;
    const bool is_aligned = start_alike && to_line(tile[0]) == 0;
    if (cuts ? is_aligned : !tile[0].streams || (is_aligned && bytes % line_bytes == 0))
      return body.run(body.program, tile, height, width);

    const OffStackArray<TileCursor> piece(cursors.size());
    const auto run_piece = [&](Index top, Index count, Index left, Index right) {
      for (std::size_t k = 0; k < cursors.size(); ++k) piece[k] = moved(tile[k], top, left);
      piece[0].streams &= cuts && to_line(piece[0]) == 0;
      if (left < right) body.run(body.program, piece.data(), count, right - left);
    };
    if (!cuts) return run_piece(0, height, 0, width);
    const int size_bits = std::countr_zero(static_cast<std::size_t>(sizes[0]));
    for (Index row = 0; row < height; row += together) {
      const auto head = static_cast<Index>(to_line(moved(tile[0], row, 0)) >> size_bits);
      run_piece(row, std::min(together, height - row), 0, head);
      run_piece(row, std::min(together, height - row), head, width);
    }
  }

  /// Compares rough cycles for each row.
  [[gnu::noinline]] bool joining_pays() const {
    if (body.run == nullptr || body.folds_rows || (body.channels > 1 && !is_in_place(0, true)))
      return false;
    constexpr Index starting = 4, ragged_end = 12, copying = 4, starting_tile = 64;
    const Index batch = size_of<Batch<float>>;
    const Index bytes = columns * std::max<Index>(sizes[0], 4);
    // A last block can overlap the one before, unless the body works in place.
    bool overlaps = columns >= body.block_width;
    for (const TileCursor& input : cursors.subspan(1)) overlaps &= input.data != cursors[0].data;
    const Index singly = overlaps ? 0 : columns % body.block_width;
    const Index apart = starting + std::ssize(cursors) + singly +
                        ceil_div(bytes, batch) * body.cycles +
                        (bytes % batch != 0 ? ragged_end : 0);
    Index copies = 0;
    for (std::size_t k = 0; k < cursors.size(); ++k) {
      if (is_in_place(k, false) && !is_in_place(k, true)) copies += copying + 2 * bytes / batch;
    }
    if (copies > 0 && stages_once()) {
      copies = (copies * repeated_rows() + rows * starting_tile / repeated_rows()) / rows;
    } else if (columns >= long_row && singly == 0) {
      return false;
    } else if (copies > 0) {
      copies += starting_tile / rows;
    }
    return bytes * body.cycles / batch + copies < apart;
  }

  Index repeated_rows() const {
    return std::max<Index>(repeated_tile / columns / granule * granule, granule / 2);
  }

  /// Whether there are several tiles of joined rows, and all have the same in their buffers.
  bool stages_once() const {
    for (std::size_t k = 0; k < cursors.size(); ++k) {
      if (cursors[k].row_step != 0 && !is_in_place(k, true)) return false;
    }
    return rows * columns > 3 * repeated_tile / 2;
  }

  Index channels_of(std::size_t k) const {
    return k == 0 ? 1 : tile::channels_at(cursors[k].column_step, sizes[k]);
  }

  /// The place of the buffer for a channel, which is counted from that of input `k`.
  Index place_of(const Staging* staging, std::size_t k, Index channel) const {
    return staging[k].place + (channel < 0 ? channel + channels_of(k) : channel) * sizes[k];
  }

  /// Whether an earlier input reads the same items as number `k`, which is then its twin.
  bool find_twin(Staging* staging, std::size_t k, const Later& later) const {
    constexpr std::size_t nearby = 32;
    for (std::size_t j = std::max(k, nearby + 1) - nearby; j < k; ++j) {
      const auto apart = static_cast<Index>(reinterpret_cast<std::uintptr_t>(cursors[k].data) -
                                            reinterpret_cast<std::uintptr_t>(cursors[j].data));
      if (magnitude(apart) > own_channel * sizes[k] || apart % sizes[k] != 0 ||
          staging[j].place == Staging::none || staging[j].is_twin ||
          cursors[j].row_step != cursors[k].row_step ||
          cursors[j].column_step != cursors[k].column_step || sizes[j] != sizes[k] ||
          (later.count > 0 && later.steps[j] != later.steps[k])) {
        continue;
      }
      const Index channel = apart / sizes[k];
      const unsigned read = staging[j].read_channels | 1U << (own_channel + channel);
      if (read >> std::countr_zero(read) >> channels_of(j) != 0) continue;
      staging[j].read_channels = static_cast<std::uint8_t>(read);
      staging[k] = {place_of(staging, j, channel), nullptr, true};
      return true;
    }
    return false;
  }

  [[gnu::noinline]] void run_staged(bool joins, Later& later) const {
    const std::size_t count = cursors.size();
    const OffStackArray<TileCursor> tile(count + count * sizeof(Staging) / sizeof(TileCursor) + 1);
    auto* const staging = reinterpret_cast<Staging*>(tile.data() + count);
    Index staged_bytes = 0;
    bool transposes = false;
    for (std::size_t k = 0; k < count; ++k) {
      const bool in_place = is_in_place(k, joins);
      staging[k] = {in_place ? Staging::none : staged_bytes, nullptr};
      if (in_place || find_twin(staging, k, later)) continue;
      staged_bytes += channels_of(k) * sizes[k];
      transposes |= rows > 1 && crosses_rows(cursors[k].row_step, cursors[k].column_step);
    }
    if (body.run == nullptr && !transposes) {
      do {
        copy_tile(cursors[0], cursors[1], rows, columns, sizes[0]);
      } while (later.next(count));
      return;
    }
    const Tiling tiling = tiling_for(staged_bytes, transposes, joins);
    const OffStackArray<std::byte> buffers(tiling.capacity * std::max(staged_bytes, sizes[0]));
    while (true) {
      for (const Tiles::Tile& part : Tiles{rows, columns, tiling.rows, tiling.columns}) {
        body.run == nullptr ? copy(buffers.data(), part, tiling)
                            : compute(buffers.data(), staging, tile.data(), part, tiling);
      }
      if (!later.next(count)) return;
      // Only an operand that stays where it is keeps its buffer for the next block.
      for (std::size_t k = 1; k < count; ++k) {
        if (later.steps[k] != 0) staging[k].source = nullptr;
      }
    }
  }

  Tiling tiling_for(Index staged_bytes, bool transposes, bool joins) const {
    const Index height = joins && stages_once() ? repeated_rows() : rows;
    const Index padded = round_up(height * columns, granule);
    if (padded * std::max<Index>(staged_bytes, 8) <= buffer_bytes / 2)
      return {height, columns, columns, padded, joins};
    const Index bytes =
        std::max<Index>(staged_bytes, transposes ? std::max<Index>(sizes[0], 4) : 8);
    const Index capacity = std::max(
        (transposes ? buffer_bytes : buffer_bytes / 2) / bytes / granule * granule, long_row);
    Index width = std::min(columns, capacity);
    if (transposes && !joins) {
      // The buffers' rows are padded, or a column would fall into a few sets of the cache. The
      // processor cannot foresee such a walk, so a large one is fetched.
      const Index pitch = std::max(capacity / std::min(rows, band) / granule * granule, granule);
      width = std::min(columns, pitch > 2 * granule ? pitch - granule : pitch);
      const bool fetches = rows >= granule && rows * columns * sizes[0] >= beyond_caches;
      if (width < columns) return {capacity / pitch, width, pitch, capacity, false, fetches};
    }
    return {capacity / width, width, width, capacity, joins};
  }

  void copy(std::byte* buffer, const Tiles::Tile& part, const Tiling& tiling) const {
    const auto& [row, column, height, width] = part;
    const TileCursor to = moved(cursors[0], row, column);
    TileCursor from = moved(cursors[1], row, column);
    // Rows this far apart compete for a few sets of the cache, so each is best written in one go.
    if (to.row_step % 1024 == 0 && tiling.pitch > tiling.columns && height >= granule) {
      const TileCursor turned{buffer, tiling.pitch * sizes[0], sizes[0]};
      copy_tile(turned, std::exchange(from, turned), height, width, sizes[0]);
    }
    copy_tile(to, from, height, width, sizes[0]);
  }

  [[gnu::always_inline]] void compute(std::byte* buffers, Staging* staging, TileCursor* tile,
                                      const Tiles::Tile& part, const Tiling& tiling) const {
    const auto& [row, column, height, width] = part;
    const auto buffer_of = [&](std::size_t k) {
      return TileCursor{buffers + staging[k].place * tiling.capacity, tiling.pitch * sizes[k],
                        sizes[k]};
    };
    for (std::size_t k = 0; k < cursors.size(); ++k) {
      if (staging[k].place == Staging::none) {
        tile[k] = moved(cursors[k], row, column);
        continue;
      }
      const TileCursor source = moved(cursors[k], row, column);
      tile[k] = buffer_of(k);
      // Equal rows share one in the buffer.
      const Index distinct = k > 0 && source.row_step == 0 && !tiling.joins ? 1 : height;
      if (distinct < height) tile[k].row_step = 0;
      // A broadcast operand comes round again. No tile is larger than the first of its band.
      if (k == 0 || staging[k].is_twin || source.data == staging[k].source) continue;
      if (std::has_single_bit(staging[k].read_channels)) {
        copy_tile(tile[k], source, distinct, width, sizes[k]);
      } else {
        const Index first = std::countr_zero(staging[k].read_channels) - own_channel;
        std::array<std::byte*, most_channels> planes{};
        for (Index c = first; c < first + most_channels; ++c) {
          if ((staging[k].read_channels >> (own_channel + c) & 1) != 0)
            planes[c - first] = buffers + place_of(staging, k, c) * tiling.capacity;
        }
        split_tile(planes, tile[k].row_step,
                   {source.data + first * sizes[k], source.row_step, source.column_step}, distinct,
                   width, sizes[k]);
      }
      staging[k].source = column == 0 ? source.data : nullptr;
    }
    if (tiling.fetches) {
      compute_fetching(tile, part);
    } else {
      call(tile, tiling.joins ? 1 : height, tiling.joins ? height * width : width);
    }
    if (staging[0].place != Staging::none)
      copy_tile(moved(cursors[0], row, column), buffer_of(0), height, width, sizes[0]);
  }

  /// Runs a tile a few rows at a time, and meanwhile fetches the tile to its right.
  [[gnu::noinline]] void compute_fetching(TileCursor* tile, const Tiles::Tile& part) const {
    const auto& [row, column, height, width] = part;
    constexpr Index at_once = 4;
    for (Index top = 0; top < height; top += at_once) {
      const Index bottom = std::min(top + at_once, height);
      for (std::size_t k = 1; k < cursors.size(); ++k) {
        const TileCursor corner = moved(cursors[k], row, column);
        const bool turns = crosses_rows(corner.row_step, corner.column_step);
        const Index step = turns ? corner.column_step : corner.row_step;
        const Index bytes = (turns ? height : width) * sizes[k];
        const Index last = turns ? bottom * width / height : bottom;
        for (Index line = turns ? top * width / height : top; line < last; ++line) {
          for (Index at = 0; at < bytes; at += line_bytes)
            fetch_ahead(corner.data, width * corner.column_step + line * step + at);
        }
      }
      call(tile, bottom - top, width);
      for (std::size_t k = 0; k < cursors.size(); ++k) tile[k] = moved(tile[k], at_once, 0);
    }
  }
};

[[gnu::noinline]] inline void run_block(const MapKernel& body, std::span<const TileCursor> cursors,
                                        const Index* sizes, Index rows, Index columns) {
  Block{body, cursors, sizes, rows, columns}.run({});
}

}  // namespace weft::detail::inline WEFT_ABI
