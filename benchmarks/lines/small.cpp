// Statements on a few doubles, beside Eigen's matrices of run-time size.
#include <Eigen/Core>
#include <weft/weft.hpp>

#include "beside_eigen.hpp"

namespace lines {
namespace {

constexpr double dt = 0.01;

/// Of a 3 x 3 matrix of either library, by cofactors.
template <class Matrix>
Matrix inverse(const Matrix& m) {
  const auto cofactor = [&](int i, int j) {
    return m((i + 1) % 3, (j + 1) % 3) * m((i + 2) % 3, (j + 2) % 3) -
           m((i + 1) % 3, (j + 2) % 3) * m((i + 2) % 3, (j + 1) % 3);
  };
  const double scale =
      1 / (m(0, 0) * cofactor(0, 0) + m(0, 1) * cofactor(0, 1) + m(0, 2) * cofactor(0, 2));
  Matrix result = m;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) result(j, i) = scale * cofactor(i, j);
  }
  return result;
}

namespace with_weft {

using Vector = weft::Tensor<double, 1>;
using Matrix = weft::Tensor<double, 2>;

void add_product(Vector& y, const Matrix& a, const Vector& x) { y += dt * dot(a, x); }

void rotate(Vector& x, const Matrix& a) { x = dot(a, x); }

void two_products(Matrix& c, const Matrix& a, const Matrix& b) { c = dot(dot(a, b), a); }

void kalman(Vector& x, Matrix& p, const Matrix& f, const Matrix& q, const Matrix& h,
            const Matrix& r, const Vector& z) {
  x = dot(f, x);
  p = dot(dot(f, p), transpose(f)) + q;
  const Matrix s = dot(dot(h, p), transpose(h)) + r;
  const Matrix k = dot(dot(p, transpose(h)), inverse(s));
  x += dot(k, z - dot(h, x));
  p -= dot(dot(k, h), p);
}

}  // namespace with_weft

namespace with_eigen {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;

void add_product(Vector& y, const Matrix& a, const Vector& x) { y += dt * a * x; }

void rotate(Vector& x, const Matrix& a) { x = a * x; }

void two_products(Matrix& c, const Matrix& a, const Matrix& b) { c = a * b * a; }

void kalman(Vector& x, Matrix& p, const Matrix& f, const Matrix& q, const Matrix& h,
            const Matrix& r, const Vector& z) {
  x = f * x;
  p = f * p * f.transpose() + q;
  const Matrix s = h * p * h.transpose() + r;
  const Matrix k = p * h.transpose() * inverse(s);
  x += k * (z - h * x);
  p -= k * h * p;
}

}  // namespace with_eigen

using with_weft::Matrix;
using with_weft::Vector;

Vector vector(weft::Index size) { return input<double>({size}); }

/// Small enough that the filter is stable.
Matrix matrix(weft::Index rows, weft::Index columns) {
  return input<double>({rows, columns}, -0.4, 0.4);
}

/// Its powers neither overflow nor vanish.
Matrix rotation() { return {{0.36, 0.48, -0.8}, {-0.8, 0.6, 0}, {0.48, 0.64, 0.6}}; }

const Group small("small",
                  {{"add_product",
                    [] {
                      return measure_beside_eigen(with_weft::add_product, with_eigen::add_product,
                                                  vector(3), rotation(), vector(3));
                    }},
                   {"rotate",
                    [] {
                      return measure_beside_eigen(with_weft::rotate, with_eigen::rotate, vector(3),
                                                  rotation());
                    }},
                   {"two_products",
                    [] {
                      return measure_beside_eigen(with_weft::two_products, with_eigen::two_products,
                                                  matrix(3, 3), rotation(), matrix(3, 3));
                    }},
                   {"kalman", [] {
                      return measure_beside_eigen(with_weft::kalman, with_eigen::kalman, vector(6),
                                                  weft::eye(6), matrix(6, 6), weft::eye(6),
                                                  matrix(3, 6), weft::eye(3), vector(3));
                    }}});

}  // namespace
}  // namespace lines
