// Fifteen kernels in the style of NPBench, statement for statement as in scientific_numpy.py.
#include <cmath>
#include <weft/weft.hpp>

#include "harness.hpp"

namespace lines {
namespace {

using namespace weft;
using Vector = Tensor<double, 1>;
using Matrix = Tensor<double, 2>;
using Grid = Tensor<double, 3>;

// The cells that have two neighbours along an axis, and those neighbours.
const Range mid = range(1, -1), low = range(none, -2), high = range(2, none);
// All but the last, and all but the first.
const Range head = range(none, -1), tail = range(1, none);

void jacobi_1d(Vector& a, Vector& b) {
  for (int step = 1; step < 800; ++step) {
    slice(b, mid) = 0.33333 * (slice(a, low) + slice(a, mid) + slice(a, high));
    slice(a, mid) = 0.33333 * (slice(b, low) + slice(b, mid) + slice(b, high));
  }
}

void jacobi_2d(Matrix& a, Matrix& b) {
  for (int step = 1; step < 50; ++step) {
    slice(b, mid, mid) = 0.2 * (slice(a, mid, mid) + slice(a, mid, low) + slice(a, mid, high) +
                                slice(a, high, mid) + slice(a, low, mid));
    slice(a, mid, mid) = 0.2 * (slice(b, mid, mid) + slice(b, mid, low) + slice(b, mid, high) +
                                slice(b, high, mid) + slice(b, low, mid));
  }
}

void diffuse(Grid& to, const Grid& u) {
  const auto centre = slice(u, mid, mid, mid);
  slice(to, mid, mid, mid) =
      0.125 * (slice(u, high, mid, mid) - 2.0 * centre + slice(u, low, mid, mid)) +
      0.125 * (slice(u, mid, high, mid) - 2.0 * centre + slice(u, mid, low, mid)) +
      0.125 * (slice(u, mid, mid, high) - 2.0 * centre + slice(u, mid, mid, low)) + centre;
}

void heat_3d(Grid& a, Grid& b) {
  for (int step = 1; step < 25; ++step) {
    diffuse(b, a);
    diffuse(a, b);
  }
}

void fdtd_2d(Matrix& ex, Matrix& ey, Matrix& hz, const Vector& source) {
  for (Index step = 0; step < source.size(); ++step) {
    slice(ey, 0) = source(step);
    slice(ey, tail) -= 0.5 * (slice(hz, tail) - slice(hz, head));
    slice(ex, all, tail) -= 0.5 * (slice(hz, all, tail) - slice(hz, all, head));
    slice(hz, head, head) -= 0.7 * (slice(ex, head, tail) - slice(ex, head, head) +
                                    slice(ey, tail, head) - slice(ey, head, head));
  }
}

void hdiff(const Grid& u, Grid& out, const Grid& coefficient) {
  const Range core = range(2, -2), before = range(1, -2), after = range(2, -1);
  const Grid laplacian = 4.0 * slice(u, mid, mid) - (slice(u, high, mid) + slice(u, low, mid) +
                                                     slice(u, mid, high) + slice(u, mid, low));
  const auto dx = slice(laplacian, tail, mid) - slice(laplacian, head, mid);
  const Grid flux_x = where(dx * (slice(u, after, core) - slice(u, before, core)) > 0, 0, dx);
  const auto dy = slice(laplacian, mid, tail) - slice(laplacian, mid, head);
  const Grid flux_y = where(dy * (slice(u, core, after) - slice(u, core, before)) > 0, 0, dy);
  out = slice(u, core, core) - coefficient * (slice(flux_x, tail) - slice(flux_x, head) +
                                              slice(flux_y, all, tail) - slice(flux_y, all, head));
}

Matrix accelerations(const Matrix& position, const Vector& mass) {
  const Grid d = slice(position, newaxis) - slice(position, all, newaxis);
  const Matrix inverse_cube = pow(sum(d * d, 2) + 0.01, -1.5);
  return sum(d * slice(inverse_cube * mass, all, all, newaxis), 1);
}

double energy(const Matrix& position, const Matrix& velocity, const Vector& mass) {
  const double kinetic = 0.5 * item(sum(slice(mass, all, newaxis) * velocity * velocity));
  const Grid d = slice(position, newaxis) - slice(position, all, newaxis);
  const Matrix distance = sqrt(sum(d * d, 2) + 0.01);
  return kinetic - item(sum(triu(outer(mass, mass) / distance, 1)));
}

Vector nbody(Matrix& position, Matrix& velocity, const Vector& mass) {
  const double dt = 0.05;
  Vector energies = zeros<double>({40});
  Matrix acceleration = accelerations(position, mass);
  for (Index step = 0; step < energies.size(); ++step) {
    velocity += acceleration * dt / 2;
    position += velocity * dt;
    acceleration = accelerations(position, mass);
    velocity += acceleration * dt / 2;
    energies(step) = energy(position, velocity, mass);
  }
  return energies;
}

void floyd_warshall(Matrix& d) {
  for (Index k = 0; k < d.shape()[0]; ++k) d = minimum(d, slice(d, all, k, newaxis) + slice(d, k));
}

void gramschmidt(Matrix& a, Matrix& q, Matrix& r) {
  const Index n = a.shape()[1];
  for (Index k = 0; k < n; ++k) {
    r(k, k) = std::sqrt(item(dot(slice(a, all, k), slice(a, all, k))));
    slice(q, all, k) = slice(a, all, k) / r(k, k);
    for (Index j = k + 1; j < n; ++j) {
      r(k, j) = item(dot(slice(q, all, k), slice(a, all, j)));
      slice(a, all, j) -= slice(q, all, k) * r(k, j);
    }
  }
}

Vector atax(const Matrix& a, const Vector& x) { return dot(dot(a, x), a); }

void gemver(Matrix& a, Vector& x, Vector& w, const Matrix& u, const Matrix& v, const Vector& y,
            const Vector& z) {
  a += outer(slice(u, 0), slice(v, 0)) + outer(slice(u, 1), slice(v, 1));
  x += dot(1.2 * y, a) + z;
  w += 1.5 * dot(a, x);
}

void trisolv(const Matrix& l, Vector& x, const Vector& b) {
  for (Index i = 0; i < x.size(); ++i) {
    x(i) = (b(i) - item(dot(slice(l, i, range(0, i)), slice(x, range(0, i))))) / l(i, i);
  }
}

void cholesky_in_place(Matrix& a) {
  for (Index i = 0; i < a.shape()[0]; ++i) {
    for (Index j = 0; j < i; ++j) {
      a(i, j) -= item(dot(slice(a, i, range(0, j)), slice(a, j, range(0, j))));
      a(i, j) /= a(j, j);
    }
    a(i, i) -= item(dot(slice(a, i, range(0, i)), slice(a, i, range(0, i))));
    a(i, i) = std::sqrt(a(i, i));
  }
}

Vector durbin(const Vector& r) {
  Vector y = zeros_like(r);
  double alpha = -r(0);
  double beta = 1;
  y(0) = alpha;
  for (Index k = 1; k < r.size(); ++k) {
    beta *= 1 - alpha * alpha;
    alpha = -(r(k) + item(dot(flip(slice(r, range(0, k))), slice(y, range(0, k))))) / beta;
    slice(y, range(0, k)) += alpha * flip(slice(y, range(0, k)));
    y(k) = alpha;
  }
  return y;
}

Matrix covariance(Matrix& data) {
  const auto [n, m] = data.shape();
  data -= mean(data, 0);
  Matrix c = zeros<double>({m, m});
  for (Index i = 0; i < m; ++i) {
    const Range rest = range(i, m);
    slice(c, i, rest) = dot(slice(data, all, i), slice(data, all, rest)) / (n - 1);
    slice(c, rest, i) = slice(c, i, rest);
  }
  return c;
}

void syrk(Matrix& c, const Matrix& a) {
  for (Index i = 0; i < a.shape()[0]; ++i) {
    slice(c, i, range(0, i + 1)) *= 1.2;
    for (Index k = 0; k < a.shape()[1]; ++k) {
      slice(c, i, range(0, i + 1)) += 1.5 * a(i, k) * slice(a, range(0, i + 1), k);
    }
  }
}

Vector vector(Index size) { return input<double>({size}); }
Matrix matrix(Index rows, Index columns) { return input<double>({rows, columns}); }
Grid grid(Index x, Index y, Index z) { return input<double>({x, y, z}); }

/// Either triangle is well conditioned, and is that of a positive definite matrix.
Matrix diagonally_dominant(Index n) {
  Matrix a = matrix(n, n);
  for (Index i = 0; i < n; ++i) a(i, i) += n + 1;
  return a;
}

/// Convex and falling, so that its Toeplitz matrix is positive definite.
Vector autocorrelation(Index n) {
  Vector r = zeros<double>({n});
  for (Index k = 0; k < n; ++k) r(k) = 1.0 / (k + 2);
  return r;
}

const Group scientific(
    "scientific",
    {{"jacobi_1d", [] { return measure(jacobi_1d, vector(3200), vector(3200)); }},
     {"jacobi_2d", [] { return measure(jacobi_2d, matrix(150, 150), matrix(150, 150)); }},
     {"heat_3d", [] { return measure(heat_3d, grid(25, 25, 25), grid(25, 25, 25)); }},
     {"fdtd_2d",
      [] {
        return measure(fdtd_2d, matrix(200, 220), matrix(200, 220), matrix(200, 220), vector(20));
      }},
     {"hdiff", [] { return measure(hdiff, grid(68, 68, 60), grid(64, 64, 60), grid(64, 64, 60)); }},
     {"nbody",
      [] { return measure(nbody, matrix(25, 3), matrix(25, 3), input<double>({25}, 0.02, 0.1)); }},
     {"floyd_warshall", [] { return measure(floyd_warshall, input<double>({200, 200}, 1, 99)); }},
     {"gramschmidt",
      [] { return measure(gramschmidt, matrix(70, 60), matrix(70, 60), zeros<double>({60, 60})); }},
     {"atax", [] { return measure(atax, matrix(4000, 5000), vector(5000)); }},
     {"gemver",
      [] {
        return measure(gemver, matrix(1000, 1000), vector(1000), vector(1000), matrix(2, 1000),
                       matrix(2, 1000), vector(1000), vector(1000));
      }},
     {"trisolv",
      [] { return measure(trisolv, diagonally_dominant(2000), vector(2000), vector(2000)); }},
     {"cholesky", [] { return measure(cholesky_in_place, diagonally_dominant(100)); }},
     {"durbin", [] { return measure(durbin, autocorrelation(1000)); }},
     {"covariance", [] { return measure(covariance, matrix(600, 500)); }},
     {"syrk", [] { return measure(syrk, matrix(70, 70), matrix(70, 50)); }}});

}  // namespace
}  // namespace lines
