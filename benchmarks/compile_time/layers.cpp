// A map, a reduction, a dense layer and a convolution. layers_eigen.cpp is the same in Eigen
// Tensor.
#include <weft/weft.hpp>

using Vector = weft::Tensor<float, 1>;
using Matrix = weft::Tensor<float, 2>;
using Images = weft::Tensor<float, 4>;

void map(Matrix& y, const Matrix& a, const Matrix& b) { y = tanh(a * b + 0.5); }

void reduction(Vector& y, const Matrix& a) { y = sum(a, {1}); }

void dense(Matrix& y, const Matrix& x, const Matrix& w, const Vector& bias) {
  y = relu(dot(x, w) + bias);
}

void convolution(Images& y, const Images& x, const Images& w) {
  y = conv2d(x, w, {.padding = weft::Padding::same()});
}
