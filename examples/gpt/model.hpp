#pragma once

#include <cmath>
#include <limits>

#include <weft/nn.hpp>

// A decoder over bytes, with RMS normalisation before each block and the embedding as its last
// layer.
namespace gpt {

using namespace weft;

inline constexpr Index vocabulary = 256;

struct Sizes {
  Index layers = 4;
  Index width = 192;
  Index heads = 4;
  Index context = 128;
};

/// In the order in which `logits` reads them.
inline Arrays initial_parameters(const Sizes& sizes, Generator& generator) {
  const Index width = sizes.width;
  const auto weights = [&](Index rows, Index columns) {
    return normal<float>(generator, {rows, columns}, 0, 0.02);
  };
  const auto gain = [&] { return full({width}, 1, DType::float32); };
  Arrays all{weights(vocabulary, width), weights(sizes.context, width)};
  for (Index layer = 0; layer < sizes.layers; ++layer) {
    all.insert(all.end(), {gain(), weights(width, 3 * width), weights(width, width), gain(),
                           weights(width, 4 * width), weights(4 * width, width)});
  }
  all.push_back(gain());
  return eval(all);
}

/// `mixed` holds the queries, keys and values of each token.
inline Array attention(const Array& mixed, Index heads) {
  const Index batch = mixed.shape(0), length = mixed.shape(1),
              features = mixed.shape(2) / 3 / heads;
  const Arrays qkv =
      unstack(transpose(reshape(mixed, {batch, length, 3, heads, features}), {2, 0, 3, 1, 4}));
  const Array scores = matmul(qkv[0], matrix_transpose(qkv[1])) * (1 / std::sqrt(features));
  const Array is_past = tril(full({length, length}, true, DType::boolean));
  const Array weights = softmax(where(is_past, scores, -std::numeric_limits<float>::infinity()));
  return reshape(transpose(matmul(weights, qkv[2]), {0, 2, 1, 3}), {batch, length, -1});
}

/// For each of a batch of tokens, the scores of the byte that follows it.
inline Array logits(const Arrays& parameters, const Array& tokens, const Sizes& sizes,
                    double dropout_rate, Generator& generator) {
  auto next = parameters.begin();
  const Array& embedding = *next++;
  Array x = take(embedding, tokens, 0) + *next++;
  for (Index layer = 0; layer < sizes.layers; ++layer, next += 6) {
    const Array attended = attention(dot(rms_norm(x, next[0]), next[1]), sizes.heads);
    x += dropout(dot(attended, next[2]), dropout_rate, generator);
    x += dropout(dot(gelu(dot(rms_norm(x, next[3]), next[4])), next[5]), dropout_rate, generator);
  }
  return dot(rms_norm(x, *next), transpose(embedding));
}

}  // namespace gpt
