#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>

#include <weft/core/function_ref.hpp>
#include <weft/plan/block.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A rectangle of a reduction's outputs that are all pairs of two sets of items, such as points:
/// each input moves along its rows or along its columns, but not both. Vectors run along the
/// columns.
class Pairs {
 public:
  /// Short items take `fold_terms`, and longer ones `sum_panels`.
  static constexpr Index most_short_terms = 6;
  /// Where more terms are adjacent, a pair's own row of them is summed as fast.
  static constexpr Index most_adjacent_batches = 12;
  /// More would leave room for too few panels, and need a wide total.
  static constexpr Index most_terms = 1024;

  /// Folds `length` columns of `values`, whose rows are `step` bytes apart, into adjacent results.
  using FoldColumns =
      FunctionRef<void(const std::byte* values, Index step, Index length, std::byte* results)>;

  /// Each term is a map over a tile of outputs, which reads an item once for all its pairs.
  void fold_terms(FoldColumns fold) const {
    // The extra line keeps the terms in different sets of the cache.
    constexpr Index tile_bytes = Index{16} * 1024 + line_bytes, tallest_band = 16;
    const Index size = sizes[0], capacity = tile_bytes / size;
    const OffStackArray<std::byte> buffer(terms * tile_bytes);
    const OffStackArray<TileCursor> cursors(corner.size());
    const Index widest = std::min(columns, capacity / std::min(rows, tallest_band) / 16 * 16);
    for (const auto [row, column, height, width] :
         Tiles{rows, columns, capacity / widest, widest}) {
      for (Index term = 0; term < terms; ++term) {
        cursors[0] = {buffer.data() + term * tile_bytes, width * size, size};
        for (std::size_t k = 1; k < corner.size(); ++k) cursors[k] = at(k, row, column, term);
        run_block(body, {cursors.data(), corner.size()}, sizes, height, width);
      }
      const TileCursor results = moved(corner[0], row, column);
      const Index together = results.row_step == width * results.column_step ? height : 1;
      for (Index i = 0; i < height; i += together) {
        fold(buffer.data() + i * width * size, tile_bytes, together * width,
             moved(results, i, 0).data);
      }
    }
  }

  /// Makes results of `length` adjacent sums, in place.
  using Finish = FunctionRef<void(std::byte* sums, Index length)>;

  /// For sums of floats. The items of a batch of columns are turned into a panel, which has a batch
  /// for each term, and a row's item is spread likewise. To the body those are plain rows, and each
  /// lane of their sum is an output. `sum_values` serves a body that cannot sum in its registers.
  void sum_panels(MapKernel::Run sum_values, Finish finish) const {
    constexpr Index panel_room = Index{192} * 1024, most_panels = 32, band = 16;
    const Index size = sizes[0], width = batch_bytes / size;
    Index panel_bytes = 0, spread_bytes = 0;
    for (std::size_t k = 1; k < corner.size(); ++k)
      (is_turned(k) ? panel_bytes : spread_bytes) += room_for(k, is_turned(k) ? terms : run_terms);
    const Index fitting = std::clamp<Index>(panel_room / (panel_bytes + 1), 1, most_panels);
    const Index all_panels = ceil_div(columns, width);
    const Index panels = ceil_div(all_panels, ceil_div(all_panels, fitting));
    const OffStackArray<std::byte> staged(panels * panel_bytes + spread_bytes + 1);
    const OffStackArray<std::byte> sums(band * panels * batch_bytes);
    const OffStackArray<TileCursor> memory(2 * corner.size());
    const std::span<TileCursor> buffers(memory.data(), corner.size());
    std::byte* next = staged.data();
    for (std::size_t k = 1; k < corner.size(); ++k) {
      buffers[k] = {next, is_turned(k) ? room_for(k, terms) : 0, sizes[k]};
      next += is_turned(k) ? panels * room_for(k, terms) : room_for(k, run_terms);
    }
    for (Index left = 0; left < columns; left += panels * width) {
      const Index length = std::min(panels * width, columns - left);
      const Index count = ceil_div(length, width), pitch = count * batch_bytes;
      for (std::size_t k = 1; k < corner.size(); ++k) {
        if (is_turned(k)) turn(k, buffers[k], left, length);
      }
      for (Index top = 0; top < rows; top += band) {
        const Index height = std::min(band, rows - top);
        std::memset(sums.data(), 0, static_cast<std::size_t>(height * pitch));
        for (Index i = 0; i < height; ++i) {
          buffers[0] = {sums.data() + i * pitch, batch_bytes, 0};
          sum_row(top + i, count, buffers, memory.data() + corner.size(), sum_values);
        }
        finish(sums.data(), height * count * width);
        copy_tile(moved(corner[0], top, left), {sums.data(), pitch, size}, height, length, size);
      }
    }
  }

