#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <limits>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/log.hpp>
#include <weft/kernels/rows.hpp>
#include <weft/kernels/simd.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {
namespace rowwise {

// The search for the maximum may miss a NaN, which then reaches every result through the sum.

/// Spreads the largest lane to all, by comparing lanes ever less far apart.
template <Index Distance, class V, Index... I>
V spread_largest(V batch, std::integer_sequence<Index, I...> all) {
  const V partners(__builtin_shufflevector(batch.data, batch.data, (I ^ Distance)...));
  const V larger = math::at_least(batch, partners);
  if constexpr (Distance > 1) return spread_largest<Distance / 2>(larger, all);
  return larger;
}

template <bool Log, class T>
[[gnu::flatten, gnu::noinline]] void softmax_row(const T* x, T* result, Index length) {
  using V = Batch<T>;
  const V peaks = fold(
      0, length, -std::numeric_limits<T>::infinity(), [=](auto part) { return part.read(x); },
      [](V a, V b) { return math::at_least(a, b); });
  const V peak = spread_largest<lanes<T> / 2>(peaks, std::make_integer_sequence<Index, lanes<T>>{});

  const T total = add_lanes(sum_pairwise<T>(0, length, [=](Index first, Index last) {
    const auto term = [=](auto part) {
      // The next row arrives while this one keeps the arithmetic units busy.
      fetch_ahead(x + part.at, length * size_of<T>);
      fetch_ahead(result + part.at, length * size_of<T>);
      const V power = math::scaled_exp(part.pad(part.read(x) - peak, 0));
      if constexpr (!Log) part.write(result, power);
      return power;
    };
    return fold(first, last, T{0}, term, std::plus{});
  }));

  if constexpr (Log) {
    const V log_total = math::log(V(total / math::exp_scale));
    for_each_part<T>(0, length,
                     [=](auto part) { part.write(result, (part.read(x) - peak) - log_total); });
  } else {
    const V scale(1 / total);
    for_each_part<T>(0, length, [=](auto part) { part.write(result, part.read(result) * scale); });
  }
}

/// The most columns that softmax_columns takes at once.
template <class T>
inline constexpr Index strip_width = 1024 / size_of<T>;

/// Adjacent columns of a matrix.
struct Strip {
  Index width;
  Index stride;
  /// The offset just past the last value, which may cut the last row short.
  Index end;
  /// Columns this far apart are normalised together. With `width`, each stands alone;
  /// otherwise `width` is this times a power of two.
  Index period;
};

/// Gives each column the combination of all columns that are normalised with it.
template <class T, class Combine>
void merge_columns(T* values, const Strip& strip, Combine combine) {
  for (Index half = strip.width / 2; half >= strip.period; half /= 2) {
    for (Index i = 0; i < half; ++i) values[i] = combine(values[i], values[i + half]);
  }
  for (Index i = strip.period; i < strip.width; ++i) values[i] = values[i - strip.period];
}

template <bool Log, class T>
[[gnu::flatten, gnu::noinline]] void softmax_columns(const T* x, T* result, Strip strip) {
  using V = Batch<T>;
  constexpr T lowest = -std::numeric_limits<T>::infinity();
  alignas(64) T peaks[strip_width<T>], totals[strip_width<T>], excesses[strip_width<T>];
  const auto for_each_column = [=](auto body) {
    for (Index column = 0; column < strip.width; column += lanes<T>) body(column);
  };
  const auto for_each_value = [=](auto body) {
    for (Index start = 0; start < strip.end; start += strip.stride) {
      for_each_part<T>(start, std::min(start + strip.width, strip.end),
                       [&](auto part) { body(part, part.at - start); });
    }
  };

  for_each_column([&](Index column) {
    store(peaks + column, V(lowest));
    store(totals + column, V(0));
    store(excesses + column, V(0));
  });
  for_each_value([&](auto part, Index column) {
    store(peaks + column, math::at_least(load(peaks + column), part.pad(part.read(x), lowest)));
  });
  merge_columns(peaks, strip, [](T a, T b) { return std::max(a, b); });

  for_each_value([&](auto part, Index column) {
    const V power = math::exp_of_bounded(part.pad(part.read(x) - load(peaks + column), lowest));
    // Kahan's summation: the excess is what rounding has added to the total so far.
    const V term = power - load(excesses + column);
    const V before = load(totals + column);
    const V after = before + term;
    store(excesses + column, (after - before) - term);
    store(totals + column, after);
    if constexpr (!Log) part.write(result, power);
  });
  merge_columns(totals, strip, std::plus{});

  for_each_column([&](Index column) {
    const V total = load(totals + column);
    store(totals + column, Log ? math::log(total) : math::divide(V(1), total));
  });
  for_each_value([&](auto part, Index column) {
    part.write(result, Log ? (part.read(x) - load(peaks + column)) - load(totals + column)
                           : part.read(result) * load(totals + column));
  });
}

template <bool Log, class T>
void softmax(const T* x, T* result, Index outer, Index length, Index inner) {
  const Index slab = length * inner;
  if (outer == 0 || slab == 0) return;
  const double cycles = static_cast<double>(outer * slab) * 12 / lanes<T>;
  if (inner < lanes<T> && slab <= longest_short_row<T> && outer >= fewest_short_rows<T>) {
    for_each_transposed_group<T>(x, result, outer, slab, [=](T* group) {
      constexpr Index width = group_rows<T>;
      for (T* start = group; start < group + inner * width; start += width) {
        softmax_columns<Log>(start, start,
                             {width, inner * width, (slab - inner + 1) * width, width});
      }
    });
  } else if (inner == 1) {
    parallel_for(outer, cycles, [=](Index first, Index last) {
      for (Index row = first; row < last; ++row) {
        softmax_row<Log>(x + row * length, result + row * length, length);
      }
    });
  } else if (inner < 4 * lanes<T> && length >= 4 * inner) {
    // Narrow rows are laid side by side, so that few batches are partly empty, and if there are
    // many, so that a batch's totals need not wait for their last store.
    Index width = inner;
    while (width % lanes<T> != 0 && 2 * width <= strip_width<T>) width *= 2;
    while (width < 4 * lanes<T> && 64 * width <= slab) width *= 2;
    const Strip strip{width, width, slab, inner};
    parallel_for(outer, cycles, [=](Index first, Index last) {
      for (Index i = first; i < last; ++i)
        softmax_columns<Log>(x + i * slab, result + i * slab, strip);
    });
  } else {
    const Index strips = ceil_div(inner, strip_width<T>);
    parallel_for(outer * strips, cycles, [=](Index first, Index last) {
      for (Index task = first; task < last; ++task) {
        const Index column = task % strips * strip_width<T>;
        const Index start = task / strips * slab + column;
        const Index width = std::min(strip_width<T>, inner - column);
        softmax_columns<Log>(x + start, result + start,
                             {width, inner, slab - inner + width, width});
      }
    });
  }
}

}  // namespace rowwise

/// exp(x - max) / sum(exp(x - max)) along the middle axis of a row-major (outer, length, inner)
/// array. `result` is x itself or does not overlap it.
template <std::floating_point T>
void softmax(const T* x, T* result, Index outer, Index length, Index inner) {
  rowwise::softmax<false>(x, result, outer, length, inner);
}

/// The logarithm of softmax, which stays finite where that underflows.
template <std::floating_point T>
void log_softmax(const T* x, T* result, Index outer, Index length, Index inner) {
  rowwise::softmax<true>(x, result, outer, length, inner);
}

}  // namespace weft::detail::inline WEFT_ISA
