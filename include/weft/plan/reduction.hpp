#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/tiles.hpp>
#include <weft/plan/block.hpp>
#include <weft/plan/nest.hpp>
#include <weft/plan/pairs.hpp>

namespace weft::detail::inline WEFT_ABI {

/// Values with unit column stride, on their way into a fold.
struct FoldBlock {
  const std::byte* data;
  Index row_step;
  Index rows;
  Index columns;
  Index position = 0;  // Of the first value, along the folded axes in row-major order.
};

/// A nest that folds some axes, and leaves the arithmetic of that to a subclass. Its folded levels
/// come first. The body is evaluated a tile at a time, and each tile folded while in L1.
class Reduction : public Nest {
 public:
  static constexpr Index largest_state = 32;

  void arrange(Order order) final { arrange_levels(order); }

  AxisSet vector_axes() const final {
    return levels_[pair_level() != 0 ? pair_level() : along_rows_ ? 0 : long_level_].axes;
  }

  bool rereads_inputs() const final {
    return sum_values_ != nullptr && count > output().size() * Pairs::most_short_terms &&
           std::ranges::all_of(inputs(), [&](const Value& input) { return is_broadcast(input); });
  }

  void run(const Epilogue& /*epilogue*/) final { run_whole(); }

  void run_range(Index begin, Index end, const PassBlock& block) const final {
    run_outputs(begin, end, block);
  }

 protected:
  /// A run of outputs along one kept level, and where its operands start.
  struct Segment {
    Index begin;
    Index length;
    std::size_t level;
    Index spacing;  // Of the outputs, in the arranged order.
    std::byte* results;
    Index step;
    const std::byte* first_input;
    const PassBlock& block;
  };

  /// What a fold tells the walk. `is_ordered` says that it uses positions, so that the folded axes
  /// must keep their order.
  struct FoldFacts {
    Index value_size;
    Index state_size;
    bool is_ordered;
    bool interleaves_rows;      // It is fast only on several rows at once.
    bool is_fallible;           // Its results need a `review`.
    Index few;                  // So many terms in columns need no states.
    MapKernel::Run sum_values;  // For a sum of floats, the `sum_lanes` of values in memory.
    Index batch_bytes;  // Those of the fold, which under weft::precompiled may not be the driver's.
  };

  [[gnu::always_inline]] Reduction(Arena& arena, std::string_view nest_name,
                                   const MapKernel& kernel, std::span<Value> operands,
                                   IndexSpan extents, AxisSet axes, FoldFacts fold)
      : Nest(arena, Kind::reduce, nest_name, kernel, fold.value_size, operands, extents,
             element_count(extents), axes),
        state_size_(fold.state_size),
        few_(fold.few),
        sum_values_(fold.sum_values),
        batch_bytes_(fold.batch_bytes),
        is_ordered_(fold.is_ordered),
        interleaves_rows_(fold.interleaves_rows),
        is_fallible_(fold.is_fallible) {
    if (body.batch_bytes != batch_bytes_) body.sum_lanes = nullptr;
  }
  Reduction(const Reduction&) = default;
  Reduction(const Reduction& other, Index state_size) : Reduction(other) {
    state_size_ = state_size;
    few_ = 0;
    body.run_folding = body.sum_lanes = sum_values_ = nullptr;  // They serve the other's fold.
  }
  Reduction& operator=(const Reduction&) = default;
  ~Reduction() = default;

