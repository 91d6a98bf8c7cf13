#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include <weft/kernels/off_stack.hpp>
#include <weft/plan/loop.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Values with unit column stride, on their way into a fold.
struct FoldBlock {
  const std::byte* data;
  Index row_step;
  Index rows;
  Index columns;
  Index position;  // Of the first value, along the reduced axes in row-major order.
};

/// Walks a reduction, leaving the arithmetic to a subclass. The output has extent one along the
/// reduced axes. A fused map is evaluated a tile at a time, and each tile folded while in L1.
class Reduction : public PiecewiseStage {
 public:
  static constexpr Index largest_state = 32;

  /// `ordered` says that the fold uses positions, so the reduced axes must keep their order.
  Reduction(std::string_view stage_name, const MapKernel& kernel, const ElementInfo& folded,
            std::span<Value> operands, Index state_size, bool ordered)
      : PiecewiseStage(Kind::reduce, stage_name, operands),
        kernel_(kernel),
        folded_(&folded),
        state_size_(state_size),
        ordered_(ordered) {
    fused = kernel.operations;
  }

  double cycles() const override {
    return static_cast<double>(domain().product()) * cycles_per_element(kernel_, *folded_);
  }

  void prepare_ranges() override { arrange_axes(false); }

  void run(Epilogue /*epilogue*/) override {
    if (output().layout.size() == 0 && kept_ == 0) return;
    arrange_axes(true);
    const Index outputs = domain().part(0, kept_).product();
    const double work = cycles();
    if (work < task_cycles) return run_range(0, outputs);
    const Index tasks = static_cast<Index>(work / task_cycles) + 1;
    const Index grain = std::max(ceil_div(outputs, tasks), along_rows_ ? 1 : segment_limit);
    const Index parts = std::min({tasks, count_, Index{64}, partial_bytes / state_size_ / outputs});
    if (parts > ceil_div(outputs, grain)) return run_in_parts(outputs, parts, work);
    parallel_for(ceil_div(outputs, grain), work, [&](Index first, Index last) {
      for (Index task = first; task < last; ++task) {
        run_range(task * grain, std::min(outputs, (task + 1) * grain));
      }
    });
  }

  void run_range(Index begin, Index end) const override {
    const OffStack<std::array<std::byte, segment_limit * largest_state>> states;
    for (Index length = 0; begin < end; begin += length) {
      length = segment_length(begin, end);
      if (reduce_in_one_go(begin, length)) {
        review(begin, length, results_from(begin), result_step());
      } else {
        fold_segment(states->data(), begin, length, 0, count_);
        finish_segment(states->data(), begin, length);
      }
    }
  }

 protected:
  Reduction(const Reduction&) = default;
  Reduction(const Reduction& other, Index state_size) : Reduction(other) {
    state_size_ = state_size;
    kernel_.run_folding = nullptr;  // It serves the other's fold.
  }
  Reduction& operator=(const Reduction&) = default;
  ~Reduction() = default;

  virtual void start(void* states, Index length) const = 0;
  /// One state per row of the block.
  virtual void fold_rows(void* states, const FoldBlock& block) const = 0;
  /// One state per column of the block.
  virtual void fold_columns(void* states, const FoldBlock& block) const = 0;
  virtual void merge(void* states, const void* later, Index length) const = 0;
  virtual void finish(const void* states, Index length, Index count, std::byte* results,
                      Index step) const = 0;
  /// All of that for a row-major matrix and adjacent results, or false and nothing.
  virtual bool reduce_rows(const std::byte* matrix, Index rows, Index columns, std::byte* results,
                           Index step) const = 0;
  /// Looks over the finished outputs from number `begin` on, and may compute some again.
  virtual void review(Index begin, Index length, const std::byte* results, Index step) const = 0;

 private:
  static constexpr Index segment_limit = 1024;
  static constexpr Index partial_bytes = Index{64} * 1024;
  static constexpr Index tile_bytes = Index{8} * 1024;
  static constexpr Index short_run = 256;

  /// The input whose layout decides the order of the walk: one that is not broadcast, if any.
  const Value& leading_input() const {
    for (const Value& input : inputs()) {
      const Footprint reach = footprint(input.layout);
      if (reach.end - reach.begin >= input.layout.size()) return input;
    }
    return values.back();
  }

