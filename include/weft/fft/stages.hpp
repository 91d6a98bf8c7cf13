#pragma once

#include <array>
#include <bit>
#include <complex>
#include <cstddef>
#include <numbers>
#include <utility>
#include <vector>

#include <weft/fft/tables.hpp>
#include <weft/kernels/complex_batch.hpp>
#include <weft/kernels/math/primitives.hpp>

namespace weft::detail::inline WEFT_ISA::fourier {

/// A prime's own stage takes time in proportion to it. Lengths with a larger one are transformed as
/// a convolution.
inline constexpr Index largest_radix = 61;

/// The radices whose product is `n`, or none if one would be too large.
inline std::vector<Index> radices_of(Index n) {
  std::vector<Index> radices;
  // A last stage multiplies by no factors, and so has the registers for a radix of 8.
  const bool ends_with_8 = n % 8 == 0 && std::countr_zero(static_cast<std::size_t>(n)) % 2 != 0;
  if (ends_with_8) n /= 8;
  for (; n % 4 == 0; n /= 4) radices.push_back(4);
  for (Index radix = 2; radix <= largest_radix && n > 1; ++radix) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  if (ends_with_8) radices.push_back(8);
  return n == 1 ? radices : std::vector<Index>();
}

template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> times(ComplexBatch<T> a, ComplexBatch<T> b) {
  return {math::multiply_add(a.re, b.re, Batch<T>(-(a.im * b.im).data)),
          math::multiply_add(a.re, b.im, a.im * b.re)};
}

/// Stockham's forward transform of one line in each lane. Each stage goes from one buffer to the
/// other, and none needs a permutation.
template <class T>
class Stages {
 public:
  using V = ComplexBatch<T>;

  explicit Stages(Index n) : length_(n), radices_(radices_of(n)) {
    const Roots roots(n);
    Index stride = 1;
    for (const Index radix : radices_) {
      for (Index k = 0; k < radix; ++k) values.push_back(roots.at<T>(k * (n / radix)));
      for (Index p = 0; p < n / stride / radix; ++p) {
        for (Index k = 1; k < radix; ++k) values.push_back(roots.at<T>(p * k * stride));
      }
      stride *= radix;
    }
  }

  /// Returns whichever of the two holds the result.
  V* run(V* lines, V* spare) const {
    const std::complex<T>* table = values.data();
    Index stride = 1;
    for (const Index radix : radices_) {
      const Index groups = length_ / stride / radix;
      const auto stage = radix == 4   ? &run_stage<4>
                         : radix == 8 ? &run_stage<8>
                         : radix == 2 ? &run_stage<2>
                         : radix == 3 ? &run_stage<3>
                         : radix == 5 ? &run_stage<5>
                                      : &run_stage<0>;
      stage(lines, spare, radix, groups, stride, table);
      std::swap(lines, spare);
      table += radix + groups * (radix - 1);
      stride *= radix;
    }
    return lines;
  }

  /// For each stage, the roots of its radix, and then the factors of each group's results.
  std::vector<std::complex<T>> values;

 private:
  /// Calls `put(k, result k)` for the transform of `get(0)` to `get(radix - 1)`. A Radix of zero
  /// stands for any odd one.
  template <Index Radix>
  [[gnu::always_inline]] static void butterfly(Index radix, const std::complex<T>* roots,
                                               const auto& get, const auto& put) {
    // Results k and radix - k are `even` minus and plus i times `odd`.
    const auto put_pair = [&](Index k, V even, V odd) __attribute__((always_inline)) {
      put(k, V(even.re + odd.im, even.im - odd.re));
      put(radix - k, V(even.re - odd.im, even.im + odd.re));
    };
    const V first = get(0);
    if constexpr (Radix == 2) {
      put(0, first + get(1));
      put(1, first - get(1));
    } else if constexpr (Radix == 4) {
      const V b = get(1), c = get(2), d = get(3);
      put(0, (first + c) + (b + d));
      put(2, (first + c) - (b + d));
      put_pair(1, first - c, b - d);
    } else if constexpr (Radix == 8) {
      const auto ends = [&](Index j) __attribute__((always_inline)) { return get(j) + get(j + 4); };
      const auto gap = [&](Index j) __attribute__((always_inline)) { return get(j) - get(j + 4); };
      put(0, (ends(0) + ends(2)) + (ends(1) + ends(3)));
      put(4, (ends(0) + ends(2)) - (ends(1) + ends(3)));
      put_pair(2, ends(0) - ends(2), ends(1) - ends(3));
      const auto shrunk = [](V z) __attribute__((always_inline)) {
        const Batch<T> factor(std::numbers::sqrt2_v<T> / 2);
        return rounded(V(z.re * factor, z.im * factor));
      };
      const V along = shrunk(gap(1) - gap(3)), across = shrunk(gap(1) + gap(3));
      put_pair(1, gap(0) + along, across + gap(2));
      put_pair(3, gap(0) - along, across - gap(2));
    } else {
      std::array<V, (Radix > 0 ? Radix : largest_radix) / 2> sums, gaps;
      const Index half = radix / 2;
      V total = first;
#pragma GCC unroll 2
      for (Index j = 1; j <= half; ++j) {
        sums[j - 1] = get(j) + get(radix - j);
        gaps[j - 1] = get(j) - get(radix - j);
        total = total + sums[j - 1];
      }
      put(0, total);
#pragma GCC unroll 2
      for (Index k = 1; k <= half; ++k) {
        V even = first, odd(0);
        Index turn = 0;
#pragma GCC unroll 2
        for (Index j = 0; j < half; ++j) {
          turn += turn + k < radix ? k : k - radix;
          const Batch<T> cosine(roots[turn].real()), sine(-roots[turn].imag());
          even = {math::multiply_add(cosine, sums[j].re, even.re),
                  math::multiply_add(cosine, sums[j].im, even.im)};
          odd = {math::multiply_add(sine, gaps[j].re, odd.re),
                 math::multiply_add(sine, gaps[j].im, odd.im)};
        }
        put_pair(k, even, odd);
      }
    }
  }

  template <Index Radix>
  static void run_stage(const V* __restrict from, V* __restrict to, Index given_radix, Index groups,
                        Index stride, const std::complex<T>* __restrict table) {
    const Index radix = Radix > 0 ? Radix : given_radix, apart = groups * stride;
    const auto run_group = [&](const auto& finished) __attribute__((always_inline)) {
      for (Index q = 0; q < stride; ++q) {
        butterfly<Radix>(
            radix, table,
            [&](Index j) __attribute__((always_inline)) { return from[q + j * apart]; },
            [&](Index k, V result)
                __attribute__((always_inline)) { to[q + k * stride] = finished(k, result); });
      }
      from += stride;
      to += radix * stride;
    };
    run_group([](Index /*k*/, V result) __attribute__((always_inline)) { return result; });
    for (Index p = 1; p < groups; ++p) {
      const std::complex<T>* const factors = table + radix + p * (radix - 1) - 1;
      run_group([factors](Index k, V result) __attribute__((always_inline)) {
        return k == 0 ? result : times(result, V(factors[k]));
      });
    }
  }

  Index length_;
  std::vector<Index> radices_;
};

}  // namespace weft::detail::inline WEFT_ISA::fourier
