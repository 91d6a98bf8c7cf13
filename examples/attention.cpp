// Causal attention over several heads.

#include <cmath>
#include <iostream>
#include <limits>
#include <vector>

#include <weft/weft.hpp>

#include "check.hpp"

using namespace weft;

namespace {

constexpr Index heads = 4;
constexpr Index length = 48;
constexpr Index depth = 16;

using Heads = Tensor<float, 3>;  // (heads, length, depth)

/// One position of one head, by plain loops.
std::vector<double> attend(const Heads& q, const Heads& k, const Heads& v, Index head, Index i) {
  std::vector<double> mix(depth);
  double total = 0;
  for (Index j = 0; j <= i; ++j) {
    double score = 0;
    for (Index d = 0; d < depth; ++d) score += q(head, i, d) * k(head, j, d);
    const double weight = std::exp(score / std::sqrt(depth));
    for (Index d = 0; d < depth; ++d) mix[d] += weight * v(head, j, d);
    total += weight;
  }
  for (double& value : mix) value /= total;
  return mix;
}

}  // namespace

int main() {
  Random random(1);
  const Heads q = normal<float>(random, {heads, length, depth});
  const Heads k = normal<float>(random, {heads, length, depth});
  const Heads v = normal<float>(random, {heads, length, depth});
  const auto position = arange<int>(length);
  constexpr float infinity = std::numeric_limits<float>::infinity();

  // scores = q @ k.transpose(0, 2, 1) / np.sqrt(depth)
  const auto scores = matmul(q, transpose(k, {0, 2, 1})) / std::sqrt(depth);
  // masked = np.where(position[:, None] >= position, scores, -np.inf)
  const auto masked = where(slice(position, all, newaxis) >= position, scores, -infinity);
  // attention = scipy.special.softmax(masked, -1) @ v
  const auto attention = matmul(softmax(masked, -1), v);

  std::cout << explain(attention);
  const Heads result = attention;

  Check check;
  for (Index head = 0; head < heads; ++head) {
    for (Index i = 0; i < length; ++i) {
      const std::vector<double> expected = attend(q, k, v, head, i);
      for (Index d = 0; d < depth; ++d) check.compare(result(head, i, d), expected[d]);
    }
  }
  return check.report("plain loops", 1e-5);
}
