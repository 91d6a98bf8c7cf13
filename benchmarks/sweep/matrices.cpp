#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include <weft/weft.hpp>

#include "race.hpp"

namespace sweep {
namespace {

using namespace weft;

template <class T>
void at_shape(Index m, Index n) {
  using Grid = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
  using Row = Eigen::Map<Eigen::Array<T, 1, Eigen::Dynamic>>;
  using Column = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>>;
  Random random(1);
  auto a = uniform<T>(random, {m, n}), t = uniform<T>(random, {n, m});
  auto w = uniform<T>(random, {n, 16}), column = uniform<T>(random, {m, 1});
  auto row = uniform<T>(random, {n}), bias = uniform<T>(random, {16});
  auto y = zeros<T>({m, n}), layer = zeros<T>({m, 16});
  auto per_row = zeros<T>({m}), per_column = zeros<T>({n});
  Grid ea(a.data(), m, n), et(t.data(), n, m), ew(w.data(), n, 16);
  Grid ey(y.data(), m, n), elayer(layer.data(), m, 16);
  Row erow(row.data(), n), ebias(bias.data(), 16), eper_column(per_column.data(), n);
  Column ecolumn(column.data(), m), eper_row(per_row.data(), m);

  const std::string shape = std::to_string(m) + " x " + std::to_string(n);
  const auto all_of = [](auto& tensor) { return std::span<T>(tensor.data(), tensor.size()); };
  const auto rows = [&](auto body) {
    return [&, body] {
      for (Index i = 0, count = m; i < count; ++i) body(i);
    };
  };
  const auto cells = [&](auto element) {
    return rows([&, element](Index i) {
      for (Index j = 0, count = n; j < count; ++j) ey(i, j) = element(i, j);
    });
  };
  const auto along_row = [&](auto element) {
    T total = 0;
    for (Index j = 0, count = n; j < count; ++j) total += element(j);
    return total;
  };
  const auto row_sum = [&](Index i) { return along_row([&](Index j) { return ea(i, j); }); };
  const auto row_max = [&](Index i) { return *std::max_element(&ea(i, 0), &ea(i, 0) + n); };

  race(
      "relu(a + row)", shape, all_of(y), [&] { y = relu(a + row); },
      [&] { ey = (ea.rowwise() + erow).max(T{0}); },
      cells([&](Index i, Index j) { return std::max(ea(i, j) + erow[j], T{0}); }));
  race(
      "a * column", shape, all_of(y), [&] { y = a * column; }, [&] { ey = ea.colwise() * ecolumn; },
      cells([&](Index i, Index j) { return ea(i, j) * ecolumn[i]; }));
  race(
      "a + transpose(t)", shape, all_of(y), [&] { y = a + transpose(t); },
      [&] { ey = ea + et.transpose(); },
      cells([&](Index i, Index j) { return ea(i, j) + et(j, i); }));
  race(
      "differences of slices", shape, all_of(y),
      [&] {
        const Range right = range(1, none);
        slice(y, all, right) = slice(a, all, right) - slice(a, all, range(0, -1));
      },
      [&] { ey.rightCols(n - 1) = ea.rightCols(n - 1) - ea.leftCols(n - 1); }, rows([&](Index i) {
        for (Index j = 1, count = n; j < count; ++j) ey(i, j) = ea(i, j) - ea(i, j - 1);
      }));
  race(
      "sum(a, 1)", shape, all_of(per_row), [&] { per_row = sum(a, 1); },
      [&] { eper_row = ea.rowwise().sum(); }, rows([&](Index i) { eper_row[i] = row_sum(i); }));
  race(
      "max(a, 1)", shape, all_of(per_row), [&] { per_row = max(a, 1); },
      [&] { eper_row = ea.rowwise().maxCoeff(); },
      rows([&](Index i) { eper_row[i] = row_max(i); }));
  race(
      "sum(a, 0)", shape, all_of(per_column), [&] { per_column = sum(a, 0); },
      [&] { eper_column = ea.colwise().sum(); }, rows([&](Index i) {
        for (Index j = 0, count = n; j < count; ++j)
          eper_column[j] = (i == 0 ? 0 : eper_column[j]) + ea(i, j);
      }));
  race(
      "a - mean(a, 1, keepdims)", shape, all_of(y), [&] { y = a - mean(a, 1, keepdims); },
      rows([&](Index i) { ey.row(i) = ea.row(i) - ea.row(i).mean(); }), rows([&](Index i) {
        const T centre = row_sum(i) / static_cast<T>(n);
        for (Index j = 0, count = n; j < count; ++j) ey(i, j) = ea(i, j) - centre;
      }));
  race(
      "softmax(a)", shape, all_of(y), [&] { y = softmax(a); }, rows([&](Index i) {
        ey.row(i) = (ea.row(i) - ea.row(i).maxCoeff()).exp();
        ey.row(i) *= 1 / ey.row(i).sum();
      }),
      rows([&](Index i) {
        const T peak = row_max(i);
        const T total = along_row([&](Index j) { return ey(i, j) = std::exp(ea(i, j) - peak); });
        for (Index j = 0, count = n; j < count; ++j) ey(i, j) /= total;
      }));
  race(
      "dot(a, row)", shape, all_of(per_row), [&] { per_row = dot(a, row); },
      [&] { eper_row.matrix().noalias() = ea.matrix() * erow.matrix().transpose(); },
      rows([&](Index i) { eper_row[i] = along_row([&](Index j) { return ea(i, j) * erow[j]; }); }));
  race(
      "relu(dot(a, w) + bias)", shape, all_of(layer), [&] { layer = relu(dot(a, w) + bias); },
      [&] {
        elayer.matrix().noalias() = ea.matrix() * ew.matrix();
        elayer = (elayer.rowwise() + ebias).max(T{0});
      },
      rows([&](Index i) {
        for (Index k = 0; k < ew.cols(); ++k) {
          const T total = along_row([&](Index j) { return ea(i, j) * ew(j, k); });
          elayer(i, k) = std::max(total + ebias[k], T{0});
        }
      }));
}

}  // namespace

template <class T>
void sweep_matrices() {
  for (const Index columns : {3, 10, 37, 256, 1023}) {
    for (const Index rows : {1, 4, 33, 256, 2049, 1 << 16}) {
      if (rows * columns <= 1 << 22) at_shape<T>(rows, columns);
    }
  }
}

template void sweep_matrices<float>();
template void sweep_matrices<double>();

}  // namespace sweep
