#pragma once

#include <algorithm>
#include <array>
#include <concepts>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/math/primitives.hpp>
#include <weft/kernels/product/inner_products.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Sums of so many terms are added to a total, which keeps the error of long filters down.
inline constexpr Index correlated_run = 256;

/// Ways batches of `sums[i] = sum over j of signal[i + j] * taps[j]`, of which the last may be
/// short.
template <Index Ways, std::floating_point T>
[[gnu::always_inline]] inline void correlate_batches(const T* signal, const T* taps, Index length,
                                                     T* sums, Index count) {
  std::array<Batch<T>, Ways> totals;
  totals.fill(Batch<T>(0));
  for (Index start = 0; start < length; start += correlated_run) {
    std::array<Batch<T>, Ways> partial;
    partial.fill(Batch<T>(0));
    for (Index j = start; j < std::min(length, start + correlated_run); ++j) {
#pragma GCC unroll 8
      for (Index k = 0; k < Ways; ++k) {
        const T* const from = signal + j + k * lanes<T>;
        partial[k] = math::multiply_add(Ways > 1 ? load(from) : load_first(from, count),
                                        Batch<T>(taps[j]), partial[k]);
      }
    }
#pragma GCC unroll 8
    for (Index k = 0; k < Ways; ++k) totals[k] += partial[k];
  }
  if constexpr (Ways == 1) return store_first(sums, totals[0], count);
#pragma GCC unroll 8
  for (Index k = 0; k < Ways; ++k) store(sums + k * lanes<T>, totals[k]);
}

/// One such sum.
template <Element T>
T correlate_once(const T* signal, const T* taps, Index length) {
  T total{};
  if constexpr (std::floating_point<T>) {
    constexpr Index run = correlated_run * lanes<T>;
    for (Index start = 0; start < length; start += run) {
      products::Vector<T> sums[1]{};
      products::sum_in_lanes<4>(sums, {signal + start}, taps + start,
                                std::min(run, length - start));
      total += products::sum_of_lanes<T>(sums[0]);
    }
  } else {
    for (Index j = 0; j < length; ++j)
      total = wrapping_add(total, wrapping_multiply(signal[j], taps[j]));
  }
  return total;
}

/// The `count` sums of `length` taps, whose first window starts `before` the `size` values of the
/// signal. Taps beyond its ends are left out.
template <Element T>
void correlate_line(const T* signal, Index size, Index before, const T* taps, Index length, T* sums,
                    Index count) {
  constexpr Index ways = 8, block = 128;
  const double cycles = static_cast<double>(count) * static_cast<double>(length) / 4;
  parallel_for(ceil_div(count, block), cycles, [=](Index first, Index last) {
    const Index end = std::min(count, last * block);
    for (Index i = first * block; i < end;) {
      const Index start = i - before;
      if constexpr (std::floating_point<T>) {
        const Index inside = std::min(end - i, size - length + 1 - start);
        if (start >= 0 && inside > 0) {
          const bool is_long = inside >= ways * lanes<T>;
          const Index done = is_long ? ways * lanes<T> : std::min(lanes<T>, inside);
          is_long ? correlate_batches<ways>(signal + start, taps, length, sums + i, 0)
                  : correlate_batches<1>(signal + start, taps, length, sums + i, done);
          i += done;
          continue;
        }
      }
      const Index skipped = std::max<Index>(-start, 0);
      sums[i++] = correlate_once(signal + (start + skipped), taps + skipped,
                                 std::min(length, size - start) - skipped);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
