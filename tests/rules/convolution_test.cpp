#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>

#include "expr/checks.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

constexpr ConvOptions same{.padding = Padding::same()};

/// The product of the patch matrix, with `columns` columns, and the flattened filters.
auto patch_product(const Images& x, const Images& w, Index columns) {
  return dot(reshape(im2col(x, {w.shape()[0], w.shape()[1]}, same), {-1, columns}),
             reshape(w, {columns, -1}));
}

}  // namespace

TEST_CASE("convolution: im2col and dot become one kernel with no patch matrix") {
  const Images x = filled<4>({4, 20, 18, 3}, 1);
  const Images w = filled<4>({5, 4, 3, 10}, 2);
  const Values expected = values(convolution(x, w));
  static_assert(matches<rules::convolution, decltype(patch_product(x, w, 60))>);
  static_assert(!matches<rules::convolution, decltype(dot(reshape(x, {-1, 3}), Grid{}))>);

  Images y = filled<4>({4, 20, 18, 10}, 3);
  const auto statement = (defer(y) = reshape(patch_product(x, w, 60), {4, 20, 18, 10}));
  const Plan plan = explain(statement);
  CHECK(fired(plan, "convolution"));
  REQUIRE(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].name == "conv2d");
  CHECK(plan.temporaries.empty());

  constexpr std::size_t patch_bytes = sizeof(float) * 4 * 20 * 18 * 60;
  CHECK(support::allocations_of([&] { run(statement); }).largest < patch_bytes / 4);
  CHECK(values(y) == expected);
  y = 9;
  CHECK(support::allocations_of([&] { run(rules::none, statement); }).largest >= patch_bytes);
  CHECK(values(y) == expected);
}

TEST_CASE("convolution: a bias and relu run on its tiles") {
  const Images x = filled<4>({3, 30, 31, 2}, 1);
  const Images w = filled<4>({3, 3, 2, 17}, 2);
  const Vector bias = filled<1>({17}, 3);
  const Grid plain = convolution(x, w);
  const auto layer = reshape(relu(patch_product(x, w, 18) + bias), {3, 30, 31, 17});

  const Plan plan = explain(layer);
  INFO(plan.str());
  CHECK(fired(plan, "convolution"));
  CHECK(fired(plan, "fuse_epilogue"));
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.temporaries.empty());
  CHECK(agrees(reshape(eval(layer), {-1, 17}),
               [&](Index i, Index j) { return std::max(plain(i, j) + bias(j), 0.F); }));
}

TEST_CASE("convolution: it is scaled and accumulated like any product") {
  const Images x = filled<4>({2, 5, 6, 3}, 1);
  Images w = filled<4>({3, 3, 3, 4}, 2);
  const Grid before = matrix(60, 4, 3);
  Grid c = before;
  SUBCASE("with finite filters") {}
  SUBCASE("with an infinite tap, which makes NaN of the padding") { w(0, 0, 1, 2) = infinite; }
  const Grid plain = convolution(x, w);

  const auto statement = (defer(c) = c + 2 * patch_product(x, w, 27));
  const Plan plan = explain(statement);
  CHECK(fired(plan, "convolution"));
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.temporaries.empty());
  run(statement);
  CHECK(agrees(c, [&](Index i, Index j) { return before(i, j) + 2 * plain(i, j); }));
}

TEST_CASE("convolution: the guard declines unless each row is one patch") {
  const Images x{{{{1}, {2}}, {{3}, {4}}}};
  const auto patches_times = [&](Index columns, const Grid& w) {
    return reshape(dot(reshape(im2col(x, {1, 1}), {-1, columns}), w), {2, -1});
  };
  const Grid pair{{1}, {10}};
  CHECK(!fired(explain(patches_times(2, pair)), "convolution"));
  CHECK(values(eval(patches_times(2, pair))) == Values{21, 43});

  const Grid two{{2}};
  CHECK(fired(explain(patches_times(1, two)), "convolution"));
  const Grid doubled = patches_times(1, two);
  CHECK(doubled.shape() == Shape<2>{2, 2});
  CHECK(values(doubled) == Values{2, 4, 6, 8});
}

TEST_CASE("a convolution can be written to a transposed view, or over its own images") {
  Images x = filled<4>({2, 9, 8, 5}, 1);
  const Images w = filled<4>({3, 3, 5, 5}, 2);
  const Values expected = values(convolution(x, w));
  Images channels_first = zeros<float>({2, 5, 9, 8});
  for (const View<float, 4>& y : {transpose(channels_first, {0, 2, 3, 1}), view(x)}) {
    y = conv2d(x, w, same);
    CHECK(values(y) == expected);
  }
}

TEST_CASE("convolution: integers stay exact beyond what a double holds") {
  const std::int64_t big = (std::int64_t{1} << 60) + 1;
  const Tensor<std::int64_t, 4> x{{{{big}, {2}, {3}}}};
  const Tensor<std::int64_t, 2> w{{1}, {10}};
  const auto sums = dot(reshape(im2col(x, {1, 2}), {-1, 2}), w);
  CHECK(fired(explain(sums), "convolution"));
  const Tensor<std::int64_t, 2> y = sums;
  CHECK(y(0, 0) == big + 20);
  CHECK(y(1, 0) == 32);
}

TEST_CASE("winograd: a 3 x 3 convolution takes that form, unless the rules are exact") {
  const Images x = filled<4>({1, 9, 10, 16}, 1);
  Images w = filled<4>({3, 3, 16, 17}, 2);
  std::ranges::replace(w, 0.F, 4.F);  // The form declines filters with many zeros.
  const Values expected = values(convolution(x, w));
  const auto layer = conv2d(x, w, same);
  static_assert(matches<rules::winograd, decltype(layer)>);
  static_assert(!matches<rules::winograd, decltype(dot(Grid{}, Grid{}))>);
  static_assert(!decltype(rules::exact)::contains<decltype(rules::winograd)>);

  for (const Plan& plan : {explain(layer), explain(patch_product(x, w, 144))}) {
    CHECK(fired(plan, "winograd"));
    CHECK(mentions(plan, "by Winograd"));
  }
  CHECK(values(eval(layer)) == expected);
  CHECK(!fired(explain(rules::exact, layer), "winograd"));
  CHECK(mentions(explain(rules::exact, layer), "by micro-kernel"));
  const Images narrow = filled<4>({3, 3, 16, 2}, 2);
  CHECK(!fired(explain(conv2d(x, narrow, same)), "winograd"));

  // Where the forms round differently, an assignment agrees with `run`, and exact rules do not.
  Images uneven = x;
  for (float& value : uneven) value /= 7;
  Images assigned = eval(layer);
  Images planned = assigned;
  assigned = conv2d(uneven, w, same);
  run(defer(planned) = conv2d(uneven, w, same));
  CHECK(values(assigned) == values(planned));
  CHECK(values(assigned) != values(eval(rules::exact, conv2d(uneven, w, same))));
}
