#include "checks.hpp"

using namespace weft;
using checks::expect_error;

// Shapes are checked when an expression is built, so nothing here needs evaluating.
namespace {

auto blank(Index rows, Index columns) { return zeros<float>({rows, columns}); }
auto blank(const Shape<4>& shape) { return zeros<float>(shape); }

}  // namespace

TEST_CASE("a map names itself and the shapes that do not broadcast") {
  expect_error([] { (void)(blank(2, 1) + blank(0, 1)); }, {"add", "(2, 1)", "(0, 1)"});
  expect_error([] { maximum(blank(2, 3), zeros<float>({2})); }, {"maximum", "(2, 3)", "(2,)"});
  expect_error([] { where(blank(2, 3) > 0, blank(4, 3), 0); }, {"where", "(2, 3)", "(4, 3)"});
}

TEST_CASE("a reduction names itself, the bad axes and the shape") {
  expect_error([] { sum(blank(2, 3), {1, 1}); }, {"sum", "(1, 1)", "(2, 3)"});
  expect_error([] { sum(blank(2, 3), {1, -1}); }, {"sum", "(1, -1)", "(2, 3)"});
  expect_error([] { mean(blank(2, 3), 2); }, {"mean", "axis 2", "(2, 3)"});
  expect_error([] { argmax(blank(2, 3), -3); }, {"argmax", "axis -3", "(2, 3)"});
  expect_error([] { cumsum(blank(2, 3), 2); }, {"cumsum", "axis 2", "(2, 3)"});
  expect_error([] { logsumexp(blank(2, 3), 2); }, {"logsumexp", "axis 2", "(2, 3)"});
}

TEST_CASE("a reduction built from others goes by its own name") {
  expect_error([] { var(blank(2, 3), 2); }, {"var", "axis 2", "(2, 3)"});
  expect_error([] { stddev(blank(2, 3), 2); }, {"stddev", "axis 2", "(2, 3)"});
  expect_error([] { norm(blank(2, 3), 2); }, {"norm", "axis 2", "(2, 3)"});
}

TEST_CASE("a view names itself, its argument and the shape") {
  const auto x = blank(2, 3);
  expect_error([&] { reshape(x, {4, 2}); }, {"reshape", "(2, 3)", "(4, 2)"});
  expect_error([&] { reshape(x, {-1, 4}); }, {"reshape", "(2, 3)", "(-1, 4)"});
  expect_error([&] { reshape(x, {-1, -1}); }, {"reshape", "(-1, -1)"});
  expect_error([&] { reshape(blank(0, 3), {-1, 0}); }, {"reshape", "(0, 3)", "(-1, 0)"});
  expect_error([&] { transpose(x, {0, 0}); }, {"transpose", "(0, 0)", "(2, 3)"});
  expect_error([&] { broadcast_to(x, {1, 3}); }, {"broadcast_to", "(2, 3)", "(1, 3)"});
  expect_error([&] { squeeze(x, 0); }, {"squeeze", "axis 0", "(2, 3)"});
  expect_error([&] { expand_dims(x, 3); }, {"expand_dims", "axis 3", "(2, 3)"});
  expect_error([&] { flip(x, 2); }, {"flip", "axis 2", "(2, 3)"});
  expect_error([&] { slice(x, range(0, 1), -4); }, {"slice", "-4", "(2, 3)"});
  expect_error([&] { slice(x, range(0, 1, 0)); }, {"slice", "step"});
  expect_error([&] { split(x, 2, 1); }, {"split", "(2, 3)"});
}

TEST_CASE("joining, padding, indexing and sorting name themselves and the shapes") {
  const auto x = blank(2, 3);
  expect_error([&] { concatenate(x, blank(2, 4)); }, {"concatenate", "(2, 3)", "(2, 4)"});
  expect_error([&] { stack(x, blank(1, 3)); }, {"stack", "(2, 3)", "(1, 3)"});
  expect_error([&] { pad(x, -1); }, {"pad", "-1"});
  expect_error([&] { put(x, {0}, blank(1, 2)); }, {"put", "(1, 2)", "(1, 3)"});
  expect_error([&] { take_along_axis(x, zeros<Index>({4, 1})); },
               {"take_along_axis", "(2, 3)", "(4, 1)"});
  expect_error([&] { sort(x, 2); }, {"sort", "axis 2", "(2, 3)"});
  expect_error([&] { top_k(x, 4); }, {"top_k", "4", "(2, 3)"});
}

TEST_CASE("a product names itself and both shapes") {
  expect_error([] { dot(blank(2, 3), blank(4, 5)); }, {"dot", "(2, 3)", "(4, 5)"});
  expect_error([] { dot(blank(2, 1), blank(4, 5)); }, {"dot", "(2, 1)", "(4, 5)"});
  expect_error([] { matmul(blank({1, 2, 3, 4}), blank({1, 3, 4, 5})); },
               {"matmul", "(1, 2, 3, 4)", "(1, 3, 4, 5)"});
}

TEST_CASE("a network operation names itself and what does not fit") {
  const auto images = blank({1, 4, 4, 2});
  expect_error([] { conv2d(blank({1, 1, 1, 1}), blank({3, 3, 1, 1})); },
               {"conv2d", "(1, 1, 1, 1)", "(3, 3)"});
  expect_error([&] { conv2d(images, blank({3, 3, 5, 1})); },
               {"conv2d", "(1, 4, 4, 2)", "(3, 3, 5, 1)"});
  expect_error([&] { conv2d(images, blank({1, 1, 1, 3}), {.groups = 2}); }, {"conv2d", "groups"});
  expect_error([&] { im2col(images, {2, 2}, {.strides = {0, 1}}); }, {"im2col", "(0, 1)"});
  expect_error([&] { max_pool(images, {5, 1}); }, {"max_pool", "(5, 1)", "(1, 4, 4, 2)"});
  expect_error([&] { average_pool(images, {2, 2}, {.padding = {2, 0, 0, 0}}); },
               {"average_pool", "padding"});
  expect_error([] { softmax(blank(2, 3), 2); }, {"softmax", "axis 2", "(2, 3)"});
  expect_error([] { layer_norm(blank(2, 3), ones<float>({2}), ones<float>({3})); },
               {"layer_norm", "(2, 3)", "(2,)"});
  expect_error([] { cross_entropy(blank(2, 3), zeros<Index>({1})); },
               {"cross_entropy", "(2, 3)", "(1,)"});
}
