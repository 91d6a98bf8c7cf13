#include <weft/nn.hpp>

#include <cmath>
#include <cstdint>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

namespace {

using namespace weft;
using arrays::expect, arrays::vector_of, checks::expect_error;

TEST_CASE("conv1d matches a naive loop") {
  Random random(1);
  const auto x = normal<double>(random, {2, 9, 4}), w = normal<double>(random, {3, 2, 6});
  const Conv1dOptions options{.stride = 2, .padding = {4, 1}, .dilation = 2, .groups = 2};
  Tensor<double, 3> wanted(2, 5, 6);
  naive::for_each_index({2, 5, 6, 3, 2}, [&](const Dims& at) {
    const auto [item, place, filter, tap, channel] = detail::to_shape<5>(at);
    if (const Index source = 2 * place + 2 * tap - 4; source >= 0 && source < 9)
      wanted(item, place, filter) +=
          x(item, source, filter / 3 * 2 + channel) * w(tap, channel, filter);
  });
  CHECK(allclose(Array(eval(conv1d(x, w, options))), wanted));
  CHECK(allclose(conv1d(Array(x), w, options), wanted));
  CHECK(conv1d(Array(x), w, {.stride = 2, .padding = Padding1d::same(), .groups = 2}).shape() ==
        Dims{2, 5, 6});
  CHECK(conv1d(Array(x), w, {.padding = {1}, .groups = 2}).shape() == Dims{2, 9, 6});
  CHECK(check_grad([&](const Arrays& in) { return conv1d(in[0], in[1], options); }, {x, w}));
  expect_error([&] { conv1d(slice(Array(x), 0), w); }, {"conv1d", "(9, 4)"});
}

TEST_CASE("rms_norm divides by the root of the mean square, whatever its size") {
  const Tensor<float, 2> x{{1, 7}, {-1e30, 7e30}, {0, 0}};
  const Tensor<float, 1> gain{10, 5};
  CHECK(allclose(Array(eval(rms_norm(x, gain, 75))), Tensor<float, 2>{{1, 3.5}, {-2, 7}, {0, 0}}));
  CHECK(allclose(rms_norm(Array(x), gain), Tensor<float, 2>{{2, 7}, {-2, 7}, {0, 0}}));
  const Array half = vector_of({1000, 7000}, DType::float16);
  expect(rms_norm(half, cast(Array(gain), DType::float16)), {2}, {2, 7});
  CHECK(check_grad([](const Arrays& in) { return rms_norm(in[0], in[1], 0.5); },
                   {Tensor<double, 2>{{1, -2, 3}, {0, 0, 0}}, Tensor<double, 1>{1, 2, 3}}));
  expect_error([&] { rms_norm(Array(x), vector_of({1})); }, {"rms_norm", "(1,)", "(3, 2)"});
}

TEST_CASE("an ignored label adds nothing to cross_entropy or to its gradient") {
  const Tensor<double, 2> scores = log(Tensor<double, 2>{{1, 3}, {5, 5}, {1, 1}});
  const Tensor<std::int64_t, 1> labels{0, -100, 1};
  CHECK(item(cross_entropy(scores, labels, -100)) == doctest::Approx(std::log(8) / 2));
  const Array logits = scores;
  const Array slopes = grad(cross_entropy(logits, labels, -100), {logits})[0];
  CHECK(allclose(slopes, Tensor<double, 2>{{-0.375, 0.375}, {0, 0}, {0.25, -0.25}}));
  const Array nothing = cross_entropy(logits, labels * 0, 0);
  CHECK(std::isnan(item(nothing)));
  CHECK(item(max(abs(grad(nothing, {logits})[0]))) == 0);
  expect_error([&] { eval(cross_entropy(logits, labels, -1)); }, {"cross_entropy", "-100"});
}

TEST_CASE("clipping scales all gradients alike, and only if their norm is too large") {
  const Arrays gradients{vector_of({3e30, 0}), vector_of({-4e30}, DType::float64)};
  CHECK(item(global_norm(gradients)) == doctest::Approx(5e30));
  const Arrays clipped = clip_by_global_norm(gradients, 10);
  CHECK(allclose(clipped[0], vector_of({6, 0})));
  CHECK(clipped[0].dtype() == DType::float32);
  CHECK(item(clipped[1]) == doctest::Approx(-8));
  CHECK(array_equal(clip_by_global_norm(clipped, 11)[0], clipped[0]));
  CHECK(item(global_norm({})) == 0);
  // As in PyTorch.
  const Arrays spoilt{vector_of({3e30}), vector_of({0}) / 0};
  CHECK(std::isnan(item(clip_by_global_norm(spoilt, 10)[0])));
  const Arrays huge{full({4}, 3e38, DType::float32)};
  CHECK(item(global_norm(huge)) == doctest::Approx(6e38));
  CHECK(item(max(clip_by_global_norm(huge, 1e-8)[0])) * 1e9 == doctest::Approx(5));
}

}  // namespace
