#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <limits>

#include <weft/kernels/math.hpp>
#include <weft/kernels/reduce/integer_folds.hpp>
#include <weft/kernels/rows.hpp>
#include <weft/kernels/simd.hpp>

namespace weft::detail::inline WEFT_ISA {

enum class Extreme : unsigned char { min, max };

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
    if constexpr (std::integral<T>) {
      best = fold_integer_row<combining>(best, values, count);
    } else if (count == 3 && !__builtin_isunordered(values[0], values[1]) &&
               !__builtin_isunordered(values[2], best)) {
      // Points and colours are too short to repay a call, or a fold across lanes.
      best = better_of_numbers(better_of_numbers(values[0], values[1]),
                               better_of_numbers(values[2], best));
    } else {
      best = best_of_row(best, values, count);
    }
  }

  void add_columns(T* best, const T* values, Index rows, Index columns, Index row_stride,
                   Index /*position*/) const {
    if constexpr (std::integral<T>) {
      fold_integer_columns<combining>(best, values, rows, columns, row_stride);
    } else {
      best_of_columns(best, values, rows, columns, row_stride);
    }
  }

 private:
  static constexpr Combining combining = Which == Extreme::max ? Combining::max : Combining::min;

  static void best_of_columns(T* best, const T* values, Index rows, Index columns,
                              Index row_stride) {
    constexpr Index band = 8;
    for (Index top = 0; top < rows; top += band) {
      for (Index column = 0; column < columns; column += lanes<T>) {
        const Index width = std::min(lanes<T>, columns - column);
        const auto read = [&](const T* from) {
          return width == lanes<T> ? load(from) : load_first(from, width);
        };
        Batch<T> batch = read(best + column);
        for (Index row = top; row < std::min(rows, top + band); ++row) {
          batch = better(batch, read(values + row * row_stride + column));
        }
        store_first(best + column, batch, width);
      }
    }
  }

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
      a = better_number(a, w);
      b = better_number(b, x);
      c = better_number(c, y);
      d = better_number(d, z);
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

  /// May ignore a NaN in `b`.
  template <class V>
  [[gnu::always_inline]] static V better_number(V a, V b) {
    return Which == Extreme::max ? math::at_least(a, b) : math::at_most(a, b);
  }

  template <class V>
  [[gnu::always_inline]] static T best_lane(V batch) {
    if (!xsimd::all(batch == batch)) return std::numeric_limits<T>::quiet_NaN();
    return fold_lanes(batch, better_of_numbers);
  }

  /// For scalars, or the compiler's vectors.
  static constexpr auto better_of_numbers = [](auto a, auto b) __attribute__((always_inline)) {
    if constexpr (Which == Extreme::max)
      return a > b ? a : b;
    else
      return a < b ? a : b;
  };
};

/// The largest value where that is finite, and otherwise zero: a safe shift for exponentials.
template <std::floating_point T>
struct FiniteMaxFold : ExtremeFold<T, Extreme::max> {
  constexpr T finish(T best, Index /*count*/) const {
    return __builtin_isfinite(best) ? best : T{0};
  }
};

/// The position of the first extreme value.
template <class T, Extreme Which>
struct ArgExtremeFold {
  using Values = ExtremeFold<T, Which>;
  struct Best {
    T value;
    Index position;
  };
  static constexpr bool ordered = true;

  /// Position zero is right when no value ever beats the worst there is.
  constexpr Best start() const { return {Values{}.start(), 0}; }
  constexpr void add(Best& best, T value, Index position) const {
    const bool wins = Values::beats(value, best.value);
    best = {wins ? value : best.value, wins ? position : best.position};
  }
  void merge(Best& best, const Best& later) const { add(best, later.value, later.position); }
  constexpr std::int64_t finish(const Best& best, Index /*count*/) const { return best.position; }

  /// Finds each block's extreme with SIMD, and searches only the block that wins.
  void add_row(Best& best, const T* values, Index count, Index position) const {
    constexpr Index block = 256;
    Index winner = count;
    for (Index i = 0; i < count; i += block) {
      T extreme = Values{}.start();
      Values{}.add_row(extreme, values + i, std::min(block, count - i), 0);
      if (!Values::beats(extreme, best.value)) continue;
      best.value = extreme;
      winner = i;
    }
    if (winner == count) return;
    best.position =
        position + winner + find(best.value, values + winner, std::min(block, count - winner));
  }

  /// Each lane follows one column, and counts its rows in T.
  void add_columns(Best* best, const T* values, Index rows, Index columns, Index row_stride,
                   Index position) const
    requires std::floating_point<T>
  {
    using V = Batch<T>;
    constexpr Index strip = 256, band = 1024;
    alignas(64) std::array<T, strip> extremes, places;
    for (Index top = 0; top < rows; top += band) {
      for (Index left = 0; left < columns; left += strip) {
        const Index width = std::min(strip, columns - left);
        for (Index row = 0; row < std::min(band, rows - top); ++row) {
          const T* const line = values + (top + row) * row_stride + left;
          rowwise::for_each_part<T>(0, width, [&](auto part) {
            const V value = part.read(line);
            const V held = row == 0 ? value : load(&extremes[part.at]);
            const auto stays =
                (Which == Extreme::max ? value <= held : value >= held) | xsimd::isnan(held);
            store(&extremes[part.at], xsimd::select(stays, held, value));
            store(&places[part.at], xsimd::select(stays, row == 0 ? V(0) : load(&places[part.at]),
                                                  V(static_cast<T>(row))));
          });
        }
        for (Index i = 0; i < width; ++i)
          add(best[left + i], extremes[i], position + top + static_cast<Index>(places[i]));
      }
    }
  }

 private:
  /// Where `extreme` first stands. Floats take no branch on that, which could not be foreseen.
  static Index find(T extreme, const T* values, Index count) {
    if constexpr (std::floating_point<T>) {
      using V = Batch<T>;
      V first(static_cast<T>(count));
      rowwise::for_each_part<T>(0, count, [&](auto part) {
        const V value = part.read(values);
        const V place = lane_positions<T>() + V(static_cast<T>(part.at));
        first = xsimd::select((value == V(extreme)) | xsimd::isnan(value),
                              math::at_most(first, place), first);
      });
      return static_cast<Index>(fold_lanes(first, [](auto a, auto b) { return a < b ? a : b; }));
    } else {
      return std::find(values, values + count, extreme) - values;
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
