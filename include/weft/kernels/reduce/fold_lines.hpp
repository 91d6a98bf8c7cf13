#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>

#include <weft/kernels/lines.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/reduce/sum.hpp>

// Folding values that lie in rows. See FoldStage for what a fold provides.
namespace weft::detail::inline WEFT_ISA {

template <class Fold, class State, class T>
[[gnu::always_inline]] inline void fold_row(const Fold& fold, State& state, const T* values,
                                            Index count, Index position) {
  if constexpr (requires { fold.add_row(state, values, count, position); }) {
    fold.add_row(state, values, count, position);
  } else {
    in_blocks(count, [&](Index i) { fold.add(state, values[i], position + i); });
  }
}

/// Adds each row to its own state.
template <class Fold, class State, class T>
[[gnu::noinline]] void fold_rows(const Fold& fold, State* states, const T* values, Index rows,
                                 Index columns, Index row_stride, Index position) {
  for (Index row = 0; row < rows; ++row) {
    State state = states[row];
    fold_row(fold, state, values + row * row_stride, columns, position);
    states[row] = state;
  }
}

/// Adds each column to its own state.
template <class Fold, class State, class T>
[[gnu::noinline]] void fold_columns(const Fold& fold, State* __restrict states, const T* values,
                                    Index rows, Index columns, Index row_stride, Index position) {
  if constexpr (requires { fold.add_columns(states, values, rows, columns, row_stride); }) {
    fold.add_columns(states, values, rows, columns, row_stride);
  } else {
    for (Index row = 0; row < rows; ++row) {
      const T* __restrict const items = values + row * row_stride;
      in_blocks(columns, [&](Index i) { fold.add(states[i], items[i], position + row); });
    }
  }
}

/// A fold that needs no state for up to `few` values.
template <class Fold>
concept SumsFew = requires { Fold::few; };

/// A fold whose results may have to be computed again, by its `careful()` fold.
template <class Fold>
concept Fallible = requires(const Fold& fold) { fold.careful(); };

template <class Fold, class Result>
[[gnu::always_inline]] inline bool doubts_any(const Fold& fold, const Result* results,
                                              Index count) {
  bool found = false;
  if constexpr (Fallible<Fold>) {
    for (Index i = 0; i < count; ++i) found |= fold.doubts(results[i]);
  }
  return found;
}

template <SumsFew Fold, class T>
[[gnu::always_inline]] inline void reduce_short_rows(const Fold fold, const T* values, Index rows,
                                                     Index length, T* results) {
  for (Index row = 0; row < rows; ++row)
    results[row] = fold.finish_few(Fold::sum_of_few(values + row * length, length), length);
}

/// Reduces each row of a row-major matrix.
template <class Fold, class T, class Result>
[[gnu::noinline]] void reduce_rows(const Fold& fold, const T* values, Index rows, Index length,
                                   Result* results) {
  if constexpr (SumsFew<Fold>) {
    if (length <= Fold::few) return reduce_short_rows(fold, values, rows, length, results);
  }
  for (Index row = 0; row < rows; ++row) {
    auto state = fold.start();
    fold_row(fold, state, values + row * length, length, 0);
    results[row] = fold.finish(state, length);
  }
}

/// Reduces each column of `outer` row-major matrices of shape (length, inner).
template <class Fold, class T, class Result>
[[gnu::noinline]] void reduce_columns(const Fold& fold, const T* values, Index outer, Index length,
                                      Index inner, Result* results) {
  using State = decltype(fold.start());
  constexpr Index strip = 1024;
  const OffStack<std::array<std::byte, strip * sizeof(State)>> room;
  State* const states = reinterpret_cast<State*>(room->data());
  for (Index slab = 0; slab < outer; ++slab, values += length * inner) {
    for (Index left = 0; left < inner; left += strip) {
      const Index width = std::min(strip, inner - left);
      in_blocks(width, [&](Index i) { states[i] = fold.start(); });
      fold_columns(fold, states, values + left, length, width, inner, 0);
      Result* __restrict const finished = results + slab * inner + left;
      in_blocks(width, [&](Index i) { finished[i] = fold.finish(states[i], length); });
    }
  }
}

/// Reduces the middle axis of row-major values of shape (outer, length, inner), on this thread.
template <class Fold, class T, class Result>
[[gnu::always_inline]] inline void fold_middle_axis(const Fold& fold, const T* values, Index outer,
                                                    Index length, Index inner, Result* results) {
  if constexpr (SumsFew<Fold>) {
    if (length <= Fold::few && inner == 1)
      return reduce_short_rows(fold, values, outer, length, results);
    // This walks down the columns, which is slow once they leave the first-level cache.
    if (length <= Fold::few && (length <= 8 || length * inner * size_of<T> <= 48 * 1024)) {
      for (Index i = 0; i < outer; ++i)
        Fold::sums_of_few(results + i * inner, values + i * length * inner, length, inner);
      if constexpr (!std::same_as<Fold, SumFold<T>>)
        in_blocks(outer * inner,
                  [&](Index i) { results[i] = fold.finish_few(results[i], length); });
      return;
    }
  }
  if (inner == 1) return reduce_rows(fold, values, outer, length, results);
  reduce_columns(fold, values, outer, length, inner, results);
}

}  // namespace weft::detail::inline WEFT_ISA
