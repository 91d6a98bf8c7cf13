#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/simd.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A sum of doubles that carries its own rounding error along (Knuth's two-sum).
struct CompensatedSum {
  double sum = 0;
  double error = 0;

  void operator+=(double value) {
    const double total = sum + value;
    const double part = total - sum;
    error += (sum - (total - part)) + (value - part);
    sum = total;
  }
  void operator+=(const CompensatedSum& other) {
    *this += other.sum;
    error += other.error;
  }
  /// Once the sum is infinite the error is NaN and means nothing.
  explicit operator double() const { return __builtin_isfinite(sum) ? sum + error : sum; }
};

/// A running total with far more precision than T.
template <std::floating_point T>
using WideSum = std::conditional_t<std::same_as<T, float>, double, CompensatedSum>;

template <class T>
struct SumFold {
  T start() const { return 0; }
  void add(T& total, T value, Index /*position*/) const { total = wrapping_add(total, value); }
  void merge(T& total, T later) const { add(total, later, 0); }
  T finish(T total, Index /*count*/) const { return total; }
};

/// Adds a few dozen values in T, at full SIMD speed, and such partial sums in a WideSum. So the
/// error does not grow with the length of the axis, whichever axis it is.
template <std::floating_point T>
struct SumFold<T> {
  using Total = WideSum<T>;

  Total start() const { return {}; }
  void add(Total& total, T value, Index /*position*/) const { total += value; }
  void merge(Total& total, const Total& later) const { total += later; }
  T finish(const Total& total, Index /*count*/) const {
    return static_cast<T>(static_cast<double>(total));
  }

  void add_row(Total& total, const T* values, Index count, Index /*position*/) const {
    constexpr Index step = lanes<T>;
    for (Index i = 0; i < count;) {
      const Index end = std::min(count, i + 64 * step);
      Batch<T> a(0), b(0), c(0), d(0);
      for (; i + 4 * step <= end; i += 4 * step) {
        a += load(values + i);
        b += load(values + i + step);
        c += load(values + i + 2 * step);
        d += load(values + i + 3 * step);
      }
      for (; i + step <= end; i += step) a += load(values + i);
      if (i < end) b += load_first(values + i, end - i);
      total += add_lanes((a + b) + (c + d));
      i = end;
    }
  }

  void add_columns(Total* totals, const T* values, Index rows, Index columns,
                   Index row_stride) const {
    constexpr Index band = 16;
    for (Index top = 0; top < rows; top += band) {
      const Index height = std::min(band, rows - top);
      const T* const first = values + top * row_stride;
      Index column = 0;
      for (; column + lanes<T> <= columns; column += lanes<T>) {
        add_band(totals + column, height, lanes<T>,
                 [&](Index row) { return load(first + row * row_stride + column); });
      }
      if (const Index rest = columns - column; rest > 0) {
        add_band(totals + column, height, rest,
                 [&](Index row) { return load_first(first + row * row_stride + column, rest); });
      }
    }
  }

 private:
  template <class LoadRow>
  [[gnu::always_inline]] static void add_band(Total* totals, Index height, Index width,
                                              const LoadRow& load_row) {
    Batch<T> even(0), odd(0);
    Index row = 0;
    for (; row + 2 <= height; row += 2) {
      even += load_row(row);
      odd += load_row(row + 1);
    }
    if (row < height) even += load_row(row);
    std::array<T, Batch<T>::size> partial;
    store(partial.data(), even + odd);
    for (Index lane = 0; lane < width; ++lane) totals[lane] += partial[lane];
  }
};

/// The sum over `count - ddof`, which like NumPy's divisor is never negative.
template <std::floating_point T>
struct MeanFold : SumFold<T> {
  T finish(const WideSum<T>& total, Index count) const {
    const auto divisor = static_cast<double>(std::max<Index>(count - ddof, 0));
    return static_cast<T>(static_cast<double>(total) / divisor);
  }

  Index ddof = 0;
};

template <class T>
struct ProductFold {
  using Total = std::conditional_t<std::floating_point<T>, double, T>;

  Total start() const { return 1; }
  void add(Total& total, Total value, Index /*position*/) const {
    total = wrapping_multiply(total, value);
  }
  void merge(Total& total, Total later) const { add(total, later, 0); }
  T finish(Total total, Index /*count*/) const { return static_cast<T>(total); }
};

}  // namespace weft::detail::inline WEFT_ISA
