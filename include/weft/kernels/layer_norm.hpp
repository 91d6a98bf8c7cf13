#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <functional>
#include <limits>

#include <weft/core/index.hpp>
#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/roomy.hpp>
#include <weft/kernels/rows.hpp>
#include <weft/kernels/simd.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {
namespace rowwise {

// A first pass finds a centre: the mean, but rounded. The second sums the deviations from it and
// their squares. The deviations' own mean is what rounding took from the centre, so the result
// stays accurate when the mean is far larger than the spread.

template <class T>
struct Moments {
  Batch<T> sum = T{0};
  Batch<T> squares = T{0};

  void add(Batch<T> deviation) {
    sum += deviation;
    squares = math::multiply_add(deviation, deviation, squares);
  }
  Moments operator+(const Moments& other) const {
    return {sum + other.sum, squares + other.squares};
  }
};

/// Maps a deviation from the centre to (x - mean) / sqrt(variance + epsilon).
template <class T>
struct Standardiser {
  Batch<T> offset;
  Batch<T> scale;
  /// Where a sum overflowed, or squares that count underflowed.
  BatchMask<T> is_doubtful;

  Standardiser(const Moments<T>& moments, Index length, T epsilon) {
    const Batch<T> count(static_cast<T>(length));
    offset = math::divide(moments.sum, count);
    const Batch<T> variance =
        math::multiply_add(-offset, offset, math::divide(moments.squares, count));
    const Batch<T> spread = math::at_least(variance, Batch<T>(0)) + Batch<T>(epsilon);
    scale = math::rsqrt(spread);
    using Limits = std::numeric_limits<T>;
    is_doubtful =
        ~((math::abs(variance) <= Batch<T>(Limits::max())) & (spread >= Batch<T>(Limits::min())));
  }
  Batch<T> operator()(Batch<T> deviation) const { return (deviation - offset) * scale; }
};

/// One row whose values lie `step` apart, for when the sums in T left its range.
template <class T>
[[gnu::noinline]] void layer_norm_roomily(const T* x, const T* gain, const T* bias, T* result,
                                          Index length, Index step, T epsilon) {
  using Wide = Roomy<T>;
  const auto mean_of = [&](const auto& term) {
    Wide sum = 0;
    for (Index i = 0; i < length; ++i) sum += term(Wide{x[i * step]});
    return sum / static_cast<Wide>(length);
  };
  const Wide centre = mean_of([](Wide value) { return value; });
  const Wide offset = mean_of([&](Wide value) { return value - centre; });
  const auto deviation = [&](Wide value) { return value - centre - offset; };
  const Wide variance = mean_of([&](Wide value) { return deviation(value) * deviation(value); });
  const Wide scale = 1 / std::sqrt(variance + epsilon);
  for (Index i = 0; i < length; ++i)
    result[i * step] = static_cast<T>(deviation(x[i * step]) * scale * gain[i] + bias[i]);
}

template <class T>
[[gnu::flatten]] void layer_norm_row(const T* x, const T* gain, const T* bias, T* result,
                                     Index length, T epsilon) {
  using V = Batch<T>;
  const V sums = sum_pairwise<T>(0, length, [=](Index first, Index last) {
    return fold(first, last, T{0}, [=](auto part) { return part.read(x); }, std::plus{});
  });
  const V centre(add_lanes(sums) / static_cast<T>(length));

  // While a row and its result fit the first-level cache, this pass fetches the result's memory
  // and the last pass the next row. Otherwise they aim at what is being read anyway.
  const bool fits = length * size_of<T> <= 8192;
  const T* near_result = fits ? result : x;
  const Index ahead = fits ? length * size_of<T> : 0;

  const Moments<T> moments = sum_pairwise<T>(0, length, [=](Index first, Index last) {
    std::array<Moments<T>, 4> chains;
    for (; first + 4 * lanes<T> <= last; first += 4 * lanes<T>) {
#pragma GCC unroll 4
      for (Index i = 0; i < 4; ++i) {
        fetch_ahead(near_result + first, i * size_of<V>);
        chains[i].add(load(x + first + i * lanes<T>) - centre);
      }
    }
    Moments<T> total = (chains[0] + chains[1]) + (chains[2] + chains[3]);
    for_each_part<T>(first, last,
                     [&](auto part) { total.add(part.pad(part.read(x) - centre, 0)); });
    return total;
  });
  const Standardiser<T> standardise({V(add_lanes(moments.sum)), V(add_lanes(moments.squares))},
                                    length, epsilon);
  if (xsimd::any(standardise.is_doubtful)) [[unlikely]]
    return layer_norm_roomily(x, gain, bias, result, length, 1, epsilon);

  for_each_part<T>(0, length, [=](auto part) {
    fetch_ahead(x + part.at, ahead);
    const V standard = standardise(part.read(x) - centre);
    part.write(result, math::multiply_add(standard, part.read(gain), part.read(bias)));
  });
}

/// Normalises, in place, the columns of a (length, group_rows) array.
template <class T>
[[gnu::flatten]] void layer_norm_group(T* group, const T* gain, const T* bias, Index length,
                                       T epsilon) {
  using V = Batch<T>;
  constexpr Index width = group_rows<T>;
  for (T* x = group; x < group + width; x += lanes<T>) {
    V sum(0);
    for (Index i = 0; i < length; ++i) sum += load(x + i * width);
    const V centre = math::divide(sum, V(static_cast<T>(length)));
    Moments<T> moments;
    for (Index i = 0; i < length; ++i) moments.add(load(x + i * width) - centre);
    const Standardiser<T> standardise(moments, length, epsilon);
    if (xsimd::any(standardise.is_doubtful)) [[unlikely]] {
      const V doubts = xsimd::select(standardise.is_doubtful, V(1), V(0));
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        if (doubts.data[lane] != 0)
          layer_norm_roomily(x + lane, gain, bias, x + lane, length, width, epsilon);
      }
    }
    for (Index i = 0; i < length; ++i) {
      const V values = load(x + i * width);
      const V results = math::multiply_add(standardise(values - centre), V(gain[i]), V(bias[i]));
      store(x + i * width, xsimd::select(standardise.is_doubtful, values, results));
    }
  }
}

}  // namespace rowwise

/// (x - mean) / sqrt(variance + epsilon) * gain + bias for each row of a row-major matrix.
/// `result` is x itself or does not overlap it.
template <std::floating_point T>
void layer_norm(const T* x, const T* gain, const T* bias, T* result, Index rows, Index length,
                T epsilon) {
  if (rows == 0 || length == 0) return;
  if (length <= rowwise::longest_short_row<T> && rows >= rowwise::fewest_short_rows<T>) {
    rowwise::for_each_transposed_group<T>(x, result, rows, length, [=](T* group) {
      rowwise::layer_norm_group(group, gain, bias, length, epsilon);
    });
    return;
  }
  const double cycles = static_cast<double>(rows * length) * 6 / lanes<T>;
  parallel_for(rows, cycles, [=](Index first, Index last) {
    for (Index row = first; row < last; ++row) {
      rowwise::layer_norm_row(x + row * length, gain, bias, result + row * length, length, epsilon);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
