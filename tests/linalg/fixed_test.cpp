#include <weft/linalg.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include <doctest/doctest.h>

#include "ops/checks.hpp"

namespace {

using namespace weft;
using checks::expect, checks::expect_error;

using Matrix = Fixed<double, 3, 3>;

constexpr Fixed<int, 2, 2> swapping{{0, 2}, {4, 2}};
static_assert(linalg::det(swapping) == -8);
static_assert(all(linalg::inv(swapping) == Fixed<double, 2, 2>{{-0.25, 0.25}, {0.5, 0}}));
static_assert(all(linalg::solve(swapping, Fixed<int, 2>{2, 6}) == 1));

/// The largest entry of `a b - c`, summed in long double.
double misfit(Ref<const double, 2> a, Ref<const double, 2> b, Ref<const double, 2> c) {
  long double worst = 0;
  for (Index i = 0; i < c.shape(0); ++i) {
    for (Index j = 0; j < c.shape(1); ++j) {
      long double entry = -c(i, j);
      for (Index k = 0; k < a.shape(1); ++k) entry += static_cast<long double>(a(i, k)) * b(k, j);
      if (!(std::abs(entry) <= worst)) worst = std::abs(entry);
    }
  }
  return static_cast<double>(worst);
}

/// U S V with random rotations, and singular values that fall from `size` by `ratio` each. With
/// `is_definite`, V is U's transpose.
Tensor<double, 2> conditioned(Random& random, Index n, double size, double ratio,
                              bool is_definite) {
  const Tensor<double, 2> u = linalg::qr(normal<double>(random, {n, n})).q;
  const Tensor<double, 2> v = is_definite ? u : linalg::qr(normal<double>(random, {n, n})).q;
  return dot(eval(u * size * pow(ratio, arange(n))), transpose(v));
}

/// Residuals are within a few roundings, and values as near to LAPACK's, whatever the condition.
template <class T, Index N>
void check_nearly_singular(double size, double ratio) {
  INFO("order ", N, ", size ", size, ", ratio ", ratio);
  using Square = Fixed<T, N, N>;
  using Wide = Fixed<double, N, N>;
  const double rounding = 4 * N * std::numeric_limits<T>::epsilon();
  const Wide identity = eye<double, N>();
  Random random(1);
  for (int trial = 0; trial < 20; ++trial) {
    const Square a = conditioned(random, N, size, ratio, false);
    const auto [u, s, vh] = linalg::svd(a);
    static_assert(std::is_same_v<decltype(u), const Square>);
    const Tensor<double, 1> lapack_values = linalg::svdvals(Tensor<double, 2>(a));
    CHECK(item(max(abs(s - lapack_values))) <= rounding * size);
    CHECK(array_equal(s, linalg::svdvals(a)));
    CHECK(misfit(Wide(u) * s, Wide(vh), Wide(a)) <= rounding * size);
    CHECK(misfit(Wide(transpose(u)), Wide(u), identity) <= rounding);
    CHECK(misfit(Wide(vh), Wide(transpose(vh)), identity) <= rounding);

    const Square drawn = conditioned(random, N, size, ratio, true);
    const Square symmetric = drawn / 2 + transpose(drawn) / 2;
    const auto [w, v] = linalg::eigh(tril(symmetric));
    CHECK(item(max(abs(flip(w) - size * pow(ratio, arange(N))))) <= rounding * size);
    CHECK(misfit(Wide(v) * w, Wide(transpose(v)), Wide(symmetric)) <= rounding * size);
    CHECK(misfit(Wide(transpose(v)), Wide(v), identity) <= rounding);

    if (std::pow(ratio, N - 1) < 4 * rounding) continue;
    const Wide inverse = linalg::inv(a), x = linalg::solve(a, symmetric),
               l = linalg::cholesky(symmetric);
    CHECK(misfit(Wide(a), inverse, identity) <= rounding * size * item(max(abs(inverse))));
    CHECK(misfit(Wide(a), x, Wide(symmetric)) / size <= rounding * item(max(abs(x))));
    CHECK(misfit(l, transpose(l), Wide(symmetric)) <= rounding * size);
    if (size != 1) continue;
    const double volume = item(prod(lapack_values));
    CHECK(std::abs(std::abs(item(linalg::det(a))) - volume) <=
          rounding * volume / lapack_values[-1]);
  }
}

TEST_CASE("small matrices that are nearly singular are solved as well as LAPACK would") {
  for (const double ratio : {1.0, 1 - 1e-9, 0.5, 1e-3, 1e-6, 1e-12, 1e-30, 0.0}) {
    for (const double size : {1.0, 1e-200, 1e200}) {
      check_nearly_singular<double, 2>(size, ratio);
      check_nearly_singular<double, 3>(size, ratio);
    }
    for (const double size : {1.0, 1e-25, 1e25}) check_nearly_singular<float, 3>(size, ratio);
    check_nearly_singular<double, 7>(1, ratio);
  }
}

TEST_CASE("a Fixed and a Tensor are solved to the same bits") {
  Random random(2);
  const Matrix a = normal<double>(random, {3, 3});
  const Matrix definite = dot(a, transpose(a));
  CHECK(array_equal(linalg::inv(a), linalg::inv(Tensor(a))));
  CHECK(array_equal(linalg::det(a), linalg::det(Tensor(a))));
  CHECK(array_equal(linalg::cholesky(definite), linalg::cholesky(Tensor(definite))));
}

TEST_CASE("one typed system may have any strides and types") {
  const Tensor<int, 2> a{{0, 4}, {2, 2}};
  const Tensor<float, 2> b{{2, 9}, {6, 9}};
  expect(linalg::solve(transpose(a), slice(b, all, 0)), {2}, {1, 1});
  expect(linalg::solve(a * 0.5, flip(b, 1)), {2, 2}, {4.5, 5, 4.5, 1});
  expect_error([&] { linalg::solve(a, ones<double>({3})); }, {"solve", "(3,)", "(2, 2)"});
  expect_error([&] { linalg::solve(ones<double>({2, 3}), b); }, {"(2, 3)", "not square"});
}

TEST_CASE("triangles are read and made as asked") {
  using linalg::Part;
  const Matrix upper{{4, 2, 2}, {checks::nan, 10, 4}, {checks::nan, checks::nan, 6}};
  const Matrix factor = linalg::cholesky(upper, Part::upper);
  expect(factor, {3, 3}, {2, 1, 1, 0, 3, 1, 0, 0, 2});
  const Fixed<double, 3> b{14, 34, 28};
  expect(linalg::cho_solve(factor, b, Part::upper), {3}, {1, 2, 3});
  expect(linalg::solve_triangular(transpose(factor), b, Part::lower), {3}, {7, 9, 6});
  expect(linalg::solve_triangular(upper, Fixed<double, 3>{8, 14, 6}, Part::upper), {3}, {1, 1, 1});
  CHECK(item(sum(linalg::eigvalsh(upper, Part::upper))) == doctest::Approx(20));
}

TEST_CASE(
    "singular, indefinite and infinite matrices are refused, and a determinant stays in range") {
  const Matrix singular{{1, 2, 3}, {2, 4, 6}, {1, 0, 1}}, huge = 1e308 * eye<double, 3>();
  expect_error([&] { linalg::inv(singular); }, {"inv: the matrix is singular"});
  expect_error([&] { linalg::cholesky(-huge); }, {"cholesky", "positive definite"});
  CHECK(item(linalg::det(singular)) == 0);
  for (const double bad : {checks::nan, checks::inf}) {
    Matrix a = eye<double, 3>();
    a(2, 1) = bad;
    expect_error([&] { linalg::inv(a); }, {"inv", "NaN"});
    expect_error([&] { linalg::det(a); }, {"det", "NaN"});
    expect_error([&] { linalg::solve(huge, a); }, {"right side", "NaN"});
    expect_error([&] { linalg::eigh(a); }, {"eigh", "NaN"});
    expect_error([&] { linalg::svd(a); }, {"svd", "NaN"});
  }
  expect(linalg::solve(huge, huge), {3, 3}, {1, 0, 0, 0, 1, 0, 0, 0, 1});
  CHECK(item(linalg::det(diag(Fixed<double, 3>{1e200, 1e200, 1e-300}))) == doctest::Approx(1e100));
  expect(linalg::svdvals(Matrix{}), {3}, {0, 0, 0});
}

TEST_CASE("the other functions take a Fixed as they take a Tensor") {
  const Fixed<double, 3, 2> tall{{1, 0}, {1, 1}, {1, 2}};
  expect(linalg::lstsq(tall, Fixed<double, 3>{1, 3, 5}).x, {2}, {1, 2}, 1e-14);
  const auto [q, r] = linalg::qr(tall);
  CHECK(misfit(q, r, tall) < 1e-14);
  const Matrix stretch = diag(Fixed<double, 3>{4, 2, 1});
  CHECK(item(linalg::cond(stretch)) == linalg::svdvals(stretch)[0]);
  CHECK(item(linalg::matrix_rank(tall)) == 2);
  expect(linalg::matrix_power(swapping, 2), {2, 2}, {8, 4, 8, 12});
}

}  // namespace
