#pragma once

#include <cmath>
#include <limits>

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

inline Arrays mobilenet_v2(const Arrays& inputs) {
  Weights weights;
  const auto activated = [&](const Array& x, Index taps, Index filters, Index stride,
                             Index groups) {
    return minimum(maximum(convolve(weights, x, taps, filters, stride, groups), 0), 6);
  };
  struct Stage {
    Index expansion, width, blocks, stride;
  };
  Array x = activated(inputs[0], 3, 32, 2, 1);
  for (const Stage& stage : {Stage{1, 16, 1, 1},
                             {6, 24, 2, 2},
                             {6, 32, 3, 2},
                             {6, 64, 4, 2},
                             {6, 96, 3, 1},
                             {6, 160, 3, 2},
                             {6, 320, 1, 1}}) {
    for (Index block = 0; block < stage.blocks; ++block) {
      const Index wide = stage.expansion * x.shape()[3];
      Array y = stage.expansion > 1 ? activated(x, 1, wide, 1, 1) : x;
      y = convolve(weights, activated(y, 3, wide, block == 0 ? stage.stride : 1, wide), 1,
                   stage.width);
      x = block == 0 ? y : x + y;
    }
  }
  return {dense(weights, mean(activated(x, 1, 1280, 1, 1), {1, 2}), 1000)};
}

/// On (batch, tokens, width), with heads of 64 features.
inline Array transformer_block(Weights& weights, const Array& input, bool is_causal) {
  const Dims shape = input.shape();
  const Index tokens = shape[1], width = shape[2];
  const auto normalized = [&](const Array& x) {
    return layer_norm(x, weights({width}), weights({width}));
  };
  const Array all =
      reshape(dense(weights, normalized(input), 3 * width), {shape[0], tokens, 3, width / 64, 64});
  const Array heads = transpose(all, {2, 0, 3, 1, 4});
  Array scores = matmul(slice(heads, 0), transpose(slice(heads, 1), {0, 1, 3, 2})) * 0.125;
  if (is_causal)
    scores =
        scores +
        triu(full({tokens, tokens}, -std::numeric_limits<float>::infinity(), DType::float32), 1);
  const Array mixed = matmul(softmax(scores), slice(heads, 2));
  const Array x = input + dense(weights, reshape(transpose(mixed, {0, 2, 1, 3}), shape), width);
  return x + dense(weights, gelu(dense(weights, normalized(x), 4 * width)), width);
}

inline Arrays gpt2_block(const Arrays& inputs) {
  Weights weights;
  return {transformer_block(weights, inputs[0], true)};
}

struct Decoder {
  Index width;
  Index hidden;
  Index heads = 32;
  Index key_heads = 8;
  Index words = 128256;
  bool is_gated = true;
};

/// One step for a batch of (tokens, width), after 128 tokens.
inline Array decoder_step(const Decoder& size, Index blocks, Array x) {
  Weights weights;
  const Index batch = x.shape()[0];
  const Index features = size.width / size.heads;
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
    return concatenate(Arrays{weights({batch, size.key_heads, 128, features}), y}, 2);
  };
  for (Index block = 0; block < blocks; ++block) {
    const Array y = normalized(x);
    const auto heads = [&](Index each) {
      return reshape(times(y, size.key_heads * each * features),
                     {batch, size.key_heads, each, features});
    };
    const Array keys = transpose(cached(rotated(heads(1))), {0, 1, 3, 2});
    const Array scores = matmul(rotated(heads(size.heads / size.key_heads)), keys) /
                         std::sqrt(static_cast<double>(features));
    x = x +
        times(reshape(matmul(softmax(scores), cached(heads(1))), {batch, size.width}), size.width);
    const Array z = normalized(x);
    const Array gate = times(z, size.hidden);
    x = x + times(size.is_gated ? gate * sigmoid(gate) * times(z, size.hidden) : gelu(gate),
                  size.width);
  }
  return times(normalized(x), size.words);
}

}  // namespace weft::models
