#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>

#include <weft/weft.hpp>

#include "expr/checks.hpp"

using namespace weft;
using expr_checks::agrees;
using expr_checks::values;
using expr_checks::Values;

static_assert(std::derived_from<Error, std::exception>);
static_assert(std::same_as<Index, std::ptrdiff_t>);

TEST_CASE("tensors are made from braces and by name, and views from pointers") {
  Tensor<float, 2> a{{1, 2}, {3, 4}};
  a(0, 1) = 5;
  CHECK(a.shape() == std::array<Index, 2>{2, 2});
  CHECK(a.size() == 4);
  CHECK(a.data()[1] == 5);

  const Tensor<float, 4> x = zeros<float>({8, 28, 28, 3});
  CHECK(values(x) == Values(8 * 28 * 28 * 3, 0));
  CHECK(values(ones<float>({2})) == Values{1, 1});
  CHECK(values(full({2, 2}, 7.F)) == Values{7, 7, 7, 7});
  CHECK(values(arange<float>(3)) == Values{0, 1, 2});

  const View<float, 2> v = view(a.data(), {1, 4});
  CHECK(values(v) == Values{1, 5, 3, 4});
  CHECK(values(view(a.data(), {2, 2}, {1, 2})) == Values{1, 3, 5, 4});
}

TEST_CASE("assignments read as they do in NumPy") {
  const Tensor<float, 2> a{{1, 2}, {3, 4}};
  const Tensor<float, 2> b{{0, -1}, {1, -0.5}};
  const Tensor<float, 1> bias{1, 4};
  Tensor<float, 2> y;

  y = tanh(a * b + 0.5);
  CHECK(agrees(y, [&](Index i, Index j) { return std::tanh(a(i, j) * b(i, j) + 0.5); }, 1e-6));
  y = relu(dot(a, b) + bias);
  CHECK(values(y) == Values{3, 2, 5, 0});
  y += dot(a, transpose(b));
  CHECK(values(y) == Values{1, 2, 1, 1});

  Tensor<float, 1> bias_grad{10, 20};
  bias_grad <<= a;
  CHECK(values(bias_grad) == Values{14, 26});
}

TEST_CASE("slice takes ranges, indices, all and newaxis") {
  Tensor<float, 2> u{{1, 2}, {3, 4}, {5, 6}};
  slice(u, range(1, -1), all) = 0;
  CHECK(values(u) == Values{1, 2, 0, 0, 5, 6});
  CHECK(values(slice(u, range(0, 3, 2), 1)) == Values{2, 6});
  CHECK(values(slice(u, range(2, none))) == Values{5, 6});
  CHECK(slice(u, all, newaxis).shape() == Shape<3>{3, 1, 2});
}

TEST_CASE("reductions take no axes, one axis or several") {
  const Tensor<float, 2> a{{1, 2}, {7, 4}};
  CHECK(item(sum(a)) == 14);
  CHECK(values(eval(sum(a, {1}))) == Values{3, 11});
  CHECK(values(eval(mean(a, {0}))) == Values{4, 3});
  CHECK(values(eval(var(a, {0}))) == Values{9, 1});
  CHECK(item(max(a) - min(a)) == 6);

  const auto kept = eval(sum(reshape(a, {2, 2, 1}), {0, 2}, keepdims));
  CHECK(kept.shape() == Shape<3>{1, 2, 1});
  CHECK(values(kept) == Values{8, 6});

  const auto k = eval(argmax(a, 1));
  static_assert(std::same_as<decltype(k), const Tensor<std::int64_t, 1>>);
  CHECK(values(k) == Values{1, 0});
}

