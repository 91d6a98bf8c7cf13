#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <concepts>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/kernels/math/complex.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/linalg/stack.hpp>

// Small matrices, several at a time.
namespace weft::detail::inline WEFT_ISA::matrices {

/// Up to this extent LAPACK's calls cost more than their arithmetic.
inline constexpr Index largest_small = 12;
/// Jacobi's method takes more steps than LAPACK's, and so stops paying sooner.
inline constexpr Index largest_rotated = 6;

template <class T>
using LanesOf = std::conditional_t<Complex<T>, ComplexBatch<RealOf<T>>, Batch<RealOf<T>>>;

/// As many matrices as there are lanes. Each step is taken for all of them at once, and no lane
/// depends on another.
template <class T>
class LaneMatrix {
 public:
  using V = LanesOf<T>;
  using Real = RealOf<T>;
  using Mask = BatchMask<Real>;
  static constexpr Index width = lanes<Real>;

  LaneMatrix(Index height, Index length) : rows(height), columns(length), cells_(height * length) {}

  V& operator()(Index row, Index column) const { return cells_[row * columns + column]; }

  /// Reads `count` matrices into the columns from `left` on. Returns the lanes that are not finite.
  Mask read(const MatrixStack<T>& stack, Index first, Index count, Index left,
            Entries entries) const {
    std::array<const T*, width> starts;
    for (Index lane = 0; lane < width; ++lane)
      starts[lane] = stack[first + std::min(lane, count - 1)].data;
    const GemmMatrix<const T> layout = stack[first];
    Mask finite(true);
    for (Index row = 0; row < layout.rows; ++row) {
      V* const cells = &(*this)(row, left);
      for (Index column = 0; column < layout.columns; ++column) {
        const Index offset = row * layout.row_stride + column * layout.column_stride;
        const V cell = counts(entries, row, column)
                           ? gathered(starts, offset, tile::Positions<width>{})
                           : V(0);
        finite = finite & (cell - cell == V(0));
        cells[column] = cell;
      }
    }
    return ~finite;
  }

  /// Writes the columns from `left` on of `count` matrices, in row-major order.
  void write(T* to, Index count, Index left) const {
    const Index length = columns - left, size = rows * length;
    for (Index row = 0; row < rows; ++row) {
      const V* const cells = &(*this)(row, left);
      for (Index column = 0; column < length; ++column, ++to) {
#pragma GCC unroll 16
        for (Index lane = 0; lane < width; ++lane) {
          if (lane < count) to[lane * size] = at(cells[column], lane);
        }
      }
    }
  }

  static T at(const V& cell, Index lane) {
    const auto* const parts = reinterpret_cast<const Real*>(&cell);
    if constexpr (Complex<T>) return {parts[lane], parts[width + lane]};
    return parts[lane];
  }

  /// Gaussian elimination with partial pivoting, of the leading square. Returns the sign of the
  /// permutation. A lane whose pivot is zero is left as it is.
  Batch<Real> eliminate() const {
    Batch<Real> sign(1);
    for (Index k = 0; k < rows; ++k) {
      V* const top = &(*this)(k, 0);
      for (Index row = k + 1; row < rows; ++row) {
        V* const other = &(*this)(row, 0);
        const Mask swaps = size_of_pivot(other[k]) > size_of_pivot(top[k]);
        sign = xsimd::select(swaps, -sign, sign);
        for (Index column = k; column < columns; ++column) {
          const V was = top[column];
          top[column] = blend(swaps, other[column], was);
          other[column] = blend(swaps, was, other[column]);
        }
      }
      const V pivot = blend(top[k] == V(0), V(1), top[k]);
      for (Index row = k + 1; row < rows; ++row) {
        V* const other = &(*this)(row, 0);
        const V factor = math::divide(other[k], pivot);
        for (Index column = k + 1; column < columns; ++column)
          other[column] = other[column] - rounded(factor * top[column]);
      }
    }
    return sign;
  }

  /// Solves for the columns after the leading square, of which it reads one triangle. Returns the
  /// lanes that are singular.
  Mask substitute(bool is_lower) const {
    Mask is_singular(false);
    for (Index step = 0; step < rows; ++step) {
      const Index k = is_lower ? step : rows - 1 - step;
      const V* const factors = &(*this)(k, 0);
      is_singular = is_singular | (factors[k] == V(0));
      for (Index column = rows; column < columns; ++column) {
        V rest = factors[column];
        for (Index j = is_lower ? 0 : k + 1; j < (is_lower ? k : rows); ++j)
          rest = rest - rounded(factors[j] * (*this)(j, column));
        (*this)(k, column) = math::divide(rest, factors[k]);
      }
    }
    return is_singular;
  }

  /// Turns a lower triangle into its Cholesky factor. Returns the lanes that have none.
  Mask factor() const {
    Mask is_definite(true);
    for (Index k = 0; k < rows; ++k) {
      const auto rest = [&](Index row) {
        V left = (*this)(row, k);
        for (Index j = 0; j < k; ++j)
          left = left - rounded((*this)(row, j) * conjugate((*this)(k, j)));
        return left;
      };
      const Batch<Real> squared = real_part(rest(k));
      is_definite = is_definite & (squared > Batch<Real>(0));
      const V root = from_real(math::sqrt(squared));
      (*this)(k, k) = root;
      for (Index row = k + 1; row < rows; ++row) (*this)(row, k) = math::divide(rest(row), root);
    }
    return ~is_definite;
  }

  Index rows;
  Index columns;

 private:
  template <Index... Lane>
  [[gnu::always_inline]] static V gathered(const std::array<const T*, width>& starts, Index offset,
                                           std::integer_sequence<Index, Lane...> /*lanes*/) {
    const Batch<Real> real(LaneVector<Real>{std::real(starts[Lane][offset])...});
    if constexpr (Complex<T>)
      return {real, Batch<Real>(LaneVector<Real>{starts[Lane][offset].imag()...})};
    else
      return real;
  }
  static Batch<Real> real_part(V x) {
    if constexpr (Complex<T>)
      return x.re;
    else
      return x;
  }
  static V from_real(Batch<Real> x) {
    if constexpr (Complex<T>)
      return {x, Batch<Real>(0)};
    else
      return x;
  }
  static V conjugate(V x) {
    if constexpr (Complex<T>)
      return math::conj(x);
    else
      return x;
  }
  static Batch<Real> size_of_pivot(V x) {
    if constexpr (Complex<T>)
      return math::abs(x.re) + math::abs(x.im);
    else
      return math::abs(x);
  }

  OffStackArray<V> cells_;
};

/// Cyclic Jacobi rotations on the lower triangle of `a`. They leave the eigenvalues on its diagonal
/// and any `vectors` as columns, both in rising order. Returns the lanes that did not settle.
template <std::floating_point T>
BatchMask<T> diagonalize(const LaneMatrix<T>& a, const LaneMatrix<T>& vectors) {
  using V = Batch<T>;
  constexpr int most_sweeps = 40;
  const Index n = a.rows;
  const auto entry = [&](Index i, Index j) -> V& { return a(std::max(i, j), std::min(i, j)); };
  for (Index i = 0; i < vectors.rows * n; ++i) vectors(i / n, i % n) = V(i / n == i % n ? 1 : 0);
  BatchMask<T> moved(true);
  for (int sweep = 0; sweep < most_sweeps && xsimd::any(moved); ++sweep) {
    moved = BatchMask<T>(false);
    for (Index p = 0; p < n; ++p) {
      for (Index q = p + 1; q < n; ++q) {
        const V off = a(q, p), tiny(std::numeric_limits<T>::epsilon() / 8);
        const auto turns = math::abs(off) >
                           rounded(tiny * math::abs(a(p, p))) + rounded(tiny * math::abs(a(q, q)));
        if (xsimd::none(turns)) continue;
        moved = moved | turns;
        const V half_gap = rounded(a(q, q) * V(0.5)) - rounded(a(p, p) * V(0.5));
        // Only their ratio counts, and the sum below must not overflow.
        const V scale = xsimd::select(math::abs(half_gap) + math::abs(off) > V(1), V(0.25), V(1));
        const V gap = rounded(half_gap * scale), rise = rounded(off * scale);
        const V tangent = math::zero_where(
            ~turns, math::divide(rise, gap + math::copysign(math::hypot(gap, rise), gap)));
        const V cosine = math::rsqrt(math::multiply_add(tangent, tangent, V(1))),
                sine = tangent * cosine;
        const auto rotate = [&](V& x, V& y) {
          const V was = x;
          x = math::multiply_add(cosine, was, -rounded(sine * y));
          y = math::multiply_add(cosine, y, rounded(sine * was));
        };
        a(p, p) = math::multiply_add(-tangent, off, a(p, p));
        a(q, q) = math::multiply_add(tangent, off, a(q, q));
        a(q, p) = math::zero_where(turns, off);
        for (Index k = 0; k < n; ++k) {
          if (k != p && k != q) rotate(entry(k, p), entry(k, q));
          if (k < vectors.rows) rotate(vectors(k, p), vectors(k, q));
        }
      }
    }
  }
  for (Index p = 0; p < n; ++p) {
    for (Index q = p + 1; q < n; ++q) {
      const auto swaps = a(q, q) < a(p, p);
      const auto exchange = [&](V& x, V& y) {
        x = blend(swaps, std::exchange(y, blend(swaps, x, y)), x);
      };
      exchange(a(p, p), a(q, q));
      for (Index k = 0; k < vectors.rows; ++k) exchange(vectors(k, p), vectors(k, q));
    }
  }
  return moved;
}

/// Some lanes, and what is wrong with them.
template <class Real>
struct LaneFault {
  BatchMask<Real> lanes;
  Fault fault;
};

/// The first failure in a group of `count` matrices that starts at `first`.
template <class Real>
Failure first_failure(Index first, Index count, std::initializer_list<LaneFault<Real>> faults) {
  Failure earliest;
  for (const auto& [mask, fault] : faults) {
    if (xsimd::none(mask)) continue;
    const Batch<Real> marks = xsimd::select(mask, Batch<Real>(1), Batch<Real>(0));
    for (Index lane = 0; lane < count; ++lane) {
      if (marks.data[lane] != 0 && first + lane < earliest.matrix) earliest = {first + lane, fault};
    }
  }
  return earliest;
}

/// for_matrices for `work(matrices, first, count)`, which takes a group in a LaneMatrix of this
/// shape.
template <class T, class Work>
void for_each_group(std::string_view operation, const MatrixStack<T>& stack, Index columns,
                    const Work& work) {
  constexpr Index width = LaneMatrix<T>::width;
  for_matrices(operation, stack.batch, width, stack.rows, [&](Index first, Index last) {
    const LaneMatrix<T> group(stack.rows, columns);
    for (; first < last; first += width) {
      if (const Failure found = work(group, first, std::min(width, last - first));
          !found.fault.empty())
        return found;
    }
    return Failure{};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::matrices
