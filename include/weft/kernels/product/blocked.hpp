#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/lookahead.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/widening.hpp>
#include <weft/kernels/threads.hpp>

// Feeds the micro-kernel from cache: a block of the right operand is packed to stay in the second
// level while groups of rows of the left operand pass by. The depth is cut in the same places for
// any thread count, and nothing else affects rounding.
namespace weft::detail::inline WEFT_ISA::products {

/// Processors with AVX-512 have 1 MiB of second-level cache or more; others may have a quarter.
inline constexpr bool has_large_cache = vector_bytes >= 64;

/// The cache holds a block, the next one as it is fetched, and the rows that pass by.
template <class T>
inline constexpr Index block_capacity = (has_large_cache ? 192 : 96) * 1024 / size_of<T>;

/// Room for the left operand to describe, and if need be copy, one group of its rows.
template <class T>
struct RowScratch {
  static constexpr Index max_values = 48 * 1024 / size_of<T>;
  static constexpr Index max_segments = 48;
  static constexpr Index max_rows = 4 * whole_tiles;

  alignas(64) T values[max_values];
  const T* rows[max_segments * whole_tiles];
  RowSegment<T> segments[max_segments];
  IndexInterval needed[max_rows / narrow_tile_rows];
  /// What the next group will copy, if the source cares to say.
  Lookahead upcoming;
};

/// A left operand, which need not exist as a matrix.
template <class T>
struct RowSource {
  FunctionRef<RowGroup<T>(IndexInterval rows, IndexInterval depth, RowScratch<T>&)> read;
  /// The most rows, a multiple of whole_tiles, and the most columns to read at once.
  Index group_rows;
  Index max_depth;
};

/// One of `parts` nearly equal pieces of an extent, cut at multiples of `unit`.
inline IndexInterval share(Index extent, Index unit, Index part, Index parts) {
  const Index units = ceil_div(extent, unit);
  return {units * part / parts * unit, std::min(extent, units * (part + 1) / parts * unit)};
}

/// output = a @ b, block by block.
template <class T>
class BlockedProduct {
 public:
  /// No extent may be zero. With `widen`, which gives its values, b has strides of zero.
  BlockedProduct(const RowSource<T>& a, const GemmMatrix<const T>& b, const Output<T>& output,
                 Widen<T> widen = {})
      : a_(a), b_(b), output_(output), widen_(widen) {
    // Deep blocks update c less often, and wide ones read the left operand less often. With few
    // rows, reading b is what takes time, and that goes fastest in long stretches.
    const bool streams_b = output.c.rows <= 4 * whole_tiles && b.column_stride == 1;
    const Index stretch = has_large_cache ? (streams_b ? 2048 : 512) : (streams_b ? 512 : 256);
    const Index preferred_width = stretch / size_of<T>;
    const Index width = std::min(round_up(b.columns, vector_size<T>), preferred_width);
    Index deepest = std::min(a.max_depth, block_capacity<T> / width);
    // Each row of b that is read in place is a stream, and the processor follows only so many.
    if (has_few_rows() && width > 2 * panel_width<T>) deepest = std::min<Index>(deepest, 32);
    block_depth_ = ceil_div(b.rows, ceil_div(b.rows, deepest));
    block_width_ =
        std::max(width, block_capacity<T> / block_depth_ / panel_width<T> * panel_width<T>);
    range_rows_ = round_up(ceil_div(range_size, b.columns), a.group_rows);
  }

  /// Computes the whole product, on several threads if that pays.
  void run(RangeDone done) {
    const GemmMatrix<T>& c = output_.c;
    if (can_finish(c, done)) {
      output_.last_steps = done.last_steps;
      done = {};
    }
    // Reporting on the way ties threads to whole rows. A result that is small, and so stays in
    // cache, or that has too few rows to share, is reported at the end.
    if (done && c.rows * c.columns > 8 * range_size && c.rows >= 8 * whole_tiles) {
      return parallel_for(ceil_div(c.rows, range_rows_), cycles(), [&](Index first, Index last) {
        run_part({first * range_rows_, std::min(c.rows, last * range_rows_)}, {0, c.columns}, done);
      });
    }
    const Index threads = cycles() < parallel_cycles ? 1 : thread_count();
    const Index across = parts_across(threads);
    const Index row_unit = c.columns < panel_width<T> ? narrow_tile_rows : wide_tile_rows;
    parallel_for(threads, cycles(), [&](Index first, Index last) {
      for (Index part = first; part < last; ++part) {
        run_part(share(c.rows, row_unit, part / across, threads / across),
                 share(c.columns, panel_width<T>, part % across, across), {});
      }
    });
    report_all(c.rows * c.columns, done);
  }