TEST_CASE("elementwise functions and comparisons keep their types") {
  const Tensor<float, 1> a{-1.5, 2.5};
  const Tensor<float, 1> b{8, -9};
  const Tensor<int, 1> i{1, -1};
  const Tensor<int, 1> j{2, 2};
  static_assert(std::same_as<decltype(eval(a * 0.5)), Tensor<float, 1>>);
  static_assert(std::same_as<decltype(i * 0.5)::value_type, double>);

  CHECK(values(eval(maximum(a, b) - minimum(a, b))) == Values{9.5, 11.5});
  CHECK(values(eval(where(a > 0, a, b))) == Values{8, 2.5});
  CHECK(values(eval(cast<int>(a))) == Values{-1, 2});
  CHECK(values(eval(floor_divide(i, j))) == Values{0, -1});

  const bool all_equal = all(a == a);
  const bool any_equal = any(a == b);
  CHECK(all_equal);
  CHECK(!any_equal);
  CHECK(array_equal(a, a));
  CHECK(!array_equal(a, b));
}

TEST_CASE("softmax and layer_norm work along the last axis") {
  const Tensor<float, 2> a{{0, std::log(3.F)}};
  const Tensor<float, 1> gain{2, 3};
  const Tensor<float, 1> bias{10, 20};
  CHECK(agrees(eval(softmax(a, -1)), [](Index, Index j) { return j == 0 ? 0.25 : 0.75; }, 1e-6));
  CHECK(agrees(
      eval(layer_norm(a, gain, bias)), [](Index, Index j) { return j == 0 ? 8 : 23; }, 1e-3));
}

TEST_CASE("views rearrange a tensor without copying it") {
  const Tensor<float, 2> a{{1, 2}, {3, 4}};
  const auto x = zeros<float>({8, 5, 4, 3});
  CHECK(transpose(x, {0, 3, 1, 2}).shape() == Shape<4>{8, 3, 5, 4});
  CHECK(reshape(x, {-1, 3}).shape() == Shape<2>{160, 3});
  CHECK(reshape(x, {-1, 3}).data() == x.data());
  CHECK(broadcast_to(a, {5, 2, 2}).strides() == Shape<3>{0, 2, 1});
  CHECK(values(as_strided(a, {3, 2}, {1, 1}, 0)) == Values{1, 2, 2, 3, 3, 4});
}

TEST_CASE("matmul batches, and dot contracts a last axis with a second to last") {
  const auto p = expr_checks::filled<3>({2, 3, 4}, 1);
  const auto q = expr_checks::matrix(4, 5, 2);
  const Values expected = values(expr_checks::product(reshape(p, {6, 4}), q));
  CHECK(values(eval(matmul(p, q))) == expected);
  CHECK(values(eval(dot(p, q))) == expected);
}

TEST_CASE("a convolution can be named or spelled out") {
  const auto x = expr_checks::filled<4>({2, 6, 6, 3}, 1);
  const auto w = expr_checks::filled<4>({3, 3, 3, 16}, 2);
  const Values expected = values(expr_checks::convolution(x, w));
  const ConvOptions o{.strides = {1, 1}, .padding = Padding::same()};

  Tensor<float, 4> y = conv2d(x, w, o);
  CHECK(values(y) == expected);
  y = 0;
  y = reshape(dot(reshape(im2col(x, {3, 3}, o), {-1, 27}), reshape(w, {27, 16})), {2, 6, 6, 16});
  CHECK(values(y) == expected);
  CHECK(conv2d(x, w, {.padding = Padding::valid()}).shape() == Shape<4>{2, 4, 4, 16});
  CHECK(conv2d(x, w, {.padding = Padding{0, 1, 2, 3}}).shape() == Shape<4>{2, 5, 9, 16});
}

TEST_CASE("deferred assignments are explained, then run") {
  const Tensor<float, 2> g{{1, 2}, {3, 4}};
  Tensor<float, 2> m{{10, 10}, {10, 10}};
  const auto update = (defer(m) += dot(g, g));
  CHECK(expr_checks::mentions(explain(update), "gemm"));
  CHECK(m(0, 0) == 10);
  run(update);
  CHECK(values(m) == Values{17, 20, 25, 32});

  Tensor<float, 2> p = zeros<float>({2, 2});
  const float lr = 2;
  run(defer(m) = 0.5 * m + g, defer(p) -= lr * m);
  CHECK(values(p) == Values{-19, -24, -31, -40});
}
