#include <doctest/doctest.h>

#include <weft/interop.hpp>
#include <weft/io.hpp>

#include "interop/xtensor_headers.hpp"
#include "io/scratch_folder.hpp"

namespace {

using Matrix = xt::xtensor<float, 2>;
using Plane = xt::xtensor<double, 2>;
using Cube = xt::xtensor<double, 3>;

xt::xtensor<double, 1> wave(int count) { return xt::sin(xt::arange<double>(count)); }

/// Comes before the using directive, so that every operator in it is xtensor's.
Plane by_xtensor(const Cube& a, const Plane& b) {
  const Cube mixed = xt::where(a > b, xt::tanh(a * b), xt::exp(xt::flip(a, 1)) - 1);
  return xt::transpose(xt::eval(xt::mean(mixed, {1})));
}

using namespace weft;

TEST_CASE("a named xtensor container is an operand") {
  const Tensor<float, 2> a{{1, 2}, {3, 4}};
  const Matrix x{{10, 20}, {30, 40}};
  Tensor<float, 2> y = x;
  CHECK(array_equal(y, Tensor<float, 2>{{10, 20}, {30, 40}}));
  y = a + x;
  CHECK(array_equal(y, Tensor<float, 2>{{11, 22}, {33, 44}}));
  y = x / a;
  CHECK(array_equal(y, Tensor<float, 2>{{10, 10}, {10, 10}}));
  y -= x;
  CHECK(array_equal(y, Tensor<float, 2>{{0, -10}, {-20, -30}}));
  y = dot(x, a);
  CHECK(array_equal(y, Tensor<float, 2>{{70, 100}, {150, 220}}));
  CHECK(item(sum(view(x))) == 100);

  const test::ScratchFolder folder;
  save_npy(folder / "x.npy", x);
  CHECK(array_equal(load_npy<float, 2>(folder / "x.npy"), x));
}

TEST_CASE("expressions without a weft operand stay xtensor's") {
  const Matrix x{{1, 2}, {3, 4}};
  static_assert(!Operand<decltype(x + x)> && !Operand<decltype(exp(x))> && !Operand<decltype(-x)>);
  CHECK(Matrix(x * 2 + transpose(x)) == Matrix{{3, 7}, {8, 12}});
  CHECK(sum(x)() == 10);
}

TEST_CASE("an xtensor container is a destination") {
  const Tensor<float, 2> a{{1, 2}, {3, 4}};
  xt::xtensor<float, 2, xt::layout_type::column_major> x = xt::zeros<float>({2, 2});
  view(x) = a + a;
  CHECK(x == Matrix{{2, 4}, {6, 8}});
  run(defer(x) += dot(a, a));
  CHECK(x == Matrix{{9, 14}, {21, 30}});
  view(xt::view(x, xt::all(), 1)) = 0;
  CHECK(x == Matrix{{9, 0}, {21, 0}});
  view(x) += transpose(view(x));
  CHECK(x == Matrix{{18, 21}, {21, 0}});

  // It is never resized.
  CHECK_THROWS_AS(view(x) = zeros<float>({3, 3}), Error);

  Matrix column = xt::zeros<float>({2, 1});
  view(column) = sum(a, {1}, keepdims);
  CHECK(column == Matrix{{3}, {7}});
}

TEST_CASE("xtensor and weft agree on broadcasting, slicing and reducing") {
  const Cube a = xt::reshape_view(wave(4 * 5 * 37), {4, 5, 37});
  const Plane b = xt::reshape_view(wave(5), {5, 1});

  const auto x = view(a);
  const auto reversed = slice(x, all, range(none, none, -1), all);
  Plane result = xt::zeros<double>({37, 4});
  view(result) = transpose(mean(where(x > b, tanh(x * b), exp(reversed) - 1), {1}));
  CHECK(xt::allclose(result, by_xtensor(a, b), 1e-12, 1e-14));
}

}  // namespace