  /// Computes the lower triangle of a square c, and some of the elements just above it.
  void run_lower_triangle() {
    is_lower_ = true;
    const Index extent = output_.c.rows;
    const Index threads = cycles() / 2 < parallel_cycles ? 1 : thread_count();
    // The work down to a row grows with the square of its number.
    const auto first_row = [&](Index part) {
      const double height = std::sqrt(static_cast<double>(part) / static_cast<double>(threads));
      const auto row = static_cast<Index>(height * static_cast<double>(extent));
      return std::min(extent, round_up(row, wide_tile_rows));
    };
    parallel_for(threads, cycles() / 2, [&](Index first, Index last) {
      run_part({first_row(first), first_row(last)}, {0, first_row(last)}, {});
    });
  }

  /// Computes a rectangle of c on this thread. With an epilogue it must consist of whole rows.
  [[gnu::noinline]] void run_part(IndexInterval rows, IndexInterval columns, RangeDone done) const {
    const OffStack<std::array<T, block_capacity<T>>> packed;
    const OffStack<RowScratch<T>> scratch;
    const IndexInterval depth{0, b_.rows};
    // Enough rows to repay packing, yet few enough that later blocks find them in cache.
    const Index slab_rows = round_up(1024, range_rows_);
    const bool is_one_block = depth.last <= block_depth_ && columns.size() <= block_width_;
    for (Index row = rows.first; row < rows.last; row += slab_rows) {
      for (Index column = columns.first; column < columns.last; column += block_width_) {
        for (Index k = 0; k < depth.last; k += block_depth_) {
          const Block block{rows.piece(row, slab_rows), depth.piece(k, block_depth_),
                            columns.piece(column, block_width_), packed->data()};
          if (is_lower_ && column >= block.rows.last) break;
          const bool completes_rows =
              block.depth.last == depth.last && block.columns.last == columns.last;
          if (row == rows.first || !is_one_block) pack_block(block);
          multiply_block(block, block_after(block, columns), *scratch,
                         completes_rows ? done : RangeDone{});
        }
      }
    }
  }

 private:
  struct Block {
    IndexInterval rows;
    IndexInterval depth;
    IndexInterval columns;
    T* packed;

    /// Panels lie one after another, each as narrow as its columns allow.
    T* panel_data(IndexInterval panel) const {
      return packed + (panel.first - columns.first) * depth.size();
    }
    static Index panel_stride(IndexInterval panel) {
      return round_up(panel.size(), vector_size<T>);
    }
  };

  /// The part of b that run_part packs next.
  Lookahead block_after(const Block& block, IndexInterval all_columns) const {
    const bool deeper = block.depth.last < b_.rows;
    if (!deeper && block.columns.last == all_columns.last) return {};
    const IndexInterval depth =
        IndexInterval{0, b_.rows}.piece(deeper ? block.depth.last : 0, block_depth_);
    const IndexInterval columns =
        deeper ? block.columns : all_columns.piece(block.columns.last, block_width_);
    const Index tiles =
        block.rows.size() / wide_tile_rows * (block.columns.size() / panel_width<T>);
    return {submatrix(b_, depth, columns), tiles * block.depth.size() / turns_per_fetch};
  }

  /// So few rows use each value of b that copying it would cost more than it saves.
  bool reads_in_place(IndexInterval panel) const {
    return has_few_rows() && panel.size() % vector_size<T> == 0;
  }
  bool has_few_rows() const {
    return output_.c.rows <= 3 * wide_tile_rows && b_.column_stride == 1;
  }

  Panel<T> panel_of(const Block& block, IndexInterval panel) const {
    if (reads_in_place(panel)) return {&b_(block.depth.first, panel.first), b_.row_stride};
    return {block.panel_data(panel), block.panel_stride(panel)};
  }

