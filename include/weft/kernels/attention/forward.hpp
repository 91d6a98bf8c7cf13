#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <span>

#include <weft/core/linkage.hpp>
#include <weft/kernels/attention/by_rows.hpp>
#include <weft/kernels/attention/panels.hpp>

// Attention a tile of scores at a time. Each query keeps its highest score so far, and the sums of
// its weights and of its weighted values, which shrink whenever that peak rises.
namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET {

/// The queries that use a tile of keys and values while that is in cache.
inline constexpr Index block_queries = 128;

/// One thread's part.
template <class T>
class ForwardTiles {
 public:
  ForwardTiles(const Problem& problem, const MaskSurveys<T>& surveys, T* result)
      : p_(problem),
        surveys_(surveys),
        result_(result),
        keys_(problem.keys, problem.key_count, problem.features),
        values_(problem.values, problem.key_count, problem.channels),
        packed_(block_queries * problem.features),
        sums_(block_queries * problem.channels) {}

  void run(Index head, IndexInterval block) {
    keys_.select(head);
    values_.select(head);
    const Index count = ceil_div(block.size(), panel_queries<T>);
    std::fill_n(sums_.data(), count * panel_queries<T> * p_.channels, T{0});
    for (Index k = 0; k < count; ++k) {
      const Index first = k * panel_queries<T>;
      panels_[k].start(p_, surveys_, head, block.first + first, &packed_[first * p_.features]);
      panels_[k].allow_skipping(p_, keys_, values_);
    }
    if (p_.weight_rounding) {
      for (Index k = 0; k < count; ++k)
        attend_rounding(panels_[k], *p_.weight_rounding, sums_of(k));
    } else {
      attend_together(count);
    }
    for (Index k = 0; k < count; ++k) finish(panels_[k], sums_of(k), head);
  }

 private:
  using V = Batch<T>;

  T* sums_of(Index panel) const { return &sums_[panel * panel_queries<T> * p_.channels]; }

  /// The first `count` panels take turns on each tile.
  void attend_together(Index count) {
    const Index start = panels_[0].first_tile(p_.key_count);
    for (Index turn = 0; turn < tiles_; ++turn) {
      const IndexInterval tile =
          IndexInterval{0, p_.key_count}.piece((start + turn) % tiles_ * tile_keys, tile_keys);
      for (Index k = 0; k < count; ++k) {
        const IndexInterval seen = panels_[k].seen_part(tile);
        if (seen.size() > 0) attend(panels_[k], seen, sums_of(k));
      }
    }
  }

  void attend(QueryPanel<T>& panel, IndexInterval seen, T* sums) {
    const auto before = panel.peaks;
    panel.score(keys_, seen, scores_.data());
    const Index width = panel.width, count = p_.channels * width;
    for (Index lane = 0; lane < width; lane += lanes<T>) {
      const V fall = load(before.data() + lane) - load(panel.peaks.data() + lane);
      if (xsimd::all(fall == V(0))) continue;
      const V factor = math::exp_of_bounded(fall);
      store(panel.totals.data() + lane, load(panel.totals.data() + lane) * factor);
      for (Index at = lane; at < count; at += width) store(sums + at, load(sums + at) * factor);
    }
    panel.exponentiate(scores_.data(), seen.size());
    values_.add_transposed_times(seen, scores_.data(), width, sums);
  }

  /// A weight can be rounded only once its total is known, so the panel holds all of its scores.
  [[gnu::noinline]] void attend_rounding(QueryPanel<T>& panel, StepKind rounding, T* sums) {
    const std::span<IndexInterval> parts(seen_.data(), static_cast<std::size_t>(tiles_));
    panel.weigh(keys_, p_.key_count, parts, scores_.data());
    const Index width = panel.width;
    for (const IndexInterval seen : parts) {
      if (seen.size() == 0) continue;
      T* const weights = &scores_[seen.first * width];
      const Index count = seen.size() * width;
      for (Index lane = 0; lane < width; lane += lanes<T>) {
        const V share = math::divide(V(1), load(panel.totals.data() + lane));
        for (Index at = lane; at < count; at += width)
          store(weights + at, load(weights + at) * share);
      }
      take_step(rounding, T{0}, nullptr, weights, count);
      values_.add_transposed_times(seen, weights, width, sums);
    }
    std::ranges::replace_if(panel.totals, [](T total) { return total > 0; }, T{1});
  }

  void finish(const QueryPanel<T>& panel, T* sums, Index head) const {
    const Index width = panel.width, count = p_.channels * width;
    std::array<T, panel_queries<T>> doubts;  // NaN for a query whose results are not all finite.
    for (Index lane = 0; lane < width; lane += lanes<T>) {
      const V factor = math::divide(V(1), load(panel.totals.data() + lane));
      V doubt(0);
      for (Index at = lane; at < count; at += width) {
        const V mean = load(sums + at) * factor;
        store(sums + at, mean);
        doubt += mean * V(0);
      }
      store(doubts.data() + lane, doubt);
    }
    const Index first = head * p_.query_count + panel.queries.first, rows = panel.queries.size();
    copy_matrix<T>({result_ + first * p_.channels, rows, p_.channels, p_.channels, 1},
                   GemmMatrix<T>{sums, rows, p_.channels, 1, width});
    // Sums may overflow before they are divided, and whether an infinite value gives NaN depends on
    // its final weight. Without a total, though, the weights are NaN by the formula too.
    for (Index row = 0; row < rows; ++row) {
      if (std::isnan(doubts[row]) && (panel.totals[row] > 0 || p_.zeroes_nan_weights))
        attend_by_rows(p_, {first + row, first + row + 1}, result_);
    }
  }

  const Problem& p_;
  const MaskSurveys<T>& surveys_;
  T* result_;
  HeadMatrix<T> keys_;
  HeadMatrix<T> values_;
  Scratch<T> packed_;
  Scratch<T> sums_;
  Index tiles_ = ceil_div(p_.key_count, tile_keys);
  Scratch<IndexInterval> seen_{tiles_};
  Scratch<T> scores_{(p_.weight_rounding ? p_.key_count : tile_keys) * panel_queries<T>};
  Scratch<QueryPanel<T>> panels_{block_queries / panel_queries<T>};
};

}  // namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET

namespace weft::detail::inline WEFT_ABI::attention {

/// Whether so few queries would leave most lanes of a panel empty.
constexpr bool goes_by_rows(Index query_count) { return query_count < 6; }

/// `result` is row-major, and overlaps no operand.
template <std::floating_point T>
WEFT_INSTANTIATED void attend(const Problem& p, T* result) {
  if (goes_by_rows(p.query_count)) return attend_by_rows(p, result);
  const MaskSurveys<T> surveys(p, p.steps);
  const Index blocks = ceil_div(p.query_count, block_queries);
  parallel_for(p.heads * blocks, p.cycles(lanes<T>), [&](Index first, Index last) {
    ForwardTiles<T> tiles(p, surveys, result);
    for (Index task = first; task < last; ++task) {
      // Early and late blocks alternate, which evens out what a causal mask leaves each thread.
      const Index turn = task % blocks;
      const Index block = turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2;
      tiles.run(task / blocks,
                IndexInterval{0, p.query_count}.piece(block * block_queries, block_queries));
    }
  });
}

#ifdef WEFT_PRECOMPILED
extern template void attend(const Problem&, float*);
extern template void attend(const Problem&, double*);
#endif

}  // namespace weft::detail::inline WEFT_ABI::attention
