// Built twice, without inlining, so that the linker merges every symbol that both copies name.
#include "mixed_march/layers.hpp"

#include <weft/weft.hpp>

using namespace weft;

namespace {

Tensor<float, 2> apply_layers(const Tensor<float, 2>& x) {
  Tensor<float, 2> h = relu(dot(x, transpose(x)) - 1);
  h += transpose(h) * 2;
  return h - sum(h, 1, keepdims);
}

constexpr Layers layers{sizeof(detail::Batch<float>), apply_layers};

}  // namespace

#ifdef BASELINE
const Layers baseline_layers = layers;
#else
const Layers native_layers = layers;
#endif