  virtual void start(void* states, Index length) const = 0;
  /// One state per row of the block.
  virtual void fold_rows(void* states, const FoldBlock& block) const = 0;
  /// One state per column of the block.
  virtual void fold_columns(void* states, const FoldBlock& block) const = 0;
  virtual void merge(void* states, const void* later, Index length) const = 0;
  virtual void finish(const void* states, Index terms, const Segment& segment) const = 0;
  /// All of that for adjacent results, whose terms are the rows of a row-major matrix; or false.
  virtual bool reduce_rows(const std::byte* matrix, Index rows, Index terms,
                           std::byte* results) const = 0;
  /// The same for the columns of a block that has few rows.
  virtual void reduce_columns(const FoldBlock& block, std::byte* results) const = 0;
  /// For a sum of floats: makes results of adjacent sums in place, or if they are `in_batches`, of
  /// a batch of sums for each. See sum_each_batch.
  virtual void finish_sums(std::byte* sums, Index length, Index terms, bool in_batches) const = 0;
  /// Whether some of these adjacent results need a `review`.
  virtual bool doubts_any(const std::byte* results, Index length) const = 0;
  /// Looks over finished outputs, and may compute some again.
  virtual void review(const Segment& segment) const = 0;

 private:
  static constexpr Index segment_limit = 1024;
  static constexpr Index partial_bytes = Index{64} * 1024;
  static constexpr Index most_parts = 64;
  static constexpr Index tile_bytes = Index{8} * 1024;
  static constexpr Index short_run = 256;
  /// Leaves a tile enough rows to use whole cache lines of a transposed input.
  static constexpr Index turned_run = 64;
  static constexpr Index tallest_band = 16;
  /// Smaller rectangles of pairs do not repay their setting up.
  static constexpr Index fewest_pairs = 64;
  /// A row of more batches is summed in several stretches, which need a wide total.
  static constexpr Index longest_lane_sum = 64;

  /// Folding a row ends in a fold across lanes, and in a search if its position is wanted. A
  /// shorter row cannot repay that, nor one that does not fill a vector.
  Index shortest_row() const {
    if (is_ordered_ && kept_ == 1 && terms_ <= few_) return few_ + 1;
    return std::max<Index>(is_ordered_ ? 24 : 17, sizes_[0] == 1 ? size_of<Batch<float>> : 0);
  }

  Index batch_width() const { return batch_bytes_ / sizes_[0]; }

  /// Narrow states are folded so soon that a segment of them must be longer to repay its start.
  Index longest_segment() const { return state_size_ < 4 ? 4 * segment_limit : segment_limit; }

  // Not virtual, or the vtable would be in weft::precompiled alone, which has several.
  WEFT_COMPILED void arrange_levels(Order order);
  WEFT_COMPILED void run_whole();
  void run_outputs(Index begin, Index end, const PassBlock& block) const;

  /// A small row-major operand whose last axes are folded, or its first, is a matrix as it is.
  [[gnu::always_inline]] bool run_plain() {
    constexpr Index small_matrix = 256, most_rows = 16;
    const Index outputs = output().size();
    if (body.run != nullptr || count == 0 || count > small_matrix || accumulates ||
        !values[1].is_row_major || values[1].size() != count || !output().is_row_major)
      return false;
    const Index terms = count / outputs;
    const unsigned kept = ~folded.bits & AxisSet::first(domain.size()).bits;
    std::byte* const results = output().address();
    if ((kept & (kept + 1)) == 0) {
      if (outputs > most_rows || !reduce_rows(values[1].address(), outputs, terms, results))
        return false;
    } else if ((folded.bits & (folded.bits + 1)) == 0 && terms <= few_) {
      reduce_columns({values[1].address(), outputs * values[1].dtype->size, terms, outputs},
                     results);
    } else {
      return false;
    }
    return !doubts_any(results, outputs);
  }

  bool is_broadcast(const Value& input) const {
    if (is_absent(input) || input.is_row_major) return is_absent(input) || input.count < count;
    // Windows that overlap have fewer elements than indices, and a slice has gaps.
    const Footprint reach = footprint(input.extents(), input.strides(), 0);
    Index distinct = 1;
    for (std::size_t back = 0; back < input.rank; ++back)
      distinct *= input.stride_from_end(back) != 0 ? input.extent_from_end(back) : 1;
    return std::min(distinct, reach.end - reach.begin) < count;
  }