  /// Puts the kept axes first and the reduced ones last, with at least one of each.
  void arrange_axes(bool may_reorder_outputs) {
    if (kept_ > 0) return;
    const Dims result_shape = output().shape();
    const Dims by_memory = memory_order(leading_input().layout.strides);
    Dims order;
    for (const bool reduced : {false, true}) {
      for (std::size_t i = 0; i < by_memory.size(); ++i) {
        const bool reorder = reduced ? !ordered_ : may_reorder_outputs;
        const std::size_t axis = reorder ? static_cast<std::size_t>(by_memory[i]) : i;
        if ((result_shape[axis] == 1) == reduced) order.push_back(static_cast<Index>(axis));
      }
    }
    broadcast(name, output().layout, domain());
    permute_axes(values, order);
    merge_axes(values);
    while (kept_ < domain().size() && output().layout.strides[kept_] != 0) ++kept_;
    if (kept_ == 0) insert_unit_axis(values, kept_++);
    if (kept_ == domain().size()) insert_unit_axis(values, kept_);
    count_ = domain().part(kept_, domain().size()).product();

    const Dims& strides = leading_input().layout.strides;
    const Index kept_extent = domain()[kept_ - 1];
    const bool rows_are_contiguous =
        strides[kept_ - 1] == 0 || magnitude(strides.back()) <= magnitude(strides[kept_ - 1]);
    // Folding a row ends in a sum across lanes, which a short row cannot repay.
    along_rows_ = kept_extent == 1 ||
                  (rows_are_contiguous && (domain().back() >= 8 || domain().back() >= kept_extent));
  }

  /// A segment is a run of outputs along the innermost kept axis.
  Index segment_length(Index begin, Index end) const {
    const Index extent = domain()[kept_ - 1];
    return std::min({end - begin, extent - begin % extent, segment_limit});
  }

  /// With few outputs the work is cut along the reduced axes, and the parts merged in order.
  void run_in_parts(Index outputs, Index parts, double work) const {
    const OffStack<std::array<std::byte, partial_bytes>> partials;
    const auto states = [&](Index part, Index output) {
      return partials->data() + (part * outputs + output) * state_size_;
    };
    const Index share = round_up(ceil_div(count_, parts), 16);
    parts = ceil_div(count_, share);
    parallel_for(parts, work, [&](Index first, Index last) {
      for (Index part = first; part < last; ++part) {
        for (Index begin = 0, length = 0; begin < outputs; begin += length) {
          length = segment_length(begin, outputs);
          fold_segment(states(part, begin), begin, length, part * share,
                       std::min(count_, (part + 1) * share));
        }
      }
    });
    for (Index part = 1; part < parts; ++part) merge(states(0, 0), states(part, 0), outputs);
    for (Index begin = 0, length = 0; begin < outputs; begin += length) {
      length = segment_length(begin, outputs);
      finish_segment(states(0, begin), begin, length);
    }
  }

  /// For short rows in memory, three passes over their states would be most of the work.
  bool reduce_in_one_go(Index begin, Index length) const {
    if (kernel_.run != nullptr || domain().size() != kept_ + 1 || count_ == 0 || count_ > short_run)
      return false;
    const Value& input = values[1];
    return input.step(kept_) == folded_->size && input.step(kept_ - 1) == count_ * folded_->size &&
           reduce_rows(input.address() + byte_offset(input, 0, kept_, begin), length, count_,
                       results_from(begin), result_step());
  }

  std::byte* results_from(Index begin) const {
    return output().address() + byte_offset(output(), 0, kept_, begin);
  }
  Index result_step() const { return output().step(kept_ - 1); }

  void finish_segment(const std::byte* states, Index begin, Index length) const {
    std::byte* const results = results_from(begin);
    finish(states, length, count_, results, result_step());
    review(begin, length, results, result_step());
  }

