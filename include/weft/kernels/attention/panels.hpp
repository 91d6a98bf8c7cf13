#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>

#include <weft/kernels/attention/score_steps.hpp>
#include <weft/kernels/product/micro_kernel.hpp>

// What attention in tiles shares with its gradient. Scores are held transposed, with a lane for
// each query. So only queries are packed, and a softmax never has to combine lanes.
namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET {

/// The keys whose scores a panel holds at once.
inline constexpr Index tile_keys = 3 * cell_keys;

/// Pointers to rows that are evenly spaced, as the micro-kernel wants them.
template <class T>
class RowList {
 public:
  explicit RowList(Index capacity)
      : rows_(round_up(capacity, products::narrow_tile_rows) + products::narrow_tile_rows) {}

  /// The micro-kernel may read a few rows too many, and is given the last one for those.
  [[gnu::noinline]] const T* const* list(const T* first, Index count, Index stride) const {
    for (Index row = 0; row < count + products::narrow_tile_rows; ++row)
      rows_[row] = first + std::min(row, count - 1) * stride;
    return rows_.data();
  }

 private:
  Scratch<const T*> rows_;
};

/// output.c = alpha * a @ b + beta * output.c, for an output no wider than a panel.
template <class T>
[[gnu::noinline]] void multiply(const products::RowGroup<T>& a, products::Panel<T> b,
                                const products::Output<T>& output) {
  products::Lookahead nothing;
  products::multiply_panel(a, b, output, nothing);
}

/// NaN if a value is.
template <class T>
T largest_magnitude(const T* values, Index count) {
  const Bounds<T> bounds = bounds_of(values, count);
  return std::max(-bounds.low, bounds.high);
}

/// The keys or the values of one head after another, row-major.
template <class T>
class HeadMatrix {
 public:
  [[gnu::noinline]] HeadMatrix(const Stack& stack, Index rows, Index columns)
      : stack_(stack),
        rows_(rows),
        columns_(columns),
        is_in_place_(stack.stored == Stored::as_result &&
                     is_row_major(stack.matrix<T>(0, rows, columns))),
        copy_(is_in_place_ ? 1 : rows * columns),
        by_row_(tile_keys),
        by_column_(columns) {}

  /// Heads that share their matrix share this work.
  [[gnu::noinline]] void select(Index head) {
    const TileCursor from = stack_.cursor(head);
    if (from.data == source_) return;
    source_ = from.data;
    data_ = is_in_place_ ? reinterpret_cast<const T*>(from.data) : copy_.data();
    const GemmMatrix<T> to{copy_.data(), rows_, columns_, columns_, 1};
    if (stack_.stored != Stored::as_result) {
      widen(to, from, stack_.stored);
    } else if (!is_in_place_) {
      copy_matrix(to, matrix_at<T>(from, rows_, columns_));
    }
    column_list_ = by_column_.list(data_, columns_, 1);
    listed_rows_ = 0;
    is_measured_ = false;
  }

  T largest() {
    if (!is_measured_) largest_ = largest_magnitude(data_, rows_ * columns_);
    is_measured_ = true;
    return largest_;
  }

  /// to = factor * (the rows of up to a tile of keys) @ panel.
  [[gnu::noinline]] void times(IndexInterval keys, const T* panel, Index width, T factor, T* to) {
    // A list serves wherever the rows that it names exist.
    if (const Index left = std::min(rows_ - keys.first, tile_keys); left != listed_rows_) {
      listed_rows_ = left;
      row_list_ = by_row_.list(data_, left, columns_);
    }
    const products::RowSegment<T> rows{row_list_, keys.first * columns_, columns_};
    multiply<T>({&rows, 1, 1}, {panel, width}, {{to, keys.size(), width, width, 1}, factor, 0});
  }

  /// to += (the rows of some keys)' @ panel.
  void add_transposed_times(IndexInterval keys, const T* panel, Index width, T* to) const {
    const products::RowSegment<T> columns{column_list_, keys.first * columns_, keys.size()};
    multiply<T>({&columns, 1, columns_}, {panel, width}, {{to, columns_, width, width, 1}, 1, 1});
  }

 private:
  static bool is_row_major(const GemmMatrix<const T>& m) {
    return m.column_stride == 1 && m.row_stride == m.columns;
  }

  const Stack& stack_;
  Index rows_;
  Index columns_;
  bool is_in_place_;
  Scratch<T> copy_;
  RowList<T> by_row_;
  RowList<T> by_column_;
  const std::byte* source_ = nullptr;
  const T* data_ = nullptr;
  const T* const* row_list_ = nullptr;
  const T* const* column_list_ = nullptr;
  Index listed_rows_ = 0;
  bool is_measured_ = false;
  T largest_ = 0;
};

/// Transposes some rows into a panel, and fills its other lanes with zeros.
template <class T>
[[gnu::noinline]] void pack_panel(const GemmMatrix<const T>& rows, T* panel, Index width) {
  if (rows.rows < width) std::fill_n(panel, rows.columns * width, T{0});
  copy_matrix<T>({panel, rows.rows, rows.columns, 1, width}, rows);
}

/// Up to a panel of queries on their way through the keys.
template <class T>
struct QueryPanel {
  using V = Batch<T>;

  /// `room` holds a panel of features.
  [[gnu::noinline]] void start(const Problem& p, const MaskSurveys<T>& surveys, Index head,
                               Index first, T* room) {
    queries = IndexInterval{0, p.query_count}.piece(first, panel_queries<T>);
    width = round_up(queries.size(), lanes<T>);
    packed = room;
    pack_panel(rows_of(p.queries.matrix<T>(head, p.query_count, p.features), queries), room, width);
    steps.bind(p.steps, &surveys, head, queries, width);
    // Finite, so that a score of minus infinity has no weight even before any other is seen.
    peaks.fill(std::numeric_limits<T>::lowest());
    totals.fill(0);
    may_skip = false;
  }

  /// A weight of zero still spreads NaN and infinity, so `values` must hold neither.
  [[gnu::noinline]] void allow_skipping(const Problem& p, HeadMatrix<T>& keys,
                                        HeadMatrix<T>& values) {
    Index cell = ceil_div(p.key_count, cell_keys) - 1;
    while (cell >= 0 && !(steps.ceiling(cell, 0) < math::exp_floor<V>)) --cell;
    if (cell < 0) return;
    may_skip = std::isfinite(values.largest());
    // Twice the exact bound leaves room for rounding.
    bound = largest_magnitude(packed, p.features * width) * keys.largest() *
            static_cast<T>(2 * p.features);
  }

  /// The tile to begin with. Peaks that are found early show that a large negative hides a cell.
  [[gnu::noinline]] Index first_tile(Index key_count) const {
    Index best = 0;
    T highest = -std::numeric_limits<T>::infinity();
    for (Index cell = 0; may_skip && cell * cell_keys < key_count; ++cell) {
      const T top = steps.ceiling(cell, 0);
      if (top <= highest) continue;
      best = cell;
      highest = top;
      if (!(top < 0)) break;
    }
    return best * cell_keys / tile_keys;
  }

  /// A tile without the cells at either end whose weights all round to zero.
  [[gnu::noinline]] IndexInterval seen_part(IndexInterval tile) const {
    if (!may_skip) return tile;
    const T lowest_peak = *std::min_element(peaks.data(), peaks.data() + queries.size());
    const auto is_hidden = [&](Index key) {
      return steps.ceiling(key / cell_keys, bound) - lowest_peak < math::exp_floor<V>;
    };
    while (tile.size() > 0 && is_hidden(tile.first))
      tile.first = std::min(tile.first + cell_keys, tile.last);
    while (tile.size() > 0 && is_hidden(tile.last - 1))
      tile.last = (tile.last - 1) / cell_keys * cell_keys;
    return tile;
  }

  /// Computes the scores of some keys, and raises the peaks. These may miss a NaN, which then
  /// reaches the totals.
  [[gnu::noinline]] void score(HeadMatrix<T>& keys, IndexInterval seen, T* scores) {
    keys.times(seen, packed, width, steps.factor(), scores);
    steps.apply(scores, seen);
    const Index step = width, last = (seen.size() - 1) * step;
    for (Index lane = 0; lane < step; lane += lanes<T>) {
      const T* const column = scores + lane;
      V even = load(peaks.data() + lane);
      V odd = even;
      for (Index at = 0; at < last; at += 2 * step) {
        even = math::at_least(even, load(column + at));
        odd = math::at_least(odd, load(column + at + step));
      }
      store(peaks.data() + lane, math::at_least(math::at_least(even, odd), load(column + last)));
    }
  }

  /// Turns scores into weights that are yet to be divided by the totals, and adds them to those.
  [[gnu::noinline]] void exponentiate(T* scores, Index count) {
    const Index step = width;
    for (Index lane = 0; lane < step; lane += lanes<T>) {
      const V peak = load(peaks.data() + lane);
      V total(0);
      for (Index at = lane; at < count * step; at += step) {
        const V weight = math::scaled_exp(load(scores + at) - peak);
        store(scores + at, weight);
        total += weight;
      }
      store(totals.data() + lane, load(totals.data() + lane) + total);
    }
  }

  /// Fills a strip for all keys with weights that are yet to be divided, but only the part of each
  /// tile that it notes as `seen`. Returns false if some are NaN.
  [[gnu::noinline]] bool weigh(HeadMatrix<T>& keys, Index key_count, std::span<IndexInterval> seen,
                               T* strip) {
    const Index tiles = std::ssize(seen), start = first_tile(key_count);
    for (Index turn = 0; turn < tiles; ++turn) {
      const Index tile = (start + turn) % tiles;
      const IndexInterval part = seen[static_cast<std::size_t>(tile)] =
          seen_part(IndexInterval{0, key_count}.piece(tile * tile_keys, tile_keys));
      if (part.size() > 0) score(keys, part, strip + part.first * width);
    }
    totals.fill(0);
    for (const IndexInterval part : seen) exponentiate(strip + part.first * width, part.size());
    return std::all_of(totals.data(), totals.data() + queries.size(),
                       [](T total) { return total > 0; });
  }

  IndexInterval queries;
  Index width;  // The queries, up to whole batches.
  const T* packed;
  ScoreSteps<T> steps;
  std::array<T, panel_queries<T>> peaks;
  std::array<T, panel_queries<T>> totals;
  bool may_skip;
  T bound;  // On the magnitude of a query times a key.
};

}  // namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET
