#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include <weft/kernels/attention/problem.hpp>
#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/product/register_tile.hpp>
#include <weft/kernels/threads.hpp>

// A mask is judged by its values, a cell at a time, so that any pattern gains from what it hides.
namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET {

/// A cell is a panel of queries by so many keys.
inline constexpr Index cell_keys = 32;
template <class T>
inline constexpr Index panel_queries = products::panel_width<T>;

/// Bounds on some values, with bools as 0 and 1. They are NaN where nothing is known.
template <class T>
struct Bounds {
  T low = std::numeric_limits<T>::quiet_NaN();
  T high = std::numeric_limits<T>::quiet_NaN();
};

template <class T>
[[gnu::noinline]] Bounds<T> bounds_of(const T* values, Index count) {
  using V = Batch<T>;
  V low(values[0]);
  V high = low;
  auto is_nan = low != high;
  const auto include = [&](V x) __attribute__((always_inline)) {
    low = math::at_most(low, x);
    high = math::at_least(high, x);
    is_nan = is_nan | xsimd::isnan(x);
  };
  Index i = 0;
  for (; i + lanes<T> <= count; i += lanes<T>) include(load(values + i));
  for (; i < count; ++i) include(V(values[i]));
  if (xsimd::any(is_nan)) return {};
  return {fold_lanes(low, [](auto a, auto b) { return a < b ? a : b; }),
          fold_lanes(high, [](auto a, auto b) { return a > b ? a : b; })};
}

/// The bounds of each cell of a step's mask. What heads or queries share is looked at once.
template <class T>
class MaskSurvey {
 public:
  void take(const Problem& problem, const Step& step) {
    const Stack& mask = step.mask;
    const std::size_t axes = mask.heads.size();
    const Index panels =
        mask.steps[axes] == 0 ? 1 : ceil_div(problem.query_count, panel_queries<T>);
    const Index cells = ceil_div(problem.key_count, cell_keys);
    heads_ = Dims(mask.heads);
    Dims distinct = heads_;
    strides_ = heads_;
    Index count = panels * cells;
    for (std::size_t axis = axes; axis-- > 0;) {
      if (mask.steps[axis] == 0) distinct[axis] = 1;
      strides_[axis] = distinct[axis] == 1 ? 0 : count;
      count *= distinct[axis];
    }
    panel_stride_ = panels == 1 ? 0 : cells;
    cells_.resize(static_cast<std::size_t>(count));

    const Stack slices{mask.data, distinct, mask.steps};
    const IndexInterval queries{0, mask.steps[axes] == 0 ? 1 : problem.query_count};
    const IndexInterval keys{0, problem.key_count};
    constexpr double cell_cycles = 200;
    parallel_for(
        count / cells, static_cast<double>(count) * cell_cycles, [&](Index first, Index last) {
          for (Index row = first; row < last; ++row) {
            const TileCursor slice = slices.cursor(row / panels);
            const IndexInterval panel =
                queries.piece(row % panels * panel_queries<T>, panel_queries<T>);
            for (Index cell = 0; cell < cells; ++cell) {
              cells_[static_cast<std::size_t>(row * cells + cell)] =
                  survey(slice, selects(step.kind), panel, keys.piece(cell * cell_keys, cell_keys));
            }
          }
        });
  }

  /// The cells of the panel that starts at `query`.
  const Bounds<T>* cells(Index head, Index query) const {
    return cells_.data() + offset_at(heads_, strides_, head) +
           query / panel_queries<T> * panel_stride_;
  }

 private:
  static Bounds<T> survey(TileCursor mask, bool holds_bools, IndexInterval queries,
                          IndexInterval keys) {
    mask.data += queries.first * mask.row_step + keys.first * mask.column_step;
    if (!holds_bools) {
      // Such a bias is neither zero nor enough to hide anything, so reading on would tell nothing.
      const T corner = *reinterpret_cast<const T*>(mask.data);
      if (corner != 0 && std::abs(corner) < -math::exp_floor<Batch<T>>) return {};
    }
    alignas(64) std::array<T, panel_queries<T> * cell_keys> values;
    auto* const bytes = reinterpret_cast<std::byte*>(values.data());
    const Index size = holds_bools ? 1 : size_of<T>;
    const Index count = queries.size() * keys.size();
    copy_tile({bytes, keys.size() * size, size}, mask, queries.size(), keys.size(), size);
    if (!holds_bools) return bounds_of(values.data(), count);
    const auto holds = [&](int truth) {
      return std::memchr(bytes, truth, static_cast<std::size_t>(count)) != nullptr;
    };
    return {holds(0) ? T{0} : T{1}, holds(1) ? T{1} : T{0}};
  }

  std::vector<Bounds<T>> cells_;
  Dims heads_;
  Dims strides_;
  Index panel_stride_ = 0;
};

template <class T>
class MaskSurveys {
 public:
  [[gnu::noinline]] MaskSurveys(const Problem& problem, std::span<const Step> steps) {
    for (std::size_t k = 0; k < steps.size(); ++k) {
      if (has_mask(steps[k].kind)) each_[k].take(problem, steps[k]);
    }
  }
  const MaskSurvey<T>& operator[](std::size_t step) const { return each_[step]; }

 private:
  std::array<MaskSurvey<T>, most_steps> each_;
};

}  // namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET
