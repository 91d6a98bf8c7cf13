#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <utility>
#include <vector>

#include <weft/fft/stages.hpp>
#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/threads.hpp>

// Complex transforms of any length, along lines with any steps.
namespace weft::detail::inline WEFT_ISA::fourier {

/// Lines in memory. The steps count elements.
template <class C>
struct LineSet {
  LineSet from_line(Index line) const { return {data + line * line_step, line_step, element_step}; }
  operator LineSet<const C>() const { return {data, line_step, element_step}; }

  C* data;
  Index line_step;
  Index element_step;
};

/// The transform of `count` lines, times `scale`. `to` is `from` itself, or lies apart from it.
template <class T>
struct Transform {
  LineSet<const std::complex<T>> from;
  LineSet<std::complex<T>> to;
  Index length;
  Index count;
  bool is_inverse;
  T scale;
};

inline double transform_cycles(Index length, Index count) {
  return static_cast<double>(length) * static_cast<double>(count) *
         (2 + std::log2(static_cast<double>(length)) / 2);
}

template <class T>
void transform(const Transform<T>& job);

/// Moves `count` lines between memory and the lanes of consecutive groups of `length` batches.
template <bool Loads, class T, class C>
void move_lines(ComplexBatch<T>* groups, const LineSet<C>& lines, Index length, Index count) {
  constexpr Index width = lanes<T>, size = size_of<T>;
  if (lines.line_step == 1) {
    // The groups advance together, so that memory is visited in long runs.
    for (Index i = 0; i < length; ++i) {
      C* const row = lines.data + i * lines.element_step;
      for (Index line = 0; line < count; line += width) {
        ComplexBatch<T>& batch = groups[line / width * length + i];
        if constexpr (Loads) {
          batch = line + width <= count ? load_complex(row + line)
                                        : load_complex(row + line, count - line);
        } else {
          line + width <= count ? store_complex(row + line, batch)
                                : store_complex(row + line, batch, count - line);
        }
      }
    }
    return;
  }
  for (Index line = 0; line < count; line += width, groups += length) {
    const Index used = std::min(width, count - line);
    if (Loads && used < width) std::fill_n(groups, length, ComplexBatch<T>(0));
    // A line without gaps is one run of parts, and their transpose is a run of batches.
    const Index passes = lines.element_step == 1 ? 1 : 2;
    for (Index part = 0; part < passes; ++part) {
      const TileCursor in_lanes(reinterpret_cast<std::byte*>(groups) + part * width * size,
                                passes * width * size, size);
      const TileCursor in_memory(
          reinterpret_cast<std::byte*>(const_cast<std::complex<T>*>(lines.from_line(line).data)) +
              part * size,
          passes * lines.element_step * size, 2 * lines.line_step * size);
      copy_tile(Loads ? in_lanes : in_memory, Loads ? in_memory : in_lanes, 2 * length / passes,
                used, size);
    }
  }
}

/// Each lane takes a line. With `factors`, a batch for each result, the results are multiplied by
/// them. With its parts exchanged before and after, a forward transform is the inverse one.
template <class T>
void transform_in_lanes(const Transform<T>& job, const ComplexBatch<T>* factors = nullptr) {
  using V = ComplexBatch<T>;
  constexpr Index width = lanes<T>, cache_bytes = Index{256} * 1024;
  constexpr Index stagger = 17;  // Or a stage's loads and stores would share their cache sets.
  const Index n = job.length;
  const auto stages = KeptTables::get<Stages<T>>(n);
  const bool has_columns = job.from.line_step == 1 || job.to.line_step == 1;
  const Index together = has_columns ? std::clamp<Index>(cache_bytes / (n * size_of<V>), 1, 4) : 1;
  parallel_for(
      ceil_div(job.count, width), transform_cycles(n, job.count), [&](Index first, Index last) {
        const OffStackArray<V> groups((together + 1) * n + stagger);
        for (; first < last; first += together) {
          const Index count =
              std::min(std::min(together, last - first) * width, job.count - first * width);
          move_lines<true>(groups.data(), job.from.from_line(first * width), n, count);
          for (Index group = 0; group * width < count; ++group) {
            V* const lines = groups.data() + group * n;
            for (Index i = 0; job.is_inverse && i < n; ++i) std::swap(lines[i].re, lines[i].im);
            const V* const results = stages->run(lines, groups.data() + together * n + stagger);
            if (results == lines && factors == nullptr && !job.is_inverse && job.scale == 1)
              continue;
            for (Index i = 0; i < n; ++i) {
              const V z = factors != nullptr
                              ? times(results[i], factors[(first + group) * n + i])
                              : V(results[i].re * job.scale, results[i].im * job.scale);
              lines[i] = job.is_inverse ? V(z.im, z.re) : z;
            }
          }
          move_lines<false>(groups.data(), job.to.from_line(first * width), n, count);
        }
      });
}

/// A line as a matrix: its columns are transformed, turned by these factors, and then its rows.
template <class T>
struct Folding {
  explicit Folding(Index n) {
    for (Index extent = 1; extent * extent <= n; ++extent) {
      if (n % extent == 0) rows = extent;
    }
    const Roots roots(n);
    const Index columns = n / rows;
    values.reserve(static_cast<std::size_t>(rows * ceil_div(columns, lanes<T>)));
    std::array<std::complex<T>, lanes<T>> factors;
    for (Index left = 0; left < columns; left += lanes<T>) {
      for (Index row = 0; row < rows; ++row) {
        for (Index lane = 0; lane < lanes<T>; ++lane)
          factors[lane] = roots.at<T>(row * std::min(left + lane, columns - 1));
        values.push_back(load_complex(factors.data()));
      }
    }
  }

  Index rows = 1;
  std::vector<ComplexBatch<T>> values;
};

template <class T>
void transform_folded(const Transform<T>& job) {
  const auto folding = KeptTables::get<Folding<T>>(job.length);
  const Index rows = folding->rows, columns = job.length / rows;
  parallel_for(job.count, transform_cycles(job.length, job.count), [&](Index first, Index last) {
    const OffStackArray<std::complex<T>> turned(job.length);
    const Index in = job.from.element_step, out = job.to.element_step;
    for (Index line = first; line < last; ++line) {
      transform_in_lanes<T>({{job.from.from_line(line).data, in, columns * in},
                             {turned.data(), rows, 1},
                             rows,
                             columns,
                             job.is_inverse,
                             1},
                            folding->values.data());
      transform_in_lanes<T>({{turned.data(), 1, rows},
                             {job.to.from_line(line).data, out, rows * out},
                             columns,
                             rows,
                             job.is_inverse,
                             job.scale});
    }
  });
}

/// Bluestein's way: as 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution between two
/// multiplications by a chirp, and a convolution may be padded to any length.
template <class T>
struct Chirp {
  explicit Chirp(Index n)
      : padded(easy_length(2 * n - 1)), values(static_cast<std::size_t>(n + padded)) {
    const Roots roots(2 * n);
    std::vector<std::complex<double>> filter(static_cast<std::size_t>(padded));
    for (Index k = 0, squared = 0; k < n; squared = (squared + 2 * k++ + 1) % (2 * n)) {
      values[k] = roots.at<T>(squared);
      filter[k] = filter[(padded - k) % padded] = std::conj(roots.at<double>(squared));
    }
    transform<double>({{filter.data(), 0, 1},
                       {filter.data(), 0, 1},
                       padded,
                       1,
                       false,
                       1 / static_cast<double>(padded)});
    std::copy(filter.begin(), filter.end(), values.begin() + n);
  }

  /// The least multiple of 16 from `least` on that has no prime factor above 5.
  static Index easy_length(Index least) {
    Index best = 16 * least;
    for (Index fives = 16; fives < best; fives *= 5) {
      for (Index threes = fives; threes < best; threes *= 3) {
        Index length = threes;
        while (length < least) length *= 2;
        best = std::min(best, length);
      }
    }
    return best;
  }

  Index padded;
  std::vector<std::complex<T>> values;  // The chirp, then the spectrum of its conjugate.
};

/// Multiplies by `factors`. The imaginary parts take a sign before that, and each part a scale
/// after.
template <class T>
void multiply_line(std::complex<T>* line, const std::complex<T>* factors, Index count,
                   T sign_before = 1, std::complex<T> scales_after = {1, 1}) {
  const auto product = [&](ComplexBatch<T> z,
                           ComplexBatch<T> factor) __attribute__((always_inline)) {
    z = times({z.re, z.im * sign_before}, factor);
    return ComplexBatch<T>(z.re * scales_after.real(), z.im * scales_after.imag());
  };
  Index i = 0;
  for (; i + lanes<T> <= count; i += lanes<T>)
    store_complex(line + i, product(load_complex(line + i), load_complex(factors + i)));
  store_complex(line + i,
                product(load_complex(line + i, count - i), load_complex(factors + i, count - i)),
                count - i);
}

template <class T>
void transform_by_chirp(const Transform<T>& job) {
  const auto chirp = KeptTables::get<Chirp<T>>(job.length);
  const Index n = job.length, padded = chirp->padded;
  const Index together = std::min(padded <= 4096 ? lanes<T> : 1, job.count);
  const T sign =
      job.is_inverse ? -1 : 1;  // The inverse is the conjugate of the conjugate's transform.
  parallel_for(ceil_div(job.count, together), 2 * transform_cycles(padded, job.count),
               [&](Index first, Index last) {
                 const OffStackArray<std::complex<T>> room(together * padded);
                 const LineSet<std::complex<T>> lines{room.data(), padded, 1};
                 for (Index start = first * together; start < std::min(last * together, job.count);
                      start += together) {
                   const Index count = std::min(together, job.count - start);
                   for (Index k = 0; k < count; ++k) {
                     std::complex<T>* const line = lines.from_line(k).data;
                     const std::complex<T>* const source = job.from.from_line(start + k).data;
                     for (Index i = 0; i < n; ++i) line[i] = source[i * job.from.element_step];
                     multiply_line(line, chirp->values.data(), n, sign);
                     std::fill(line + n, line + padded, T{0});
                   }
                   transform<T>({lines, lines, padded, count, false, 1});
                   for (Index k = 0; k < count; ++k)
                     multiply_line(lines.from_line(k).data, chirp->values.data() + n, padded);
                   transform<T>({lines, lines, padded, count, true, 1});
                   for (Index k = 0; k < count; ++k) {
                     std::complex<T>* const line = lines.from_line(k).data;
                     multiply_line<T>(line, chirp->values.data(), n, 1,
                                      {job.scale, sign * job.scale});
                     std::complex<T>* const target = job.to.from_line(start + k).data;
                     for (Index i = 0; i < n; ++i) target[i * job.to.element_step] = line[i];
                   }
                 }
               });
}

/// Lines share the lanes, unless they are too few to fill them or too long for the cache.
template <class T>
void transform(const Transform<T>& job) {
  constexpr Index shortest_folded = 64, cache_bytes = Index{256} * 1024;
  if (job.count == 0) return;
  if (job.length > largest_radix && radices_of(job.length).empty()) return transform_by_chirp(job);
  const bool folds =
      2 * job.count <= lanes<T> || job.length * size_of<ComplexBatch<T>> > cache_bytes;
  if (folds && job.length >= shortest_folded) return transform_folded(job);
  transform_in_lanes(job);
}

}  // namespace weft::detail::inline WEFT_ISA::fourier
