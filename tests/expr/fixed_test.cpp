#include <algorithm>
#include <complex>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include <weft/weft.hpp>

#include "ops/checks.hpp"
#include "support/allocations.hpp"

namespace {

using namespace weft;
using checks::expect, checks::expect_error;

using Vector = Fixed<double, 3>;
using Matrix = Fixed<double, 3, 3>;
using Oblong = Fixed<double, 2, 3>;

constexpr Matrix turn{{0, -1, 0}, {1, 0, 0}, {0, 0, 1}};
constexpr Matrix counted{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
constexpr Oblong oblong{{1, 2, 3}, {4, 5, 6}};
constexpr Vector point{1, 2, 3};

template <class X, class Wanted>
constexpr bool is = std::is_same_v<std::remove_const_t<X>, Wanted>;

static_assert(std::is_trivially_copyable_v<Matrix> && std::is_standard_layout_v<Matrix>);
static_assert(sizeof(Matrix) == 9 * sizeof(double) &&
              alignof(Fixed<float, 4, 4>) == alignof(float));
static_assert(!std::is_constructible_v<Vector, Fixed<double, 2>> &&
              !std::is_constructible_v<Vector, int, int>);
static_assert(!std::is_assignable_v<Matrix&, Oblong> && !std::is_assignable_v<Matrix, Matrix>);

static_assert(is<decltype(dot(oblong, point)), Fixed<double, 2>>);
static_assert(is<decltype(transpose(oblong)), Fixed<double, 3, 2>>);
static_assert(is<decltype(oblong > point), Fixed<bool, 2, 3>>);
static_assert(is<decltype(Fixed<float, 3>{} * 0.5), Fixed<float, 3>>);
static_assert(is<decltype(Fixed<float16, 3>{} + 1), Fixed<float16, 3>>);
static_assert(is<decltype(slice(oblong, all, 1)), Fixed<double, 2>>);
static_assert(is<decltype(concatenate(oblong, counted)), Fixed<double, 5, 3>>);
static_assert(is<decltype(var(oblong)), Fixed<double>>);

static_assert(all(dot(turn, point) == Vector{-2, 1, 3}));
static_assert(all(dot(transpose(turn), turn) == eye<double, 3>()));
static_assert(all(cross(point, Vector{4, 5, 6}) == Vector{-3, 6, -3}));
static_assert(all(where(point > 1, point / 2, -point) == Vector{-1, 1, 1.5}));
static_assert(sum(counted) == 45 && mean(point) == 2 && trace(counted) == 15 &&
              argmax(oblong) == 5);
static_assert(outer(point, point)(1, 2) == 6 && diag(point)(2, 2) == 3 &&
              counted.block<2, 2>(1, 1)(1, 0) == 8);
static_assert([] {
  Matrix m = counted;
  slice(m, 0) = {0, 0, 1};
  diagonal(m) += 10;
  m *= 2;
  return m(0, 0) + m(0, 2) + m(1, 1);
}() == 52);

TEST_CASE("a Fixed starts as zeros, takes braces and scalars, and lives in containers") {
  Matrix m;
  expect(m, {3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 0});
  m = 2;
  CHECK(sum(m) == 18);
  Vector v{norm(Vector{3, 4, 0}), 1, 2.5F};
  expect(v, {3}, {5, 1, 2.5});
  v = {3, 2, 1};
  v[-1] = 7;
  expect(v, {3}, {3, 2, 7});
  expect(Fixed<int, 2, 1, 2>{{{1, 2}}, {{3, 4}}}, {2, 1, 2}, {1, 2, 3, 4});
  expect(Fixed<float, 3>(point), {3}, {1, 2, 3});
  CHECK(sum(Fixed<double, 0, 3>{} + point) == 0);
  expect_error([] { Fixed<std::uint8_t, 2>{1, 300}; }, {"300", "uint8"});

  std::vector<Fixed<float, 3>> points{{3, 0, 0}, {1, 0, 0}, {0, 2, 0}};
  std::ranges::sort(points, [](const auto& a, const auto& b) -> bool { return norm(a) < norm(b); });
  expect(points[1], {3}, {0, 2, 0});
}

TEST_CASE("a result never changes with its operands, or outlives them") {
  Matrix m = counted;
  Tensor<double, 1> v{1, 1, 1};
  const auto turned = transpose(m);
  const auto row = slice(m, 0);
  const auto corner = slice(m, range(1, 3), range(1, 3));
  const auto reshaped = reshape(m, {1, 9});
  const auto mixed = dot(m, v) + v;
  m = 0;
  CHECK(turned(0, 1) == 4);
  expect(row, {3}, {1, 2, 3});
  expect(corner, {2, 2}, {5, 6, 8, 9});
  CHECK(reshaped(0, 8) == 9);
  expect(mixed, {3}, {7, 16, 25});
  const auto of_a_local = [] {
    Oblong local = oblong;
    return mean(slice(local, all, range(1, 3)), 0);
  };
  expect(of_a_local(), {2}, {3.5, 4.5});
  const auto row_of_a_local = [] {
    Oblong local = oblong;
    return slice(local, 1);
  };
  expect(row_of_a_local(), {3}, {4, 5, 6});
  static_assert(!std::is_convertible_v<decltype(row_of_a_local()), Ref<double, 1>> &&
                std::is_convertible_v<decltype(slice(m, 1)), Ref<double, 1>>);
  static_assert(!std::is_assignable_v<decltype(row_of_a_local().block<2>(0)), int>);
  auto before = slice(m, 0);
  m = 1;
  // NOLINTNEXTLINE(performance-move-const-arg): the overload for temporaries is what is tested.
  expect(view(std::move(before)), {3}, {0, 0, 0});
}

TEST_CASE("rows, columns, diagonals and blocks can be assigned to") {
  Matrix m = counted;
  slice(m, 0) = slice(m, all, 2);
  expect(m, {3, 3}, {3, 6, 9, 4, 5, 6, 7, 8, 9});
  slice(m, all, -1) -= point;
  m.block<2, 2>(1, 0) = {{0, 1}, {2, 3}};
  expect(m, {3, 3}, {3, 6, 8, 0, 1, 4, 2, 3, 6});
  m.block<2, 2>(0, 0) = m.block<2, 2>(1, 1);
  diagonal(m, 1) = {-1, -2};
  expect(m, {3, 3}, {1, -1, 8, 3, 6, -2, 2, 3, 6});
  slice(m, range(0, 2)) = point;
  slice(m, 2) = Tensor<double, 1>{7, 8, 9};
  slice(m, range(none, none, -1), 0) *= Tensor<double, 1>{1, 2, 3};
  expect(m, {3, 3}, {3, 2, 3, 2, 2, 3, 7, 8, 9});
  m = counted;
  slice(m, range(none, none, -1)) = m;
  expect(m, {3, 3}, {7, 8, 9, 4, 5, 6, 1, 2, 3});
  const auto kept = slice(view(m), 1);
  kept = 0;
  transpose(view(m)) += view(m);
  expect(m, {3, 3}, {14, 8, 10, 8, 0, 2, 10, 2, 6});
}

TEST_CASE("a part of a part is assigned to, and a vector comes apart") {
  Matrix m = counted;
  slice(m, all, 2).block<2>(1) = -ones<double, 2>();
  expect(m, {3, 3}, {1, 2, 3, 4, 5, -1, 7, 8, -1});
  expect((slice(m, 0) += 1) *= 2, {3}, {4, 6, 8});
  expect(slice(m, 0, range(0, 2)) -= Tensor<double, 1>{3, 4}, {2}, {1, 2});
  ravel(m).block<1>(2) = 3;
  slice(m, ellipsis, 2) += 1;
  reshape(m, {9}) -= Fixed<double, 9>{0, 0, 1, 0, 0, 1, 0, 0, 1};
  auto named = slice(m, 0);
  static_assert(!std::is_assignable_v<decltype(named.block<2>(0)), int>);
  const auto [x, y, z] = cross(slice(m, range(0, 3), 0), point);
  auto [first, second, third] = slice(m, 1);
  expect(Vector{x + first, y + second, z + third}, {3}, {2, 9, -3});
  CHECK((x < 0 ? norm(zeros<double, 2, 2>()) : 1.0) == 0);
}

TEST_CASE("what types cannot check is checked when it runs") {
  Matrix m = counted;
  expect_error([&] { m = ones<double>({3, 1}); }, {"(3, 3)", "(3, 1)"});
  expect_error([&] { Vector{slice(point, range(0, 2))}; }, {"(3,)", "(2,)"});
  expect_error([&] { slice(m, range(0, 2), 0) = {1, 2, 3}; }, {"(3,)", "(2,)"});
  expect_error([&] { slice(m, 3); }, {"index 3", "(3, 3)"});
  expect_error([&] { m.block<2, 2>(2, 0); }, {"block", "(2, 0)", "(3, 3)"});
  expect_error([&] { m.block<2, 2>(0, -1); }, {"block", "(0, -1)"});
  expect_error([&] { sum(m, 2); }, {"sum", "axis 2"});
  expect_error([&] { sum(point, 1); }, {"sum", "axis 1"});
  expect_error([&] { max(Fixed<double, 0>{}); }, {"max", "empty"});
  expect_error([&] { reshape(m, {8}); }, {"reshape", "(8,)"});
  expect_error([&] { concatenate(point, point, 1); }, {"axis 1"});
  expect_error([&] { point[3]; }, {"index 3"});
  expect(m, {3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
}

TEST_CASE("a Fixed mixes with tensors and views, as operand and as destination") {
  Tensor<double, 2> points{{1, 0, 0}, {0, 2, 0}};
  points = dot(points, transpose(turn)) + point;
  expect(points, {2, 3}, {1, 3, 3, -1, 2, 3});
  Vector centre = mean(points, 0);
  centre += slice(points, 1);
  expect(centre, {3}, {-1, 4.5, 6});
  centre <<= points;
  slice(points, 0) = centre;
  expect(points, {2, 3}, {-1, 9.5, 12, -1, 2, 3});
  expect(dot(points, point) - dot(points, -point), {2}, {108, 24});
  // One product, shared, with the square as its epilogue.
  CHECK(explain(dot(points, point) * dot(points, point)).kernels.size() == 1);
}

TEST_CASE("reductions of a Fixed keep NaN, and stay in range") {
  const Vector hole{1, checks::nan, 3};
  expect(Vector{max(hole), min(hole), maximum(hole, 2)[1]}, {3},
         {checks::nan, checks::nan, checks::nan});
  expect(minimum(2, hole), {3}, {1, checks::nan, 2});
  CHECK(!any(signbit(abs(Vector{-0.0, -checks::nan, -checks::nan}))));
  CHECK(norm(Vector{3e200, 4e200, 0}) / 5e200 == doctest::Approx(1));
  CHECK(item(norm(Fixed<float, 2>{3e-30, 4e-30})) / 5e-30 == doctest::Approx(1));
  CHECK(mean(Vector{1.5e308, 1.5e308, 1.5e308}) == 1.5e308);
  expect(sum(counted, 0), {3}, {12, 15, 18});
  expect(argmin(turn, -1), {3}, {1, 1, 0});
}

TEST_CASE("complex numbers and large products work on a Fixed too") {
  using Z = std::complex<double>;
  const Fixed<Z, 2> z{Z(1, 2), Z(3, -1)};
  CHECK(item(dot(z, conj(z) * 2)) == Z(30, 0));
  static_assert(!std::is_assignable_v<decltype(conj(z)[0]), Z>);
  Z total;
  total -= dot(z, z);
  CHECK(total == Z(-5, 2));
  const float16 half = sum(Fixed<float16, 2>{1, 2});
  CHECK(half == 3);
  const Fixed<float, 20, 20> big = reshape(arange<float>(400), {20, 20});
  CHECK(array_equal(dot(big, 2 * eye<float, 20>()), big + big));
}

TEST_CASE("operations on Fixed operands take nothing from the heap") {
  Matrix m = counted;
  Vector v;
  const auto work = [&] {
    v = softmax(sort(point)) + cumsum(point, 0) + mean(oblong, 0) + slice(tril(m), range(0, 3), 1);
    slice(v, range(0, 2)) += 0.5 * slice(v, range(1, 3));
  };
  CHECK(support::allocations_of(work).count == 0);
  CHECK(v[2] == doctest::Approx(0.66524 + 6 + 4.5 + 8));
}

}  // namespace