  template <class Visit>
  [[gnu::always_inline]] void for_each_segment(Index begin, Index end, const PassBlock& block,
                                               const Visit& visit) const {
    while (begin < end) {
      const auto [level, whole_length, inside] = stretch_at(kept_, begin, end);
      const Index length = std::min(whole_length, longest_segment());
      for (Index start = begin; start < begin + inside; ++start) {
        std::array<TileCursor, 2> first;
        first[0].data = output().address(block);
        first[1].data = values[1].address(block);
        advance(first, kept_, depth_, start);
        visit(Segment{start, length, level, inside, first[0].data, levels_[level].steps[0],
                      first[1].data, block});
      }
      begin += length * inside;
    }
  }

  [[gnu::noinline]] void run_in_tasks() const {
    const double work = cycles();
    const Index tasks = static_cast<Index>(work / task_cycles) + 1;
    const Index grain = std::max(ceil_div(outputs_, tasks), along_rows_ ? 1 : longest_segment());
    const Index parts =
        std::min({tasks, terms_, most_parts, partial_bytes / state_size_ / outputs_});
    if (parts > ceil_div(outputs_, grain)) return run_in_parts(parts, work);
    parallel_for(ceil_div(outputs_, grain), work, [&](Index first, Index last) {
      // A longer range of panels turns fewer items, and gives the same sums. Its review might not.
      const bool has_panels = terms_ > Pairs::most_short_terms && pair_level() != 0;
      if (has_panels) reduce_pairs(first * grain, std::min(outputs_, last * grain), {});
      for (Index task = first; task < last; ++task) {
        const Index begin = task * grain, end = std::min(outputs_, begin + grain);
        has_panels ? review_outputs(begin, end, {}) : run_range(begin, end, {});
      }
    });
  }

  /// With few outputs the work is cut along the folded axes, and the parts merged in order.
  void run_in_parts(Index parts, double work) const {
    const OffStack<std::array<std::byte, partial_bytes>> partials;
    const Index share = round_up(ceil_div(terms_, parts), 16);
    parts = ceil_div(terms_, share);
    // The states of a part lie segment by segment.
    const auto for_each_state = [&](Index part,
                                    FunctionRef<void(std::byte*, const Segment&)> visit) {
      std::byte* states = partials->data() + part * outputs_ * state_size_;
      for_each_segment(0, outputs_, {}, [&](const Segment& segment) {
        visit(std::exchange(states, states + segment.length * state_size_), segment);
      });
    };
    parallel_for(parts, work, [&](Index first, Index last) {
      for (Index part = first; part < last; ++part) {
        for_each_state(part, [&](std::byte* states, const Segment& segment) {
          fold_segment(states, segment, part * share, std::min(terms_, (part + 1) * share));
        });
      }
    });
    for (Index part = 1; part < parts; ++part)
      merge(partials->data(), partials->data() + part * outputs_ * state_size_, outputs_);
    for_each_state(0,
                   [&](std::byte* states, const Segment& each) { finish_segment(states, each); });
  }

  /// With few terms to each, three passes over the outputs' states would be most of the work.
  [[gnu::always_inline]] bool reduce_in_one_go(const Segment& segment) const {
    if (terms_ == 0 || accumulates) return false;
    if (!along_rows_ && terms_ <= few_ && (kept_ == 1 || terms_ <= tallest_band))
      return reduce_short_columns(segment);
    if (along_rows_ && kept_ == 1 && body.sum_lanes != nullptr && outputs_ >= batch_width() &&
        terms_ >= body.shortest_folded && terms_ <= longest_lane_sum * batch_width()) {
      sum_short_rows(segment);
      return true;
    }
    return kept_ == 1 && body.run == nullptr && levels_[0].steps[1] == sizes_[0] &&
           (segment.length == 1 || (segment.step == output().dtype->size &&
                                    levels_[segment.level].steps[1] == terms_ * sizes_[0])) &&
           reduce_rows(segment.first_input, segment.length, terms_, segment.results);
  }

