#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <limits>
#include <string_view>

#include <weft/linalg/small.hpp>

// Decompositions. Each matrix gives one row of `results`, with its several parts end to end.
namespace weft::detail::inline WEFT_ISA::matrices {

/// Ones on the diagonal of a square, which is the basis of a matrix without values. Returns its
/// end.
template <class T>
T* write_identity(T* to, Index rows, Index columns) {
  for (Index i = 0; i < rows * columns; ++i) to[i] = T(i / columns == i % columns ? 1 : 0);
  return to + rows * columns;
}

/// Q with `inner` columns, then R with as many rows.
template <class T>
void qr_each(std::string_view operation, const MatrixStack<T>& a, Index inner, T* results) {
  const Index m = a.rows, n = a.columns, k = std::min(m, n);
  constexpr Index block_size = 32;  // LAPACK's.
  if (k > 0) lapack::require_size(operation, block_size * std::max(n, inner));
  for_each_matrix(operation, a.batch, k, [&](Index i) {
    T* const q = results + i * (m * inner + inner * n);
    T* const r = q + m * inner;
    if (k == 0) {
      write_identity(q, m, inner);
      return Fault{};
    }
    const ColumnMajor<T> matrix(m, std::max(n, inner));
    if (!matrix.read(a[i])) return not_finite;
    const WorkArray<T> scales(k);
    lapack::with_workspace<T>([&](T* work, Index size) {
      return lapack::call<T>(lapack::geqrf, m, n, matrix, m, scales, work, size);
    });
    matrix.write(r, inner, n);
    keep_only<T>(Entries::upper, {r, inner, n, n, 1});
    std::fill(matrix.data() + m * n, matrix.data() + m * matrix.columns, T{});
    lapack::with_workspace<T>([&](T* work, Index size) {
      return lapack::call<T>(lapack::orgqr, m, inner, k, matrix, m, scales, work, size);
    });
    matrix.write(q, m, inner);
    return Fault{};
  });
}

/// The eigenvalues of the Hermitian matrix with this lower triangle, then any vectors.
template <class T>
void eigh_each(std::string_view operation, const MatrixStack<T>& a, bool has_vectors, T* results) {
  using Real = RealOf<T>;
  const Index n = a.rows, each = n + (has_vectors ? n * n : 0);
  if (n == 0) return;
  if (has_vectors) lapack::require_size(operation, 2 * n * n + 6 * n + 1);
  if constexpr (!Complex<T>) {
    if (n <= largest_rotated) {
      return for_each_group(
          operation, a, n, [&](const LaneMatrix<T>& group, Index first, Index count) {
            const auto is_bad = group.read(a, first, count, 0, Entries::lower);
            const LaneMatrix<T> vectors(has_vectors ? n : 0, n);
            const auto is_unsettled = diagonalize(group, vectors);
            for (Index lane = 0; lane < count; ++lane) {
              T* const to = results + (first + lane) * each;
              for (Index k = 0; k < n; ++k) to[k] = group.at(group(k, k), lane);
              for (Index k = n; k < each; ++k) to[k] = group.at(vectors(0, k - n), lane);
            }
            return first_failure<T>(first, count,
                                    {{is_bad, not_finite}, {is_unsettled, unconverged}});
          });
    }
  }
  for_each_matrix(operation, a.batch, n, [&](Index i) {
    const ColumnMajor<T> matrix(n, n);
    if (!matrix.read(a[i], Entries::lower)) return not_finite;
    const Index real_count = Complex<T> ? 1 + 5 * n + (has_vectors ? 2 * n * n : 0) : 0,
                integer_count = 3 + 5 * n;
    const WorkArray<Real> values(n), reals(real_count);
    const WorkArray<std::int64_t> integers(integer_count);
    const char job = has_vectors ? 'V' : 'N';
    const Index info = lapack::with_workspace<T>([&](T* work, Index size) {
      if constexpr (Complex<T>) {
        return lapack::call<T>(lapack::syevd, job, 'L', n, matrix, n, values, work, size, reals,
                               real_count, integers, integer_count);
      } else {
        return lapack::call<T>(lapack::syevd, job, 'L', n, matrix, n, values, work, size, integers,
                               integer_count);
      }
    });
    T* const vectors = std::copy_n(values.data(), n, results + i * each);
    if (has_vectors) matrix.write(vectors, n, n);
    return info == 0 ? Fault{} : unconverged;
  });
}

/// The eigenvalues of any square matrix, then any vectors.
template <class T>
void eig_each(std::string_view operation, const MatrixStack<T>& a, bool has_vectors,
              ComplexFor<T>* results) {
  const Index n = a.rows, kept = has_vectors ? n : 0;
  if (n == 0) return;
  for_each_matrix(operation, a.batch, n, [&](Index i) {
    const ColumnMajor<T> matrix(n, n), vectors(n, kept);
    if (!matrix.read(a[i])) return not_finite;
    ComplexFor<T>* const values = results + i * (n + kept * n);
    const WorkArray<RealOf<T>> parts(2 * n);
    const char job = has_vectors ? 'V' : 'N';
    T no_left_vectors{};
    const Index info = lapack::with_workspace<T>([&](T* work, Index size) {
      if constexpr (Complex<T>) {
        return lapack::call<T>(lapack::geev, 'N', job, n, matrix, n, values, &no_left_vectors, n,
                               vectors, n, work, size, parts);
      } else {
        return lapack::call<T>(lapack::geev, 'N', job, n, matrix, n, parts, parts.data() + n,
                               &no_left_vectors, n, vectors, n, work, size);
      }
    });
    if (info != 0) return unconverged;
    if constexpr (Complex<T>) {
      vectors.write(values + n, n, kept);
    } else {
      for (Index k = 0; k < n; ++k) {
        values[k] = {parts[k], parts[n + k]};
        // The vectors of a conjugate pair share two columns: their real and their imaginary part.
        const Index first = parts[n + k] < 0 ? k - 1 : k;
        for (Index row = 0; row < kept; ++row) {
          const T imaginary = parts[n + k] == 0 ? 0 : vectors(row, first + 1);
          values[n + row * n + k] = {vectors(row, first), first < k ? -imaginary : imaginary};
        }
      }
    }
    return Fault{};
  });
}

/// How much of U and Vh a singular value decomposition has. The values are LAPACK's letters.
enum class Bases : char { none = 'N', reduced = 'S', full = 'A' };

constexpr Index basis_size(Bases bases, Index own, Index other) {
  return bases == Bases::none ? 0 : bases == Bases::full ? own : std::min(own, other);
}

/// The singular values, then U, then Vh.
template <class T>
void svd_each(std::string_view operation, const MatrixStack<T>& a, Bases bases, T* results) {
  const Index m = a.rows, n = a.columns, k = std::min(m, n);
  const Index left = basis_size(bases, m, n), right = basis_size(bases, n, m);
  if (k > 0 && bases != Bases::none) {
    // From this length on, LAPACK starts with a QR decomposition and keeps its triangle.
    const bool is_oblong = std::max(m, n) >= 11 * k / 6;
    const Index squares = Complex<T> ? 6 : is_oblong ? 4 : 3;
    lapack::require_size(operation, squares * k * k + 7 * k + std::max(m, n));
  }
  for_each_matrix(operation, a.batch, k, [&](Index i) {
    T* const to = results + i * (k + m * left + right * n);
    if (k == 0) {
      write_identity(write_identity(to, m, left), right, n);
      return Fault{};
    }
    const ColumnMajor<T> matrix(m, n), u(m, left), vh(right, n);
    if (!matrix.read(a[i])) return not_finite;
    const Index real_count =
        bases == Bases::none ? 7 * k : k * std::max(5 * k + 7, 2 * (m + n) + 1);
    const WorkArray<RealOf<T>> values(k), reals(Complex<T> ? real_count : 0);
    const WorkArray<std::int64_t> integers(8 * k);
    const auto job = static_cast<char>(bases);
    const Index pitch = std::max<Index>(right, 1);
    const Index info = lapack::with_workspace<T>([&](T* work, Index size) {
      if constexpr (Complex<T>) {
        return lapack::call<T>(lapack::gesdd, job, m, n, matrix, m, values, u, m, vh, pitch, work,
                               size, reals, integers);
      } else {
        return lapack::call<T>(lapack::gesdd, job, m, n, matrix, m, values, u, m, vh, pitch, work,
                               size, integers);
      }
    });
    vh.write(u.write(std::copy_n(values.data(), k, to), m, left), right, n);
    return info == 0 ? Fault{} : unconverged;
  });
}

/// The singular values, the rank, then the shortest x that brings a x nearest to b. Singular values
/// up to `cutoff` times the largest count as zero.
template <class T>
void least_squares_each(std::string_view operation, const MatrixStack<T>& a,
                        const MatrixStack<T>& b, double cutoff, T* results) {
  using Real = RealOf<T>;
  const Index m = a.rows, n = a.columns, k = std::min(m, n), sides = b.columns;
  // A round bound on both the real and the complex routine's workspaces.
  if (k > 0) lapack::require_size(operation, (k + 80) * (sides + 256) + (m < n ? k * k : 0));
  for_each_matrix(operation, a.batch, k, [&](Index i) {
    T* const to = results + i * (k + 1 + n * sides);
    if (k == 0) {
      std::fill_n(to, 1 + n * sides, T{});
      return Fault{};
    }
    const ColumnMajor<T> matrix(m, n), right(std::max(m, n), std::max<Index>(sides, 1));
    if (sides == 0) std::fill_n(right.data(), right.rows, T{});
    if (!matrix.read(a[i])) return not_finite;
    if (!right.read(b[i])) return right_not_finite;
    const WorkArray<Real> values(k);
    // LAPACK takes a cutoff outside (0, 1) to mean its precision.
    const Real relative = std::clamp(static_cast<Real>(cutoff), std::numeric_limits<Real>::min(),
                                     1 - std::numeric_limits<Real>::epsilon());
    Index rank = 0;
    const auto run = [&](T* work, Index size, Real* reals, std::int64_t* integers) {
      if constexpr (Complex<T>) {
        return lapack::call<T>(lapack::gelsd, m, n, right.columns, matrix, m, right, right.rows,
                               values, relative, &rank, work, size, reals, integers);
      } else {
        return lapack::call<T>(lapack::gelsd, m, n, right.columns, matrix, m, right, right.rows,
                               values, relative, &rank, work, size, integers);
      }
    };
    T size{};
    Real real_size = 0;
    std::int64_t integer_size = 0;
    run(&size, -1, &real_size, &integer_size);
    const Index info = run(WorkArray<T>(lapack::asked_size(size)).data(), lapack::asked_size(size),
                           WorkArray<Real>(lapack::asked_size(real_size)).data(),
                           WorkArray<std::int64_t>(integer_size).data());
    if (cutoff >= 1) {
      rank = 0;
      std::fill_n(right.data(), right.rows * sides, T{});
    }
    *std::copy_n(values.data(), k, to) = static_cast<Real>(rank);
    right.write(to + k + 1, n, sides);
    return info == 0 ? Fault{} : unconverged;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::matrices
