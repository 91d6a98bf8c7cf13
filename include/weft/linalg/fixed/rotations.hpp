#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include <weft/linalg/fixed/elimination.hpp>

// Jacobi's method on one small matrix. The bases are products of rotations, so they are orthogonal
// whatever the rank, and no square of the matrix is ever formed.
namespace weft::detail::inline WEFT_ISA::matrices {

template <class T>
struct Rotation {
  static Rotation with_tangent(T tangent) {
    const T cosine = 1 / std::sqrt(1 + tangent * tangent);
    return {cosine, tangent * cosine};
  }

  [[gnu::always_inline]] void operator()(T& x, T& y) const {
    const T was = x;
    x = cosine * was - sine * y;
    y = sine * was + cosine * y;
  }

  template <Index N>
  [[gnu::always_inline]] void turn_rows(Fixed<T, N, N>& a, Index p, Index q) const {
    for_range<N>(0, N, [&](Index k) __attribute__((always_inline)) {
      (*this)(cell(a, p, k), cell(a, q, k));
    });
  }

  T cosine;
  T sine;
};

/// A square matrix as `left` transposed, times a diagonal, times `right`. A symmetric one has no
/// `left` of its own.
template <class T, Index N, bool IsSymmetric>
class Diagonalized {
 public:
  /// A symmetric matrix is read from its lower triangle. Without `has_bases`, they stay identities.
  Diagonalized(std::string_view operation, const Fixed<T, N, N>& matrix, bool has_bases)
      : has_bases_(has_bases) {
    if (!is_finite(matrix, IsSymmetric ? Entries::lower : Entries::all))
      refuse_matrix(operation, not_finite);
    T largest = 0;
    for (Index i = 0; i < N; ++i) {
      cell(left, i, i) = cell(right, i, i) = 1;
      for (Index j = 0; j < N; ++j) {
        cell(a_, i, j) = IsSymmetric && j > i ? cell(matrix, j, i) : cell(matrix, i, j);
        largest = std::max(largest, std::abs(cell(a_, i, j)));
      }
    }
    // Scaled by a power of two if squares could leave the range.
    const int exponent =
        largest == 0 || (largest > T{0x1p-8} && largest < T{0x1p30}) ? 0 : std::ilogb(largest);
    if (exponent != 0) {
      for (T& value : a_) value = std::ldexp(value, -exponent);
    }
    constexpr int most_sweeps = 60;
    for (int sweeps = 0; sweep(); ++sweeps) {
      if (sweeps == most_sweeps) refuse_matrix(operation, unconverged);
    }
    for (Index i = 0; i < N; ++i)
      values.data()[i] = exponent == 0 ? cell(a_, i, i) : std::ldexp(cell(a_, i, i), exponent);
    put_in_order();
  }

  Fixed<T, N> values;  // Rising eigenvalues, or falling singular values.
  Fixed<T, N, N> left;
  Fixed<T, N, N> right;

 private:
  /// Returns whether anything was left to do.
  bool sweep() {
    bool moved = false;
    for_range<N>(0, N, [&](Index p) __attribute__((always_inline)) {
      for_range<N>(p + 1, N, [&](Index q) __attribute__((always_inline)) {
        constexpr T tolerance = std::numeric_limits<T>::epsilon() / 2;
        const T off = std::max(std::abs(cell(a_, p, q)), std::abs(cell(a_, q, p)));
        const T bound = tolerance * tolerance * std::abs(cell(a_, p, p) * cell(a_, q, q));
        if (off * off <= std::max(bound, std::numeric_limits<T>::min())) return;
        moved = true;
        if constexpr (!IsSymmetric) make_symmetric(p, q);
        clear(p, q);
      });
    });
    return moved;
  }

  /// Turns two rows, so that the square in which they meet their columns is symmetric.
  [[gnu::always_inline]] void make_symmetric(Index p, Index q) {
    const T trace = cell(a_, p, p) + cell(a_, q, q), skew = cell(a_, p, q) - cell(a_, q, p);
    if (skew == 0) return;
    const bool is_steep = std::abs(skew) > std::abs(trace);
    auto rotation = Rotation<T>::with_tangent(is_steep ? trace / skew : skew / trace);
    if (is_steep) std::swap(rotation.cosine, rotation.sine);
    rotation.turn_rows(a_, p, q);
    if (has_bases_) rotation.turn_rows(left, p, q);
  }

  /// Turns two rows and their columns, so that such a symmetric square is diagonal.
  [[gnu::always_inline]] void clear(Index p, Index q) {
    const T off = (cell(a_, p, q) + cell(a_, q, p)) / 2,
            half_gap = (cell(a_, q, q) - cell(a_, p, p)) / 2;
    cell(a_, p, q) = cell(a_, q, p) = 0;
    if (off * off < std::numeric_limits<T>::min()) return;
    const T tangent =
        off / (half_gap + std::copysign(std::sqrt(half_gap * half_gap + off * off), half_gap));
    const auto rotation = Rotation<T>::with_tangent(tangent);
    cell(a_, p, p) -= tangent * off;
    cell(a_, q, q) += tangent * off;
    for_range<N>(0, N, [&](Index k) __attribute__((always_inline)) {
      if (k == p || k == q) return;
      rotation(cell(a_, p, k), cell(a_, q, k));
      if constexpr (IsSymmetric) {
        cell(a_, k, p) = cell(a_, p, k);
        cell(a_, k, q) = cell(a_, q, k);
      } else {
        rotation(cell(a_, k, p), cell(a_, k, q));
      }
    });
    if (!has_bases_) return;
    rotation.turn_rows(right, p, q);
    if constexpr (!IsSymmetric) rotation.turn_rows(left, p, q);
  }

  void put_in_order() {
    T* const value = values.data();
    for (Index p = 0; !IsSymmetric && p < N; ++p) {
      if (!std::signbit(value[p])) continue;
      value[p] = -value[p];
      for (Index k = 0; k < N; ++k) cell(left, p, k) = -cell(left, p, k);
    }
    for (Index p = 0; p < N; ++p) {
      for (Index q = p + 1; q < N; ++q) {
        if (IsSymmetric ? value[q] >= value[p] : value[q] <= value[p]) continue;
        std::swap(value[p], value[q]);
        swap_rows(right, p, q);
        if constexpr (!IsSymmetric) swap_rows(left, p, q);
      }
    }
  }

  Fixed<T, N, N> a_;
  bool has_bases_;
};

}  // namespace weft::detail::inline WEFT_ISA::matrices
