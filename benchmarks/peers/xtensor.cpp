#define XTENSOR_USE_XSIMD
#define XTENSOR_DEFAULT_ALIGNMENT 64
#ifdef _OPENMP
#define XTENSOR_USE_OPENMP
#define XTENSOR_OPENMP_TRESHOLD 32768  // As xtensor spells it. By default even 16 elements fork.
#endif
#define HAVE_CBLAS 1  // Without it, xtensor-blas runs its own plain loops.

#include <algorithm>
#include <cmath>
#include <xtensor-blas/xblas.hpp>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xnoalias.hpp>
#include <xtensor/misc/xmanipulation.hpp>
#include <xtensor/views/xview.hpp>

#include "../side.hpp"

namespace bench {
namespace {

using xt::noalias;
constexpr auto immediate = xt::evaluation_strategy::immediate;

template <std::size_t N>
xt::xtensor<float, N> zeros(const Extents& shape) {
  auto tensor = xt::xtensor<float, N>::from_shape(shape);
  tensor.fill(0);
  return tensor;
}

template <std::size_t N>
xt::xtensor<float, N> input(const Trial& trial, int i) {
  auto tensor = zeros<N>(trial.input(i).shape);
  std::ranges::copy(trial.input(i).values, tensor.data());
  return tensor;
}

template <std::size_t N>
xt::xtensor<float, N> output(const Trial& trial) {
  return zeros<N>(trial.workload().output);
}

void arith(Trial& t) {
  const auto a = input<1>(t, 0), b = input<1>(t, 1), c = input<1>(t, 2), d = input<1>(t, 3);
  auto y = output<1>(t);
  t.measure([&] { noalias(y) = a * b + c * d - a; }, y);
}

void lstm_gate(Trial& t) {
  const auto a = input<1>(t, 0), b = input<1>(t, 1), c = input<1>(t, 2), d = input<1>(t, 3);
  auto y = output<1>(t);
  t.measure([&] { noalias(y) = b / (1.0F + exp(-a)) + tanh(d) / (1.0F + exp(-c)); }, y);
}

void sq_distance(Trial& t) {
  const auto a = input<1>(t, 0), b = input<1>(t, 1);
  auto y = zeros<1>({1});
  t.measure([&] { y[0] = sum(square(a - b))(); }, y);
}

/// Row by row, which is several times as fast as xtensor's broadcasting.
void add_and_rectify(const xt::xtensor<float, 2>& a, const xt::xtensor<float, 1>& bias,
                     xt::xtensor<float, 2>& y) {
  const auto rows = static_cast<Index>(a.shape(0));
  for (Index i = 0; i < rows; ++i) noalias(row(y, i)) = fmax(row(a, i) + bias, 0.0F);
}

void bias_relu(Trial& t) {
  const auto a = input<2>(t, 0);
  const auto bias = input<1>(t, 1);
  auto y = output<2>(t);
  t.measure([&] { add_and_rectify(a, bias, y); }, y);
}

void column_sum(Trial& t) {
  const auto a = input<2>(t, 0);
  auto y = output<1>(t);
  t.measure([&] { y = sum(a, {0}, immediate); }, y);
}

// Staged, since a lazy reduction inside an expression is computed again for every element, and
// applied row by row, since broadcasting a column is not vectorised.
void softmax(Trial& t) {
  const auto x = input<2>(t, 0);
  auto y = output<2>(t);
  const auto statement = [&] {
    const auto top = amax(x, {1}, immediate);
    for (Index i = 0; i < std::ssize(top); ++i) noalias(row(y, i)) = exp(row(x, i) - top(i));
    const auto total = sum(y, {1}, immediate);
    for (Index i = 0; i < std::ssize(top); ++i) noalias(row(y, i)) = row(y, i) * (1 / total(i));
  };
  t.measure(statement, y);
}

void layer_norm(Trial& t) {
  const auto x = input<2>(t, 0);
  const auto gain = input<1>(t, 1), bias = input<1>(t, 2);
  auto y = output<2>(t);
  const auto n = static_cast<float>(gain.size());
  const auto statement = [&] {
    const auto total = sum(x, {1}, immediate);
    for (Index i = 0; i < std::ssize(total); ++i)
      noalias(row(y, i)) = square(row(x, i) - total(i) / n);
    const auto squares = sum(y, {1}, immediate);
    for (Index i = 0; i < std::ssize(total); ++i) {
      const float scale = 1 / std::sqrt(squares(i) / n + layer_norm_epsilon);
      noalias(row(y, i)) = (row(x, i) - total(i) / n) * scale * gain + bias;
    }
  };
  t.measure(statement, y);
}

void stencil(Trial& t) {
  const auto u = input<2>(t, 0);
  auto y = output<2>(t);
  const auto n = static_cast<Index>(u.shape(0)) - 2;
  const auto at = [&](auto& x, Index i, Index j) {
    return view(x, xt::range(i, i + n), xt::range(j, j + n));
  };
  const auto statement = [&] {
    noalias(at(y, 1, 1)) =
        0.2F * (at(u, 1, 1) + at(u, 0, 1) + at(u, 2, 1) + at(u, 1, 0) + at(u, 1, 2));
  };
  t.measure(statement, y);
}

void add_transposed(Trial& t) {
  const auto a = input<2>(t, 0), b = input<2>(t, 1);
  auto y = output<2>(t);
  t.measure([&] { noalias(y) = a + transpose(b); }, y);
}

void add_product(Trial& t) {
  const auto a = input<2>(t, 0), b = input<2>(t, 1);
  auto c = input<2>(t, 2);
  t.measure([&] { xt::blas::gemm(a, b, c, 0, 0, 1.0F, 1.0F); }, c);
}

void product(Trial& t) {
  const auto a = input<2>(t, 0), b = input<2>(t, 1);
  auto c = output<2>(t);
  t.measure([&] { xt::blas::gemm(a, b, c); }, c);
}

void chain(Trial& t) {
  const auto a = input<2>(t, 0), b = input<2>(t, 1);
  const auto v = input<1>(t, 2);
  auto ab = zeros<2>(t.input(0).shape);
  auto y = output<1>(t);
  const auto statement = [&] {
    xt::blas::gemm(a, b, ab);
    xt::blas::gemv(ab, v, y);
  };
  t.measure(statement, y);
}

void dense_relu(Trial& t) {
  const auto x = input<2>(t, 0), w = input<2>(t, 1);
  const auto bias = input<1>(t, 2);
  auto y = output<2>(t);
  const auto statement = [&] {
    xt::blas::gemm(x, w, y);
    add_and_rectify(y, bias, y);
  };
  t.measure(statement, y);
}

}  // namespace

Side xtensor_side() {
  return {"xtensor",
          version_text(XTENSOR_VERSION_MAJOR, XTENSOR_VERSION_MINOR, XTENSOR_VERSION_PATCH) +
              ", with xsimd, OpenMP, noalias and xtensor-blas on OpenBLAS",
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
           {"gemm_1024", add_product},
           {"gemm_16", product},
           {"chain", chain},
           {"dense_relu", dense_relu}}};
}

}  // namespace bench
