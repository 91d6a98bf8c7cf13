#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>

#include <weft/kernels/attention/score_steps.hpp>
#include <weft/kernels/softmax.hpp>

// Attention for one query at a time, with its whole row of weights and the operands where they are.
// It serves decoding, which is bound by memory, and follows the formula to the letter.
namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET {

/// The keys that each query of a group reads before the next one has its turn.
inline constexpr Index turn_keys = 16;

/// Short lines that lie end to end are read `Lines` at a time, which hides their order from the
/// processor. So what follows them is asked for at the pace at which they are read.
template <Index Lines, class T>
[[gnu::always_inline]] inline void fetch_following(const T* first, Index length, Index stride,
                                                   Index at) {
  constexpr Index distance = 3 * fetch_distance;
  if (stride != length || Lines * length * size_of<T> > distance) return;
#pragma GCC unroll 8
  for (Index bytes = 0; bytes < Lines * size_of<Batch<T>>; bytes += 64)
    fetch_ahead(first, distance + Lines * at * size_of<T> + bytes);
}

/// Lane `i` of the result is the sum of the lanes of `batches[i]`, which it uses up.
template <class T, Index Distance = 1, Index... I>
[[gnu::always_inline]] inline Batch<T> sums_of_lanes(Batch<T>* batches,
                                                     std::integer_sequence<Index, I...> all) {
#pragma GCC unroll 8
  for (Index k = 0; k < lanes<T>; k += 2 * Distance) {
    const auto a = batches[k].data, b = batches[k + Distance].data;
    batches[k] =
        __builtin_shufflevector(a, b, ((I & Distance) != 0 ? lanes<T> + I : I)...) +
        __builtin_shufflevector(a, b, (((I & Distance) != 0 ? lanes<T> : 0) + (I ^ Distance))...);
  }
  if constexpr (2 * Distance < lanes<T>) return sums_of_lanes<T, 2 * Distance>(batches, all);
  return batches[0];
}

/// sums += x @ m, for an `m` with contiguous columns.
template <class T, Index Columns = lanes<T>>
void add_inner_products(const T* x, const GemmMatrix<const T>& m, T* sums, Index column = 0) {
  for (; column + Columns <= m.columns; column += Columns) {
    const T* const first = &m(0, column);
    std::array<Batch<T>, Columns> totals;
#pragma GCC unroll 16
    for (Batch<T>& total : totals) total = Batch<T>(0);
    rowwise::for_each_part<T>(0, m.rows, [&](auto part) __attribute__((always_inline)) {
      fetch_following<Columns>(first, m.rows, m.column_stride, part.at);
      const Batch<T> left = part.read(x);
#pragma GCC unroll 16
      for (Index c = 0; c < Columns; ++c)
        totals[c] = math::multiply_add(left, part.read(first + c * m.column_stride), totals[c]);
    });
    if constexpr (Columns == 1) {
      sums[column] += add_lanes(totals[0]);
    } else {
      const auto all = std::make_integer_sequence<Index, Columns>{};
      store(sums + column, load(sums + column) + sums_of_lanes<T>(totals.data(), all));
    }
  }
  if constexpr (Columns > 1) add_inner_products<T, 1>(x, m, sums, column);
}

/// sums += x @ m, for an `m` with contiguous rows.
template <class T, Index Rows = 8>
void add_scaled_rows(const T* x, const GemmMatrix<const T>& m, T* sums, Index row = 0) {
  for (const Index stride = m.row_stride; row + Rows <= m.rows; row += Rows) {
    const T* const first = &m(row, 0);
    std::array<Batch<T>, Rows> weights;
#pragma GCC unroll 8
    for (Index r = 0; r < Rows; ++r) weights[r] = Batch<T>(x[row + r]);
    rowwise::for_each_part<T>(0, m.columns, [&](auto part) __attribute__((always_inline)) {
      fetch_following<Rows>(first, m.columns, stride, part.at);
      Batch<T> total(0);
#pragma GCC unroll 8
      for (Index r = 0; r < Rows; ++r)
        total = math::multiply_add(weights[r], part.read(first + r * stride), total);
      part.write(sums, part.read(sums) + total);
    });
  }
  if constexpr (Rows > 1) add_scaled_rows<T, 1>(x, m, sums, row);
}

template <class T>
[[gnu::noinline, gnu::flatten]] void add_row_product(const T* x, const GemmMatrix<const T>& given,
                                                     T* sums) {
  const GemmMatrix<const T> m = given;  // No store can change a copy.
  if (m.column_stride == 1 && m.columns > 1) return add_scaled_rows(x, m, sums);
  if (m.row_stride == 1) return add_inner_products(x, m, sums);
  for (Index row = 0; row < m.rows; ++row) {
    for (Index column = 0; column < m.columns; ++column) sums[column] += x[row] * m(row, column);
  }
}

/// Hands out the keys or the values of any head, a turn at a time. Those of 16 bits pass through
/// the first cache as floats, once for neighbouring heads that share them.
template <class T>
class Turns {
 public:
  Turns(const Stack& stack, Index rows, Index columns)
      : stored_(stack.stored),
        columns_(columns),
        is_transposed_(stack.steps[stack.heads.size()] == (is_narrow() ? 2 : size_of<T>)),
        length_(!is_transposed_ ? turn_keys
                : is_narrow()   ? 4 * turn_keys
                                : rows),
        widened_(is_narrow() ? length_ * columns : 1) {}

  Index length() const { return length_; }

  GemmMatrix<const T> read(TileCursor head, IndexInterval keys) {
    head.data += keys.first * head.row_step;
    if (!is_narrow()) return matrix_at<T>(head, keys.size(), columns_);
    const Index row_stride = is_transposed_ ? 1 : columns_;
    const Index column_stride = is_transposed_ ? length_ : 1;
    if (head.data != source_ || keys.first != first_key_)
      widen<T>({widened_.data(), keys.size(), columns_, row_stride, column_stride}, head, stored_);
    source_ = head.data;
    first_key_ = keys.first;
    return {widened_.data(), keys.size(), columns_, row_stride, column_stride};
  }

 private:
  bool is_narrow() const { return stored_ != Stored::as_result; }

  Stored stored_;
  Index columns_;
  bool is_transposed_;
  Index length_;
  Scratch<T> widened_;
  const std::byte* source_ = nullptr;
  Index first_key_ = 0;
};

/// Computes some rows of the result, which are numbered through all heads. They go through the keys
/// side by side, so that memory which they share or interleave is read once and in order.
template <class T>
[[gnu::noinline]] void attend_by_rows(const Problem& p, IndexInterval rows, T* result) {
  struct Row {
    TileCursor keys;
    TileCursor values;
  };
  const Index count = rows.size();
  const Index length = round_up(p.key_count, lanes<T>);
  const Scratch<Row> each(count);
  const Scratch<T> queries(count * p.features);
  const Scratch<T> weights(count * length);
  T* const sums = result + rows.first * p.channels;
  std::fill_n(weights.data(), count * length, T{0});
  std::fill_n(sums, count * p.channels, T{0});
  for (Index r = 0; r < count; ++r) {
    const Index head = (rows.first + r) / p.query_count, query = (rows.first + r) % p.query_count;
    each[r] = {p.keys.cursor(head), p.values.cursor(head)};
    copy_matrix<T>(
        {&queries[r * p.features], 1, p.features, p.features, 1},
        rows_of(p.queries.matrix<T>(head, p.query_count, p.features), {query, query + 1}));
  }

  const IndexInterval all{0, p.key_count};
  Turns<T> keys(p.keys, p.key_count, p.features), values(p.values, p.key_count, p.channels);
  for (Index key = 0, turn = keys.length(); key < all.last; key += turn) {
    for (Index r = 0; r < count; ++r) {
      add_row_product(&queries[r * p.features],
                      products::transposed(keys.read(each[r].keys, all.piece(key, turn))),
                      &weights[r * length + key]);
    }
  }
  for (Index r = 0; r < count; ++r) {
    const Index query = (rows.first + r) % p.query_count;
    T* const row = &weights[r * length];
    ScoreSteps<T> steps;
    steps.bind(p.steps, nullptr, (rows.first + r) / p.query_count, {query, query + 1}, 1);
    take_step(StepKind::multiply, steps.factor(), nullptr, row, length);
    steps.apply(row, all);
    rowwise::softmax_row<false>(row, row, p.key_count);
    // Softmax gives NaN to all of a row or to none of it.
    if (p.zeroes_nan_weights && std::isnan(row[0])) std::fill_n(row, length, T{0});
    if (p.weight_rounding) take_step(*p.weight_rounding, T{0}, nullptr, row, length);
  }
  for (Index key = 0, turn = values.length(); key < all.last; key += turn) {
    for (Index r = 0; r < count; ++r) {
      add_row_product(&weights[r * length + key], values.read(each[r].values, all.piece(key, turn)),
                      sums + r * p.channels);
    }
  }
}

/// All rows, in groups whose keys start within one key of each other.
template <class T>
void attend_by_rows(const Problem& p, T* result) {
  constexpr Index most_weights = Index{1} << 18;
  const Index most_rows = std::clamp<Index>(most_weights / p.key_count, 8, 64);
  parallel_for(p.heads * p.query_count, 4 * p.cycles(lanes<T>), [&](Index first, Index last) {
    for (Index end = first; first < last; first = end) {
      const TileCursor keys = p.keys.cursor(first / p.query_count);
      const auto is_near = [&](Index row) {
        return magnitude(p.keys.cursor(row / p.query_count).data - keys.data) <
               magnitude(keys.row_step);
      };
      do {
        ++end;
      } while (end < std::min(last, first + most_rows) && is_near(end));
      attend_by_rows(p, {first, end}, result);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET
