#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <limits>

#include <weft/kernels/lines.hpp>
#include <weft/kernels/math.hpp>
#include <weft/kernels/reduce/across_lanes.hpp>
#include <weft/kernels/reduce/integer_folds.hpp>
#include <weft/kernels/rows.hpp>
#include <weft/kernels/simd.hpp>

namespace weft::detail::inline WEFT_ISA {

enum class Extreme : unsigned char { min, max };

/// Keeps a NaN that is `held`, and passes over one in `value`. It takes scalars, batches or the
/// compiler's vectors.
template <Extreme Which>
inline constexpr auto better_number = []<class V>(V held, V value)
                                          __attribute__((always_inline)) -> V {
  if constexpr (FloatBatch<V>) {
    return Which == Extreme::max ? math::at_least(held, value) : math::at_most(held, value);
  } else if constexpr (Which == Extreme::max) {
    return value > held ? value : held;
  } else {
    return value < held ? value : held;
  }
};

/// Takes each column's `best` down the rows, four at a time. Seeing the last again does no harm.
template <std::floating_point T, class Better>
[[gnu::always_inline]] inline void best_of_columns(T* best, const T* values, Index rows,
                                                   Index columns, Index row_stride, Better better) {
  for (Index top = 0; top < rows; top += 4) {
    const auto row = [&](Index k) { return values + std::min(top + k, rows - 1) * row_stride; };
    rowwise::for_each_part<T>(0, columns,
                              [=, a = row(0), b = row(1), c = row(2),
                               d = row(3)](auto part) __attribute__((always_inline)) {
                                const Batch<T> later = better(better(part.read(a), part.read(b)),
                                                              better(part.read(c), part.read(d)));
                                part.write(best, better(part.read(best), later));
                              });
  }
}

/// The smallest or largest value; NaN beats everything.
template <class T, Extreme Which>
struct ExtremeFold {
  static constexpr bool beats(T challenger, T holder) {
    if constexpr (std::floating_point<T>) {
      if (__builtin_isnan(challenger)) return !__builtin_isnan(holder);
    }
    return Which == Extreme::max ? challenger > holder : challenger < holder;
  }

  constexpr T start() const {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) {
      return Which == Extreme::max ? -Limits::infinity() : Limits::infinity();
    } else {
      return Which == Extreme::max ? Limits::min() : Limits::max();
    }
  }
  constexpr void add(T& best, T value, Index /*position*/) const {
    best = beats(value, best) ? value : best;
  }
  void merge(T& best, T later) const { add(best, later, 0); }
  constexpr T finish(T best, Index /*count*/) const { return best; }

  [[gnu::always_inline]] void add_row(T& best, const T* values, Index count,
                                      Index /*position*/) const {
    if (std::same_as<T, bool> && count >= searched_row) {
      // The first value that beats the start settles it.
      const bool winner = Which == Extreme::max;
      if (best == start() &&
          std::memchr(values, winner, static_cast<std::size_t>(count)) != nullptr)
        best = winner;
    } else if constexpr (std::integral<T>) {
      best = fold_integer_row<combining>(best, values, count);
    } else if (count == 3 && !__builtin_isunordered(values[0], values[1]) &&
               !__builtin_isunordered(values[2], best)) {
      // Points and colours are too short to repay a call, or a fold across lanes.
      best = better_number<Which>(better_number<Which>(values[0], values[1]),
                                  better_number<Which>(values[2], best));
    } else {
      best = best_of_row(best, values, count);
    }
  }

  /// Takes a batch of short rows at a time, and returns how many rows that made.
  [[gnu::noinline]] static Index add_short_rows(T* best, const T* values, Index rows, Index count,
                                                Index row_stride)
    requires std::floating_point<T>
  {
    constexpr Index step = lanes<T>;
    if (count < step || count > 8 * step) return 0;
    const auto combine = [](Batch<T> a, Batch<T> b) { return better(a, b); };
    alignas(64) std::array<T, step * step> batches;
    Index top = 0;
    for (; top + step <= rows; top += step) {
      for (Index k = 0; k < step; ++k) {
        const T* const row = values + (top + k) * row_stride;
        Batch<T> batch = load(row + count - step);
        for (Index i = 0; i + step < count; i += step) batch = better(batch, load(row + i));
        store(batches.data() + k * step, batch);
      }
      store(best + top, better(load(best + top), fold_batches(batches.data(), combine)));
    }
    return top;
  }

  void add_columns(T* best, const T* values, Index rows, Index columns, Index row_stride,
                   Index /*position*/) const {
    if constexpr (std::integral<T>) {
      fold_integer_columns<combining>(best, best, values, rows, columns, row_stride);
    } else {
      best_of_columns(best, values, rows, columns, row_stride,
                      [](Batch<T> a, Batch<T> b)
                          __attribute__((always_inline)) { return better(a, b); });
    }
  }

