// More kernels in the style of NPBench, statement for statement as in programs_numpy.py.
#include <cmath>
#include <complex>
#include <cstdint>
#include <weft/weft.hpp>

#include "harness.hpp"

namespace lines {
namespace {

using namespace weft;
using Vector = Tensor<double, 1>;
using Matrix = Tensor<double, 2>;
using Grid = Tensor<double, 3>;
using Images = Tensor<float, 4>;
using Indices = Tensor<std::int64_t, 1>;
using Integers = Tensor<std::int64_t, 2>;

const Range mid = range(1, -1), low = range(none, -2), high = range(2, none);

/// Half a step of alternating directions: a tridiagonal system for each column of `v`.
void adi(const Matrix& u, Matrix& v, Matrix& p, Matrix& q) {
  const Index n = u.shape(0);
  for (int step = 0; step < 10; ++step) {
    for (Index j = 1; j < n - 1; ++j) {
      slice(p, mid, j) = 0.4 / (2.8 - 0.4 * slice(p, mid, j - 1));
      slice(q, mid, j) = (0.3 * slice(u, j, low) + 0.4 * slice(u, j, mid) +
                          0.3 * slice(u, j, high) + 0.4 * slice(q, mid, j - 1)) /
                         (2.8 - 0.4 * slice(p, mid, j - 1));
    }
    for (Index j = n - 2; j > 0; --j)
      slice(v, j, mid) = slice(p, mid, j) * slice(v, j + 1, mid) + slice(q, mid, j);
  }
}

Vector arc_distance(const Vector& a, const Vector& b, const Vector& c, const Vector& d) {
  const Vector t = pow(sin((c - a) / 2), 2) + cos(a) * cos(c) * pow(sin((d - b) / 2), 2);
  return 2 * atan2(sqrt(t), sqrt(1 - t));
}

Vector ring_means(const Vector& data, const Vector& radius) {
  Vector means = zeros<double>({100});
  for (Index i = 0; i < 100; ++i)
    means(i) = mean(extract(radius >= i / 100.0 && radius < (i + 1) / 100.0, data));
  return means;
}

void cavity_pressure(Matrix& p, const Matrix& b) {
  for (int step = 0; step < 100; ++step) {
    const Matrix old = p;
    slice(p, mid, mid) = ((slice(old, mid, high) + slice(old, mid, low)) * 0.01 +
                          (slice(old, high, mid) + slice(old, low, mid)) * 0.02) /
                             0.06 -
                         0.003 * slice(b, mid, mid);
    slice(p, all, -1) = slice(p, all, -2);
    slice(p, 0) = slice(p, 1);
    slice(p, all, 0) = slice(p, all, 1);
    slice(p, -1) = 0;
  }
}

Integers clipped_sum(const Integers& a, const Integers& b) {
  return clip(a, 2, 10) * 4 + b * 3 + 9;
}

Images windows(const Images& x, const Images& w) {
  const Index k = w.shape(0), height = x.shape(1) - k + 1, width = x.shape(2) - k + 1;
  Images y = zeros<float>({x.shape(0), height, width, w.shape(3)});
  for (Index i = 0; i < height; ++i) {
    for (Index j = 0; j < width; ++j) {
      slice(y, all, i, j) =
          sum(slice(x, all, range(i, i + k), range(j, j + k), all, newaxis) * w, {1, 2, 3});
    }
  }
  return y;
}

/// A recursive filter, along the rows and then along the columns.
Matrix deriche(const Matrix& image) {
  Matrix y = image;
  for (Index j = 2; j < y.shape(1); ++j) {
    slice(y, all, j) = 0.2 * slice(image, all, j) + 0.1 * slice(image, all, j - 1) +
                       0.8 * slice(y, all, j - 1) - 0.6 * slice(y, all, j - 2);
  }
  Matrix z = y;
  for (Index i = 2; i < z.shape(0); ++i)
    slice(z, i) =
        0.2 * slice(y, i) + 0.1 * slice(y, i - 1) + 0.8 * slice(z, i - 1) - 0.6 * slice(z, i - 2);
  return z;
}

Grid doitgen(const Grid& a, const Matrix& c) {
  const auto [r, q, p] = a.shape();
  return reshape(matmul(reshape(a, {r, q, 1, p}), c), {r, q, p});
}

Vector gesummv(const Matrix& a, const Matrix& b, const Vector& x) {
  return dot(1.5 * a, x) + dot(1.2 * b, x);
}

void lu_in_place(Matrix& a) {
  const Index n = a.shape(0);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) {
      a(i, j) -= dot(slice(a, i, range(0, j)), slice(a, range(0, j), j));
      a(i, j) /= a(j, j);
    }
    for (Index j = i; j < n; ++j)
      a(i, j) -= dot(slice(a, i, range(0, i)), slice(a, range(0, i), j));
  }
}

Integers mandelbrot(const Tensor<std::complex<double>, 2>& c) {
  Integers steps = zeros<std::int64_t>(c.shape());
  auto z = zeros_like(c);
  for (int step = 0; step < 60; ++step) {
    const Tensor inside = abs(z) < 2;
    steps = where(inside, step, steps);
    z = where(inside, pow(z, 2) + c, z);
  }
  return steps;
}

Vector spmv(const Indices& columns, const Vector& values, const Vector& x) {
  Vector y = zeros_like(x);
  const Index each = values.size() / x.size();
  for (Index i = 0; i < y.size(); ++i) {
    const Range row = range(i * each, (i + 1) * each);
    y(i) = dot(slice(values, row), take(x, slice(columns, row)));
  }
  return y;
}

void symm(Matrix& c, const Matrix& a, const Matrix& b) {
  Vector t = zeros<double>({c.shape(1)});
  for (Index i = 0; i < c.shape(0); ++i) {
    const Range before = range(0, i);
    for (Index j = 0; j < c.shape(1); ++j) {
      slice(c, before, j) += 1.5 * b(i, j) * slice(a, i, before);
      t(j) = dot(slice(b, before, j), slice(a, i, before));
    }
    slice(c, i) += 1.5 * slice(b, i) * a(i, i) + 1.5 * t;
  }
}

void syr2k(Matrix& c, const Matrix& a, const Matrix& b) {
  for (Index i = 0; i < a.shape(0); ++i) {
    const Range upto = range(0, i + 1);
    for (Index k = 0; k < a.shape(1); ++k)
      slice(c, i, upto) += slice(a, upto, k) * 1.5 * b(i, k) + slice(b, upto, k) * 1.5 * a(i, k);
  }
}

/// Vertical advection: a tridiagonal system along the last axis, a plane at a time.
void vadv(const Grid& w, const Grid& u, Grid& c, Grid& d) {
  const Range head = range(none, -1), tail = range(1, none);
  for (Index k = 1; k < u.shape(2) - 1; ++k) {
    const Matrix below = -0.25 * (slice(w, tail, all, k) + slice(w, head, all, k));
    const Matrix above = 0.25 * (slice(w, tail, all, k + 1) + slice(w, head, all, k + 1));
    const Matrix correction = -below * (slice(u, all, all, k - 1) - slice(u, all, all, k)) -
                              above * (slice(u, all, all, k + 1) - slice(u, all, all, k));
    const Matrix divided = 1.0 / (3 - below - above - slice(c, all, all, k - 1) * below);
    slice(c, all, all, k) = above * divided;
    slice(d, all, all, k) =
        (0.15 * slice(u, all, all, k) + correction - slice(d, all, all, k - 1) * below) * divided;
  }
}

Vector vector(Index size) { return input<double>({size}, 0, 1); }
Matrix matrix(Index rows, Index columns) { return input<double>({rows, columns}); }
Grid grid(Index x, Index y, Index z) { return input<double>({x, y, z}); }
Integers integers(Index n) { return input<std::int64_t>({n, n}, 0, 1000); }

const Group programs(
    "programs",
    {{"adi",
      [] {
        return measure(adi, matrix(100, 100), matrix(100, 100), matrix(100, 100), matrix(100, 100));
      }},
     {"arc_distance",
      [] {
        return measure(arc_distance, vector(100000), vector(100000), vector(100000),
                       vector(100000));
      }},
     {"ring_means", [] { return measure(ring_means, vector(400000), vector(400000)); }},
     {"cavity_pressure", [] { return measure(cavity_pressure, matrix(61, 61), matrix(61, 61)); }},
     {"clipped_sum", [] { return measure(clipped_sum, integers(2000), integers(2000)); }},
     {"windows",
      [] { return measure(windows, input<float>({8, 32, 32, 3}), input<float>({2, 2, 3, 16})); }},
     {"deriche", [] { return measure(deriche, matrix(400, 200)); }},
     {"doitgen", [] { return measure(doitgen, grid(60, 60, 128), matrix(128, 128)); }},
     {"gesummv",
      [] { return measure(gesummv, matrix(2000, 2000), matrix(2000, 2000), vector(2000)); }},
     {"lu", [] { return measure(lu_in_place, Matrix(matrix(60, 60) + 61 * eye(60))); }},
     {"mandelbrot",
      [] { return measure(mandelbrot, input<std::complex<double>>({125, 125}, -1.25, 0.75)); }},
     {"spmv",
      [] {
        return measure(spmv, input<std::int64_t>({8192}, 0, 4096), vector(8192), vector(4096));
      }},
     {"symm", [] { return measure(symm, matrix(40, 50), matrix(40, 40), matrix(40, 50)); }},
     {"syr2k", [] { return measure(syr2k, matrix(50, 50), matrix(50, 35), matrix(50, 35)); }},
     {"vadv", [] {
        return measure(vadv, grid(61, 60, 40), grid(60, 60, 40), grid(60, 60, 40),
                       grid(60, 60, 40));
      }}});

}  // namespace
}  // namespace lines
