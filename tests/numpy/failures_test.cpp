// What is refused, what must stay in range, and how much fft keeps.
#include <weft/fft.hpp>
#include <weft/linalg.hpp>

#include <dlfcn.h>

#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

float syevd_fails_from = std::numeric_limits<float>::infinity();

/// No finite matrix is known to make LAPACK fail, so this stands in front of it and says that it
/// has, for a matrix with so large an eigenvalue.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void ssyevd_(char* job, char* part, int* n, float* a, int* pitch, float* values,
                        float* work, int* size, int* integers, int* count, int* info,
                        std::size_t job_length, std::size_t part_length) {
  static const auto real = reinterpret_cast<decltype(&ssyevd_)>(dlsym(RTLD_NEXT, "ssyevd_"));
  real(job, part, n, a, pitch, values, work, size, integers, count, info, job_length, part_length);
  if (*size != -1 && values[*n - 1] >= syevd_fails_from) *info = 1;
}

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

TEST_CASE("an iteration that fails to converge is an error, and not a result") {
  const Array a = cast(Array(spoiled(20, 2)), DType::float32);
  const auto working = std::exchange(syevd_fails_from, 2);
  expect_error([&] { eval(linalg::eigvalsh(a)); }, {"eigvalsh: matrix (1, 7)", "fail to converge"});
  syevd_fails_from = working;
  CHECK(item(max(linalg::eigvalsh(a))) == 2);
}

TEST_CASE("a matrix whose workspace LAPACK cannot count is refused") {
  namespace matrices = detail::matrices;
  // The kernels are called directly, since the results would take gigabytes.
  float value = 0;
  const auto zeros_of = [&](Index rows, Index columns) {
    return matrices::MatrixStack<float>(GemmMatrix<const float>{&value, rows, columns, 0, 0});
  };
  expect_error([&] { matrices::qr_each("qr", zeros_of(2, 70'000'000), 2, &value); },
               {"qr", "too large"});
  expect_error([&] { matrices::eigh_each("eigh", zeros_of(32'767, 32'767), true, &value); },
               {"eigh", "too large"});
  for (const auto& a : {zeros_of(27'000, 27'000), zeros_of(48'000, 24'000)}) {
    expect_error([&] { matrices::svd_each("svd", a, matrices::Bases::reduced, &value); },
                 {"svd", "too large"});
  }
  const auto wide = zeros_of(33'000, 66'000), sides = zeros_of(33'000, 33'000);
  expect_error([&] { matrices::least_squares_each("pinv", wide, sides, 0.0, &value); },
               {"pinv", "too large"});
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
  CHECK(!std::signbit(item(linalg::det(Array(a)))));
  expect(linalg::pinv(Array(a), 1.0), {2, 2}, {0, 0, 0, 0});
  const Array v = vector_of({3, -4, 0});
  CHECK(item(linalg::norm(v, 1)) == 7);
  CHECK(item(linalg::vector_norm(v, checks::inf)) == 4);
  expect(diff(v > 0), {2}, {1, 0});
  expect(Array(diff(slice(a, 0) > 1)), {1}, {1});
  expect(isin(v, {0, 3}), {3}, {1, 0, 1});
  expect(convolve(v, {1, 0.5}), {4}, {3, -2.5, -2, 0});
  expect(convolve(abs(v) + 1, {checks::inf, 1}), {4}, {checks::inf, checks::inf, checks::inf, 1});
  expect(histogram(v, {-5, 0.5, 5}).counts, {2}, {2, 1});
  expect(std::get<0>(broadcast_arrays(slice(a, 0), Array(a))), {2, 2}, {1, 2, 1, 2});
  expect(quantile(Array(a), {0, 1}, {0, 1}), {2}, {1, 8});
  expect(repeat(v, {2, 0, 1}), {3}, {3, 3, 0});
  CHECK(check_grad([](const Arrays& x) { return extract(x[0] > 1, x[0] * x[0]); }, {v}));
}

TEST_CASE("a huge unsigned index does not count from the end") {
  const Tensor<std::uint64_t, 1> at{0, UINT64_MAX};
  const Tensor<double, 1> v{1, 2};
  expect_error([&] { eval(take(v, at)); }, {"take", "out of range"});
  expect_error([&] { eval(take(v, Array(at))); }, {"take", "out of range"});
  expect_error([&] { eval(take_along_axis(Array(v), at)); }, {"out of range"});
  expect_error([&] { eval(put(v, Array(at), 0)); }, {"put", "out of range"});
  expect(take(v, Array(at) % 2), {2}, {1, 2});
}

TEST_CASE("complex infinities have a sign, and complex NaN is one value to unique") {
  using Z = std::complex<double>;
  const Array z(Tensor<Z, 1>{Z(checks::inf, 5), Z(-3, -checks::inf), Z(3, 4)});
  expect(real(sign(z)), {3}, {1, 0, 0.6});
  expect(imag(sign(z)), {3}, {0, -1, 0.8});
  const Array holes(Tensor<Z, 1>{Z(checks::nan, 0), Z(2, 1), Z(1, checks::nan), Z(2, -1), Z(2, 1)});
  expect(imag(unique(holes)), {3}, {-1, 1, checks::nan});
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
  const Array vast = vector_of({1.5e308, checks::nan, 1.5e308}, DType::float64);
  CHECK(ratio(nanmean(vast), 1.5e308) == one);
  for (const double size : {1.5e308, 1e-200}) {
    const Array apart = vector_of({size, checks::nan, -size}, DType::float64);
    CHECK(ratio(nanstd(apart), size) == one);
  }
  const Array wide = vector_of({1.2e154, checks::nan, -1.2e154}, DType::float64);
  CHECK(ratio(nanvar(wide), 1.44e308) == one);
  const Array z(std::complex<float>(3e38F, 3e38F));
  CHECK(item(real(z / z)) == 1);
  const Array level = vector_of({checks::inf, checks::inf});
  CHECK(item(interp(0.5, vector_of({0, 1}), level)) == checks::inf);
  CHECK(item(interp(0.5, vector_of({0, 1}), vector_of({-checks::inf, 1}))) == -checks::inf);
  CHECK(item(interp(-1, vector_of({-checks::inf, 0}), vector_of({1, 2}))) == 2);

  CHECK(item(nanstd(vector_of({300, -300}, DType::float16))) == 300);
  CHECK(item(linalg::matrix_rank(full({300, 300}, 255, DType::float16))) == 1);
  CHECK(ratio(linalg::vector_norm(full({70'000}, 1, DType::float16), 0, 3), 41.213) == one);
  const Array identity(eye<bfloat16>(301));
  CHECK(item(linalg::lstsq(identity, slice(identity, 0)).rank) == 301);
  Array total = vector_of({0}, DType::float16);
  total <<= vector_of({70'000, -69'000});
  CHECK(item(total) == 1000);
}

TEST_CASE("a function of several steps rounds a 16-bit float once") {
  const auto scores = zeros<float16>({100'000});
  CHECK(item(logsumexp(scores)) == 11.515625F);
  CHECK(item(logsumexp(Array(scores))) == 11.515625);
  CHECK(item(var(vector_of({256, 258}, DType::bfloat16))) == 1);
  CHECK(item(stddev(vector_of({-6e4, 6e4, 6e4, 6e4}, DType::float16))) == 51'968);
  expect(deg2rad(vector_of({180}, DType::float16)), {1}, {3.140625});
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

  struct Table {
    explicit Table(Index length) : values(length) {}
    std::vector<char> values;
  };
  constexpr auto third = static_cast<Index>(KeptTables::most_bytes / 3);
  const std::weak_ptr oldest = KeptTables::get<Table>(third);
  for (const Index length : {third + 1, third + 2, 4 * third}) {
    KeptTables::get<Table>(length);
    CHECK(KeptTables::bytes() <= KeptTables::most_bytes);
    CHECK(oldest.expired() == (length > third + 1));
  }
}

}  // namespace
