// A tree network learns to evaluate nested arithmetic on digits, such as max(3, (8 + 7) % 10).
// Every expression has a shape of its own; shift_reduce runs a batch of them in one loop.

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <vector>

#include <weft/graph.hpp>

using namespace weft;

namespace {

// The tokens are the ten digits, then the three operators.
constexpr int digits = 10;
enum Operator { add = digits, smaller, larger, token_count };

constexpr int most_leaves = 6;
constexpr Index steps = 2 * most_leaves - 1;
constexpr Index width = 32;
constexpr Index hidden = 96;

int below(Random& rng, int bound) { return static_cast<int>(rng() % bound); }

/// Appends a random expression in postfix order, and returns its value.
int append_expression(Random& rng, int leaves, std::vector<int>& tokens) {
  if (leaves == 1) return tokens.emplace_back(below(rng, digits));
  const int on_the_left = 1 + below(rng, leaves - 1);
  const int left = append_expression(rng, on_the_left, tokens);
  const int right = append_expression(rng, leaves - on_the_left, tokens);
  switch (tokens.emplace_back(digits + below(rng, token_count - digits))) {
    case smaller:
      return std::min(left, right);
    case larger:
      return std::max(left, right);
    default:
      return (left + right) % digits;
  }
}

struct Batch {
  Tensor<int, 2> transitions, tokens;  // (steps, n)
  Tensor<int, 1> values;               // (n,)
};

/// A digit shifts and an operator reduces. Short expressions are padded with skips.
Batch random_batch(Random& rng, Index n, int fewest_leaves, int leaf_limit) {
  Batch batch{full({steps, n}, transition::skip), zeros<int>({steps, n}), zeros<int>({n})};
  for (Index i = 0; i < n; ++i) {
    std::vector<int> tokens;
    const int leaves = fewest_leaves + below(rng, leaf_limit - fewest_leaves + 1);
    batch.values(i) = append_expression(rng, leaves, tokens);
    for (Index t = 0; t < std::ssize(tokens); ++t) {
      batch.tokens(t, i) = tokens[t];
      batch.transitions(t, i) = tokens[t] < digits ? transition::shift : transition::reduce;
    }
  }
  return batch;
}

Array logits(const Arrays& weights, const Array& transitions, const Array& tokens) {
  const Array &embedding = weights[0], &inner = weights[1], &outer = weights[2];
  const Array& readout = weights[3];
  const auto push = [&](const Array& digit) { return tanh(dot(digit, embedding)); };
  const auto compose = [&](const Array& left, const Array& right, const Array& op) {
    return tanh(dot(relu(dot(concatenate({left, right, op}, 1), inner)), outer));
  };
  const Array tops = shift_reduce(transitions, one_hot(tokens, token_count), push, compose);
  const Array roots = slice(tops, range(-tokens.shape()[1], none));
  return dot(roots, readout);
}

}  // namespace

int main() {
  Random rng(1);
  const auto layer = [&](Index in, Index out) {
    return normal<float>(rng, {in, out}, 0, 1 / std::sqrt(in));
  };
  Arrays weights{layer(token_count, width), layer(2 * width + token_count, hidden),
                 layer(hidden, width), layer(width, digits)};

  const auto gradients = compile([](const Array& transitions, const Array& tokens,
                                    const Array& values, const Array& embedding, const Array& inner,
                                    const Array& outer, const Array& readout) {
    const Arrays all_weights{embedding, inner, outer, readout};
    return grad(cross_entropy(logits(all_weights, transitions, tokens), values), all_weights);
  });

  // Training never sees trees as large as the held-out ones, so it cannot have memorised them.
  constexpr int updates = 1200;
  Adam adam;
  for (int update = 0; update < updates; ++update) {
    const Batch batch = random_batch(rng, 64, 2, most_leaves - 2);
    adam.options.rate = 0.01 * (updates - update) / updates;
    adam.step(weights, gradients(batch.transitions, batch.tokens, batch.values, weights[0],
                                 weights[1], weights[2], weights[3]));
  }

  const Batch held_out = random_batch(rng, 2000, most_leaves - 1, most_leaves);
  const Array values = held_out.values;
  const Array guesses = argmax(logits(weights, held_out.transitions, held_out.tokens), 1);
  const double accuracy = item(mean(guesses == values));
  const double majority = item(max(mean(one_hot(values, digits), {0})));
  std::cout << std::fixed << std::setprecision(3) << "held-out accuracy: " << accuracy
            << "\nmajority class: " << majority << '\n';
  return accuracy > majority + 0.4 ? 0 : 1;
}
