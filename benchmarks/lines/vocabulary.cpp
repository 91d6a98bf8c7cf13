// Data work, linear algebra and transforms. vocabulary_numpy.py and vocabulary_shared.py have the
// originals.
#include <complex>
#include <cstdint>
#include <weft/fft.hpp>
#include <weft/linalg.hpp>

#include "harness.hpp"

namespace lines {
namespace {

using namespace weft;
using Complex = std::complex<double>;
using Floats = Tensor<float, 1>;
using Vector = Tensor<double, 1>;
using Matrix = Tensor<double, 2>;
using Matrices = Tensor<double, 3>;
using Spectrum = Tensor<Complex, 1>;
using Spectra = Tensor<Complex, 2>;
using Indices = Tensor<std::int64_t, 1>;

Matrix compress_rows(const Matrix& table) { return compress(slice(table, all, 0) > 0, table, 0); }
Vector median_of_columns(const Matrix& table) { return median(table, 0); }
Tensor<double, 0> median_of_all(const Vector& x) { return median(x); }
Indices count_in_bins(const Vector& x) { return histogram(x, 100, -1, 1).counts; }
Vector distinct_values(const Vector& x) { return unique(x); }
Indices look_up(const Vector& table, const Vector& x) { return searchsorted(table, x); }

Floats angles(const Floats& y, const Floats& x) { return atan2(y, x); }
Floats tangents(const Floats& x) { return tan(x); }
Floats lengths(const Floats& x, const Floats& y) { return hypot(x, y); }
Spectrum complex_multiply_add(const Spectrum& a, const Spectrum& b, const Spectrum& c) {
  return a * b + c;
}

Vector solve_500(const Matrix& a, const Vector& b) { return linalg::solve(a, b); }
Matrix cholesky_500(const Matrix& a) { return linalg::cholesky(a); }
Vector eigh_500(const Matrix& a) { return linalg::eigh(a).eigenvalues; }
Vector svd_500(const Matrix& a) { return linalg::svd(a).s; }
Vector lstsq_500(const Matrix& a, const Vector& b) { return linalg::lstsq(a, b).x; }
Matrices solve_many(const Matrices& a, const Matrices& b) { return linalg::solve(a, b); }
Matrices invert_many(const Matrices& a) { return linalg::inv(a); }

Spectrum real_spectrum(const Vector& x) { return fft::rfft(x); }
Spectra rfft_rows(const Matrix& x) { return fft::rfft(x); }
Spectrum fft_prime(const Spectrum& z) { return fft::fft(z); }
Spectra fft_square(const Spectra& z) { return fft::fft2(z); }

constexpr Index million = 1 << 20, cached = 1 << 16;

Matrix definite_500() {
  const Matrix root = input<double>({500, 500});
  return dot(root, transpose(root)) + 10 * eye(500);
}

Matrices regular_4_by_4() { return input<double>({100'000, 4, 4}) + 4 * flip(eye(4), 0); }

const Group group(
    "vocabulary",
    {
        {"compress_rows", [] { return measure(compress_rows, input<double>({200'000, 8})); }},
        {"median_of_columns",
         [] { return measure(median_of_columns, input<double>({200'000, 8})); }},
        {"median_of_all", [] { return measure(median_of_all, input<double>({million})); }},
        {"count_in_bins", [] { return measure(count_in_bins, input<double>({million})); }},
        {"distinct_values", [] { return measure(distinct_values, input<double>({million})); }},
        {"look_up",
         [] { return measure(look_up, sort(input<double>({million})), input<double>({million})); }},
        {"angles", [] { return measure(angles, input<float>({cached}), input<float>({cached})); }},
        {"tangents", [] { return measure(tangents, input<float>({cached})); }},
        {"lengths",
         [] { return measure(lengths, input<float>({cached}), input<float>({cached})); }},
        {"complex_multiply_add",
         [] {
           return measure(complex_multiply_add, input<Complex>({cached}), input<Complex>({cached}),
                          input<Complex>({cached}));
         }},
        {"solve_500", [] { return measure(solve_500, definite_500(), input<double>({500})); }},
        {"cholesky_500", [] { return measure(cholesky_500, definite_500()); }},
        {"eigh_500", [] { return measure(eigh_500, definite_500()); }},
        {"svd_500", [] { return measure(svd_500, input<double>({500, 500})); }},
        {"lstsq_500",
         [] { return measure(lstsq_500, input<double>({500, 500}), input<double>({500})); }},
        {"solve_many",
         [] { return measure(solve_many, regular_4_by_4(), input<double>({100'000, 4, 1})); }},
        {"invert_many", [] { return measure(invert_many, regular_4_by_4()); }},
        {"rfft_4096", [] { return measure(real_spectrum, input<double>({4096})); }},
        {"rfft_million", [] { return measure(real_spectrum, input<double>({million})); }},
        {"rfft_rows", [] { return measure(rfft_rows, input<double>({1000, 400})); }},
        {"fft_prime", [] { return measure(fft_prime, input<Complex>({10007})); }},
        {"fft_square", [] { return measure(fft_square, input<Complex>({512, 512})); }},
    });

}  // namespace
}  // namespace lines