  [[gnu::noinline]] void pack_block(const Block block) const {
    const GemmMatrix<const T> b = b_;  // a copy, which no store can change
    const bool has_few = has_few_rows();
    // Go along contiguous rows a few at a time, rather than down one panel after another.
    const bool has_rows = b.column_stride == 1 || widen_;
    const Index at_once =
        has_rows && block.columns.size() > panel_width<T> ? 8 : block.depth.size();
    for (Index k = block.depth.first; k < block.depth.last; k += at_once) {
      for (Index column = block.columns.first; column < block.columns.last;
           column += panel_width<T>) {
        const IndexInterval panel = block.columns.piece(column, panel_width<T>);
        if (has_few && reads_in_place(panel)) continue;
        const Index stride = block.panel_stride(panel);
        const GemmMatrix<const T> from = submatrix(b, block.depth.piece(k, at_once), panel);
        T* const to = block.panel_data(panel) + (k - block.depth.first) * stride;
        if (widen_) {
          for (Index row = 1; panel.size() < stride && row <= from.rows; ++row)
            store_vector(to + row * stride - vector_size<T>, Vector<T>{});
          widen_({k, from.rows, column, panel.size()}, to, stride);
        } else if (b.column_stride == 1 && panel.size() == panel_width<T>) {
          pack_whole_rows<panel_vectors>(from, to);
        } else {
          pack(from, to, stride);
        }
      }
    }
  }

  void multiply_block(const Block& block, Lookahead upcoming, RowScratch<T>& scratch,
                      RangeDone done) const {
    const T beta = block.depth.first == 0 ? output_.beta : T{1};
    const LastSteps* const last_steps = block.depth.last == b_.rows ? output_.last_steps : nullptr;
    Index reported = block.rows.first;
    for (Index row = block.rows.first; row < block.rows.last; row += a_.group_rows) {
      const IndexInterval rows = block.rows.piece(row, a_.group_rows);
      const Index end = is_lower_ ? std::min(block.columns.last, rows.last) : block.columns.last;
      if (end <= block.columns.first) continue;
      const RowGroup<T> group = a_.read(rows, block.depth, scratch);
      IndexInterval wanted = rows;
      for (Index column = block.columns.first; column < end; column += panel_width<T>) {
        const IndexInterval panel = block.columns.piece(column, panel_width<T>);
        if (is_lower_ && column >= wanted.first + narrow_tile_rows) {
          // These rows lie above the diagonal from here on. A matrix has a single segment.
          const Index skipped = (column - wanted.first) / narrow_tile_rows * narrow_tile_rows;
          wanted.first += skipped;
          scratch.segments[0].rows += skipped;
        }
        multiply_panel<T>(group, panel_of(block, panel),
                          {submatrix(output_.c, wanted, panel), output_.alpha, beta, last_steps,
                           output_.first_column + column},
                          scratch.upcoming.is_done() ? upcoming : scratch.upcoming);
      }
      if (done && (rows.last - reported == range_rows_ || rows.last == block.rows.last)) {
        done(reported * b_.columns, rows.last * b_.columns);
        reported = rows.last;
      }
    }
  }

  /// Two multiply-adds per cycle, and about a cycle to store each vector.
  double cycles() const {
    return static_cast<double>(output_.c.rows * ceil_div(b_.columns, vector_size<T>)) *
           static_cast<double>(b_.rows + 2) / 2;
  }

  /// Threads form a grid over c. This picks the number of its columns that leaves the busiest
  /// thread the least to do, given that threads above one another pack the same blocks.
  Index parts_across(Index threads) const {
    constexpr Index packing_in_rows = 8;
    const auto load_with = [&](Index across) {
      const Index panels = ceil_div(ceil_div(b_.columns, panel_width<T>), across);
      return std::min(b_.columns, panels * panel_width<T>) *
             (ceil_div(output_.c.rows, threads / across) + packing_in_rows);
    };
    Index best = 1;
    for (Index across = 2; across <= threads; ++across) {
      if (threads % across == 0 && load_with(across) < load_with(best)) best = across;
    }
    return best;
  }

  RowSource<T> a_;
  GemmMatrix<const T> b_;
  Output<T> output_;
  Widen<T> widen_;
  Index block_depth_;
  Index block_width_;
  Index range_rows_;  // for each call of the epilogue
  bool is_lower_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA::products
