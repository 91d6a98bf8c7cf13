// A graph operator of your own, whose output's shape is known only once it has run.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <span>
#include <string_view>
#include <vector>

#include <weft/graph.hpp>

using namespace weft;

/// The row-major positions at which a mask is true.
struct Nonzero {
  static constexpr std::string_view name = "nonzero";
  static constexpr std::size_t input_count = 1;

  std::vector<ArraySpec> infer(std::span<const ArraySpec> /*inputs*/) const {
    return {{.dtype = DType::int64, .shape_known = false}};
  }

  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const {
    const std::span<const bool> mask = inputs[0].span<bool>();
    outputs[0].resize({std::ranges::count(mask, true)});
    auto next = outputs[0].span<std::int64_t>().begin();
    for (std::size_t i = 0; i < mask.size(); ++i) {
      if (mask[i]) *next++ = static_cast<std::int64_t>(i);
    }
  }
};

Array nonzero(const Array& mask) { return apply_custom(Nonzero{}, {mask})[0]; }

int main() {
  const Array readings(Tensor<float, 1>{0.5, 7, -1, 9, 2});
  const Array positions = nonzero(readings > 5);
  const Array peaks = take(readings, positions);  // This needs the shape, so nonzero runs here.
  std::cout << "positions: " << positions << "\npeaks: " << peaks << '\n';

  const bool right = array_equal(peaks.to<float, 1>(), Tensor<float, 1>{7, 9});
  return right && nonzero(readings > 100).size() == 0 ? 0 : 1;
}
