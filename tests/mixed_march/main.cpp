#include <doctest/doctest.h>

#include <algorithm>

#include <weft/ops/creation.hpp>

#include "mixed_march/layers.hpp"

using namespace weft;

TEST_CASE("objects built with different -march link, and take each other's tensors") {
  CHECK(baseline_layers.register_bytes == 16);
#ifdef __AVX__
  CHECK(native_layers.register_bytes > 16);
#endif
  constexpr Index n = 37;
  const auto all_are = [](const Tensor<float, 2>& x, double value) {
    return std::count(x.data(), x.data() + x.size(), value) == n * n;
  };
  Tensor<float, 2> x = ones<float>({n, n});
  // From a constant c, the layers make 3 (n c^2 - 1) (1 - n).
  CHECK(all_are(baseline_layers.apply(x), 3 * (n - 1) * (1 - n)));
  x = native_layers.apply(x);
  CHECK(all_are(x, 3 * (n - 1) * (1 - n)));
  std::fill_n(x.data(), x.size(), 2);
  CHECK(all_are(baseline_layers.apply(x), 3 * (4 * n - 1) * (1 - n)));
}