  /// Runs the body over a tile. Where vectors run along the outputs and the inputs lie along the
  /// terms, it follows the inputs, and its values are turned on their way from `spare`.
  void evaluate(std::span<TileCursor> cursors, Index rows, Index columns, std::byte* spare) const {
    if (!turns_values_) return run_block(body, cursors, sizes_, rows, columns);
    const Index size = sizes_[0];
    for (TileCursor& input : cursors.subspan(1)) std::swap(input.row_step, input.column_step);
    const TileCursor tile = std::exchange(cursors[0], {spare, rows * size, size});
    run_block(body, cursors, sizes_, columns, rows);
    copy_tile(tile, {spare, size, rows * size}, rows, columns, size);
  }

  [[gnu::noinline]] bool reduce_short_columns(const Segment& segment) const {
    const Index size = sizes_[0], result_size = output().dtype->size;
    const Index room = tile_bytes / std::max(size * terms_, result_size);
    // Each row of a tile then starts a cache line.
    const Index width = room * size / line_bytes * line_bytes / size;
    const bool are_results_adjacent = segment.step == result_size;
    if (body.run == nullptr && levels_[segment.level].steps[1] == size) {
      // Many long rows in memory are better folded one after the other.
      const Index row_step = levels_[0].steps[1];
      const bool is_tile = segment.length <= 2 * width && row_step == segment.length * size;
      if (!is_tile && terms_ > tallest_band) return false;
      if (kept_ == 1 && are_results_adjacent) {
        reduce_columns({segment.first_input, row_step, terms_, segment.length}, segment.results);
        return true;
      }
    }
    const Index run = levels_[0].extent;
    const OffStack<std::array<std::byte, 2 * tile_bytes>> buffer;
    const OffStackArray<TileCursor> memory(values.size());
    const std::span<TileCursor> cursors(memory.data(), values.size());
    for (Index left = 0; left < segment.length; left += width) {
      const Index columns = std::min(width, segment.length - left);
      std::byte* const spare = buffer->data() + tile_bytes;
      for (Index term = 0; term < terms_; term += run) {
        aim(cursors.data(), 0, segment.level, segment.block);
        advance(cursors, kept_, depth_, segment.begin + left * segment.spacing);
        advance(cursors, 0, kept_, term);
        cursors[0] = {buffer->data() + term * columns * size, columns * size, size};
        evaluate(cursors, run, columns, spare);
      }
      const TileCursor results{segment.results + left * segment.step, 0, segment.step};
      reduce_columns({buffer->data(), columns * size, terms_, columns},
                     are_results_adjacent ? results.data : spare);
      if (!are_results_adjacent)
        copy_tile(results, {spare, 0, result_size}, 1, columns, result_size);
    }
    return true;
  }

  /// Each row of a map is summed into a batch, and many of those are added up together.
  [[gnu::noinline]] void sum_short_rows(const Segment& segment) const {
    const Index batch = batch_bytes_, band = tile_bytes / batch;
    MapKernel summing = body;
    summing.run = body.sum_lanes;
    summing.folds_rows = true;
    const OffStack<std::array<std::byte, tile_bytes>> sums;
    const OffStackArray<TileCursor> memory(values.size());
    const std::span<TileCursor> cursors(memory.data(), values.size());
    aim(cursors.data(), segment.level, 0, segment.block);
    advance(cursors, kept_, depth_, segment.begin);
    cursors[0] = {sums->data(), batch, 0};
    for (Index top = 0; top < segment.length; top += band) {
      const Index height = std::min(band, segment.length - top);
      if (top > 0) {
        for (TileCursor& input : cursors.subspan(1)) input = moved(input, band, 0);
      }
      std::memset(sums->data(), 0,
                  static_cast<std::size_t>(round_up(height, batch_width()) * batch));
      run_block(summing, cursors, sizes_, height, terms_);
      finish_sums(sums->data(), height, terms_, true);
      copy_tile({segment.results + top * segment.step, 0, segment.step},
                {sums->data(), 0, sizes_[0]}, 1, height, sizes_[0]);
    }
  }

