#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

#include <weft/plan/block.hpp>
#include <weft/plan/nest.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A nest that folds nothing. Each input either coincides with the output or does not overlap it.
/// Its two innermost levels are a Block's columns and rows.
class Loop final : public Nest {
 public:
  [[gnu::always_inline]] Loop(Arena& arena, const MapKernel& kernel, std::span<Value> operands)
      : Nest(arena, kernel.run != nullptr ? Kind::map : Kind::copy,
             kernel.run != nullptr ? "map" : "copy", kernel, operands[0].dtype->size, operands,
             operands[0].extents(), operands[0].size(), {}) {}

  /// Set when the loop is `input 0 + *beta * input 1`, which the kernel before it can take over.
  const void* beta = nullptr;

  /// Set when the loop is `input 0 + input 1` on floats, or the relu of that.
  bool adds = false;
  bool rectifies = false;

  /// The row that the arranged loop adds in place to `result`, if that is all it does.
  RowBias as_bias_of(const Value& result) const {
    if (!adds || depth_ != 2 || !coincide_flat(result, output())) return {};
    for (std::size_t k = 1; k <= 2; ++k) {
      if (levels_[1].steps[k] == 0 && levels_[0].steps[k] == sizes_[k] &&
          !may_overlap(values[k], result) && coincide(values[3 - k], output())) {
        return {values[k].address(), levels_[0].extent, rectifies};
      }
    }
    return {};
  }

  void arrange(Order order) override {
    if (!start_arranging()) return;
    constexpr std::size_t result = 0;
    enclose(AxisSet::first(domain.size()), order == Order::free ? &result : nullptr);
    if (depth_ == 1) return add_unit_level();
    if (order == Order::free && depth_ > 2) std::swap(levels_[1], levels_[best_row_level()]);
  }

  std::pair<std::size_t, std::size_t> vector_levels() const override {
    const OffStackArray<TileCursor> cursors(values.size());
    aim(cursors.data(), 1, 0, {});
    const Block block{
        body, {cursors.data(), values.size()}, sizes_, levels_[1].extent, levels_[0].extent};
    return {0, block.joins_rows() ? 1 : 0};
  }

  void run(Epilogue /*epilogue*/) override {
    if (count == 0) return;
    const bool is_one_task = cycles() < task_cycles;
    if (is_one_task && values.size() <= few_operands && run_flat()) return;
    arrange(Order::free);
    if (depth_ > 2 || !is_one_task) return run_in_tasks();
    run_rows(0, levels_[1].extent, 0, levels_[0].extent, {});
  }

  /// A range is some whole rows, between the end of one row and the start of another.
  void run_range(Index begin, Index end, const PassBlock& block) const override {
    const Index width = levels_[0].extent;
    while (begin < end) {
      const Index row = begin / width;
      const Index left = begin % width;
      const Index right = std::min(width, left + end - begin);
      const Index rows = right - left < width ? 1 : (end - begin) / width;
      run_rows(row, row + rows, left, right, block);
      begin += rows * (right - left);
    }
  }

 private:
  /// A result this large would not be found in cache by whatever reads it next.
  static constexpr Index streaming_bytes = Index{16} << 20;
  /// A block with fewer elements does not repay aiming at it.
  static constexpr Index small_block = 64;

  static constexpr std::size_t few_operands = 8;

  /// Operands that are all row-major and of one size need no arranging to give a single level.
  [[gnu::always_inline]] bool run_flat() const {
    std::array<TileCursor, few_operands> cursors;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const Value& value = values[k];
      if (!value.is_row_major || (value.count != count && !is_absent(value))) return false;
      cursors[k] = {value.address(), 0, value.dtype->size};
    }
    if (body.run != nullptr) {
      body.run(body.program, cursors.data(), 1, count);
    } else {
      std::memcpy(output().address(), values[1].address(),
                  static_cast<std::size_t>(count * output().dtype->size));
    }
    return true;
  }

  bool is_transposed_along(std::size_t level) const {
    for (std::size_t k = 1; k < values.size(); ++k) {
      if (magnitude(levels_[level].steps[k]) == sizes_[k] &&
          magnitude(levels_[0].steps[k]) > sizes_[k]) {
        return true;
      }
    }
    return false;
  }

  /// Blocks should cover the axis along which a transposed input is contiguous, and not be tiny.
  std::size_t best_row_level() const {
    std::size_t best = 1;
    for (std::size_t level = 1; level < depth_; ++level) {
      if (is_transposed_along(level)) return level;
      if (levels_[0].extent * levels_[best].extent < small_block &&
          levels_[level].extent > levels_[best].extent) {
        best = level;
      }
    }
    return best;
  }

  [[gnu::noinline]] void run_in_tasks() {
    const Index width = levels_[0].extent;
    const Index rows = count / width;
    const bool transposes = is_transposed_along(1);
    streams_ = count * sizes_[0] >= streaming_bytes && !may_overlap(output(), inputs());
    const Index least = static_cast<Index>(task_cycles / cycles_per_element()) + 1;
    // A few long rows that interleave in an input, as an image's channels do, advance together.
    const bool by_columns = transposes && rows < Block::band && rows < width;
    const Index total = by_columns ? width : count;
    const Index grain = by_columns
                            ? round_up(ceil_div(least, rows), small_block)
                            : round_up(least, transposes ? Block::band * width : small_block);
    parallel_for(ceil_div(total, grain), cycles(), [&](Index first, Index last) {
      const Index end = std::min(total, last * grain);
      by_columns ? run_rows(0, rows, first * grain, end, {}) : run_range(first * grain, end, {});
      if (streams_) finish_streaming();
    });
  }

  /// Rows are counted through all the outer levels.
  [[gnu::noinline]] void run_rows(Index row, Index last, Index left, Index right,
                                  const PassBlock& block) const {
    const OffStackArray<TileCursor> memory(values.size());
    const std::span<TileCursor> cursors(memory.data(), values.size());
    const Index height = levels_[1].extent;
    for (Index rows = 0; row < last; row += rows) {
      rows = std::min(last - row, height - (row < height ? row : row % height));
      aim(cursors.data(), 1, 0, block);
      advance(cursors, 0, 1, left);
      advance(cursors, 1, depth_, row);
      cursors[0].streams = streams_;
      run_block(body, cursors, sizes_, rows, right - left);
    }
  }

  bool streams_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA
