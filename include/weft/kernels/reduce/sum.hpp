#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/reduce/integer_folds.hpp>
#include <weft/kernels/simd.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A sum of doubles that carries its own rounding error along (Knuth's two-sum).
struct CompensatedSum {
  double sum = 0;
  double error = 0;

  constexpr void operator+=(double value) {
    const double total = sum + value;
    const double part = total - sum;
    error += (sum - (total - part)) + (value - part);
    sum = total;
  }
  constexpr void operator+=(const CompensatedSum& other) {
    *this += other.sum;
    error += other.error;
  }
  /// Once the sum is infinite the error is NaN and means nothing.
  constexpr explicit operator double() const { return __builtin_isfinite(sum) ? sum + error : sum; }
};

/// A running total with far more precision than T.
template <std::floating_point T>
using WideSum = std::conditional_t<std::same_as<T, float>, double, CompensatedSum>;

/// What a sum adds for each value.
enum class Terms : unsigned char { values, squares };

template <class T, Terms Kind = Terms::values>
struct SumFold {
  constexpr T start() const { return 0; }
  constexpr void add(T& total, T value, Index /*position*/) const {
    total = wrapping_add(total, value);
  }
  void merge(T& total, T later) const { add(total, later, 0); }
  constexpr T finish(T total, Index /*count*/) const { return total; }

  void add_row(T& total, const T* values, Index count, Index /*position*/) const
    requires Integer<T>
  {
    total = fold_integer_row<Combining::sum>(total, values, count);
  }
  void add_columns(T* totals, const T* values, Index rows, Index columns, Index row_stride,
                   Index /*position*/) const
    requires Integer<T>
  {
    fold_integer_columns<Combining::sum>(totals, totals, values, rows, columns, row_stride);
  }

  static constexpr Index few = few_integers;
  void reduce_few(T* totals, const T* values, Index rows, Index columns, Index row_stride) const
    requires Integer<T>
  {
    reduce_integer_columns<Combining::sum>(totals, values, rows, columns, row_stride);
  }
};

/// Adds at most 128 values in a chain in T, at full SIMD speed, and such partial sums in a WideSum.
/// So the error does not grow with the length of the axis, whichever axis it is.
template <std::floating_point T, Terms Kind>
struct SumFold<T, Kind> {
  using Total = WideSum<T>;
  using Summing = SumFold;

  template <class V>
  [[gnu::always_inline]] static constexpr V term(V value) {
    if constexpr (Kind == Terms::squares) return rounded(value * value);
    return value;
  }

  constexpr Total start() const { return {}; }
  constexpr void add(Total& total, T value, Index /*position*/) const { total += term(value); }
  void merge(Total& total, const Total& later) const { total += later; }
  constexpr T finish(const Total& total, Index /*count*/) const {
    return static_cast<T>(static_cast<double>(total));
  }

  void add_row(Total& total, const T* values, Index count, Index /*position*/) const {
    if (count <= short_row) return void(total += sum_of_few(values, count));
    add_values(values, count, [&](Batch<T> sums) { total += add_lanes(sums); });
  }

  /// `add_batches` of values in memory.
  template <class Take>
  [[gnu::always_inline]] static void add_values(const T* values, Index count, const Take& take) {
    add_batches<4>(
        count, [&](Index i) { return load(values + i); },
        [&](Index i, Index rest) { return load_first(values + i, rest); },
        [&](Index i) { fetch_ahead(values + i); }, take);
  }

  /// So few values need no wide total.
  static constexpr Index few = 64;
  static constexpr Index short_row = std::max(few, 8 * lanes<T>);
  constexpr T finish_few(T sum, Index /*count*/) const { return sum; }
  void finish_few(T* /*sums*/, Index /*length*/, Index /*count*/) const {}

  [[gnu::always_inline]] static T sum_of_few(const T* values, Index count) {
    if (count == 3) return term(values[0]) + term(values[1]) + term(values[2]) + T{0};
    return add_lanes(lane_sums(values, count));
  }

  /// A batch whose lanes add up to the sum of a `short_row`.
  [[gnu::always_inline]] static Batch<T> lane_sums(const T* values, Index count) {
    Batch<T> sum(0);
    Index i = 0;
    if constexpr (lanes<T> <= 4) {
      for (; i + 4 * lanes<T> < count; i += 4 * lanes<T>) {
        const T* const four = values + i;
        sum += (terms(four) + terms(four + lanes<T>)) +
               (terms(four + 2 * lanes<T>) + terms(four + 3 * lanes<T>));
      }
    }
    for (; i + lanes<T> < count; i += lanes<T>) sum += terms(values + i);
    return sum + term(load_first(values + i, count - i));
  }

  /// The column sums of a matrix that has few rows.
  [[gnu::noinline]] static void sums_of_few(T* sums, const T* values, Index rows, Index columns,
                                            Index row_stride) {
    Index left = 0;
    for (; left + 4 * lanes<T> <= columns; left += 4 * lanes<T>) {
      Batch<T> a(0), b(0), c(0), d(0);
      for (Index row = 0; row < rows; ++row) {
        const T* const from = values + row * row_stride + left;
        a += terms(from);
        b += terms(from + lanes<T>);
        c += terms(from + 2 * lanes<T>);
        d += terms(from + 3 * lanes<T>);
      }
      store(sums + left, a);
      store(sums + left + lanes<T>, b);
      store(sums + left + 2 * lanes<T>, c);
      store(sums + left + 3 * lanes<T>, d);
    }
    for (; left < columns; left += lanes<T>) {
      const Index width = std::min(lanes<T>, columns - left);
      const auto read = [&](Index row) __attribute__((always_inline)) {
        const T* const from = values + row * row_stride + left;
        return term(width == lanes<T> ? load(from) : load_first(from, width));
      };
      // In the same order, so that equal columns give equal sums.
      Batch<T> sum(0);
      for (Index row = 0; row < rows; ++row) sum += read(row);
      width == lanes<T> ? store(sums + left, sum) : store_first(sums + left, sum, width);
    }
  }

  /// Adds the `count` values that `whole(i)` gives a batch at a time, and `last(i, rest)` with
  /// zeros after them. `Ways` sums are kept, so that additions need not wait for each other.
  /// In a long row, `fetch(i)` is called once for each cache line. `take` gets a batch of sums for
  /// each stretch that T adds well enough.
  template <Index Ways, class Whole, class Last, class Fetch, class Take>
  [[gnu::always_inline]] static void add_batches(Index count, const Whole& whole, const Last& last,
                                                 const Fetch& fetch, const Take& take) {
    constexpr Index step = lanes<T>;
    for (Index i = 0; i < count;) {
      const Index end = std::min(count, i + (Ways == 4 && count >= long_row ? 256 : 64) * step);
      Batch<T> a(0), b(0), c(0), d(0);
      if constexpr (Ways == 4) {
        for (; i + 4 * step <= end; i += 4 * step) {
          if (count >= long_row) {
#pragma GCC unroll 4
            for (Index at = 0; at < 4 * step; at += line_bytes / size_of<T>) fetch(i + at);
          }
          a += term(whole(i));
          b += term(whole(i + step));
          c += term(whole(i + 2 * step));
          d += term(whole(i + 3 * step));
        }
      }
      for (; i + step <= end; i += step) a += term(whole(i));
      if (i < end) b += term(last(i, end - i));
      take((a + b) + (c + d));
      i = end;
    }
  }

  /// Adds rows to partial sums that stay in L1. Narrow rows go four at a time, to spare stores.
  /// Wide ones go in pairs half a band apart, since a far cache serves two long streams fastest.
  void add_columns(Total* totals, const T* values, Index rows, Index columns, Index row_stride,
                   Index /*position*/) const {
    constexpr Index strip = 1024;
    constexpr Index band = 128;
    alignas(64) std::array<T, strip> partial;
    for (Index left = 0; left < columns; left += strip) {
      const Index width = std::min(strip, columns - left);
      for (Index top = 0; top < rows; top += band) {
        const T* row = values + top * row_stride + left;
        Index height = std::min(band, rows - top);
        for (Index i = 0; i < width; i += lanes<T>) store(partial.data() + i, Batch<T>(0));
        if (width * size_of<T> >= fetch_distance) {
          const Index half = height / 2;
          for (Index i = 0; i < half; ++i)
            add_rows<2>(partial.data(), row + i * row_stride, width, half * row_stride);
          height %= 2;
          if (height > 0) row += 2 * half * row_stride;
        }
        for (; height >= 4; height -= 4, row += 4 * row_stride)
          add_rows<4>(partial.data(), row, width, row_stride);
        for (; height > 0; --height, row += row_stride)
          add_rows<1>(partial.data(), row, width, row_stride);
        in_blocks(width, [&](Index i) { totals[left + i] += partial[i]; });
      }
    }
  }

 private:
  static constexpr Index long_row = 8192;

  [[gnu::always_inline]] static Batch<T> terms(const T* from) { return term(load(from)); }

  template <Index Count>
  [[gnu::always_inline]] static void add_rows(T* partial, const T* first, Index width,
                                              Index stride) {
    const auto add = [&](Index i, const auto& read) __attribute__((always_inline)) {
      Batch<T> sum = read(first + i);
      if constexpr (Count == 4) {
        sum = (sum + read(first + stride + i)) +
              (read(first + 2 * stride + i) + read(first + 3 * stride + i));
      } else if constexpr (Count == 2) {
        sum += read(first + stride + i);
        if constexpr (sizeof(Batch<T>) ==
                      64) {  // With narrower batches this costs more than it gains.
          fetch_ahead(first + i);
          fetch_ahead(first + stride + i);
        }
      }
      store(partial + i, load(partial + i) + sum);
    };
    Index i = 0;
#pragma GCC unroll 2
    for (; i + lanes<T> <= width; i += lanes<T>) add(i, [](const T* from) { return terms(from); });
    if (i < width) add(i, [&](const T* from) { return term(load_first(from, width - i)); });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