  /// If the two innermost levels of outputs are Pairs, the one that their vectors run along. Or 0.
  std::size_t pair_level() const {
    if (kept_ != 1 || depth_ < 3 || count == 0 || body.run == nullptr || accumulates) return 0;
    const Index columns = levels_[1].extent, rows = levels_[2].extent;
    if (rows * columns < fewest_pairs) return 0;
    for (std::size_t k = 1; k < values.size(); ++k) {
      if (levels_[1].steps[k] != 0 && levels_[2].steps[k] != 0) return 0;
    }
    if (terms_ <= Pairs::most_short_terms)
      return terms_ <= few_ && levels_[1].steps[0] == output().dtype->size ? 1 : 0;
    // An item is turned or spread for several pairs, and lanes are seldom idle.
    const Index width = batch_width();
    if (sum_values_ == nullptr || !body.is_pure ||
        terms_ > (along_rows_ ? Pairs::most_adjacent_batches * width : Pairs::most_terms) ||
        std::min(rows, columns) < 4 || std::max(rows, columns) < 2 * width) {
      return 0;
    }
    return columns < 8 * width && rows > columns ? 2 : 1;
  }

  /// Reduces the first rectangle of the outputs [begin, end), and returns its size.
  Index reduce_rectangle(Index begin, Index end, const PassBlock& block) const {
    const Index whole_row = levels_[1].extent, all_rows = levels_[2].extent;
    Index columns = std::min(whole_row - begin % whole_row, end - begin);
    Index rows = columns < whole_row
                     ? 1
                     : std::min((end - begin) / whole_row, all_rows - begin / whole_row % all_rows);
    const std::size_t along = pair_level();
    if (along == 2) std::swap(rows, columns);
    const OffStackArray<TileCursor> memory(values.size());
    const std::span<TileCursor> corner(memory.data(), values.size());
    aim(corner.data(), 3 - along, along, block);
    advance(corner, kept_, depth_, begin);
    const Pairs pairs{body, corner, sizes_, levels_[0].steps, terms_, rows, columns, batch_bytes_};
    if (terms_ <= Pairs::most_short_terms) {
      pairs.fold_terms([&](const std::byte* tile, Index step, Index length, std::byte* results) {
        reduce_columns({tile, step, terms_, length}, results);
      });
    } else {
      pairs.sum_panels(sum_values_, [&](std::byte* sums, Index length) {
        finish_sums(sums, length, terms_, false);
      });
    }
    return rows * columns;
  }

  [[gnu::noinline]] void reduce_pairs(Index begin, Index end, const PassBlock& block) const {
    while (begin < end) begin += reduce_rectangle(begin, end, block);
  }

  [[gnu::noinline]] void review_outputs(Index begin, Index end, const PassBlock& block) const {
    if (is_fallible_)
      for_each_segment(begin, end, block, [&](const Segment& segment) { review(segment); });
  }

  void finish_segment(const std::byte* states, const Segment& segment) const {
    finish(states, terms_, segment);
    review(segment);
  }

