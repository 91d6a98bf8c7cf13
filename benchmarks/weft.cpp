// Each workload as the line a user would write, into a tensor that already exists.
#include <algorithm>

#include <weft/weft.hpp>

#include "side.hpp"

namespace bench {
namespace {

using namespace weft;

template <std::size_t N>
Tensor<float, N> zeros_of(const Extents& extents) {
  Shape<N> shape{};
  std::ranges::copy(extents, shape.begin());
  return zeros<float>(shape);
}

template <std::size_t N>
Tensor<float, N> input(const Trial& trial, int i) {
  auto tensor = zeros_of<N>(trial.input(i).shape);
  std::ranges::copy(trial.input(i).values, tensor.data());
  return tensor;
}

template <std::size_t N>
Tensor<float, N> output(const Trial& trial) {
  return zeros_of<N>(trial.workload().output);
}

void arith(Trial& t) {
  const auto a = input<1>(t, 0), b = input<1>(t, 1), c = input<1>(t, 2), d = input<1>(t, 3);
  auto y = output<1>(t);
  t.measure([&] { y = a * b + c * d - a; }, y);
}

void lstm_gate(Trial& t) {
  const auto a = input<1>(t, 0), b = input<1>(t, 1), c = input<1>(t, 2), d = input<1>(t, 3);
  auto y = output<1>(t);
  t.measure([&] { y = sigmoid(a) * b + sigmoid(c) * tanh(d); }, y);
}

void sq_distance(Trial& t) {
  const auto a = input<1>(t, 0), b = input<1>(t, 1);
  Tensor<float, 0> y;
  t.measure([&] { y = sum(square(a - b)); }, y);
}

void bias_relu(Trial& t) {
  const auto a = input<2>(t, 0);
  const auto row = input<1>(t, 1);
  auto y = output<2>(t);
  t.measure([&] { y = relu(a + row); }, y);
}

void column_sum(Trial& t) {
  const auto a = input<2>(t, 0);
  auto y = output<1>(t);
  t.measure([&] { y = sum(a, {0}); }, y);
}

void softmax_named(Trial& t) {
  const auto x = input<2>(t, 0);
  auto y = output<2>(t);
  t.measure([&] { y = softmax(x, -1); }, y);
}

void softmax_spelled(Trial& t) {
  const auto x = input<2>(t, 0);
  auto y = output<2>(t);
  const auto statement = [&] {
    auto e = exp(x - max(x, {1}, keepdims));
    y = e / sum(e, {1}, keepdims);
  };
  t.measure(statement, y);
}

void layer_norm_named(Trial& t) {
  const auto x = input<2>(t, 0);
  const auto gain = input<1>(t, 1), bias = input<1>(t, 2);
  auto y = output<2>(t);
  t.measure([&] { y = layer_norm(x, gain, bias); }, y);
}

void layer_norm_spelled(Trial& t) {
  const auto x = input<2>(t, 0);
  const auto gain = input<1>(t, 1), bias = input<1>(t, 2);
  auto y = output<2>(t);
  const auto statement = [&] {
    y = (x - mean(x, {1}, keepdims)) / sqrt(var(x, {1}, keepdims) + layer_norm_epsilon) * gain +
        bias;
  };
  t.measure(statement, y);
}

void stencil(Trial& t) {
  const auto u = input<2>(t, 0);
  auto y = output<2>(t);
  const auto statement = [&] {
    const auto before = range(0, -2);
    const auto inner = range(1, -1);
    const auto after = range(2, none);
    slice(y, inner, inner) =
        0.2 * (slice(u, inner, inner) + slice(u, before, inner) + slice(u, after, inner) +
               slice(u, inner, before) + slice(u, inner, after));
  };
  t.measure(statement, y);
}

void add_transposed(Trial& t) {
  const auto a = input<2>(t, 0), b = input<2>(t, 1);
  auto y = output<2>(t);
  t.measure([&] { y = a + transpose(b); }, y);
}

void adam_update(Trial& t) {
  using namespace adam;
  const auto g = input<1>(t, 0);
  auto p = input<1>(t, 1), m = input<1>(t, 2), v = input<1>(t, 3);
  v = square(v);
  const auto statement = [&] {
    run(defer(m) = beta1 * m + (1 - beta1) * g, defer(v) = beta2 * v + (1 - beta2) * square(g),
        defer(p) -= rate * m / (sqrt(v) + epsilon));
  };
  t.measure(statement, p, m, v);
}

void add_product(Trial& t) {
  const auto a = input<2>(t, 0), b = input<2>(t, 1);
  auto c = input<2>(t, 2);
  t.measure([&] { c += dot(a, b); }, c);
}

void product(Trial& t) {
  const auto a = input<2>(t, 0), b = input<2>(t, 1);
  auto c = output<2>(t);
  t.measure([&] { c = dot(a, b); }, c);
}

void chain(Trial& t) {
  const auto a = input<2>(t, 0), b = input<2>(t, 1);
  const auto v = input<1>(t, 2);
  auto y = output<1>(t);
  t.measure([&] { y = dot(dot(a, b), v); }, y);
}

void dense_relu(Trial& t) {
  const auto x = input<2>(t, 0), w = input<2>(t, 1);
  const auto b = input<1>(t, 2);
  auto y = output<2>(t);
  t.measure([&] { y = relu(dot(x, w) + b); }, y);
}

void convolution(Trial& t) {
  const auto x = input<4>(t, 0), w = input<4>(t, 1);
  auto y = output<4>(t);
  const Convolution c(t.workload());
  const ConvOptions options{.strides = {c.stride, c.stride}, .padding = Padding::same()};
  const Index patch = c.taps * c.taps * c.channels;
  const auto statement = [&] {
    y = reshape(dot(reshape(im2col(x, {c.taps, c.taps}, options), {-1, patch}),
                    reshape(w, {patch, c.filters})),
                {c.images, c.output_size, c.output_size, c.filters});
  };
  t.measure(statement, y);
}

}  // namespace

Side weft_side() {
  return {"weft",
          "with xsimd " +
              version_text(XSIMD_VERSION_MAJOR, XSIMD_VERSION_MINOR, XSIMD_VERSION_PATCH) + " on " +
              xsimd::default_arch::name() + "; any packing of weights is in its times",
          {{"arith_16", arith},
           {"arith_2k", arith},
           {"arith_16m", arith},
           {"lstm_gate", lstm_gate},
           {"sq_distance", sq_distance},
           {"bias_relu", bias_relu},
           {"column_sum", column_sum},
           {"softmax", softmax_named},
           {"softmax_spelled", softmax_spelled},
           {"layer_norm", layer_norm_named},
           {"layer_norm_spelled", layer_norm_spelled},
           {"stencil", stencil},
           {"add_transposed", add_transposed},
           {"adam", adam_update},
           {"gemm_1024", add_product},
           {"gemm_16", product},
           {"chain", chain},
           {"dense_relu", dense_relu},
           {"conv_small", convolution},
           {"conv_3x3", convolution},
           {"conv_stem", convolution}}};
}

}  // namespace bench
