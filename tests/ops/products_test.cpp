#include <cmath>

#include "checks.hpp"

using namespace weft;
using checks::expect;

namespace {

// Every operand is a view, so that the cases share their compiled code.
using Vector = View<const float, 1>;
using Rows = View<const float, 2>;
using Images = View<const float, 4>;

const Tensor<float, 1> one_to_five{1, 2, 3, 4, 5};

Images one_to_four(const Shape<4>& shape) { return view(one_to_five.data(), shape); }

}  // namespace

TEST_CASE("products of empty operands are zeros or empty") {
  expect(dot(Rows(ones<float>({2, 0})), Rows(ones<float>({0, 2}))), {2, 2}, {0, 0, 0, 0});
  expect(dot(Rows(ones<float>({0, 2})), Vector(ones<float>({2}))), {0}, {});
}

TEST_CASE("the dot of two vectors is a 0-d tensor, whichever way they run") {
  const Tensor<float, 1> a{2, 5, 11};
  const Tensor<float, 1> b{3, 7, 13};
  expect(dot(slice(one_to_five, range(0, 2)), slice(one_to_five, range(2, 4))), {}, {11});
  expect(dot(view(a), flip(b)), {}, {94});
}

TEST_CASE("dot with a 0-d operand scales") {
  expect(dot(slice(one_to_five, 2), slice(one_to_five, range(0, 2))), {2}, {3, 6});
}

TEST_CASE("a product reads overlapping windows") {
  const Tensor<float, 1> weights{0.25, 0.5, 0.25};
  expect(dot(as_strided(one_to_five, {3, 3}, {1, 1}), view(weights)), {3}, {2, 3, 4});
}

TEST_CASE("a column times its own transpose is its outer product") {
  const Tensor<float, 2> column{{1}, {2}};
  expect(dot(view(column), transpose(column)), {2, 2}, {1, 2, 2, 4});
}

TEST_CASE("matmul drops the axis that stands for a vector") {
  const auto stacked = view(one_to_five.data(), {2, 2, 1});
  expect(matmul(slice(one_to_five, range(0, 2)), stacked), {2, 1}, {5, 11});
}

TEST_CASE("SAME padding is never negative, and an odd cell goes last") {
  const Images row = one_to_four({1, 1, 4, 1});
  const auto same = [](Index stride) {
    return ConvOptions{.strides = {1, stride}, .padding = Padding::same()};
  };
  expect(conv2d(row, one_to_four({1, 1, 1, 1}), same(2)), {1, 1, 2, 1}, {1, 3});
  expect(conv2d(row, one_to_four({1, 1, 1, 1}), same(4)), {1, 1, 1, 1}, {1});
  expect(conv2d(row, one_to_four({1, 2, 1, 1}), same(1)), {1, 1, 4, 1}, {5, 8, 11, 4});
}

TEST_CASE("patches times a matrix are right whether or not they spell a convolution") {
  const auto patches = im2col(one_to_four({1, 2, 2, 1}), {1, 1});
  const auto product = [&](const Shape<2>& rows, const Rows& filters, const Shape<2>& result) {
    return reshape(dot(reshape(patches, rows), filters), result);
  };
  expect(product({2, 2}, Tensor<float, 2>{{1}, {10}}, {2, 1}), {2, 1}, {21, 43});
  expect(product({4, 1}, Tensor<float, 2>{{2}}, {2, 2}), {2, 2}, {2, 4, 6, 8});
}

TEST_CASE("a convolution writes into a transposed view") {
  auto y = zeros<float>({1, 2, 2, 1});
  transpose(y, {0, 2, 1, 3}) = conv2d(one_to_four({1, 2, 2, 1}), one_to_four({1, 1, 1, 1}));
  expect(y, {1, 2, 2, 1}, {1, 3, 2, 4});
}

TEST_CASE("an integer convolution is exact where floats would round") {
  const auto x = full({1, 1, 2, 1}, (1 << 24) + 1);
  expect(conv2d(x, full({1, 2, 1, 1}, 3)), {1, 1, 1, 1}, {100'663'302});
}

TEST_CASE("softmax survives large logits and gives masked ones no weight") {
  const Tensor<float, 2> x{{1000, 1000}, {-INFINITY, 3}};
  expect(softmax(x), {2, 2}, {0.5, 0.5, 0, 1}, 1e-6);
  expect(cross_entropy(x, Tensor<Index, 1>{0, 1}), {}, {std::log(2.0) / 2}, 1e-6);
}
