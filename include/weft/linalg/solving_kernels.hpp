#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <string_view>

#include <weft/linalg/small.hpp>

// What comes of elimination: solutions, Cholesky factors and determinants.
namespace weft::detail::inline WEFT_ISA::matrices {

/// Solves a x = b for each pair of two stacks with equal batches.
template <class T>
void solve_each(std::string_view operation, const MatrixStack<T>& a, Entries entries,
                const MatrixStack<T>& b, T* x) {
  const Index n = a.rows, k = b.columns;
  if (n == 0 || k == 0) return;
  if (n <= largest_small && k <= largest_small) {
    return for_each_group(
        operation, a, n + k, [&](const LaneMatrix<T>& group, Index first, Index count) {
          const auto bad_left = group.read(a, first, count, 0, entries);
          const auto bad_right = group.read(b, first, count, n, Entries::all);
          if (entries == Entries::all) group.eliminate();
          const auto is_singular = group.substitute(entries == Entries::lower);
          group.write(x + first * n * k, count, n);
          return first_failure<RealOf<T>>(
              first, count,
              {{bad_left, not_finite}, {bad_right, right_not_finite}, {is_singular, singular}});
        });
  }
  for_each_matrix(operation, a.batch, n, [&](Index i) {
    const ColumnMajor<T> left(n, n), right(n, k);
    if (!left.read(a[i], entries)) return not_finite;
    if (!right.read(b[i])) return right_not_finite;
    if (entries == Entries::all) {
      const WorkArray<std::int64_t> pivots(n);
      if (lapack::call<T>(lapack::getrf, n, n, left, n, pivots) != 0) return singular;
      lapack::call<T>(lapack::getrs, 'N', n, k, left, n, pivots, right, n);
    } else {
      const char part = entries == Entries::lower ? 'L' : 'U';
      if (lapack::call<T>(lapack::trtrs, part, 'N', 'N', n, k, left, n, right, n) != 0)
        return singular;
    }
    right.write(x + i * n * k, n, k);
    return Fault{};
  });
}

template <class T>
void cholesky_each(std::string_view operation, const MatrixStack<T>& a, T* factors) {
  const Index n = a.rows;
  if (n == 0) return;
  if (n <= largest_small) {
    return for_each_group(operation, a, n,
                          [&](const LaneMatrix<T>& group, Index first, Index count) {
                            const auto is_bad = group.read(a, first, count, 0, Entries::lower);
                            const auto is_indefinite = group.factor();
                            group.write(factors + first * n * n, count, 0);
                            return first_failure<RealOf<T>>(
                                first, count, {{is_bad, not_finite}, {is_indefinite, indefinite}});
                          });
  }
  for_each_matrix(operation, a.batch, n, [&](Index i) {
    const ColumnMajor<T> matrix(n, n);
    if (!matrix.read(a[i], Entries::lower)) return not_finite;
    if (lapack::call<T>(lapack::potrf, 'L', n, matrix, n) != 0) return indefinite;
    matrix.write(factors + i * n * n, n, n);
    return Fault{};
  });
}

/// A product of pivots, which may leave the range and come back.
template <class T>
class PivotProduct {
 public:
  void operator*=(Promoted<T, double> factor) {
    rescale(factor);
    fraction_ *= factor;
    rescale(fraction_);
  }

  /// Writes the product; or its sign, and the logarithm of its size.
  void write(T* to, bool as_logarithm) const {
    if (!as_logarithm) {
      // The zero of a singular matrix has no sign.
      *to = fraction_ == Wide{} ? T{} : static_cast<T>(scaled(fraction_, exponent_));
      return;
    }
    const double size = std::abs(fraction_);
    to[0] = size == 0 ? T{} : static_cast<T>(fraction_ / size);
    to[1] = static_cast<RealOf<T>>(std::log(size) + exponent_ * std::numbers::ln2);
  }

 private:
  using Wide = Promoted<T, double>;

  static Wide scaled(Wide x, int exponent) {
    if constexpr (Complex<T>)
      return {std::ldexp(x.real(), exponent), std::ldexp(x.imag(), exponent)};
    else
      return exponent == 0 ? x : std::ldexp(x, exponent);
  }
  void rescale(Wide& x) {
    const double size = std::max(std::abs(std::real(x)), std::abs(std::imag(x)));
    if (size == 0 || (size > 0x1p-400 && size < 0x1p400) || !std::isfinite(size)) return;
    exponent_ += std::ilogb(size);
    x = scaled(x, -std::ilogb(size));
  }

  Wide fraction_ = 1;
  int exponent_ = 0;
};

template <class T>
void determinant_each(std::string_view operation, const MatrixStack<T>& a, bool as_logarithm,
                      T* results) {
  const Index n = a.rows, each = as_logarithm ? 2 : 1;
  if (n <= largest_small) {
    return for_each_group(operation, a, n,
                          [&](const LaneMatrix<T>& group, Index first, Index count) {
                            const auto is_bad = group.read(a, first, count, 0, Entries::all);
                            const auto signs = group.eliminate();
                            for (Index lane = 0; lane < count; ++lane) {
                              PivotProduct<T> product;
                              product *= signs.data[lane];
                              for (Index k = 0; k < n; ++k) product *= group.at(group(k, k), lane);
                              product.write(results + (first + lane) * each, as_logarithm);
                            }
                            return first_failure<RealOf<T>>(first, count, {{is_bad, not_finite}});
                          });
  }
  for_each_matrix(operation, a.batch, n, [&](Index i) {
    const ColumnMajor<T> matrix(n, n);
    if (!matrix.read(a[i])) return not_finite;
    const WorkArray<std::int64_t> pivots(n);
    lapack::call<T>(lapack::getrf, n, n, matrix, n, pivots);
    PivotProduct<T> product;
    for (Index k = 0; k < n; ++k)
      product *= lapack::integer_at(pivots, k) == k + 1 ? matrix(k, k) : -matrix(k, k);
    product.write(results + i * each, as_logarithm);
    return Fault{};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::matrices
