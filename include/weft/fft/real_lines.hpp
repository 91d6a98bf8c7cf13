#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <utility>
#include <vector>

#include <weft/fft/complex_lines.hpp>

// Transforms of real rows. An even one is read as complex pairs, and so takes half the work.
namespace weft::detail::inline WEFT_ISA::fourier {

/// -i exp(-2 pi i k / n) for k up to half of n.
template <class T>
struct HalfTurn {
  explicit HalfTurn(Index n) {
    const Roots roots(n);
    for (Index k = 0; k <= n / 2; ++k)
      values.emplace_back(roots.at<T>(k).imag(), -roots.at<T>(k).real());
  }
  std::vector<std::complex<T>> values;
};

template <Index Width>
constexpr Index opposite_lane(Index lane) {
  return Width - 1 - lane;
}

/// Turns the spectrum of the pairs into that of the values, or with `Inverse` back. Entries 1 to
/// half - 1 each come from their own and from their mirror image.
template <bool Inverse, class T>
void untangle(const std::complex<T>* from, std::complex<T>* to, Index half,
              const std::complex<T>* turns, T scale) {
  using V = ComplexBatch<T>;
  constexpr Index width = lanes<T>;
  // Gives the results at the places of `own` and of `mirror`.
  const auto combined = [scale](V own, V mirror, V turn) __attribute__((always_inline)) {
    const V total(own.re + mirror.re, own.im - mirror.im);
    const V gap(own.re - mirror.re, own.im + mirror.im);
    const V turned = times(gap, Inverse ? V(turn.re, Batch<T>(0) - turn.im) : turn);
    return std::pair(V((total.re + turned.re) * scale, (total.im + turned.im) * scale),
                     V((total.re - turned.re) * scale, (turned.im - total.im) * scale));
  };
  const auto reversed = [](V z) __attribute__((always_inline)) {
    const LaneVector<T> re = z.re.data, im = z.im.data;
    return V(pick_lanes<opposite_lane<width>>(re, re), pick_lanes<opposite_lane<width>>(im, im));
  };
  if (half <= width) {
    std::array<std::complex<T>, width> mirrors{};
    std::reverse_copy(from + 1, from + half, mirrors.begin());
    const auto results = combined(load_complex(from + 1, half - 1), load_complex(mirrors.data()),
                                  load_complex(turns + 1, half - 1));
    return store_complex(to + 1, results.first, half - 1);
  }
  for (Index k = 1; k <= half / 2; k += width) {
    const Index opposite = half - k - (width - 1);
    const auto results = combined(load_complex(from + k), reversed(load_complex(from + opposite)),
                                  load_complex(turns + k));
    store_complex(to + opposite, reversed(results.second));
    store_complex(to + k, results.first);
  }
}

/// Calls `work(first, count, room)` for runs of rows, with room for `length` complex numbers each.
template <class T>
void for_each_run(Index rows, Index length,
                  FunctionRef<void(Index, Index, LineSet<std::complex<T>>)> work) {
  const Index together =
      std::min(length <= 4096 ? lanes<T> * std::max<Index>(512 / length, 1) : 1, rows);
  if (rows == 0) return;
  parallel_for(
      ceil_div(rows, together), transform_cycles(length, rows), [&](Index first, Index last) {
        const OffStackArray<std::complex<T>> room(together * length);
        for (Index run = first; run < last; ++run)
          work(run * together, std::min(together, rows - run * together), {room.data(), length, 1});
      });
}

/// The first n / 2 + 1 terms of the transform of each row.
template <class T>
void real_to_spectrum(const T* values, Index rows, Index n, T scale, std::complex<T>* spectra) {
  using C = std::complex<T>;
  const Index half = n / 2;
  if (n % 2 != 0) {
    return for_each_run<T>(rows, n, [&](Index first, Index count, LineSet<C> room) {
      std::copy_n(values + first * n, count * n, room.data);
      transform<T>({room, room, n, count, false, scale});
      for (Index k = 0; k < count; ++k) {
        room.data[k * n].imag(0);
        std::copy_n(room.data + k * n, half + 1, spectra + (first + k) * (half + 1));
      }
    });
  }
  const auto turns = KeptTables::get<HalfTurn<T>>(n);
  for_each_run<T>(rows, half, [&](Index first, Index count, LineSet<C> room) {
    transform<T>(
        {{reinterpret_cast<const C*>(values + first * n), half, 1}, room, half, count, false, 1});
    for (Index k = 0; k < count; ++k) {
      const C* const from = room.data + k * half;
      C* const to = spectra + (first + k) * (half + 1);
      to[0] = (from[0].real() + from[0].imag()) * scale;
      to[half] = (from[0].real() - from[0].imag()) * scale;
      untangle<false>(from, to, half, turns->values.data(), scale / 2);
    }
  });
}

/// The way back. Terms that must be real lose their imaginary parts.
template <class T>
void spectrum_to_real(const std::complex<T>* spectra, Index rows, Index n, T scale, T* values) {
  using C = std::complex<T>;
  const Index half = n / 2;
  if (n % 2 != 0) {
    return for_each_run<T>(rows, n, [&](Index first, Index count, LineSet<C> room) {
      for (Index k = 0; k < count; ++k) {
        const C* const from = spectra + (first + k) * (half + 1);
        C* const line = room.data + k * n;
        line[0] = from[0].real();
        for (Index i = 1; i <= half; ++i) line[n - i] = std::conj(line[i] = from[i]);
      }
      transform<T>({room, room, n, count, true, scale});
      for (Index i = 0; i < count * n; ++i) values[first * n + i] = room.data[i].real();
    });
  }
  const auto turns = KeptTables::get<HalfTurn<T>>(n);
  for_each_run<T>(rows, half, [&](Index first, Index count, LineSet<C> room) {
    for (Index k = 0; k < count; ++k) {
      const C* const from = spectra + (first + k) * (half + 1);
      C* const to = room.data + k * half;
      to[0] = C(from[0].real() + from[half].real(), from[0].real() - from[half].real()) * scale;
      untangle<true>(from, to, half, turns->values.data(), scale);
    }
    transform<T>({room, {reinterpret_cast<C*>(values + first * n), half, 1}, half, count, true, 1});
  });
}

}  // namespace weft::detail::inline WEFT_ISA::fourier
