#pragma once

#include <cmath>

#include <weft/tiled.hpp>

// Published networks, for timing. Their weights are lazy and never evaluated.
namespace weft::models {

class Weights {
 public:
  Array operator()(const Dims& shape) { return exp(full(shape, ++count_, DType::float32)); }

 private:
  int count_ = 0;
};

/// With a folded batch norm.
inline Array convolve(Weights& weights, const Array& x, Index taps, Index filters, Index stride = 1,
                      Index groups = 1) {
  const Index halo = taps / 2;
  return conv2d(
             x, weights({taps, taps, x.shape()[3] / groups, filters}),
             {.strides = {stride, stride}, .padding = {halo, halo, halo, halo}, .groups = groups}) +
         weights({filters});
}

inline Array dense(Weights& weights, const Array& x, Index width) {
  return matmul(x, weights({x.shape().back(), width})) + weights({width});
}

inline Arrays resnet50(const Arrays& inputs) {
  Weights weights;
  Array x = max_pool(relu(convolve(weights, inputs[0], 7, 64, 2)), {3, 3}, {{2, 2}, {1, 1, 1, 1}});
  Index width = 64;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const Index stride = block == 0 && width > 64 ? 2 : 1;
      const Array narrow = relu(convolve(weights, x, 1, width));
      const Array y =
          convolve(weights, relu(convolve(weights, narrow, 3, width, stride)), 1, 4 * width);
      x = relu(y + (block == 0 ? convolve(weights, x, 1, 4 * width, stride) : x));
    }
    width *= 2;
  }
  return {dense(weights, mean(x, {1, 2}), 1000)};
}

/// Of GPT-2's smallest size, on (tokens, 768).
inline Arrays gpt2_block(const Arrays& inputs) {
  Weights weights;
  const Index tokens = inputs[0].shape()[0];
  const auto normalized = [&](const Array& x) {
    return layer_norm(x, weights({768}), weights({768}));
  };
  const Array all = reshape(dense(weights, normalized(inputs[0]), 2304), {tokens, 3, 12, 64});
  const Array heads = transpose(all, {1, 2, 0, 3});
  const Array scores = matmul(slice(heads, 0), transpose(slice(heads, 1), {0, 2, 1}));
  const Array mixed = matmul(softmax(scores * 0.125 + weights({tokens, tokens})), slice(heads, 2));
  const Array x =
      inputs[0] + dense(weights, reshape(transpose(mixed, {1, 0, 2}), {tokens, 768}), 768);
  return {x + dense(weights, gelu(dense(weights, normalized(x), 3072)), 768)};
}

struct Llama {
  Index blocks;
  Index width;
  Index hidden;
};

/// One step for a batch of (tokens, width), after 128 tokens. Each size has 32 heads, of which
/// four share their keys, and 128,256 words.
inline Array llama_step(const Llama& size, Array x) {
  Weights weights;
  const Index batch = x.shape()[0];
  const Index features = size.width / 32;
  const auto times = [&](const Array& y, Index width) {
    return matmul(y, weights({y.shape().back(), width}));
  };
  const auto normalized = [&](const Array& y) {
    return y * rsqrt(mean(square(y), -1, keepdims) + 1e-5) * weights({size.width});
  };
  const auto rotated = [&](const Array& y) {
    return y * weights({features}) + flip(y, -1) * weights({features});
  };
  const auto cached = [&](const Array& y) {
    return concatenate(Arrays{weights({batch, 8, 128, features}), y}, 2);
  };
  for (Index block = 0; block < size.blocks; ++block) {
    const Array y = normalized(x);
    const auto heads = [&](Index each) {
      return reshape(times(y, 8 * each * features), {batch, 8, each, features});
    };
    const Array keys = transpose(cached(rotated(heads(1))), {0, 1, 3, 2});
    const Array scores = matmul(rotated(heads(4)), keys) / std::sqrt(static_cast<double>(features));
    x = x +
        times(reshape(matmul(softmax(scores), cached(heads(1))), {batch, size.width}), size.width);
    const Array z = normalized(x);
    const Array gate = times(z, size.hidden);
    x = x + times(gate * sigmoid(gate) * times(z, size.hidden), size.width);
  }
  return times(normalized(x), 128256);
}

}  // namespace weft::models
