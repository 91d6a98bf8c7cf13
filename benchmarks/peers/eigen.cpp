// Eigen's arrays never start threads, but its products do. Where its fastest form is a hand-written
// loop over rows or blocks, that loop is an OpenMP one.
#define EIGEN_MAX_ALIGN_BYTES 64

#include <Eigen/Core>
#include <cmath>
#include <unsupported/Eigen/CXX11/Tensor>

#include "../side.hpp"

namespace bench {
namespace {

using Eigen::Dynamic;
using Eigen::RowMajor;
using Row = Eigen::Array<float, 1, Dynamic>;
using Grid = Eigen::Array<float, Dynamic, Dynamic, RowMajor>;
using Matrix = Eigen::Matrix<float, Dynamic, Dynamic, RowMajor>;
using Images = Eigen::Tensor<float, 4, RowMajor>;

Row row(const Trial& trial, int i) {
  const Input& input = trial.input(i);
  return Row::Map(input.values.data(), input.shape[0]);
}

Grid grid(const Trial& trial, int i) {
  const Input& input = trial.input(i);
  return Grid::Map(input.values.data(), input.shape[0], input.shape[1]);
}

Images images(const Trial& trial, int i) {
  const auto& [shape, values] = trial.input(i);
  return Eigen::TensorMap<const Images>(values.data(), shape[0], shape[1], shape[2], shape[3]);
}

/// Times `body(i)` for every i below `count`, into `y`.
template <class Body>
void measure_loop(Trial& trial, Index count, Body body, const Grid& y) {
  const auto statement = [&] {
#pragma omp parallel for
    for (Index i = 0; i < count; ++i) body(i);
  };
  trial.measure(statement, y);
}

void arith(Trial& t) {
  const Row a = row(t, 0), b = row(t, 1), c = row(t, 2), d = row(t, 3);
  Row y = Row::Zero(a.size());
  t.measure([&] { y = a * b + c * d - a; }, y);
}

void lstm_gate(Trial& t) {
  const Row a = row(t, 0), b = row(t, 1), c = row(t, 2), d = row(t, 3);
  Row y = Row::Zero(a.size());
  t.measure([&] { y = a.logistic() * b + c.logistic() * d.tanh(); }, y);
}

void sq_distance(Trial& t) {
  const Row a = row(t, 0), b = row(t, 1);
  Row y(1);
  t.measure([&] { y[0] = (a - b).square().sum(); }, y);
}

void bias_relu(Trial& t) {
  const Grid a = grid(t, 0);
  const Row bias = row(t, 1);
  Grid y = Grid::Zero(a.rows(), a.cols());
  measure_loop(t, a.rows(), [&](Index i) { y.row(i) = (a.row(i) + bias).max(0.0F); }, y);
}

void column_sum(Trial& t) {
  const Grid a = grid(t, 0);
  Row y(a.cols());
  const auto statement = [&] {
    y = a.row(0);
    for (Index i = 1; i < a.rows(); ++i) y += a.row(i);
  };
  t.measure(statement, y);
}

void softmax(Trial& t) {
  const Grid x = grid(t, 0);
  Grid y = Grid::Zero(x.rows(), x.cols());
  const auto one_row = [&](Index i) {
    y.row(i) = (x.row(i) - x.row(i).maxCoeff()).exp();
    y.row(i) *= 1 / y.row(i).sum();
  };
  measure_loop(t, x.rows(), one_row, y);
}

void layer_norm(Trial& t) {
  const Grid x = grid(t, 0);
  const Row gain = row(t, 1), bias = row(t, 2);
  Grid y = Grid::Zero(x.rows(), x.cols());
  const auto one_row = [&](Index i) {
    const auto centred = x.row(i) - x.row(i).mean();
    y.row(i) =
        centred * (1 / std::sqrt(centred.square().mean() + layer_norm_epsilon)) * gain + bias;
  };
  measure_loop(t, x.rows(), one_row, y);
}

void stencil(Trial& t) {
  const Grid u = grid(t, 0);
  Grid y = Grid::Zero(u.rows(), u.cols());
  const Index n = u.rows() - 2;
  const auto at = [&](Index i, Index j) { return u.block(i, j, n, n); };
  t.measure(
      [&] { y.block(1, 1, n, n) = 0.2F * (at(1, 1) + at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2)); },
      y);
}

/// In blocks that fit the cache, made of tiles that Eigen transposes in registers.
void add_transposed(Trial& t) {
  constexpr int block = 128;
  constexpr int tile = 16;
  const Grid a = grid(t, 0), b = grid(t, 1);
  Grid y = Grid::Zero(a.rows(), a.cols());
  const Index blocks = a.cols() / block;
  const auto one_block = [&](Index k) {
    const Index top = k / blocks * block;
    const Index left = k % blocks * block;
    for (Index i = top; i < top + block; i += tile) {
      for (Index j = left; j < left + block; j += tile) {
        Eigen::Array<float, tile, tile, RowMajor> turned = b.block<tile, tile>(j, i);
        turned.transposeInPlace();
        y.block<tile, tile>(i, j) = a.block<tile, tile>(i, j) + turned;
      }
    }
  };
  measure_loop(t, blocks * blocks, one_block, y);
}

void adam_update(Trial& t) {
  using namespace adam;
  const Row g = row(t, 0);
  Row p = row(t, 1), m = row(t, 2), v = row(t, 3).square();
  const auto statement = [&] {
    m = beta1 * m + (1 - beta1) * g;
    v = beta2 * v + (1 - beta2) * g.square();
    p -= rate * m / (v.sqrt() + epsilon);
  };
  t.measure(statement, p, m, v);
}

void add_product(Trial& t) {
  const Matrix a = grid(t, 0), b = grid(t, 1);
  Matrix c = grid(t, 2);
  t.measure([&] { c.noalias() += a * b; }, c);
}

void product(Trial& t) {
  const Matrix a = grid(t, 0), b = grid(t, 1);
  Matrix c(a.rows(), b.cols());
  t.measure([&] { c.noalias() = a * b; }, c);
}

void chain(Trial& t) {
  const Matrix a = grid(t, 0), b = grid(t, 1);
  const Eigen::VectorXf v = row(t, 2).transpose();
  Matrix ab(a.rows(), b.cols());
  Eigen::VectorXf y(a.rows());
  const auto statement = [&] {
    ab.noalias() = a * b;
    y.noalias() = ab * v;
  };
  t.measure(statement, y);
}

void dense_relu(Trial& t) {
  const Matrix x = grid(t, 0), w = grid(t, 1);
  const Row bias = row(t, 2);
  Grid y(x.rows(), w.cols());
  const auto statement = [&] {
    y.matrix().noalias() = x * w;
#pragma omp parallel for
    for (Index i = 0; i < y.rows(); ++i) y.row(i) = (y.row(i) + bias).max(0.0F);
  };
  t.measure(statement, y);
}

/// The spelling that weft's side uses, on one thread: Eigen's Tensor has no OpenMP device.
void convolution(Trial& t) {
  using Flat = Eigen::array<Index, 2>;
  const Convolution c(t.workload());
  const Images x = images(t, 0), w = images(t, 1);
  Images y(c.images, c.output_size, c.output_size, c.filters);
  const Index patch = c.taps * c.taps * c.channels;
  const Eigen::array<Eigen::IndexPair<Index>, 1> inner{{{1, 0}}};
  const auto statement = [&] {
    y = x.extract_image_patches(c.taps, c.taps, c.stride, c.stride, 1, 1, Eigen::PADDING_SAME)
            .reshape(Flat{y.size() / c.filters, patch})
            .contract(w.reshape(Flat{patch, c.filters}), inner)
            .reshape(y.dimensions());
  };
  t.measure(statement, y);
}

}  // namespace

Side eigen_side() {
  return {"Eigen",
          EIGEN_VERSION_STRING
          "; threads serve its matrix products and the loops over rows or blocks",
          {{"arith_16", arith},
           {"arith_2k", arith},
           {"arith_16m", arith},
           {"lstm_gate", lstm_gate},
           {"sq_distance", sq_distance},
           {"bias_relu", bias_relu},
           {"column_sum", column_sum},
           {"softmax", softmax},
           {"layer_norm", layer_norm},
           {"stencil", stencil},
           {"add_transposed", add_transposed},
           {"adam", adam_update},
           {"gemm_1024", add_product},
           {"gemm_16", product},
           {"chain", chain},
           {"dense_relu", dense_relu},
           {"conv_small", convolution},
           {"conv_3x3", convolution},
           {"conv_stem", convolution}}};
}

}  // namespace bench
