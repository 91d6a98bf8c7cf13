// What is refused, what must stay in range, and how much fft keeps.
#include <weft/fft.hpp>
#include <weft/linalg.hpp>

#include <array>
#include <complex>
#include <limits>
#include <type_traits>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

namespace {

using namespace weft;
using arrays::expect, arrays::vector_of, checks::expect_error;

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

TEST_CASE("imaginary parts and small steps are never dropped without a word") {
  const Array z(std::complex<float>(1, 2));
  Array total(0.F);
  expect_error([&] { item(z); }, {"item", "complex"});
  expect_error([&] { total <<= z; }, {"<<=", "complex"});
  expect_error([&] { vjp({total * 2}, {total}, {z}); }, {"vjp", "complex"});
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    Arrays parameters{vector_of({1, 2}, dtype)};
    expect_error([&] { Sgd().step(parameters, parameters); }, {"cast it to float32"});
  }
  expect_error([] { eval(histogram(vector_of({1, checks::nan})).counts); }, {"give low and high"});
}

template <class X>
concept TakesFractions = requires(X x) { linalg::matrix_power(x, 0.5); } || requires(X x) {
  histogram(x, 0.5);
} || requires(X x) { bincount(x, 0.5); };
static_assert(!TakesFractions<Array> && !TakesFractions<Tensor<int, 2>>);
static_assert(std::is_same_v<decltype(median(Tensor<float16, 1>()))::value_type, float16>);

TEST_CASE("arguments mean what they mean in NumPy") {
  const Tensor<double, 2> a{{1, 2}, {4, 8}};
  const auto [down, across] = gradient(a, 0.5, 0.25);
  expect(Array(down), {2, 2}, {6, 12, 6, 12});
  expect(Array(across), {2, 2}, {4, 4, 16, 16});
  CHECK(item(linalg::norm(a, 1)) == 10);
  CHECK(item(linalg::norm(Array(a), checks::inf)) == 12);
  const Array v = vector_of({3, -4, 0});
  CHECK(item(linalg::norm(v, 1)) == 7);
  CHECK(item(linalg::vector_norm(v, checks::inf)) == 4);
  expect(diff(v > 0), {2}, {1, 0});
  expect(Array(diff(slice(a, 0) > 1)), {1}, {1});
  expect(isin(v, {0, 3}), {3}, {1, 0, 1});
  expect(convolve(v, {1, 0.5}), {4}, {3, -2.5, -2, 0});
  expect(histogram(v, {-5, 0.5, 5}).counts, {2}, {2, 1});
  expect(repeat(v, {2, 0, 1}), {3}, {3, 3, 0});
  CHECK(check_grad([](const Arrays& x) { return extract(x[0] > 1, x[0] * x[0]); }, {v}));
}

TEST_CASE("of two comparisons that both hold, the exclusive or does not") {
  const Tensor<float, 1> x{1, 1, -1, -1}, y{1, -1, 1, -1};
  expect(Array(eval((x > 0) ^ (y > 0))), {4}, {0, 1, 1, 0});
}

TEST_CASE("a result in range survives a step on the way that is not") {
  const auto ratio = [](const Array& got, double wanted) { return item(got) / wanted; };
  const auto one = doctest::Approx(1).epsilon(1e-3);
  const Array huge = arrays::floats({2, 2}, {1.5e38, 1.5e38, 1.5e38, -1.5e38});
  CHECK(ratio(max(linalg::eigvalsh(huge)), 2.1213e38) == one);
  CHECK(ratio(nanmean(vector_of({3e38, checks::nan, 3e38})), 3e38) == one);
  for (const double size : {1e20, 1e-30})
    CHECK(ratio(nanstd(vector_of({size, checks::nan, -size})), size) == one);
  const Array z(std::complex<float>(3e38F, 3e38F));
  CHECK(item(real(z / z)) == 1);
  const Array level = vector_of({checks::inf, checks::inf});
  CHECK(item(interp(0.5, vector_of({0, 1}), level)) == checks::inf);

  CHECK(item(nanstd(vector_of({300, -300}, DType::float16))) == 300);
  CHECK(item(linalg::matrix_rank(full({300, 300}, 255, DType::float16))) == 1);
  CHECK(ratio(linalg::vector_norm(full({70'000}, 1, DType::float16), 0, 3), 41.213) == one);
  const Array identity(eye<bfloat16>(301));
  CHECK(item(linalg::lstsq(identity, slice(identity, 0)).rank) == 301);
  Array total = vector_of({0}, DType::float16);
  total <<= vector_of({70'000, -69'000});
  CHECK(item(total) == 1000);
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
