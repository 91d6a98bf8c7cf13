#include "host/workloads.hpp"

#include <cmath>
#include <utility>

#include <weft/fft.hpp>
#include <weft/linalg.hpp>

namespace weft::host {
namespace {

float overlapping_map() {
  auto a = ones<float>({400, 400});
  a = a * 2 + transpose(a);
  return item(sum(a));
}

float rows() {
  const auto a = ones<float>({256, 512});
  const Tensor<float, 2> shares = softmax(a, -1) + a / sum(a, 1, keepdims);
  return item(sum(shares));
}

float dense_layer() {
  const auto x = ones<float>({200, 150});
  const Tensor<float, 2> h = relu(dot(x, transpose(x)) - 100);
  return item(sum(h));
}

float large_product() {
  const auto a = ones<float>({512, 512});
  return item(max(dot(a, a)));
}

float convolution() {
  const auto images = ones<float>({2, 18, 18, 32});
  const Tensor<float, 4> y = conv2d(images, ones<float>({3, 3, 32, 32}));
  return std::round(item(mean(y)));
}

float sorting() { return eval(sort(flip(reshape(arange<float>(40'000), {40, 1000})), 1))(0, 0); }

/// By LAPACK with its threads, and then a batch on weft's.
float systems() {
  const auto large = linalg::solve(2 * eye<float>(256), ones<float>({256}));
  return item(sum(large) + sum(linalg::inv(broadcast_to(4 * eye<float>(4), {4000, 4, 4}))));
}

float spectra() { return item(sum(real(fft::rfft(ones<float>({128, 512}))))); }

float convolution_gradients() {
  const Array images(ones<float>({1, 4, 4, 2}));
  const Array filters(ones<float>({3, 3, 2, 5}));
  const Arrays g = eval(grad(sum(relu(conv2d(images, filters))), {images, filters}));
  return item<float>(sum(g[0]) + sum(g[1]));
}

float compiled_function() {
  const auto f = compile([](const Array& x) { return sum(einsum("ij,kj->ik", x, x) + 1); });
  const auto x = ones<float>({3, 4});
  return item<float>(f(x)) + item<float>(f(x));
}

float scan_gradient() {
  const Array factor(2.F);
  const auto step = [&](const Arrays& carried, const Arrays& now) {
    return std::pair{Arrays{put(carried[0], now[0], take(carried[0], now[0], 0) * factor)},
                     Arrays{}};
  };
  const Array rows_to_scale(Tensor<int, 2>{{0}, {1}, {0}});
  const Array last = scan(step, {Array(ones<float>({2, 3}))}, {rows_to_scale}).first[0];
  return item<float>(grad(sum(last), {factor})[0]);
}

float deferred_assignment() {
  Array a(ones<float>({5}));
  run(defer(a) += a * 2);
  return item<float>(sum(a));
}

}  // namespace

std::vector<Workload> all_workloads() {
  return {{"overlapping map", 400 * 400 * 3, overlapping_map},
          {"rows", 256 * 2, rows},
          {"dense layer", 200 * 200 * 50, dense_layer},
          {"large product", 512, large_product},
          {"convolution", 3 * 3 * 32, convolution},
          {"sorting", 39'000, sorting},
          {"systems", 128 + 4000, systems},
          {"spectra", 128 * 512, spectra},
          {"convolution's gradients", 2 * (2 * 2 * 5) * (3 * 3 * 2), convolution_gradients},
          {"compiled function", 2 * 9 * (4 + 1), compiled_function},
          {"scan's gradient", 3 * (2 * 2 + 1), scan_gradient},
          {"deferred assignment", 5 * 3, deferred_assignment}};
}

}  // namespace weft::host