  /// Folds the terms [from, to) of each output into fresh states.
  [[gnu::noinline]] void fold_segment(std::byte* states, const Segment& segment, Index from,
                                      Index to) const {
    const Index length = segment.length;
    start(states, length);
    const OffStackArray<TileCursor> memory(values.size());
    const std::span<TileCursor> cursors(memory.data(), values.size());
    const auto aim_at = [&](std::size_t rows, std::size_t columns, Index output) {
      aim(cursors.data(), rows, columns, segment.block);
      advance(cursors, kept_, depth_, output);
      advance(cursors, 0, kept_, from);
    };
    const Index width = levels_[0].extent;
    for (Index run = 0; from < to; from += run) {
      run = std::min(to - from, width - (from < width ? from : from % width));
      if (run == width && band_width_ > 0) {
        // Several runs of the innermost level are laid end to end, for one output at a time.
        const Index height = levels_[1].extent;
        const Index runs = std::min({(to - from) / width, height - from / width % height,
                                     tile_bytes / sizes_[0] / band_width_});
        if (runs > length) {
          run = runs * width;
          for (Index i = 0; i < length; ++i) {
            aim_at(1, 0, segment.begin + i * segment.spacing);
            fold_band(states + i * state_size_, cursors, runs, from);
          }
          continue;
        }
      }
      aim_at(along_rows_ ? segment.level : 0, along_rows_ ? 0 : segment.level, segment.begin);
      fold_block(states, cursors, along_rows_ ? length : run, along_rows_ ? run : length, from);
    }
  }

  /// Folds whole runs of the innermost level into one state.
  void fold_band(std::byte* state, std::span<TileCursor> cursors, Index runs,
                 Index position) const {
    const OffStack<std::array<std::byte, tile_bytes>> buffer;
    const Index width = levels_[0].extent;
    for (Index left = 0; left < width; left += band_width_) {
      const Index columns = std::min(band_width_, width - left);
      cursors[0] = {buffer->data(), columns * sizes_[0], sizes_[0]};
      run_block(body, cursors, sizes_, runs, columns);
      fold_rows(state, {buffer->data(), 0, 1, runs * columns, position});
      if (left + columns < width) advance(cursors, 0, 1, columns);
    }
  }

  void fold_block(std::byte* states, std::span<TileCursor> cursors, Index rows, Index columns,
                  Index position) const {
    const auto fold = [&](const TileCursor& tile, Index row, Index column, Index height,
                          Index width) {
      if (along_rows_) {
        fold_rows(states + row * state_size_,
                  {tile.data, tile.row_step, height, width, position + column});
      } else {
        fold_columns(states + column * state_size_,
                     {tile.data, tile.row_step, height, width, position + row});
      }
    };
    const Index size = sizes_[0];
    if (body.run == nullptr && (columns == 1 || cursors[1].column_step == size))
      return fold(cursors[1], 0, 0, rows, columns);

    if (along_rows_ && body.run_folding != nullptr && columns >= body.shortest_folded) {
      MapKernel folding = body;
      folding.run = body.run_folding;
      folding.folds_rows = true;
      cursors[0] = {states, state_size_, 0};
      return run_block(folding, cursors, sizes_, rows, columns);
    }

    const OffStack<std::array<std::byte, 2 * tile_bytes>> buffer;
    const OffStackArray<TileCursor> tile(cursors.size());
    const Index capacity = tile_bytes / size;
    // A tile is one row if it can be, but has several to fold together or to transpose.
    const Index band = along_rows_
                           ? (is_turned_ || interleaves_rows_ ? std::min(rows, tallest_band) : 1)
                           : (rows <= tallest_band || turns_values_ ? rows : tallest_band / 2);
    const Index tile_columns = std::clamp<Index>(capacity / band / 16 * 16, 1, columns);
    const Index tile_rows = capacity / tile_columns;
    const TileCursor computed{buffer->data(), tile_columns * size, size};
    for (const auto [row, column, height, width] : Tiles{rows, columns, tile_rows, tile_columns}) {
      tile[0] = computed;
      for (std::size_t k = 1; k < cursors.size(); ++k) tile[k] = moved(cursors[k], row, column);
      evaluate({tile.data(), cursors.size()}, height, width, buffer->data() + tile_bytes);
      fold(computed, row, column, height, width);
    }
  }

