#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <weft/core/linkage.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/quantized/terms.hpp>

// Exact products of eight-bit numbers. The loop multiplies them as they are stored, and the zero
// points come in afterwards: the sum of (a - y)(b - z) is that of ab, less y times the sum of b - z
// and z times the sum of a.
namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET {

#ifdef __AVX512F__
inline constexpr Index tile_rows = 8;
#else
inline constexpr Index tile_rows = 6;
#endif

/// The sums of `Rows` rows of terms with a panel's weights.
template <Index Rows>
[[gnu::noinline]] void multiply_tile(const Term* terms, Index steps, const std::int8_t* weights,
                                     Words* to) {
  constexpr Index vector_bytes = word_lanes * step_depth;
  const Index row_length = steps * step_depth;
  std::array<Words, Rows * panel_vectors> sums{};
  for (; steps > 0; --steps, terms += step_depth, weights += panel_vectors * vector_bytes) {
    fetch_ahead(weights);
    std::array<Words, panel_vectors> column;
#pragma GCC unroll 4
    for (Index v = 0; v < panel_vectors; ++v) column[v] = step_weights(weights + v * vector_bytes);
#pragma GCC unroll 8
    for (Index row = 0; row < Rows; ++row) {
      const auto word = as<Words>(repeated(terms + row * row_length));
#pragma GCC unroll 4
      for (Index v = 0; v < panel_vectors; ++v) {
        Words& sum = sums[row * panel_vectors + v];
        sum = plus_step(sum, word, column[v]);
      }
    }
  }
#pragma GCC unroll 32
  for (Index i = 0; i < Rows * panel_vectors; ++i) to[i] = sums[i];
}

class IntegerKernel {
 public:
  explicit IntegerKernel(const IntegerProduct& problem)
      : problem_(problem),
        reader_(problem),
        panels_(panels_of(problem.depth(), problem.columns / problem.groups)),
        // Taller blocks read the weights less often, and lower ones are shared more evenly.
        height_(problem.rows() >= 4 * most_rows ? most_rows : most_rows / 2),
        blocks_(ceil_div(problem.rows(), height_)),
        strip_(blocks_ * problem.sets * problem.groups > 1 ? panels_.count()
                                                           : strip_columns / panel_width) {
    const PerColumn<std::int32_t>& zeros = problem.weight_zeros;
    for (Index n = 0; n < (zeros.step == 0 ? 1 : problem.columns); ++n)
      needs_row_sums_ |= zeros.values[n * zeros.step] != 0;
  }

  void run(const RangeDone& done) const {
    const Index strips = ceil_div(panels_.count(), strip_);
    const Index rows = problem_.rows(), groups = problem_.groups;
    const double cycles = static_cast<double>(problem_.sets * std::max(rows, tile_rows)) *
                          static_cast<double>(problem_.columns * panels_.depth) / (4 * word_lanes);
    parallel_for(problem_.sets * blocks_ * groups * strips, cycles, [&](Index first, Index last) {
      const OffStackArray<Term> terms(std::min(height_, rows) * reader_.row_length() + 1);
      std::array<std::uint32_t, most_rows> row_sums{};
      for (Index task = first; task < last; ++task) {
        const Index strip = task % strips, group = task / strips % groups;
        const Index set = task / strips / groups / blocks_;
        const Index top = task / strips / groups % blocks_ * height_;
        const Block block{
            set * rows + top,
            std::min(height_, rows - top),
            group,
            problem_.packed + (set * groups + group) * panels_.count() * panels_.bytes_each(),
            terms.data(),
            row_sums.data()};
        if (task == first || strip == 0) load(block);
        const Index end = std::min(panels_.count(), (strip + 1) * strip_);
        for (Index panel = strip * strip_; panel < end; ++panel) multiply(block, panel);
        if (done) report(block, strip * strip_ * panel_width, end * panel_width, done);
      }
    });
  }

 private:
  static constexpr Index most_rows = 48;
  /// A single block of rows is shared among threads in strips of this width.
  static constexpr Index strip_columns = 384;

  struct Block {
    Index first_row;
    Index rows;
    Index group;
    const std::int8_t* packed;
    Term* terms;
    std::uint32_t* row_sums;
  };

  void load(const Block& block) const {
    reader_.read_rows(block.first_row, block.rows, block.group, block.terms);
    if (!needs_row_sums_) return;
    const Index length = reader_.row_length();
    std::array<std::int8_t, word_lanes * step_depth> ones;
    ones.fill(1);
    for (Index row = 0; row < block.rows; ++row) {
      const Term* const terms = block.terms + row * length;
      Words sums{};
      Index k = 0;
      for (; k + std::ssize(ones) <= length; k += std::ssize(ones))
        sums = plus_step(sums, read<Words>(terms + k), step_weights(ones.data()));
      std::uint32_t sum = 0;
      for (Index lane = 0; lane < word_lanes; ++lane) sum += sums[lane];
      for (; k < length; ++k) sum += static_cast<std::uint32_t>(+terms[k]);
      block.row_sums[row] = sum;
    }
  }

  void multiply(const Block& block, Index panel) const {
    const std::int8_t* const column_sums = block.packed + panel * panels_.bytes_each();
    const OffStack<std::array<Words, most_rows * panel_vectors>> sums;
    Index row = 0;
    const auto in_tiles = [&]<Index Rows>() {
      for (; row + Rows <= block.rows; row += Rows) {
        multiply_tile<Rows>(block.terms + row * reader_.row_length(), panels_.steps(),
                            column_sums + panels_.sums_bytes(), sums->data() + row * panel_vectors);
      }
    };
    in_tiles.template operator()<tile_rows>();
    in_tiles.template operator()<2>();
    in_tiles.template operator()<1>();

    const Index row_step = problem_.columns, rows = block.rows;
    const bool needs_row_sums = needs_row_sums_;
    const std::uint32_t* const row_sums = block.row_sums;
    for (Index v = 0; v < panel_vectors; ++v) {
      const Index own = panel * panel_width + v * word_lanes, count = panels_.columns - own;
      if (count <= 0) break;
      const Index first = block.group * panels_.columns + own;
      const auto zeros = problem_.weight_zeros.at<Words>(first, count);
      const Words shift = (read<Words>(column_sums + v * size_of<Words>) -
                           zeros * static_cast<std::uint32_t>(panels_.depth)) *
                          static_cast<std::uint32_t>(reader_.zero());
      const ResultColumns results(problem_.results, first, count);
      const Words* const column = sums->data() + v;
      const Index corner = block.first_row * row_step + first;
      for (Index i = 0; i < rows; ++i) {
        Words sum = column[i * panel_vectors] - shift;
        if (needs_row_sums) sum -= zeros * row_sums[i];
        results.store(corner + i * row_step, sum);
      }
    }
  }

  void report(const Block& block, Index first, Index last, const RangeDone& done) const {
    const Index row_step = problem_.columns, width = std::min(last, panels_.columns) - first;
    const Index corner = block.first_row * row_step + block.group * panels_.columns + first;
    if (width == row_step) return done(corner, corner + block.rows * row_step);
    for (Index row = 0; row < block.rows; ++row)
      done(corner + row * row_step, corner + row * row_step + width);
  }

  const IntegerProduct& problem_;
  TermReader reader_;
  Panels panels_;
  Index height_;
  Index blocks_;
  Index strip_;  // In panels.
  bool needs_row_sums_ = false;
};

}  // namespace weft::detail::inline WEFT_ABI::quantized::inline WEFT_TARGET

namespace weft::detail::inline WEFT_ABI::quantized {

WEFT_COMPILED void integer_product(const IntegerProduct& problem, const RangeDone& done = {});

#ifdef WEFT_DEFINE_QUANTIZED

WEFT_COMPILED void integer_product(const IntegerProduct& problem, const RangeDone& done) {
  if (problem.rows() > 0 && problem.columns > 0) IntegerKernel(problem).run(done);
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::quantized
