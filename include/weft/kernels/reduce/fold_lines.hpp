#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>

#include <weft/kernels/lines.hpp>
#include <weft/kernels/reduce/across_lanes.hpp>
#include <weft/kernels/reduce/sum.hpp>

// Folding values that lie in rows. See FoldStage for what a fold provides.
namespace weft::detail::inline WEFT_ISA {

template <class Fold, class State, class T>
concept AddsRows = requires(const Fold& fold, State& state, const T* values) {
  fold.add_row(state, values, Index{}, Index{});
};

template <class Fold, class State, class T>
[[gnu::always_inline]] inline void fold_row(const Fold& fold, State& state, const T* values,
                                            Index count, Index position) {
  if constexpr (AddsRows<Fold, State, T>) {
    fold.add_row(state, values, count, position);
  } else {
    in_blocks(count, [&](Index i) { fold.add(state, values[i], position + i); });
  }
}

/// A fold that uses the positions of its values.
template <class Fold>
concept Ordered = Fold::ordered;

/// A fold whose states are Ts, and which may take the first rows before `add_row` gets the others.
template <class Fold, class T>
concept TakesShortRows = requires(T* values) { Fold::add_short_rows(values, values, 0, 0, 0); };

/// A fold that needs no state for up to `few` values.
template <class Fold>
concept TakesFew = Fold::few > 0;
template <class Fold>
concept SumsFew = TakesFew<Fold> && requires { &Fold::sum_of_few; };

/// Sums whole batches of short rows, with the bits that `sum_of_few` gives for over three values.
/// Returns how many rows that made.
template <SumsFew Fold, class T>
[[gnu::noinline]] Index sum_batches_of_rows(T* sums, const T* values, Index rows, Index length,
                                            Index row_stride) {
  alignas(64) std::array<T, lanes<T> * lanes<T>> batches;
  Index top = 0;
  for (; top + lanes<T> <= rows; top += lanes<T>) {
    for (Index k = 0; k < lanes<T>; ++k)
      store(&batches[k * lanes<T>], Fold::lane_sums(values + (top + k) * row_stride, length));
    store(sums + top, fold_batches(batches.data(), [](auto a, auto b) { return a + b; }));
  }
  return top;
}

/// Adds each row to its own state.
template <class Fold, class State, class T>
[[gnu::noinline]] void fold_rows(const Fold& fold, State* states, const T* values, Index rows,
                                 Index columns, Index row_stride, Index position) {
  Index row = 0;
  if constexpr (TakesShortRows<Fold, T>) {
    row = Fold::add_short_rows(states, values, rows, columns, row_stride);
  } else if constexpr (SumsFew<Fold>) {
    while (columns > 3 && columns <= Fold::short_row && row + lanes<T> <= rows) {
      std::array<T, 128> sums;
      const Index done = sum_batches_of_rows<typename Fold::Summing>(
          sums.data(), values + row * row_stride, std::min<Index>(rows - row, std::ssize(sums)),
          columns, row_stride);
      for (Index k = 0; k < done; ++k) states[row++] += sums[k];
    }
  } else if constexpr (!AddsRows<Fold, State, T>) {
    // Each value waits for the one before it, so several rows advance together.
    constexpr Index together = 4;
    for (; row + together <= rows; row += together) {
      std::array<State, together> few;
      std::copy_n(states + row, together, few.begin());
      for (Index i = 0; i < columns; ++i) {
#pragma GCC unroll 4
        for (Index k = 0; k < together; ++k)
          fold.add(few[k], values[(row + k) * row_stride + i], position + i);
      }
      std::ranges::copy(few, states + row);
    }
  }
  for (; row < rows; ++row) {
    State state = states[row];
    fold_row(fold, state, values + row * row_stride, columns, position);
    states[row] = state;
  }
}

/// Adds each column to its own state.
template <class Fold, class State, class T>
[[gnu::noinline]] void fold_columns(const Fold& fold, State* __restrict states, const T* values,
                                    Index rows, Index columns, Index row_stride, Index position) {
  if constexpr (requires {
                  fold.add_columns(states, values, rows, columns, row_stride, position);
                }) {
    // Narrow rows would leave lanes idle. If they follow each other, several make one wide row.
    constexpr Index group = 16;
    if (!Ordered<Fold> && row_stride == columns && columns < group && rows >= 8 * group) {
      std::array<State, group * group> wide;
      std::fill_n(wide.data(), group * columns, fold.start());
      fold_columns(fold, wide.data(), values, rows / group, group * columns, group * columns, 0);
      for (Index i = 0; i < group * columns; i += columns) {
        for (Index j = 0; j < columns; ++j) fold.merge(states[j], wide[i + j]);
      }
      values += rows / group * group * columns;
      rows %= group;
    }
    fold.add_columns(states, values, rows, columns, row_stride, position);
  } else {
    for (Index row = 0; row < rows; ++row) {
      const T* __restrict const items = values + row * row_stride;
      in_blocks(columns, [&](Index i) { fold.add(states[i], items[i], position + row); });
    }
  }
}

/// A fold whose results may have to be computed again, by its `careful()` fold.
template <class Fold>
concept Fallible = requires(const Fold& fold) { fold.careful(); };

template <SumsFew Fold, class T>
[[gnu::always_inline]] inline void reduce_short_rows(const Fold fold, const T* values, Index rows,
                                                     Index length, T* results) {
  Index row = 0;
  if (rows >= lanes<T> && length > 3) {
    row = sum_batches_of_rows<typename Fold::Summing>(results, values, rows, length, length);
    fold.finish_few(results, row, length);
  }
  for (; row < rows; ++row)
    results[row] = fold.finish_few(Fold::sum_of_few(values + row * length, length), length);
}

/// Reduces each row of a row-major matrix.
template <class Fold, class T, class Result>
[[gnu::noinline]] void reduce_rows(const Fold& fold, const T* values, Index rows, Index length,
                                   Result* results) {
  if constexpr (SumsFew<Fold>) {
    if (length <= Fold::short_row) return reduce_short_rows(fold, values, rows, length, results);
  }
  for (Index row = 0; row < rows; ++row) {
    auto state = fold.start();
    fold_row(fold, state, values + row * length, length, 0);
    results[row] = fold.finish(state, length);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