  Index state_size_;
  Index few_;
  MapKernel::Run sum_values_;
  Index batch_bytes_;
  bool is_ordered_;
  bool interleaves_rows_;
  bool is_fallible_;
  bool along_rows_ = true;  // Whether blocks have a folded level as their columns.
  bool turns_values_ = false;
  bool is_turned_ = false;  // Whether an input is contiguous along the outputs instead.
  std::size_t kept_ = 0;    // The innermost level that is not folded.
  Index terms_ = 1;         // Of each output.
  Index outputs_ = 1;
  Index band_width_ = 0;  // If not zero, tiles cover two folded levels, and so much of the first.
};

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED void Reduction::arrange_levels(Order order) {
  if (!start_arranging()) return;
  if (output().rank < domain.size()) {
    // The output's steps, which were aligned to the last axis, move to the axes that it keeps.
    std::size_t own = domain.size() - output().rank;
    for (std::size_t axis = 0; axis < domain.size(); ++axis)
      *steps_along(axis) = folded.contains(axis) ? 0 : *steps_along(own++);
  }
  // The walk follows the largest operand: an input that is not broadcast, or else the output.
  std::size_t leader = 1;
  while (leader + 1 < values.size() && is_broadcast(values[leader])) ++leader;
  const std::size_t outer_leader = is_broadcast(values[leader]) ? 0 : leader;
  enclose(folded, is_ordered_ ? nullptr : &leader);
  kept_ = depth_;
  enclose({~folded.bits}, order == Order::free ? &outer_leader : nullptr);
  for (std::size_t level = 0; level < depth_; ++level)
    (level < kept_ ? terms_ : outputs_) *= levels_[level].extent;

  // Rows of terms lose nothing if their outputs are far apart.
  const bool are_rows = magnitude(levels_[0].steps[leader]) == sizes_[leader];
  find_long_level(kept_, std::max<Index>(terms_ / (are_rows ? 16 : 2), 1));
  const Level &inner = levels_[0], &kept = levels_[long_level_];
  const bool are_terms_adjacent =
      kept.steps[leader] == 0 || magnitude(inner.steps[leader]) <= magnitude(kept.steps[leader]);
  along_rows_ = kept.extent == 1 ||
                (are_terms_adjacent && inner.extent >= std::min(shortest_row(), kept.extent));
  bool are_outputs_adjacent = true;
  for (std::size_t k = 1; k < values.size(); ++k)
    are_outputs_adjacent &= kept.steps[k] == 0 || kept.steps[k] == sizes_[k];
  // A lone input that the body widens is turned sooner than its values.
  turns_values_ = !along_rows_ && are_terms_adjacent && !are_outputs_adjacent &&
                  inner.steps[leader] != 0 && body.run != nullptr &&
                  (values.size() > 2 || sizes_[1] >= sizes_[0]);
  is_turned_ = is_transposed_along(long_level_);
  if (!along_rows_ || kept_ == 1) return;
  if (inner.extent <= short_run) {
    band_width_ = inner.extent;
  } else if (!is_ordered_ && is_transposed_along(1)) {
    band_width_ = turned_run;  // Such a tile is no range of positions.
  }
}

WEFT_COMPILED void Reduction::run_whole() {
  if (run_plain()) return;
  arrange(Order::free);
  if (cycles() < task_cycles) return run_range(0, outputs_, {});
  run_in_tasks();
}

[[gnu::noinline]] WEFT_COMPILED void Reduction::run_outputs(Index begin, Index end,
                                                            const PassBlock& block) const {
  if (pair_level() != 0) {
    reduce_pairs(begin, end, block);
    return review_outputs(begin, end, block);
  }
  for_each_segment(begin, end, block, [&](const Segment& segment) {
    if (reduce_in_one_go(segment)) return review(segment);
    const OffStack<std::array<std::byte, segment_limit * largest_state>> states;
    fold_segment(states->data(), segment, 0, terms_);
    finish_segment(states->data(), segment);
  });
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
