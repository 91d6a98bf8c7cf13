#pragma once

#include <algorithm>
#include <array>
#include <concepts>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/math/primitives.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Ways batches of `sums[i] = sum over j of signal[i + j] * taps[j]`, of which the last may be
/// short.
template <Index Ways, std::floating_point T>
[[gnu::always_inline]] inline void correlate_batches(const T* signal, const T* taps, Index length,
                                                     T* sums, Index count) {
  // Sums of so many terms are added to the total, which keeps the error of long filters down.
  constexpr Index run = 256;
  std::array<Batch<T>, Ways> totals;
  totals.fill(Batch<T>(0));
  for (Index start = 0; start < length; start += run) {
    std::array<Batch<T>, Ways> partial;
    partial.fill(Batch<T>(0));
    for (Index j = start; j < std::min(length, start + run); ++j) {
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

/// The `count` such sums of `length` taps.
template <Element T>
void correlate_line(const T* signal, const T* taps, Index length, T* sums, Index count) {
  constexpr Index ways = 8, block = 128;
  const double cycles = static_cast<double>(count) * static_cast<double>(length) / 4;
  parallel_for(ceil_div(count, block), cycles, [=](Index first, Index last) {
    const Index end = std::min(count, last * block);
    Index i = first * block;
    if constexpr (std::floating_point<T>) {
      for (; i + ways * lanes<T> <= end; i += ways * lanes<T>)
        correlate_batches<ways>(signal + i, taps, length, sums + i, 0);
      for (; i < end; i += lanes<T>)
        correlate_batches<1>(signal + i, taps, length, sums + i, std::min(lanes<T>, end - i));
    } else {
      for (; i < end; ++i) {
        T sum{};
        for (Index j = 0; j < length; ++j)
          sum = wrapping_add(sum, wrapping_multiply(signal[i + j], taps[j]));
        sums[i] = sum;
      }
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