  const MapKernel& body;
  std::span<const TileCursor> corner;  // The result's, then each input's at its first term.
  const Index* sizes;                  // Of one of the body's values, and of each input's.
  const Index* term_steps;
  Index terms;
  Index rows;
  Index columns;
  Index batch_bytes;  // Those that the sums run in.

 private:
  /// So many are spread at a time, and stay in L1 while the panels pass.
  static constexpr Index run_terms = 64;

  TileCursor at(std::size_t k, Index row, Index column, Index term) const {
    TileCursor cursor = moved(corner[k], row, column);
    cursor.data += term * term_steps[k];
    return cursor;
  }

  bool is_turned(std::size_t k) const { return corner[k].column_step != 0; }
  Index term_bytes(std::size_t k) const { return batch_bytes / sizes[0] * sizes[k]; }
  Index room_for(std::size_t k, Index count) const {
    return round_up(count * term_bytes(k), line_bytes);
  }

  /// Fills the panels of an input. Idle lanes repeat the last item.
  void turn(std::size_t k, const TileCursor& panels, Index left, Index length) const {
    const Index width = batch_bytes / sizes[0], step = corner[k].column_step;
    for (Index first = 0; first < length; first += width) {
      const Index items = std::min(width, length - first);
      const TileCursor to{moved(panels, first / width, 0).data, term_bytes(k), sizes[k]};
      std::byte* const from = at(k, 0, left + first, 0).data;
      copy_tile(to, {from, term_steps[k], step}, terms, items, sizes[k]);
      copy_tile(moved(to, 0, items), {from + (items - 1) * step, term_steps[k], 0}, terms,
                width - items, sizes[k]);
    }
  }

  /// Adds the terms of one row and `count` panels to the sums that are the first of `buffers`.
  void sum_row(Index row, Index count, std::span<const TileCursor> buffers, TileCursor* cursors,
               MapKernel::Run sum_values) const {
    const Index width = batch_bytes / sizes[0];
    for (Index term = 0; term < terms; term += run_terms) {
      const Index run = std::min(run_terms, terms - term);
      std::ranges::copy(buffers, cursors);
      for (std::size_t k = 1; k < corner.size(); ++k) {
        if (is_turned(k)) {
          cursors[k].data += term * term_bytes(k);
        } else if (sizes[k] != 0) {
          copy_tile({cursors[k].data, term_bytes(k), sizes[k]},
                    {at(k, row, 0, term).data, term_steps[k], 0}, run, width, sizes[k]);
        }
      }
      body.sum_lanes != nullptr ? body.sum_lanes(body.program, cursors, count, run * width)
                                : sum_through_buffer(cursors, count, run, sum_values);
    }
  }

  /// What the body's `sum_lanes` would do for `run` terms of `count` panels.
  void sum_through_buffer(TileCursor* cursors, Index count, Index run,
                          MapKernel::Run sum_values) const {
    constexpr Index batches = 2 * run_terms;
    const OffStackArray<std::byte> values(batches * batch_bytes);
    const Index length = run * batch_bytes / sizes[0], together = batches / run;
    std::array summed{cursors[0], TileCursor{values.data(), run * batch_bytes, sizes[0]}};
    cursors[0] = summed[1];
    for (; count > together; count -= together) {
      body.run(body.program, cursors, together, length);
      sum_values(nullptr, summed.data(), together, length);
      summed[0] = moved(summed[0], together, 0);
      for (std::size_t k = 1; k < corner.size(); ++k) cursors[k] = moved(cursors[k], together, 0);
    }
    body.run(body.program, cursors, count, length);
    sum_values(nullptr, summed.data(), count, length);
  }
};

}  // namespace weft::detail::inline WEFT_ABI
