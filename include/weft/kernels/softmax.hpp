#pragma once

#include <algorithm>
#include <array>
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
[[gnu::flatten]] void softmax_row(const T* x, T* result, Index length) {
  using V = Batch<T>;
  const V peaks = fold(
      0, length, -std::numeric_limits<T>::infinity(), [=](auto part) { return part.read(x); },
      [](V a, V b) { return math::at_least(a, b); });
  const V peak = spread_largest<lanes<T> / 2>(peaks, std::make_integer_sequence<Index, lanes<T>>{});

  const T total = add_lanes(sum_pairwise<T>(0, length, [=](Index first, Index last) {
    const auto term = [=](auto part) {
      // The next row arrives while this one keeps the arithmetic units busy.
      prefetch(x + part.at, length);
      prefetch(result + part.at, length);
      const V power = math::exp_of_bounded(part.pad(part.read(x) - peak, 0));
      if constexpr (!Log) part.write(result, power);
      return power;
    };
    return fold(first, last, T{0}, term, std::plus{});
  }));

  if constexpr (Log) {
    const V log_total = math::log(V(total));
    for_each_part<T>(0, length,
                     [=](auto part) { part.write(result, (part.read(x) - peak) - log_total); });
  } else {
    const V scale(1 / total);
    for_each_part<T>(0, length, [=](auto part) { part.write(result, part.read(result) * scale); });
  }
}

/// How many columns softmax_columns takes at once.
template <class T>
inline constexpr Index strip_width = 1024 / size_of<T>;

/// Normalises each of `width` adjacent columns, whose values lie `stride` apart.
template <bool Log, class T>
[[gnu::flatten]] void softmax_columns(const T* x, T* result, Index length, Index stride,
                                      Index width) {
  using V = Batch<T>;
  struct Column {
    V peak, total, excess;
  };
  std::array<Column, strip_width<T> / lanes<T>> columns;
  const Index batches = ceil_div(width, lanes<T>);
  const auto sweep = [&](auto body) {
    for (Index row = 0; row < length; ++row) {
      Column* column = columns.data();
      for_each_part<T>(row * stride, row * stride + width,
                       [&](auto part) { body(part, *column++); });
    }
  };

  std::fill_n(columns.begin(), batches, Column{V(-std::numeric_limits<T>::infinity()), V(0), V(0)});
  sweep(
      [=](auto part, Column& column) { column.peak = math::at_least(column.peak, part.read(x)); });
  sweep([=](auto part, Column& column) {
    const V power = math::exp_of_bounded(part.read(x) - column.peak);
    // Kahan's summation: `excess` is what rounding has added to the total so far.
    const V term = power - column.excess;
    const V total = column.total + term;
    column.excess = (total - column.total) - term;
    column.total = total;
    if constexpr (!Log) part.write(result, power);
  });
  for (Index i = 0; i < batches; ++i) {
    columns[i].total = Log ? math::log(columns[i].total) : V(1) / columns[i].total;
  }
  sweep([=](auto part, const Column& column) {
    part.write(result, Log ? (part.read(x) - column.peak) - column.total
                           : part.read(result) * column.total);
  });
}

template <bool Log, class T>
void softmax(const T* x, T* result, Index outer, Index length, Index inner) {
  const Index slab = length * inner;
  if (outer == 0 || slab == 0) return;
  const double cycles = static_cast<double>(outer * slab) * 12 / lanes<T>;
  if (inner < lanes<T> && slab <= longest_short_row<T> && outer >= lanes<T>) {
    for_each_transposed_group<T>(x, result, outer, slab, [=](T* group) {
      constexpr Index width = group_rows<T>;
      for (T* start = group; start < group + inner * width; start += width) {
        softmax_columns<Log>(start, start, length, inner * width, width);
      }
    });
  } else if (inner == 1) {
    parallel_for(outer, cycles, [=](Index first, Index last) {
      for (Index row = first; row < last; ++row) {
        softmax_row<Log>(x + row * length, result + row * length, length);
      }
    });
  } else {
    const Index strips = ceil_div(inner, strip_width<T>);
    parallel_for(outer * strips, cycles, [=](Index first, Index last) {
      for (Index task = first; task < last; ++task) {
        const Index column = task % strips * strip_width<T>;
        const Index start = task / strips * slab + column;
        softmax_columns<Log>(x + start, result + start, length, inner,
                             std::min(strip_width<T>, inner - column));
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
