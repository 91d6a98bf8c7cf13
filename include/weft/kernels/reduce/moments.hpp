#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/reduce/sum.hpp>
#include <weft/kernels/roomy.hpp>

// Means, variances and norms: sums that are then divided or rooted, and so may be out of range
// where the result is not.
namespace weft::detail::inline WEFT_ISA {

/// What turns a sum of `count` terms into a result.
struct Finishing {
  template <std::floating_point V>
  [[gnu::always_inline]] constexpr V operator()(V sum, Index count) const {
    // Like NumPy's, the divisor is never negative.
    if (divides) sum /= static_cast<V>(std::max<Index>(count - ddof, 0));
    return roots ? std::sqrt(sum) : sum;
  }

  bool divides = false;
  bool roots = false;
  Index ddof = 0;
};

/// Floats are summed in vectors of doubles. The type for doubles has no vectors, so there they sum
/// magnitudes, to find the runs that need no arithmetic: those of zeros and those with a NaN.
template <std::floating_point T, Terms Kind>
struct RoomyMomentFold {
  using Total = Roomy<T>;

  constexpr Total start() const { return 0; }
  constexpr void add(Total& total, Total value, Index /*position*/) const {
    total += Kind == Terms::squares ? value * value : value;
  }
  void merge(Total& total, Total later) const { total += later; }
  constexpr T finish(Total total, Index count) const {
    return static_cast<T>(finishing(total, count));
  }

  void add_row(Total& total, const T* values, Index count, Index /*position*/) const {
    constexpr Index block = 512;
    for (Index start = 0; start < count; start += block) {
      const T* const run = values + start;
      const Index length = std::min(block, count - start);
      Doubles a{}, b{}, c{}, d{};
      Index i = 0;
      for (; i + 4 * width <= length; i += 4 * width) {
        a += terms(run + i);
        b += terms(run + i + width);
        c += terms(run + i + 2 * width);
        d += terms(run + i + 3 * width);
      }
      for (; i + width <= length; i += width) a += terms(run + i);
      double sum = add_lanes(Batch<double>((a + b) + (c + d)));
      for (; i < length; ++i) sum += term(run[i]);
      add_run(total, sum, run, length, 1);
    }
  }

  void add_columns(Total* totals, const T* values, Index rows, Index columns, Index row_stride,
                   Index /*position*/) const {
    constexpr Index band = 16;
    for (Index top = 0; top < rows; top += band) {
      const T* const first = values + top * row_stride;
      const Index height = std::min(band, rows - top);
      Index left = 0;
      for (; left + width <= columns; left += width) {
        Doubles sums{};
        for (Index row = 0; row < height; ++row) sums += terms(first + row * row_stride + left);
        for (Index i = 0; i < width; ++i)
          add_run(totals[left + i], sums[i], first + left + i, height, row_stride);
      }
      for (; left < columns; ++left) {
        double sum = 0;
        for (Index row = 0; row < height; ++row) sum += term(first[row * row_stride + left]);
        add_run(totals[left], sum, first + left, height, row_stride);
      }
    }
  }

  Finishing finishing;

 private:
  using Doubles = LaneVector<double>;
  static constexpr Index width = lanes<double>;
  static constexpr bool widens = std::same_as<Total, double>;

  [[gnu::always_inline]] static double term(double value) {
    if constexpr (!widens) return std::abs(value);
    return Kind == Terms::squares ? value * value : value;
  }

  [[gnu::always_inline]] static Doubles terms(const T* from) {
    const Doubles values = lanes_as<double>(load_lanes<LaneVector<T, width>>(from));
    if constexpr (!widens) return math::abs(Batch<double>(values)).data;
    return Kind == Terms::squares ? values * values : values;
  }

  /// Adds `count` values, whose terms make `sum`.
  [[gnu::always_inline]] void add_run(Total& total, double sum, const T* values, Index count,
                                      Index stride) const {
    if constexpr (widens) {
      total += sum;
    } else if (__builtin_isnan(sum)) {
      total = std::numeric_limits<Total>::quiet_NaN();
    } else if (sum != 0 && !__builtin_isnan(total)) {
      Total run = 0;
      for (Index i = 0; i < count; ++i) add(run, values[i * stride], i);
      total += run;
    }
  }
};

/// Sums in T at full speed. A result that it `doubts` is computed again by the `careful` fold.
template <std::floating_point T, Terms Kind>
struct MomentFold : SumFold<T, Kind> {
  constexpr T finish(const WideSum<T>& total, Index count) const {
    return static_cast<T>(finishing(static_cast<double>(total), count));
  }
  constexpr T finish_few(T sum, Index count) const { return finishing(sum, count); }
  void finish_few(T* sums, Index length, Index count) const {
    const Batch<T> divisor(static_cast<T>(std::max<Index>(count - finishing.ddof, 0)));
    Index i = 0;
    for (; i + lanes<T> <= length; i += lanes<T>) {
      const Batch<T> sum =
          finishing.divides ? math::divide(load(sums + i), divisor) : load(sums + i);
      store(sums + i, finishing.roots ? math::sqrt(sum) : sum);
    }
    for (; i < length; ++i) sums[i] = finishing(sums[i], count);
  }

  [[gnu::always_inline]] bool doubts(T result) const {
    return !(std::abs(result) <= std::numeric_limits<T>::max() && std::abs(result) >= least());
  }
  bool doubts_any(const T* results, Index length) const {
    BatchMask<T> trusted(true);
    Index i = 0;
    for (; i + lanes<T> <= length; i += lanes<T>) {
      const Batch<T> sizes = math::abs(load(results + i));
      trusted = trusted & (sizes <= std::numeric_limits<T>::max()) & (sizes >= least());
    }
    while (i < length && !doubts(results[i])) ++i;
    return i < length || !xsimd::all(trusted);
  }
  /// A smaller root may lack the squares that underflowed.
  T least() const { return finishing.roots ? (std::same_as<T, float> ? 0x1p-50 : 0x1p-480) : 0; }
  constexpr RoomyMomentFold<T, Kind> careful() const { return {finishing}; }

  Finishing finishing;
};

}  // namespace weft::detail::inline WEFT_ISA
