#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <span>

#include <weft/kernels/attention/panels.hpp>

// The gradients of attention. The weights are computed again for a block of queries, and kept for
// all keys, so nothing has to be saved from the forward pass.
namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET {

/// What flows back into attention.
struct Inflow {
  Stack gradient;               // Of the result.
  std::span<const Step> steps;  // From the gradient of the softmax's operand to the product's.
};

/// Row-major, with a matrix for each head.
template <class T>
struct HeadGradients {
  T* queries;
  T* keys;
  T* values;
};

/// The queries whose terms are added to the gradient of a key at once.
inline constexpr Index gradient_block_queries = 64;

/// One thread's part.
template <class T>
class BackwardTiles {
 public:
  BackwardTiles(const Problem& problem, const MaskSurveys<T>& surveys, const Inflow& inflow,
                const MaskSurveys<T>& inflow_surveys)
      : p_(problem),
        surveys_(surveys),
        inflow_(inflow),
        inflow_surveys_(inflow_surveys),
        tiles_(ceil_div(problem.key_count, tile_keys)),
        keys_(problem.keys, problem.key_count, problem.features),
        values_(problem.values, problem.key_count, problem.channels) {}

  /// Writes the gradients of some queries, and adds to those of the keys and values. `to` is the
  /// head's own.
  void run(Index head, IndexInterval block, const HeadGradients<T>& to) {
    keys_.select(head);
    values_.select(head);
    for (Index k = 0; k * panel_queries<T> < block.size(); ++k) {
      QueryPanel<T> panel;
      panel.start(p_, surveys_, head, block.first + k * panel_queries<T>, packed_.data());
      pull_back(panel, head, k, to.queries + panel.queries.first * p_.features);
    }
    add_over_queries(weights_.data(), rows_of(gradient_of(head), block), to.values);
    add_over_queries(slopes_.data(),
                     rows_of(p_.queries.matrix<T>(head, p_.query_count, p_.features), block),
                     to.keys);
  }

 private:
  using V = Batch<T>;
  using Lanes = std::array<T, panel_queries<T>>;
  static constexpr Index block_panels = gradient_block_queries / panel_queries<T>;

  GemmMatrix<const T> gradient_of(Index head) const {
    return inflow_.gradient.matrix<T>(head, p_.query_count, p_.channels);
  }
  Index strip_of(Index panel) const { return panel * panel_queries<T> * p_.key_count; }
  std::span<IndexInterval> seen_by(Index panel) const {
    return {&seen_[panel * tiles_], static_cast<std::size_t>(tiles_)};
  }

  /// Fills strip `k` with the weights and with the gradients of the products.
  [[gnu::noinline]] void pull_back(QueryPanel<T>& panel, Index head, Index k, T* query_gradients) {
    const Index width = panel.width;
    pack_panel(rows_of(gradient_of(head), panel.queries), packed_gradient_.data(), width);
    ScoreSteps<T> steps;
    steps.bind(inflow_.steps, &inflow_surveys_, head, panel.queries, width);
    // A weight of zero adds nothing only if all that it multiplies is finite.
    panel.allow_skipping(p_, keys_, values_);
    panel.may_skip = panel.may_skip && steps.keeps_zeros() && std::isfinite(panel.bound) &&
                     std::isfinite(largest_magnitude(packed_gradient_.data(), p_.channels * width) *
                                   values_.largest() * static_cast<T>(4 * p_.channels));
    T* const weights = &weights_[strip_of(k)];
    if (!panel.weigh(keys_, p_.key_count, seen_by(k), weights) && panel.may_skip) {
      panel.may_skip = false;
      panel.weigh(keys_, p_.key_count, seen_by(k), weights);
    }

    T* const slopes = &slopes_[strip_of(k)];
    Lanes means{};
    for (const IndexInterval seen : seen_by(k)) {
      if (seen.size() == 0) continue;
      values_.times(seen, packed_gradient_.data(), width, 1, slopes + seen.first * width);
      for (Index lane = 0; lane < width; lane += lanes<T>) {
        const V share = math::divide(V(1), load(panel.totals.data() + lane));
        V mean(0);
        for (Index at = seen.first * width + lane; at < seen.last * width; at += width) {
          const V weight = load(weights + at) * share;
          store(weights + at, weight);
          mean += weight * load(slopes + at);
        }
        store(means.data() + lane, load(means.data() + lane) + mean);
      }
    }
    T* const sums = sums_.data();
    std::fill_n(sums, p_.features * width, T{0});
    const V factor(steps.factor());
    for (const IndexInterval seen : seen_by(k)) {
      if (seen.size() == 0) continue;
      for (Index lane = 0; lane < width; lane += lanes<T>) {
        const V mean = load(means.data() + lane);
        for (Index at = seen.first * width + lane; at < seen.last * width; at += width)
          store(slopes + at, load(weights + at) * (load(slopes + at) - mean) * factor);
      }
      steps.apply(slopes + seen.first * width, seen);
      keys_.add_transposed_times(seen, slopes + seen.first * width, width, sums);
    }
    const Index rows = panel.queries.size();
    copy_matrix<T>({query_gradients, rows, p_.features, p_.features, 1},
                   GemmMatrix<T>{sums, rows, p_.features, 1, width});
  }

  /// to += strips @ m, where `m` has a row for each query of the block.
  [[gnu::noinline]] void add_over_queries(const T* strips, const GemmMatrix<const T>& m, T* to) {
    const Index stride = round_up(m.columns, lanes<T>);
    if (stride > m.columns) std::fill_n(right_.data(), m.rows * stride, T{0});
    copy_matrix<T>({right_.data(), m.rows, m.columns, stride, 1}, m);
    const Index panels = ceil_div(m.rows, panel_queries<T>);
    // Only the last panel can be narrower than the others.
    const Index last_width = round_up(m.rows - (panels - 1) * panel_queries<T>, lanes<T>);
    for (Index key = 0; key < p_.key_count; key += cell_keys) {
      const Index count = std::min(cell_keys, p_.key_count - key);
      const auto sees = [&](Index k) {
        const IndexInterval seen = seen_[k * tiles_ + key / tile_keys];
        return seen.first <= key && key < seen.last;
      };
      const T* const* const whole = whole_rows_.list(strips, count, panel_queries<T>);
      const T* const* const last =
          last_width == panel_queries<T> ? whole : last_rows_.list(strips, count, last_width);
      // Neighbouring panels that see the cell make one product.
      for (Index first = 0; first < panels; ++first) {
        std::array<products::RowSegment<T>, block_panels> segments;
        Index k = first;
        for (; k < panels && sees(k); ++k) {
          const bool is_last = k + 1 == panels;
          segments[k - first] = {is_last ? last : whole,
                                 strip_of(k) + key * (is_last ? last_width : panel_queries<T>),
                                 std::min(panel_queries<T>, m.rows - k * panel_queries<T>)};
        }
        for (Index column = 0; k > first && column < m.columns; column += panel_queries<T>) {
          const Index columns = std::min(panel_queries<T>, m.columns - column);
          multiply<T>({segments.data(), k - first, 1},
                      {&right_[first * panel_queries<T> * stride + column], stride},
                      {{to + key * m.columns + column, count, columns, m.columns, 1}, 1, 1});
        }
        first = k;
      }
    }
  }

  const Problem& p_;
  const MaskSurveys<T>& surveys_;
  const Inflow& inflow_;
  const MaskSurveys<T>& inflow_surveys_;
  Index tiles_;
  HeadMatrix<T> keys_;
  HeadMatrix<T> values_;
  Scratch<T> packed_{panel_queries<T> * p_.features};
  Scratch<T> packed_gradient_{panel_queries<T> * p_.channels};
  Scratch<T> sums_{panel_queries<T> * p_.features};
  Scratch<T> right_{gradient_block_queries *
                    round_up(std::max(p_.features, p_.channels), lanes<T>)};
  Scratch<IndexInterval> seen_{block_panels * tiles_};
  RowList<T> whole_rows_{cell_keys};
  RowList<T> last_rows_{cell_keys};
  // For each panel of the block, a strip with all keys. Only the parts that it sees are filled.
  Scratch<T> weights_{strip_of(std::min(block_panels, ceil_div(p_.query_count, panel_queries<T>)))};
  Scratch<T> slopes_{strip_of(std::min(block_panels, ceil_div(p_.query_count, panel_queries<T>)))};
};

/// The results overlap no operand.
template <std::floating_point T>
void differentiate(const Problem& p, const Inflow& inflow, const HeadGradients<T>& to) {
  const MaskSurveys<T> surveys(p, p.steps), inflow_surveys(p, inflow.steps);
  // To have work for threads, a few long heads are dealt out in parts, each with sums of its own.
  constexpr Index fewest_tasks = 8, fewest_blocks = 4;
  const Index blocks = ceil_div(p.query_count, gradient_block_queries);
  const Index parts = std::clamp<Index>(blocks / fewest_blocks, 1, ceil_div(fewest_tasks, p.heads));
  const Index key_size = p.key_count * p.features, value_size = p.key_count * p.channels;
  const Scratch<T> further(std::max<Index>(p.heads * (parts - 1) * (key_size + value_size), 1));
  const auto sums_of = [&](Index head, Index part) -> HeadGradients<T> {
    T* const queries = to.queries + head * p.query_count * p.features;
    if (part == 0) return {queries, to.keys + head * key_size, to.values + head * value_size};
    T* const own = &further[(head * (parts - 1) + part - 1) * (key_size + value_size)];
    return {queries, own, own + key_size};
  };
  parallel_for(p.heads * parts, 2 * p.cycles(lanes<T>), [&](Index first, Index last) {
    BackwardTiles<T> tiles(p, surveys, inflow, inflow_surveys);
    for (Index task = first; task < last; ++task) {
      const HeadGradients<T> sums = sums_of(task / parts, task % parts);
      std::fill_n(sums.keys, key_size, T{0});
      std::fill_n(sums.values, value_size, T{0});
      for (Index block = task % parts; block < blocks; block += parts) {
        tiles.run(task / parts,
                  IndexInterval{0, p.query_count}.piece(block * gradient_block_queries,
                                                        gradient_block_queries),
                  sums);
      }
    }
  });
  for (Index head = 0; head < p.heads; ++head) {
    for (Index part = 1; part < parts; ++part) {
      const HeadGradients<T> total = sums_of(head, 0), more = sums_of(head, part);
      for (Index i = 0; i < key_size; ++i) total.keys[i] += more.keys[i];
      for (Index i = 0; i < value_size; ++i) total.values[i] += more.values[i];
    }
  }
}

}  // namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET
