#pragma once

#include <cmath>
#include <concepts>
#include <string_view>
#include <utility>

#include <weft/expr/fixed/shapes.hpp>
#include <weft/kernels/unrolled/rows.hpp>
#include <weft/linalg/solving_kernels.hpp>

// Elimination on one small matrix, unrolled. It takes the steps of LaneMatrix in their order, so a
// Fixed and a Tensor give the same bits and are singular alike.
namespace weft::detail::inline WEFT_ISA::matrices {

using unrolled::for_range, unrolled::rounded_piece;

/// A Fixed matrix's element, without the check of `operator()`.
template <class Matrix>
[[gnu::always_inline]] constexpr auto& cell(Matrix& matrix, Index row, Index column) {
  return matrix.data()[row * Matrix::shape()[1] + column];
}

template <std::floating_point T>
[[gnu::always_inline]] constexpr T size_of_value(T x) {
  if constexpr (std::same_as<T, float>) return __builtin_fabsf(x);
  return __builtin_fabs(x);
}

template <class T, Index Rows, Index Columns>
// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller's copy then needs no address.
[[gnu::cold, gnu::noinline]] constexpr bool is_each_finite(Fixed<T, Rows, Columns> a,
                                                           Entries entries) {
  for (Index i = 0; i < Rows * Columns; ++i) {
    if (counts(entries, i / Columns, i % Columns) && !__builtin_isfinite(a.data()[i])) return false;
  }
  return true;
}

/// Whether every entry that counts is finite, as they all are if their sum is.
template <class T, Index Rows, Index Columns>
[[gnu::always_inline]] constexpr bool is_finite(const Fixed<T, Rows, Columns>& a,
                                                Entries entries = Entries::all) {
  T total = 0;
  unrolled::for_pieces<T, Columns>(
      [&]<Index W>(unrolled::Width<W>, Index start) __attribute__((always_inline)) {
        const auto sums = unrolled::sum_of<Rows>([&](Index row) __attribute__((always_inline)) {
          return unrolled::load_piece<W>(&cell(a, row, start));
        });
        if constexpr (W == 1) {
          total += sums;
        } else {
          total += unrolled::sum_of<W>([&](Index lane)
                                           __attribute__((always_inline)) { return sums[lane]; });
        }
      });
  return __builtin_isfinite(total) || is_each_finite(a, entries);
}

[[noreturn]] inline void refuse_matrix(std::string_view operation, Fault fault) {
  fail(operation, ": the matrix ", fault);
}

/// Row `to` of `b` becomes `f(that row, row `from`)`, piece by piece.
template <class T, Index Rows, Index Columns, class F>
[[gnu::always_inline]] constexpr void update_row(Fixed<T, Rows, Columns>& b, Index to, Index from,
                                                 const F& f) {
  unrolled::for_pieces<T, Columns>([&]<Index W>(unrolled::Width<W>,
                                                Index start) __attribute__((always_inline)) {
    unrolled::store_piece(&cell(b, to, start), f(unrolled::load_piece<W>(&cell(b, to, start)),
                                                 unrolled::load_piece<W>(&cell(b, from, start))));
  });
}

template <class T, Index Rows, Index Columns>
[[gnu::always_inline]] constexpr void subtract_row(Fixed<T, Rows, Columns>& b, Index to, T factor,
                                                   Index from) {
  update_row(b, to, from, [&](auto own, auto other) __attribute__((always_inline)) {
    return own - rounded_piece<T>(factor * other);
  });
}

template <class T, Index Rows, Index Columns>
[[gnu::always_inline]] constexpr void swap_rows(Fixed<T, Rows, Columns>& b, Index first,
                                                Index second) {
  unrolled::for_pieces<T, Columns>([&]<Index W>(unrolled::Width<W>,
                                                Index start) __attribute__((always_inline)) {
    const auto was = unrolled::load_piece<W>(&cell(b, first, start));
    unrolled::store_piece(&cell(b, first, start), unrolled::load_piece<W>(&cell(b, second, start)));
    unrolled::store_piece(&cell(b, second, start), was);
  });
}

/// Makes `a` upper triangular with partial pivoting, and takes `b` along. Returns the sign of the
/// permutation.
template <class T, Index N, Index K>
[[gnu::always_inline]] constexpr T eliminate(Fixed<T, N, N>& a, Fixed<T, N, K>& b) {
  T sign = 1;
  for_range<N>(0, N, [&](Index k) __attribute__((always_inline)) {
    for_range<N>(k + 1, N, [&](Index row) __attribute__((always_inline)) {
      if (!(size_of_value(cell(a, row, k)) > size_of_value(cell(a, k, k)))) return;
      sign = -sign;
      for_range<N>(k, N, [&](Index column) __attribute__((always_inline)) {
        std::swap(cell(a, k, column), cell(a, row, column));
      });
      swap_rows(b, k, row);
    });
    if (cell(a, k, k) == 0) [[unlikely]]
      return;
    for_range<N>(k + 1, N, [&](Index row) __attribute__((always_inline)) {
      const T factor = cell(a, row, k) / cell(a, k, k);
      for_range<N>(k + 1, N, [&](Index column) __attribute__((always_inline)) {
        cell(a, row, column) -= rounded_piece<T>(factor * cell(a, k, column));
      });
      subtract_row(b, row, factor, k);
    });
  });
  return sign;
}

/// Turns `b` into the solution for one triangle of `a`.
template <bool IsLower, class T, Index N, Index K>
[[gnu::always_inline]] constexpr void substitute(std::string_view operation,
                                                 const Fixed<T, N, N>& a, Fixed<T, N, K>& b) {
  for_range<N>(0, N, [&](Index step) __attribute__((always_inline)) {
    const Index k = IsLower ? step : N - 1 - step;
    const T pivot = cell(a, k, k);
    if (pivot == 0) refuse_matrix(operation, singular);
    for_range<N>(IsLower ? 0 : k + 1, IsLower ? k : N, [&](Index j) __attribute__((always_inline)) {
      subtract_row(b, k, cell(a, k, j), j);
    });
    update_row(b, k, k,
               [&](auto own, auto /*same*/) __attribute__((always_inline)) { return own / pivot; });
  });
}

template <Entries Read, class T, Index N, Index K>
constexpr void solve_into(Fixed<T, N, K>& x, std::string_view operation,
                          const Fixed<T, N, N>& given, const Fixed<T, N, K>& b) {
  if (!is_finite(given, Read)) refuse_matrix(operation, not_finite);
  if (!is_finite(b)) refuse_matrix(operation, right_not_finite);
  auto a = given;
  auto rest = fixed::copied(b);
  if constexpr (Read == Entries::all) eliminate(a, rest);
  substitute<Read == Entries::lower>(operation, a, rest);
  unrolled::copy_pieces<N, K>(x.data(), rest.data());
}

template <Entries Read, class T, Index N, Index K>
[[gnu::always_inline]] constexpr Fixed<T, N, K> solution(std::string_view operation,
                                                         const Fixed<T, N, N>& a,
                                                         const Fixed<T, N, K>& b) {
  Fixed<T, N, K> x{Uninitialized{}};
  solve_into<Read>(x, operation, a, b);
  return fixed::copied(x);
}

template <class T, Index N>
constexpr T determinant(Fixed<T, N, N> a) {
  if (!is_finite(a)) refuse_matrix("det", not_finite);
  Fixed<T, N, 0> nothing;
  const T sign = eliminate(a, nothing);
  // With these bounds on each pivot no product leaves the range of a double.
  constexpr double highest = 0x1p60, lowest = 0x1p-60;
  static_assert(N <= 16);
  double product = sign;
  bool is_in_range = true;
  for_range<N>(0, N, [&](Index k) __attribute__((always_inline)) {
    const double size = size_of_value(cell(a, k, k));
    is_in_range &= size < highest && (size > lowest || size == 0);
    product *= cell(a, k, k);
  });
  if (is_in_range) [[likely]]
    return product == 0 ? 0 : static_cast<T>(product);
  PivotProduct<T> careful;
  careful *= sign;
  for (Index k = 0; k < N; ++k) careful *= cell(a, k, k);
  T result{};
  careful.write(&result, false);
  return result;
}

/// The lower factor, from the lower triangle.
template <class T, Index N>
Fixed<T, N, N> cholesky_factor(const Fixed<T, N, N>& a) {
  if (!is_finite(a, Entries::lower)) refuse_matrix("cholesky", not_finite);
  Fixed<T, N, N> lower;
  for_range<N>(0, N, [&](Index k) __attribute__((always_inline)) {
    const auto rest = [&](Index row) __attribute__((always_inline)) {
      T left = cell(a, row, k);
      for_range<N>(0, k, [&](Index j) __attribute__((always_inline)) {
        left -= rounded_piece<T>(cell(lower, row, j) * cell(lower, k, j));
      });
      return left;
    };
    const T squared = rest(k);
    if (!(squared > 0)) refuse_matrix("cholesky", indefinite);
    const T root = cell(lower, k, k) = std::sqrt(squared);
    for_range<N>(k + 1, N, [&](Index row) __attribute__((always_inline)) {
      cell(lower, row, k) = rest(row) / root;
    });
  });
  return fixed::gathered<Fixed<T, N, N>>(lower.data(), lower.strides());
}

}  // namespace weft::detail::inline WEFT_ISA::matrices
