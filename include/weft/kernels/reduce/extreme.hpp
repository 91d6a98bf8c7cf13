#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include <weft/kernels/math.hpp>
#include <weft/kernels/reduce/integer_folds.hpp>
#include <weft/kernels/rows.hpp>
#include <weft/kernels/simd.hpp>

namespace weft::detail::inline WEFT_ISA {

enum class Extreme : unsigned char { min, max };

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
      best_of_columns(best, values, rows, columns, row_stride,
                      [](Batch<T> a, Batch<T> b)
                          __attribute__((always_inline)) { return better(a, b); });
    }
  }

 private:
  /// Shorter rows of bools do not repay a branch that is hard to foresee.
  static constexpr Index searched_row = 1024;
  static constexpr Combining combining = Which == Extreme::max ? Combining::max : Combining::min;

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
    constexpr Index step = lanes<T>;
    V a = V{} + worst, b = a, c = a, d = a;
    Index i = 0;
    for (; i + 4 * step <= count; i += 4 * step) {
      a = better(a, load_lanes<V>(values + i));
      b = better(b, load_lanes<V>(values + i + step));
      c = better(c, load_lanes<V>(values + i + 2 * step));
      d = better(d, load_lanes<V>(values + i + 3 * step));
    }
    for (; i + step <= count; i += step) a = better(a, load_lanes<V>(values + i));
    T found = fold_lanes(Batch<T>(better(better(a, b), better(c, d))), better);
    for (; i < count; ++i) found = better(found, values[i]);
    if (found != worst || std::find(values, values + count, worst) != values + count)
      add(best, found, 0);
  }

  void add_columns(T* best, const T* values, Index rows, Index columns, Index row_stride,
                   Index /*position*/) const {
    best_of_columns(best, values, rows, columns, row_stride,
                    [](Batch<T> a, Batch<T> b) __attribute__((always_inline)) {
                      return xsimd::select(a == a, Batch<T>(better(a.data, b.data)), b);
                    });
  }

 private:
  using V = LaneVector<T>;

  /// Passes over a NaN in `value`. For scalars, or the compiler's vectors.
  static constexpr auto better = [](auto held, auto value) __attribute__((always_inline)) {
    if constexpr (Which == Extreme::max)
      return value > held ? value : held;
    else
      return value < held ? value : held;
  };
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
      if constexpr (std::same_as<T, bool>) break;
    }
    if (winner == count) return;
    best.position =
        position + winner + find(best.value, values + winner, std::min(block, count - winner));
  }

  /// Each lane follows one column, and counts its rows in an integer as wide as T.
  void add_columns(Best* best, const T* values, Index rows, Index columns, Index row_stride,
                   Index position) const {
    using Place = SignedOfSize<sizeof(T)>;
    constexpr Index step = register_lanes<T>, strip = 256, in_registers = 16;
    constexpr Index band = std::min<Index>(std::numeric_limits<Place>::max(), 1024);
    alignas(64) std::array<T, strip> extremes;
    alignas(64) std::array<Place, strip> places;
    // Integers have no partial loads, so a last vector overlaps the one before.
    if (std::integral<T> && columns < step) {
      for (Index row = 0; row < rows; ++row) {
        for (Index i = 0; i < columns; ++i)
          add(best[i], values[row * row_stride + i], position + row);
      }
      return;
    }
    for (Index top = 0; top < rows; top += band) {
      const Index height = std::min(band, rows - top);
      for (Index next = 0; next < columns; next += strip) {
        const Index left = std::max<Index>(std::min(next, columns - step), 0);
        const Index width = std::min(strip, columns - left);
        for (Index first = 0; first < height; first += in_registers) {
          for (Index i = 0; i < width; i += step) {
            const Index at = std::max<Index>(std::min(i, width - step), 0);
            follow_columns(&extremes[at], &places[at], values + top * row_stride + left + at,
                           row_stride, {first, std::min(height, first + in_registers)}, width);
          }
        }
        if (position + top == 0) {
          for (Index i = 0; i < width; ++i) best[left + i] = {extremes[i], places[i]};
        } else {
          for (Index i = 0; i < width; ++i)
            add(best[left + i], extremes[i], position + top + places[i]);
        }
      }
    }
  }

 private:
  /// Takes one vector of columns through the rows in [span[0], span[1]). Seeing them twice does no
  /// harm.
  template <class Place>
  [[gnu::always_inline]] static void follow_columns(T* extremes, Place* places, const T* corner,
                                                    Index row_stride, std::array<Index, 2> span,
                                                    Index width) {
    using V = LaneVector<T>;
    using Places = LaneVector<Place>;
    const auto read = [&](Index row) __attribute__((always_inline)) -> V {
      if constexpr (std::floating_point<T>) {
        if (width < lanes<T>) return load_first(corner + row * row_stride, width).data;
      }
      return load_lanes<V>(corner + row * row_stride);
    };
    V held = span[0] == 0 ? read(0) : load_lanes<V>(extremes);
    Places place = span[0] == 0 ? Places{} : load_lanes<Places>(places);
    Places here = Places{} + static_cast<Place>(span[0]);
    for (Index row = span[0]; row < span[1]; ++row, here += 1) {
      const V value = read(row);
      auto stays = Which == Extreme::max ? value <= held : value >= held;
      if constexpr (std::floating_point<T>) stays |= held != held;
      held = stays ? held : value;
      place = stays ? place : here;
    }
    store_lanes(extremes, held);
    store_lanes(places, place);
  }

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
