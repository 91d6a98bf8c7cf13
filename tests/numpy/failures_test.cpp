// What linalg refuses, and how much fft keeps.
#include <weft/fft.hpp>
#include <weft/linalg.hpp>

#include <array>
#include <limits>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

namespace {

using namespace weft;
using checks::expect_error;

/// Identities in a batch of shape (3, 9), with `value` on the diagonal of matrices (1, 7) and (2,
/// 0).
Tensor<double, 4> spoiled(Index order, double value) {
  Tensor<double, 4> a = broadcast_to(eye<double>(order), {3, 9, order, order});
  a(1, 7, order - 1, order - 1) = a(2, 0, 0, 0) = value;
  return a;
}

/// For weft's own kernels, and for LAPACK.
constexpr std::array<Index, 2> orders{3, 20};

TEST_CASE("an error names the first singular or indefinite matrix of the batch") {
  for (const Index order : orders) {
    const Array singular(spoiled(order, 0)), b(ones<double>({order}));
    expect_error([&] { eval(linalg::solve(singular, b)); },
                 {"solve: matrix (1, 7) of the batch is singular"});
    expect_error([&] { linalg::inv(spoiled(order, 0)); }, {"matrix (1, 7)", "singular"});
    expect_error([&] { eval(linalg::solve_triangular(singular, b, linalg::Part::upper)); },
                 {"matrix (1, 7)", "singular"});
    expect_error([&] { eval(linalg::inv(slice(singular, 1))); }, {"matrix 7 of the batch"});
    expect_error([&] { eval(linalg::inv(slice(singular, 1, 7))); }, {"the matrix is singular"});
    CHECK(item(sum(linalg::det(singular))) == 25);
    for (const double value : {0.0, -1.0}) {
      expect_error([&] { eval(linalg::cholesky(Array(spoiled(order, value)))); },
                   {"cholesky: matrix (1, 7)", "positive definite"});
    }
  }
}

TEST_CASE("no function of linalg takes NaN or an infinity") {
  const std::array<Array (*)(const Array&), 9> functions{
      [](const Array& a) { return linalg::inv(a); },
      [](const Array& a) { return linalg::det(a); },
      [](const Array& a) { return linalg::cholesky(a); },
      [](const Array& a) { return linalg::qr(a).r; },
      [](const Array& a) { return linalg::eigvalsh(a); },
      [](const Array& a) { return linalg::eigvals(a); },
      [](const Array& a) { return linalg::svdvals(a); },
      [](const Array& a) { return linalg::pinv(a); },
      [](const Array& a) { return linalg::lstsq(a, slice(a, 0, 0, 0)).x; }};
  for (const Index order : orders) {
    for (const double value : {checks::nan, -checks::inf}) {
      for (const DType dtype : {DType::float32, DType::complex128}) {
        const Array a = cast(Array(spoiled(order, value)), dtype);
        for (const auto function : functions)
          expect_error([&] { eval(function(a)); }, {"matrix (1, 7) of the batch", "NaN"});
      }
    }
  }
}

TEST_CASE("linalg and fft refuse shapes that do not suit them") {
  const Array oblong(ones<double>({2, 3})), vector(ones<double>({3}));
  expect_error([&] { linalg::inv(oblong); }, {"inv", "(2, 3)", "not square"});
  expect_error([&] { linalg::svd(vector); }, {"svd", "(3,)"});
  expect_error([&] { linalg::solve(eye<double>(2), vector); }, {"solve", "(3,)", "(2, 2)"});
  expect_error([&] { fft::fft(vector, 0); }, {"fft", "0"});
  expect_error([&] { fft::fft(vector, none, 1); }, {"fft", "axis 1"});
}

TEST_CASE("the tables that fft keeps are bounded") {
  using detail::fourier::KeptTables;
  const auto transform = [](Index length) {
    CHECK(fft::fft(ones<double>({length}))(0).real() == doctest::Approx(length));
    return KeptTables::bytes();
  };
  const std::size_t with_a_long_one = transform(10'007);
  CHECK(with_a_long_one >= 10'007 * sizeof(double));
  for (Index length = 2; length < 100; ++length) transform(length);
  CHECK(KeptTables::bytes() < with_a_long_one);
}

}  // namespace
