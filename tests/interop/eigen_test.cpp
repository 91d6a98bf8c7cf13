#include <weft/interop.hpp>

#include <array>
#include <type_traits>

#include <doctest/doctest.h>
#include <eigen3/Eigen/Core>

#include "ops/checks.hpp"

namespace {

using weft::checks::expect, weft::checks::expect_error;

Eigen::MatrixXd counted() { return Eigen::MatrixXd{{1, 2, 3}, {4, 5, 6}}; }

TEST_CASE("Eigen's matrices, maps and blocks are viewed in place") {
  Eigen::MatrixXd m = counted();
  const Eigen::Matrix<double, 2, 3, Eigen::RowMajor> by_rows = m;
  expect(weft::view(m), {2, 3}, {1, 2, 3, 4, 5, 6});
  expect(weft::view(by_rows), {2, 3}, {1, 2, 3, 4, 5, 6});
  static_assert(std::is_same_v<decltype(weft::view(by_rows)), weft::View<const double, 2>>);
  expect(weft::view(m.transpose()), {3, 2}, {1, 4, 2, 5, 3, 6});
  expect(weft::view(m.row(1)), {3}, {4, 5, 6});
  expect(weft::view(by_rows.col(1)), {2}, {2, 5});
  expect(weft::view(m.diagonal()), {2}, {1, 5});
  expect(weft::view(m.array()), {2, 3}, {1, 2, 3, 4, 5, 6});
  expect(weft::view(m.block(0, 1, 0, 2)), {0, 2}, {});
  const std::array<double, 5> memory{1, 2, 3, 4, 5};
  expect(weft::view(Eigen::Map<const Eigen::VectorXd, 0, Eigen::InnerStride<2>>(memory.data(), 3)),
         {3}, {1, 3, 5});
  weft::view(m.rightCols(2)) = weft::view(m.leftCols(2)) * 10;
  expect(weft::view(m), {2, 3}, {1, 10, 20, 4, 40, 50});
  expect_error([&] { weft::view(m) = weft::zeros<double>({3, 3}); }, {"(3, 3)", "(2, 3)"});
}

static_assert(weft::detail::OwnsValues<Eigen::Matrix3d> &&
              weft::detail::OwnsValues<Eigen::Ref<const Eigen::MatrixXd>>);

double total(weft::Ref<const double, 2> m) { return sum(m); }
void clear(weft::Ref<double, 1> v) { v = 0; }

TEST_CASE("a named matrix of Eigen's is an operand beside one of weft's") {
  Eigen::MatrixXd m = counted();
  Eigen::Vector3d v(1, 0, -1);
  const weft::Tensor<double, 2> a = m;
  const weft::Fixed<double, 3> f = v;
  expect(a + m, {2, 3}, {2, 4, 6, 8, 10, 12});
  expect(m * a - v, {2, 3}, {0, 4, 10, 15, 25, 37});
  expect(dot(m, f), {2}, {-2, -2});
  CHECK(total(m) == 21);
  run(weft::defer(m) -= a * 2);
  clear(v);
  CHECK(m == -counted());
  CHECK(v.isZero());
  CHECK((m * sum(f + 1))(0, 0) == -3);
}

}  // namespace
