#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

#include <weft/weft.hpp>

#include "idx.hpp"

namespace fashion {

using namespace weft;

/// A tensor that is learned, by stochastic gradient descent with momentum.
template <std::floating_point T, std::size_t N>
struct Parameter {
  Tensor<T, N> value;
  Tensor<T, N> grad = zeros_like(value);
  Tensor<T, N> velocity = zeros_like(value);

  /// One pass over memory, which also clears the gradient for the next batch.
  void descend(double rate) {
    run(defer(velocity) = 0.9 * velocity + grad, defer(value) -= rate * velocity, defer(grad) = 0);
  }
};

/// A 5x5 convolution with stride 2 and 16 filters, relu, and a dense layer.
template <std::floating_point T>
class Network {
 public:
  using Images = Tensor<T, 4>;  // (n, 28, 28, 1)
  using Labels = Tensor<std::uint8_t, 1>;

  static constexpr Index taps = 5;
  static constexpr Index filters = 16;
  static constexpr Index features = (image_size / 2) * (image_size / 2) * filters;

  explicit Network(Random& rng)
      : w1{normal<T>(rng, {taps * taps, filters}) / taps},
        b1{zeros<T>({filters})},
        w2{normal<T>(rng, {features, class_count}) / std::sqrt(features)},
        b2{zeros<T>({class_count})} {}

  /// The forward line as a value, to run or to explain. It names a matrix of patches, but weft
  /// recognises the convolution and never builds one.
  auto first_layer(const Images& x) {
    return defer(h_) = relu(dot(patches(x), w1.value) + b1.value);
  }

  /// The logits, of shape (n, 10).
  const Tensor<T, 2>& forward(const Images& x) {
    run(first_layer(x));
    logits_ = dot(reshape(h_, {-1, features}), w2.value) + b2.value;
    return logits_;
  }

  /// After forward(x), adds the gradient of the mean cross-entropy to each parameter's `grad`.
  void backward(const Images& x, const Labels& labels) {
    d_logits_ = (softmax(logits_, -1) - one_hot<T>(labels, class_count)) / labels.size();
    w2.grad += dot(transpose(reshape(h_, {-1, features})), d_logits_);
    b2.grad <<= d_logits_;

    d_h_ = where(h_ > 0, reshape(dot(d_logits_, transpose(w2.value)), {-1, filters}), 0);
    w1.grad += dot(transpose(patches(x)), d_h_);
    b1.grad <<= d_h_;
  }

  void descend(double rate) {
    w1.descend(rate);
    b1.descend(rate);
    w2.descend(rate);
    b2.descend(rate);
  }

  Parameter<T, 2> w1;
  Parameter<T, 1> b1;
  Parameter<T, 2> w2;
  Parameter<T, 1> b2;

 private:
  /// One row for each position of the window in each image.
  static auto patches(const Images& x) {
    const ConvOptions options{.strides = {2, 2}, .padding = Padding::same()};
    return reshape(im2col(x, {taps, taps}, options), {-1, taps * taps});
  }

  // Members, so that each batch reuses the memory of the one before.
  Tensor<T, 2> h_, logits_, d_h_, d_logits_;
};

}  // namespace fashion
