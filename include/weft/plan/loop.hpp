#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include <weft/plan/bounded_sum.hpp>
#include <weft/plan/nest.hpp>
#include <weft/plan/sheets.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A nest that folds nothing. Each input either coincides with the output or does not overlap it.
/// Its innermost level is a Block's columns, and the next one that is long its rows; or the three
/// innermost are Sheets. A body with several channels covers the last axis, which then has no
/// level. It reads all of an item before it writes any, so an input may lie in its own item.
class Loop final : public Nest {
 public:
  [[gnu::always_inline]] Loop(Arena& arena, const MapKernel& kernel, std::span<Value> operands)
      : Nest(arena, kernel.run != nullptr ? Kind::map : Kind::copy,
             kernel.run != nullptr ? "map" : "copy", kernel, operands[0].dtype->size, operands,
             operands[0].extents(), operands[0].size(), {}) {}

  /// Set when the loop is `input 0 + *beta * input 1`, which the kernel before it can take over.
  const void* beta = nullptr;

  /// What the loop is, if that is known to be such a sum.
  const BoundedSum* sum = nullptr;

  /// What the arranged loop does in place to `result`, if a kernel can do all of that.
  std::optional<LastSteps> as_last_steps_on(const Value& result) const {
    if (sum == nullptr || depth_ != 2 || !result.is_row_major || !coincide_flat(result, output()))
      return {};
    std::array<std::size_t, 3> terms = sum->terms;
    if (sum->count > 1 && coincide(values[terms[1]], output())) std::swap(terms[0], terms[1]);
    if (!coincide(values[terms[0]], output())) return {};
    LastSteps steps{result.address()};
    for (const std::size_t k : std::span(terms).first(sum->count).subspan(1)) {
      if (steps.addend != nullptr || levels_[0].steps[k] != sizes_[k] ||
          may_overlap(values[k], result)) {
        return {};
      }
      if (levels_[1].steps[k] == levels_[1].steps[0]) {
        steps.addend = values[k].address();
      } else if (levels_[1].steps[k] == 0 && steps.bias == nullptr) {
        steps.bias = values[k].address();
        steps.bias_count = levels_[0].extent;
      } else {
        return {};
      }
    }
    if (!find_bound(sum->low, steps.low) || !find_bound(sum->high, steps.high)) return {};
    return steps;
  }

  void arrange(Order order) override {
    if (!start_arranging()) return;
    constexpr std::size_t result = 0;
    enclose(AxisSet::first(domain.size() - (body.channels > 1 ? 1 : 0)),
            order == Order::free ? &result : nullptr);
    if (depth_ == 1) return add_unit_level();
    // Blocks should cover the axis along which a transposed input is contiguous.
    for (std::size_t level = 2; order == Order::free && level < depth_; ++level) {
      if (is_transposed_along(level) && !is_transposed_along(1))
        std::swap(levels_[1], levels_[level]);
    }
    find_long_level(1, levels_[0].extent);
  }

  AxisSet vector_axes() const override {
    const OffStackArray<TileCursor> memory(values.size());
    const std::span<TileCursor> cursors(memory.data(), values.size());
    const unsigned columns = levels_[0].axes.bits;
    if (has_sheets(cursors) && joins_sheets(cursors))
      return {columns | levels_[1].axes.bits | levels_[2].axes.bits};
    aim(cursors.data(), long_level_, 0, {});
    const Block block{body, cursors, sizes_, levels_[long_level_].extent, levels_[0].extent};
    return {columns | (block.joins_rows() ? levels_[long_level_].axes.bits : 0)};
  }

  void run(const Epilogue& /*epilogue*/) override {
    if (count == 0) return;
    const bool is_one_task = cycles() < task_cycles;
    if (is_one_task && values.size() <= few_operands && body.channels == 1 && run_plain()) return;
    arrange(Order::free);
    is_one_task ? run_rows(0, row_count(), 0, levels_[0].extent, {}) : run_in_tasks();
  }

  void run_range(Index begin, Index end, const PassBlock& block) const override {
    run_positions(begin / body.channels, end / body.channels, block);
  }

 private:
  /// A result this large would not be found in cache by whatever reads it next.
  static constexpr Index streaming_bytes = Index{16} << 20;
  /// Tasks are multiples of this many elements, and so of cache lines.
  static constexpr Index task_unit = 64;

  static constexpr std::size_t few_operands = 8;

  Index row_count() const { return count / (levels_[0].extent * body.channels); }