  /// Folds the positions [from, to) of the reduced axes into fresh states.
  [[gnu::noinline]] void fold_segment(std::byte* states, Index begin, Index length, Index from,
                                      Index to) const {
    start(states, length);
    const std::size_t rank = domain().size();
    const std::size_t row_axis = along_rows_ ? kept_ - 1 : rank - 1;
    const std::size_t column_axis = along_rows_ ? rank - 1 : kept_ - 1;
    std::array<TileCursor, max_loop_operands> sources;
    for (Index run = 0; from < to; from += run) {
      const Index width = domain().back();
      run = std::min(to - from, width - from % width);
      if (along_rows_ && run == width && rank - kept_ > 1 && width <= short_run) {
        const Index height = domain()[rank - 2];
        const Index runs = std::min({(to - from) / width, height - from / width % height,
                                     tile_bytes / folded_->size / width});
        if (runs > length) {
          run = runs * width;
          fold_runs(states, begin, length, from, runs);
          continue;
        }
      }
      for (std::size_t k = 1; k < values.size(); ++k) {
        const Value& input = values[k];
        sources[k] = {input.address() + byte_offset(input, 0, kept_, begin) +
                          byte_offset(input, kept_, rank, from),
                      input.step(row_axis), input.step(column_axis)};
      }
      fold_block(states, sources.data(), along_rows_ ? length : run, along_rows_ ? run : length,
                 from);
    }
  }

  /// Lays several whole runs along the last reduced axis end to end, for one output at a time.
  void fold_runs(std::byte* states, Index begin, Index length, Index from, Index runs) const {
    const std::size_t rank = domain().size();
    const Index width = domain().back();
    const OffStack<std::array<std::byte, tile_bytes>> buffer;
    BlockRunner runner(kernel_, inputs(), folded_->size);
    runner.cursors[0] = {buffer->data(), width * folded_->size, folded_->size};
    for (Index i = 0; i < length; ++i) {
      for (std::size_t k = 1; k < values.size(); ++k) {
        const Value& input = values[k];
        runner.cursors[k] = {input.address() + byte_offset(input, 0, kept_, begin + i) +
                                 byte_offset(input, kept_, rank, from),
                             input.step(rank - 2), input.step(rank - 1)};
      }
      runner.run(runs, width);
      fold_rows(states + i * state_size_, {buffer->data(), 0, 1, runs * width, from});
    }
  }

  void fold_block(std::byte* states, const TileCursor* sources, Index rows, Index columns,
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
    if (kernel_.run == nullptr && (columns == 1 || sources[1].column_step == folded_->size)) {
      return fold(sources[1], 0, 0, rows, columns);
    }

    if (along_rows_ && kernel_.run_folding != nullptr) {
      MapKernel folding = kernel_;
      folding.run = kernel_.run_folding;
      folding.folds_rows = true;
      BlockRunner runner(folding, inputs(), state_size_);
      std::copy_n(sources + 1, inputs().size(), runner.cursors.begin() + 1);
      runner.cursors[0] = {states, state_size_, 0};
      return runner.run(rows, columns);
    }

    const OffStack<std::array<std::byte, tile_bytes>> buffer;
    BlockRunner runner(kernel_, inputs(), folded_->size);
    const Index capacity = tile_bytes / folded_->size;
    const Index tile_columns =
        std::min(columns, along_rows_ ? capacity : capacity / std::min<Index>(rows, 8) / 16 * 16);
    const Index tile_rows = capacity / tile_columns;
    const TileCursor tile{buffer->data(), tile_columns * folded_->size, folded_->size};
    for (Index row = 0; row < rows; row += tile_rows) {
      for (Index column = 0; column < columns; column += tile_columns) {
        runner.cursors[0] = tile;
        for (std::size_t k = 1; k < values.size(); ++k) {
          runner.cursors[k] = moved(sources[k], row, column);
        }
        const Index height = std::min(tile_rows, rows - row);
        const Index width = std::min(tile_columns, columns - column);
        runner.run(height, width);
        fold(tile, row, column, height, width);
      }
    }
  }

  MapKernel kernel_;
  const ElementInfo* folded_;
  Index state_size_;
  bool ordered_;
  bool along_rows_ = true;  // Whether blocks have the reduced axis as their columns.
  std::size_t kept_ = 0;    // How many axes, once arranged.
  Index count_ = 0;         // How many values make one result.
};

}  // namespace weft::detail::inline WEFT_ISA
