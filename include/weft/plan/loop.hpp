#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include <weft/kernels/threads.hpp>
#include <weft/plan/axes.hpp>
#include <weft/plan/block_runner.hpp>
#include <weft/plan/stage.hpp>

namespace weft::detail::inline WEFT_ISA {

inline double cycles_per_element(const MapKernel& kernel, const ElementInfo& dtype) {
  constexpr double batch_bytes = sizeof(Batch<float>);
  return kernel.cycles * static_cast<double>(std::max<Index>(dtype.size, 4)) / batch_bytes;
}

/// A result this large would not be found in cache by whatever reads it next.
inline constexpr Index streaming_bytes = Index{16} << 20;

/// An elementwise loop. Its inputs have the output's shape, and each either coincides with the
/// output or does not overlap it.
class Loop final : public PiecewiseStage {
 public:
  Loop(const MapKernel& kernel, std::span<Value> operands)
      : PiecewiseStage(kernel.run != nullptr ? Kind::map : Kind::copy,
                       kernel.run != nullptr ? "map" : "copy", operands),
        kernel_(kernel) {
    fused = kernel.operations;
  }

  /// Set when the loop is `input 0 + *beta * input 1`, which a gemm can take over.
  const void* beta = nullptr;

  /// Set when the loop is a weighted sum of its inputs. If products make them all, `into` hands
  /// the weights to those stages and tells all but the first to accumulate, or returns false.
  struct {
    const void* weights = nullptr;
    bool (*into)(const void* weights, std::span<Stage* const> products) = nullptr;
  } fold;

  /// Set when the loop is `input 0 + input 1` on floats, or the relu of that.
  bool adds = false;
  bool rectifies = false;

  /// The row that the loop adds in place to `result`, if that is all it does. Call after
  /// prepare_ranges.
  RowBias as_bias_of(const Value& result) const {
    if (!adds || !coincide_flat(result, output())) return {};
    for (std::size_t k = 0; k < 2; ++k) {
      const Value& row = inputs()[k];
      if (row.layout.rank() == 2 && row.layout.strides[0] == 0 && row.layout.strides[1] == 1 &&
          !may_overlap(row, result) && coincide(inputs()[1 - k], output())) {
        return {row.address(), row.shape()[1], rectifies};
      }
    }
    return {};
  }

  double cycles() const override {
    return static_cast<double>(output().layout.size()) *
           cycles_per_element(kernel_, *output().dtype);
  }

  void prepare_ranges() override {
    if (std::exchange(prepared_, true)) return;
    merge_axes(values);
    while (output().layout.rank() < 2) insert_unit_axis(values, 0);
  }

  void run(Epilogue /*epilogue*/) override {
    const Index size = output().layout.size();
    if (size == 0) return;
    if (!prepared_) {
      if (!is_row_major(output().layout))
        permute_axes(values, memory_order(output().layout.strides));
      prepare_ranges();
      transposes_ = choose_row_axis();
    }
    streams_ = size * output().dtype->size >= streaming_bytes && !may_overlap(output(), inputs());
    if (cycles() < task_cycles) return run_range(0, size);
    const Index grain =
        round_up(static_cast<Index>(task_cycles / cycles_per_element(kernel_, *output().dtype)) + 1,
                 transposes_ ? BlockRunner::band * domain().back() : 64);
    parallel_for(ceil_div(size, grain), cycles(), [&](Index first, Index last) {
      run_range(first * grain, std::min(size, last * grain));
    });
  }

  /// Cuts the range into blocks over the last two axes.
  void run_range(Index begin, Index end) const override {
    const std::size_t rank = domain().size();
    const Index height = domain()[rank - 2];
    const Index width = domain()[rank - 1];
    BlockRunner runner(kernel_, inputs(), output().dtype->size);

    while (begin < end) {
      const Index row = begin / width;
      const Index column = begin % width;
      const Index columns = std::min(width - column, end - begin);
      const Index rows =
          columns < width ? 1 : std::min((end - begin) / width, height - row % height);
      for (std::size_t k = 0; k < values.size(); ++k) {
        const Value& value = values[k];
        runner.cursors[k] = {
            value.address() + byte_offset(value, 0, rank - 1, row) + column * value.step(rank - 1),
            value.step(rank - 2), value.step(rank - 1)};
      }
      runner.cursors[0].streams = streams_;
      runner.run(rows, columns);
      begin += rows * columns;
    }
    if (streams_) finish_streaming();
  }

 private:
  /// If an input is transposed against the output, moves the axis along which it is contiguous
  /// next to the last, so that blocks cover both, and returns true.
  bool choose_row_axis() {
    const std::size_t last = domain().size() - 1;
    for (const Value& input : inputs()) {
      for (std::size_t axis = 0; axis < last; ++axis) {
        if (magnitude(input.layout.strides[axis]) != 1) continue;
        if (magnitude(input.layout.strides[last]) <= 1) continue;
        for (Value& value : values) {
          std::swap(value.layout.shape[axis], value.layout.shape[last - 1]);
          std::swap(value.layout.strides[axis], value.layout.strides[last - 1]);
        }
        return true;
      }
    }
    return false;
  }

  MapKernel kernel_;
  bool prepared_ = false;
  bool transposes_ = false;
  bool streams_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA
