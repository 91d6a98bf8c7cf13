// Statements on Fixed, beside Eigen's matrices of fixed size.
#include <Eigen/Dense>
#include <weft/linalg.hpp>

#include "beside_eigen.hpp"

namespace lines {
namespace {

constexpr double dt = 0.01;

template <weft::Index N>
using Vector = weft::Fixed<double, N>;
template <weft::Index Rows, weft::Index Columns = Rows>
using Matrix = weft::Fixed<double, Rows, Columns>;

namespace with_weft {

using namespace weft::linalg;

template <int N, int M>
void kalman(Vector<N>& x, Matrix<N>& p, const Matrix<N>& f, const Matrix<N>& q,
            const Matrix<M, N>& h, const Matrix<M>& r, const Vector<M>& z) {
  x = dot(f, x);
  p = dot(dot(f, p), transpose(f)) + q;
  const Matrix<M> s = dot(dot(h, p), transpose(h)) + r;
  const Matrix<N, M> k = dot(dot(p, transpose(h)), inv(s));
  x += dot(k, z - dot(h, x));
  p -= dot(dot(k, h), p);
}

void rigid_body(Vector<3>& x, Vector<3>& v, Vector<3>& w, Matrix<3>& r, const Matrix<3>& inertia,
                const Vector<3>& force) {
  v += dt * dot(r, force);
  x += dt * v;
  w -= dt * dot(inertia, cross(w, dot(inertia, w)));
  const Matrix<3> spin{{0, -w[2], w[1]}, {w[2], 0, -w[0]}, {-w[1], w[0], 0}};
  r += dt * dot(spin, r);
}

template <int N>
void product(Matrix<N>& c, const Matrix<N>& a, const Matrix<N>& b) {
  c = dot(a, b);
}

void transform(Vector<3>& y, const Matrix<4>& pose, const Vector<3>& x) {
  y = dot(pose.block<3, 3>(0, 0), x) + slice(pose, weft::all, 3).block<3>(0);
}

void normal(Vector<3>& n, const Vector<3>& a, const Vector<3>& b) {
  n = cross(a, b);
  n /= norm(n);
}

template <int N>
void system(Vector<N>& x, const Matrix<N>& a, const Vector<N>& b) {
  x = solve(a, b);
}

template <int N>
void inverse(Matrix<N>& x, const Matrix<N>& a) {
  x = inv(a);
}

void factor(Matrix<6>& l, const Matrix<6>& a) { l = cholesky(a); }

void axes(Vector<3>& w, Matrix<3>& squares, const Matrix<3>& a) {
  const auto [values, vectors] = eigh(a);
  w = values;
  squares = square(vectors);
}

void nearest_rotation(Matrix<3>& r, const Matrix<3>& a) {
  const auto [u, s, vh] = svd(a);
  r = dot(u, vh);
}

}  // namespace with_weft

namespace with_eigen {

template <int N>
using Vector = Eigen::Matrix<double, N, 1>;
template <int Rows, int Columns = Rows>
using Matrix = Eigen::Matrix<double, Rows, Columns>;

template <int N, int M>
void kalman(Vector<N>& x, Matrix<N>& p, const Matrix<N>& f, const Matrix<N>& q,
            const Matrix<M, N>& h, const Matrix<M>& r, const Vector<M>& z) {
  x = f * x;
  p = f * p * f.transpose() + q;
  const Matrix<M> s = h * p * h.transpose() + r;
  const Matrix<N, M> k = p * h.transpose() * s.inverse();
  x += k * (z - h * x);
  p -= k * h * p;
}

void rigid_body(Vector<3>& x, Vector<3>& v, Vector<3>& w, Matrix<3>& r, const Matrix<3>& inertia,
                const Vector<3>& force) {
  v += dt * r * force;
  x += dt * v;
  w -= dt * inertia * w.cross(inertia * w);
  const Matrix<3> spin{{0, -w[2], w[1]}, {w[2], 0, -w[0]}, {-w[1], w[0], 0}};
  r += dt * spin * r;
}

template <int N>
void product(Matrix<N>& c, const Matrix<N>& a, const Matrix<N>& b) {
  c.noalias() = a * b;
}

void transform(Vector<3>& y, const Matrix<4>& pose, const Vector<3>& x) {
  y = pose.block<3, 3>(0, 0) * x + pose.col(3).head<3>();
}

void normal(Vector<3>& n, const Vector<3>& a, const Vector<3>& b) {
  n = a.cross(b);
  n /= n.norm();
}

template <int N>
void system(Vector<N>& x, const Matrix<N>& a, const Vector<N>& b) {
  x = a.partialPivLu().solve(b);
}

template <int N>
void inverse(Matrix<N>& x, const Matrix<N>& a) {
  x = a.inverse();
}

void factor(Matrix<6>& l, const Matrix<6>& a) { l = a.llt().matrixL(); }

void axes(Vector<3>& w, Matrix<3>& squares, const Matrix<3>& a) {
  const Eigen::SelfAdjointEigenSolver<Matrix<3>> found(a);
  w = found.eigenvalues();
  squares = found.eigenvectors().cwiseAbs2();
}

void nearest_rotation(Matrix<3>& r, const Matrix<3>& a) {
  const Eigen::JacobiSVD<Matrix<3>> found(a, Eigen::ComputeFullU | Eigen::ComputeFullV);
  r = found.matrixU() * found.matrixV().transpose();
}

}  // namespace with_eigen

template <weft::Index... Extents>
weft::Fixed<double, Extents...> values() {
  return input<double>({Extents...}, -0.3, 0.3);
}

template <int N>
Matrix<N> definite() {
  const auto a = values<N, N>();
  return dot(a, transpose(a)) + weft::eye<double, N>();
}

template <int N, int M>
Times kalman() {
  using weft::eye;
  return measure_beside_eigen(with_weft::kalman<N, M>, with_eigen::kalman<N, M>, values<N>(),
                              eye<double, N>(), values<N, N>(), eye<double, N>(), values<M, N>(),
                              eye<double, M>(), values<M>());
}

template <int N>
Times product() {
  return measure_beside_eigen(with_weft::product<N>, with_eigen::product<N>, {}, values<N, N>(),
                              values<N, N>());
}

template <int N>
Times system() {
  return measure_beside_eigen(with_weft::system<N>, with_eigen::system<N>, {}, values<N, N>(),
                              values<N>());
}

template <int N>
Times inverse() {
  return measure_beside_eigen(with_weft::inverse<N>, with_eigen::inverse<N>, {}, values<N, N>());
}

const Group fixed("fixed",
                  {{"kalman_4", kalman<4, 2>},
                   {"kalman_6", kalman<6, 3>},
                   {"kalman_12", kalman<12, 6>},
                   {"rigid_body",
                    [] {
                      return measure_beside_eigen(with_weft::rigid_body, with_eigen::rigid_body, {},
                                                  {}, 1e-3 * values<3>(), weft::eye<double, 3>(),
                                                  definite<3>(), values<3>());
                    }},
                   {"product_3", product<3>},
                   {"product_4", product<4>},
                   {"product_9", product<9>},
                   {"transform",
                    [] {
                      return measure_beside_eigen(with_weft::transform, with_eigen::transform, {},
                                                  values<4, 4>(), values<3>());
                    }},
                   {"normal",
                    [] {
                      return measure_beside_eigen(with_weft::normal, with_eigen::normal, {},
                                                  values<3>(), values<3>());
                    }},
                   {"solve_3", system<3>},
                   {"solve_6", system<6>},
                   {"inv_3", inverse<3>},
                   {"inv_6", inverse<6>},
                   {"cholesky_6",
                    [] {
                      return measure_beside_eigen(with_weft::factor, with_eigen::factor, {},
                                                  definite<6>());
                    }},
                   {"eigh_3",
                    [] {
                      return measure_beside_eigen(with_weft::axes, with_eigen::axes, {}, {},
                                                  definite<3>());
                    }},
                   {"svd_3", [] {
                      return measure_beside_eigen(with_weft::nearest_rotation,
                                                  with_eigen::nearest_rotation, {}, values<3, 3>());
                    }}});

}  // namespace
}  // namespace lines