  static constexpr Index few = std::integral<T> ? few_integers : 16;
  void reduce_few(T* results, const T* values, Index rows, Index columns, Index row_stride) const {
    if constexpr (std::integral<T>) {
      reduce_integer_columns<combining>(results, values, rows, columns, row_stride);
    } else {
      std::copy_n(values, columns, results);
      if (rows > 1) add_columns(results, values + row_stride, rows - 1, columns, row_stride, 1);
    }
  }

 private:
  static constexpr Combining combining = Which == Extreme::max ? Combining::max : Combining::min;
  /// Shorter rows of bools do not repay a branch that is hard to foresee.
  static constexpr Index searched_row = 1024;

  static T best_of_row(T best, const T* values, Index count) {
    constexpr Index step = lanes<T>;
    if (count <= step) {
      const Batch<T> few = load_first(values, count);
      return best_lane(
          better(xsimd::select(first_lanes<T>(count), few, Batch<T>(best)), Batch<T>(best)));
    }
    // Seeing a value twice does no harm, so the last batch stands in for a tail.
    Batch<T> a = load(values + count - step), b(best), c = a, d = a, total(0);
    Index i = 0;
    for (; i + 4 * step <= count; i += 4 * step) {
      const Batch<T> w = load(values + i), x = load(values + i + step),
                     y = load(values + i + 2 * step), z = load(values + i + 3 * step);
      a = better_number<Which>(a, w);
      b = better_number<Which>(b, x);
      c = better_number<Which>(c, y);
      d = better_number<Which>(d, z);
      total += (w + x) + (y + z);
    }
    // The total shows any NaN that was passed over, more cheaply than testing each value.
    if (!xsimd::all(total == total)) i = 0;
    for (; i + step <= count; i += step) a = better(a, load(values + i));
    return best_lane(better(better(a, b), better(c, d)));
  }

  template <class V>
  [[gnu::always_inline]] static V better(V a, V b) {
    return Which == Extreme::max ? math::maximum(a, b) : math::minimum(a, b);
  }

  template <class V>
  [[gnu::always_inline]] static T best_lane(V batch) {
    if (!xsimd::all(batch == batch)) return std::numeric_limits<T>::quiet_NaN();
    return fold_lanes(batch, better_number<Which>);
  }
};

/// The largest value where that is finite, and otherwise zero: a safe shift for exponentials.
template <std::floating_point T>
struct FiniteMaxFold : ExtremeFold<T, Extreme::max> {
  constexpr T finish(T best, Index /*count*/) const {
    return __builtin_isfinite(best) ? best : T{0};
  }
  void reduce_few(T* results, const T* values, Index rows, Index columns, Index row_stride) const {
    ExtremeFold<T, Extreme::max>::reduce_few(results, values, rows, columns, row_stride);
    in_blocks(columns, [&](Index i) { results[i] = finish(results[i], rows); });
  }
};

/// The smallest or largest value that is a number, or NaN if there is none.
template <std::floating_point T, Extreme Which>
struct ExtremeNumberFold {
  constexpr T start() const { return std::numeric_limits<T>::quiet_NaN(); }
  constexpr void add(T& best, T value, Index /*position*/) const {
    best = best != best ? value : better(best, value);
  }
  void merge(T& best, T later) const { add(best, later, 0); }
  constexpr T finish(T best, Index /*count*/) const { return best; }

  void add_row(T& best, const T* values, Index count, Index /*position*/) const {
    constexpr T worst = ExtremeFold<T, Which>{}.start();
    const auto read = [values](auto part)
                          __attribute__((always_inline)) { return part.read(values); };
    const T found = fold_lanes(rowwise::fold(0, count, worst, read, better), better);
    if (found != worst || std::find(values, values + count, worst) != values + count)
      add(best, found, 0);
  }

  void add_columns(T* best, const T* values, Index rows, Index columns, Index row_stride,
                   Index /*position*/) const {
    best_of_columns(best, values, rows, columns, row_stride,
                    [](Batch<T> a, Batch<T> b) __attribute__((always_inline)) {
                      return xsimd::select(a == a, better(a, b), b);
                    });
  }

  static constexpr Index few = 16;
  void reduce_few(T* results, const T* values, Index rows, Index columns, Index row_stride) const {
    std::copy_n(values, columns, results);
    if (rows > 1) add_columns(results, values + row_stride, rows - 1, columns, row_stride, 1);
  }

 private:
  static constexpr auto better = better_number<Which>;
};

}  // namespace weft::detail::inline WEFT_ISA
