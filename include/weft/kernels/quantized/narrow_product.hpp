#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <weft/core/linkage.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/gemm.hpp>
#include <weft/kernels/quantized/narrow_weights.hpp>

// Floats times narrow weights. A few rows meet the weights in registers. More rows repay widening a
// strip of columns once, for gemm.
namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

template <class Weights>
class NarrowKernel {
 public:
  NarrowKernel(const NarrowProduct& problem, const Weights& weights)
      : problem_(problem),
        weights_(weights),
        depth_(weights.blocks * round_up(weights.units, word_lanes) * fields) {}

  void run(const RangeDone& done) const {
    const Index rows = problem_.a.rows;
    const OffStackArray<float> terms(std::min(rows, most_rows) * depth_ + 1);
    for (Index first = 0; first < rows; first += most_rows) {
      const Index count = std::min(most_rows, rows - first);
      for (Index row = 0; row < count; ++row) arrange(first + row, terms.data() + row * depth_);
      float* const to = problem_.c + first * problem_.columns;
      count <= few_rows ? in_registers(terms.data(), count, to) : by_gemm(terms.data(), count, to);
    }
    products::report_all(rows * problem_.columns, done);
  }

 private:
  static constexpr Index fields = Weights::fields;
  static constexpr Index few_rows = 4;
  static constexpr Index most_rows = 512;
  /// Columns that share each load of a row's terms.
  static constexpr Index together = 4;
  static constexpr Index strip_floats = Index{1} << 18;

  /// Puts a row in the order in which weights are widened, with zeros where those are padding.
  void arrange(Index row, float* to) const {
    const GemmMatrix<const float>& a = problem_.a;
    for (Index block = 0; block < weights_.blocks; ++block) {
      const Index start = block * weights_.units * fields;
      const Index end = std::min(a.columns, start + weights_.units * fields);
      for (Index unit = 0; unit < weights_.units; unit += word_lanes) {
        for (Index field = 0; field < fields; ++field) {
          Index k = start + unit * fields + field;
          for (Index lane = 0; lane < word_lanes; ++lane, k += fields)
            *to++ = k < end ? a(row, k) : 0;
        }
      }
    }
  }

  void in_registers(const float* terms, Index rows, float* to) const {
    const Index columns = problem_.columns;
    const double cycles = static_cast<double>(rows * columns * depth_) / word_lanes;
    parallel_for(ceil_div(columns, together), cycles, [&](Index first, Index last) {
      for (Index column = first * together; column < last * together; column += together) {
        for (Index row = 0; row < rows; ++row) {
          const float* const own = terms + row * depth_;
          if (column + together <= columns) {
            multiply<together>(own, column, to + row * columns);
          } else {
            for (Index n = column; n < columns; ++n) multiply<1>(own, n, to + row * columns);
          }
        }
      }
    });
  }

  template <Index Columns>
  [[gnu::noinline]] void multiply(const float* row, Index column, float* to) const {
    const float* terms = row;
    const Weights weights = weights_;
    std::array<Floats, Columns> totals{};
    for (Index number = 0; number < weights.blocks; ++number) {
      std::array<typename Weights::Block, Columns> blocks;
#pragma GCC unroll 4
      for (Index n = 0; n < Columns; ++n) blocks[n] = weights.block(column + n, number);
      std::array<Floats, Columns> sums{};
      const auto add = [&](Index unit, Index count) __attribute__((always_inline)) {
#pragma GCC unroll 4
        for (Index n = 0; n < Columns; ++n) {
          const std::array<Floats, fields> wide = blocks[n].widen(unit, count);
#pragma GCC unroll 4
          for (Index field = 0; field < fields; ++field)
            sums[n] += wide[field] * read<Floats>(terms + field * word_lanes);
        }
        terms += fields * word_lanes;
      };
      Index unit = 0;
      for (; unit + word_lanes <= weights.units; unit += word_lanes) add(unit, word_lanes);
      if (unit < weights.units) [[unlikely]]
        add(unit, weights.units - unit);
#pragma GCC unroll 4
      for (Index n = 0; n < Columns; ++n) totals[n] += sums[n] * blocks[n].scale;
    }
#pragma GCC unroll 4
    for (Index n = 0; n < Columns; ++n) {
      float sum = add_lanes(as<Batch<float>>(totals[n]));
      if (!std::isfinite(sum)) [[unlikely]]
        sum = scaled_first(row, column + n);
      const float product = problem_.alpha * sum;
      to[column + n] = problem_.beta == 0 ? product : product + problem_.beta * to[column + n];
    }
  }

  /// A block's sum may overflow before its scale has made it small.
  [[gnu::cold]] float scaled_first(const float* terms, Index column) const {
    const OffStackArray<float> wide(depth_);
    widen(column, wide.data());
    return std::inner_product(terms, terms + depth_, wide.data(), 0.0F);
  }

  void by_gemm(const float* terms, Index rows, float* to) const {
    const Index columns = problem_.columns;
    const Index fitting = round_up(strip_floats / (depth_ + 1) + 1, Index{192});
    const Index width = std::min(columns, fitting);
    const OffStackArray<float> strip(width * depth_ + 1);
    for (Index first = 0; first < columns; first += width) {
      const Index count = std::min(width, columns - first);
      parallel_for(count, static_cast<double>(count * depth_) / 4, [&](Index from, Index until) {
        for (Index n = from; n < until; ++n) widen(first + n, strip.data() + n * depth_);
      });
      gemm<float>({{terms, rows, depth_, depth_, 1},
                   {strip.data(), depth_, count, 1, depth_},
                   {to + first, rows, count, columns, 1},
                   problem_.alpha,
                   problem_.beta});
    }
  }

  void widen(Index column, float* to) const {
    const Weights weights = weights_;
    for (Index number = 0; number < weights.blocks; ++number) {
      const typename Weights::Block block = weights.block(column, number);
      for (Index unit = 0; unit < weights.units; unit += word_lanes) {
        for (const Floats field : block.widen(unit, weights.units - unit)) {
          store(to, as<Batch<float>>(field * block.scale));
          to += word_lanes;
        }
      }
    }
  }

  const NarrowProduct& problem_;
  const Weights& weights_;
  Index depth_;  // With the padding of each block to whole vectors.
};

}  // namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET

namespace weft::detail::inline WEFT_ABI::quantized {

template <class Weights>
WEFT_INSTANTIATED void narrow_product(const NarrowProduct& problem, const Weights& weights,
                                      const RangeDone& done = {}) {
  if (problem.columns > 0) NarrowKernel<Weights>(problem, weights).run(done);
}

#ifdef WEFT_PRECOMPILED
extern template void narrow_product(const NarrowProduct&, const HalfWeights<float16>&,
                                    const RangeDone&);
extern template void narrow_product(const NarrowProduct&, const HalfWeights<bfloat16>&,
                                    const RangeDone&);
extern template void narrow_product(const NarrowProduct&, const BlockWeights<2>&, const RangeDone&);
extern template void narrow_product(const NarrowProduct&, const BlockWeights<4>&, const RangeDone&);
extern template void narrow_product(const NarrowProduct&, const BlockWeights<8>&, const RangeDone&);
#endif

}  // namespace weft::detail::inline WEFT_ABI::quantized