  /// They are some whole rows, between the end of one row and the start of another.
  void run_positions(Index begin, Index end, const PassBlock& block) const {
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

  /// A row-major result of at most two axes, or with operands like itself, is one Block as it is.
  [[gnu::always_inline]] bool run_plain() const {
    if (!output().is_row_major) return false;
    bool is_flat = true;
    for (const Value& value : inputs())
      is_flat &= value.is_row_major && (value.count == count || is_absent(value));
    if (!is_flat && (domain.empty() || domain.size() > 2 || domain.back() == 1)) return false;
    std::array<TileCursor, few_operands> cursors;
    std::array<Index, few_operands> sizes;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const Value& value = values[k];
      const Index size = sizes[k] = value.dtype->size;
      cursors[k] = {value.address(), is_flat ? 0 : value.stride_from_end(1) * size,
                    is_flat ? size : value.stride_from_end(0) * size};
    }
    if (is_flat && body.run != nullptr) {
      body.run(body.program, cursors.data(), 1, count);
    } else {
      run_block(body, {cursors.data(), values.size()}, sizes.data(),
                is_flat ? 1 : output().extent_from_end(1), is_flat ? count : domain.back());
    }
    return true;
  }

  /// Returns false if a bound is given, but is not one number for all elements.
  bool find_bound(const BoundedSum::Operand& bound, const void*& address) const {
    if (!bound.is_given()) return true;
    const std::size_t k = bound.position;
    if (k != 0 && (levels_[0].steps[k] != 0 || levels_[1].steps[k] != 0)) return false;
    address = k != 0 ? values[k].address() : bound.constant;
    return !std::isnan(sizes_[0] == size_of<float> ? *static_cast<const float*>(address)
                                                   : *static_cast<const double*>(address));
  }

  [[gnu::noinline]] void run_in_tasks() {
    const Index width = levels_[0].extent;
    const Index rows = row_count();
    const bool transposes = is_transposed_along(1) && (long_level_ == 1 || width >= Block::band);
    streams_ = count * sizes_[0] >= streaming_bytes && body.channels == 1 &&
               !may_overlap(output(), inputs());
    const Index least =
        static_cast<Index>(task_cycles / (cycles_per_element() * body.channels)) + 1;
    // A few long rows that interleave in an input, as an image's channels do, advance together.
    const bool by_columns = transposes && rows < Block::band && rows < width;
    const Index total = by_columns ? width : rows * width;
    const Index grain = by_columns ? round_up(ceil_div(least, rows), task_unit)
                                   : round_up(least, transposes ? Block::band * width : task_unit);
    parallel_for(ceil_div(total, grain), cycles(), [&](Index first, Index last) {
      const Index end = std::min(total, last * grain);
      by_columns ? run_rows(0, rows, first * grain, end, {})
                 : run_positions(first * grain, end, {});
      if (streams_) finish_streaming();
    });
  }

  Sheets sheets_of(std::span<const TileCursor> cursors, Index columns, Index sheets) const {
    return {{body, cursors, sizes_, levels_[1].extent, columns}, levels_[2].steps, sheets};
  }

  bool joins_sheets(std::span<const TileCursor> cursors) const {
    return sheets_of(cursors, levels_[0].extent, levels_[2].extent).joins_all();
  }

  /// Whether the three innermost levels run together, in their order. If so, aims the cursors.
  bool has_sheets(std::span<TileCursor> cursors) const {
    if (depth_ < 3 || long_level_ > 2) return false;
    aim(cursors.data(), 1, 0, {});
    return long_level_ == 1 || joins_sheets(cursors);
  }

  /// Rows are counted through all the outer levels.
  [[gnu::noinline]] void run_rows(Index row, Index last, Index left, Index right,
                                  const PassBlock& block) const {
    const OffStackArray<TileCursor> memory(values.size());
    const std::span<TileCursor> cursors(memory.data(), values.size());
    const Index height = levels_[1].extent;
    const bool in_sheets = last - row >= 2 * height && has_sheets(cursors);
    const auto aim_at = [&](std::size_t level, Index first) {
      aim(cursors.data(), level, 0, block);
      advance(cursors, 0, 1, left);
      advance(cursors, 1, depth_, first);
      cursors[0].streams = streams_;
    };
    while (row < last) {
      if (in_sheets && row % height == 0 && last - row >= height) {
        const Index extent = levels_[2].extent;
        const Index sheets = std::min((last - row) / height, extent - row / height % extent);
        aim_at(1, row);
        sheets_of(cursors, right - left, sheets).run(cursors);
        row += sheets * height;
        continue;
      }
      const Stretch stretch = stretch_at(1, row, last);
      for (Index inner = 0; inner < stretch.inside; ++inner) {
        aim_at(stretch.level, row + inner);
        run_block(body, cursors, sizes_, stretch.length, right - left);
      }
      row += stretch.length * stretch.inside;
    }
  }

  bool streams_ = false;
};

}  // namespace weft::detail::inline WEFT_ABI
