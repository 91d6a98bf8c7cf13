#include <unsupported/Eigen/CXX11/Tensor>

using Vector = Eigen::Tensor<float, 1, Eigen::RowMajor>;
using Matrix = Eigen::Tensor<float, 2, Eigen::RowMajor>;
using Images = Eigen::Tensor<float, 4, Eigen::RowMajor>;
using Flat = Eigen::array<Eigen::Index, 2>;

const Eigen::array<Eigen::IndexPair<Eigen::Index>, 1> inner{{{1, 0}}};

void map(Matrix& y, const Matrix& a, const Matrix& b) { y = (a * b + 0.5F).tanh(); }

void reduction(Vector& y, const Matrix& a) { y = a.sum(Eigen::array<Eigen::Index, 1>{1}); }

void dense(Matrix& y, const Matrix& x, const Matrix& w, const Vector& bias) {
  y = (x.contract(w, inner) + bias.reshape(Flat{1, bias.size()}).broadcast(Flat{x.dimension(0), 1}))
          .cwiseMax(0.0F);
}

void convolution(Images& y, const Images& x, const Images& w) {
  const Eigen::Index filters = w.dimension(3);
  const Eigen::Index patch = w.size() / filters;
  y = x.extract_image_patches(w.dimension(1), w.dimension(0), 1, 1, 1, 1, Eigen::PADDING_SAME)
          .reshape(Flat{y.size() / filters, patch})
          .contract(w.reshape(Flat{patch, filters}), inner)
          .reshape(y.dimensions());
}
