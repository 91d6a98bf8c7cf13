// An elementwise operation of your own. It fuses with its neighbours like any built-in one.

#include <iostream>
#include <string_view>

#include <weft/weft.hpp>

using namespace weft;

struct Lerp {
  static constexpr std::string_view name = "lerp";
  static constexpr OpKind kind = OpKind::map;

  // The body has no branch, so it can serve SIMD batches as well as scalars.
  static constexpr bool takes_batches = true;

  template <class V>
  V operator()(V from, V to) const {
    return from + V(weight) * (to - from);
  }

  float weight;
};

int main() {
  const Tensor<float, 2> from{{0, 4}, {8, -12}};
  const Tensor<float, 1> to{4, 8};
  const auto blend = relu(apply_op(Lerp{0.25}, from, to));

  const Plan plan = explain(blend);
  std::cout << blend << '\n' << plan;
  const bool right = array_equal(blend, Tensor<float, 2>{{1, 5}, {7, 0}});
  return right && plan.kernels.size() == 1 ? 0 : 1;
}
