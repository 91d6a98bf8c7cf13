#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <weft/graph.hpp>
#include <weft/onnx/element_type.hpp>

// Operations that only imported models use.
namespace weft::detail::inline WEFT_ABI::onnx {

/// scatter_add for the reductions that weft lacks. It has no gradient.
struct ScatterReduce {
  enum class Reduction : unsigned char { product, largest, smallest };

  static constexpr std::string_view name = "scatter_reduce";

  std::vector<ArraySpec> infer(std::span<const ArraySpec> inputs) const { return {inputs[0]}; }

  /// The inputs are a matrix, valid numbers of its rows, and one row for each of those.
  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const {
    visit(inputs[0].dtype(), [&]<class T>(T) {
      const std::span<T> result = outputs[0].span<T>();
      std::ranges::copy(inputs[0].span<T>(), result.begin());
      const Index width = inputs[0].shape()[1];
      const T* update = inputs[2].span<T>().data();
      for (const Index row : inputs[1].span<std::int64_t>()) {
        for (T* to = result.data() + row * width; to != result.data() + (row + 1) * width; ++to)
          *to = combined(*to, *update++);
      }
    });
  }

  template <class T>
  T combined(T old, T update) const {
    if (reduction == Reduction::product) return wrapping_multiply(old, update);
    if constexpr (Complex<T>) {
      fail("complex numbers have no order");
    } else {
      if (std::isnan(static_cast<double>(update))) return update;
      return reduction == Reduction::largest ? std::max(old, update) : std::min(old, update);
    }
  }

  Reduction reduction;
};

/// Passes int64 values on, unless one is outside the range of a type.
struct CheckRange {
  static constexpr std::string_view name = "check_range";

  std::vector<ArraySpec> infer(std::span<const ArraySpec> inputs) const { return {inputs[0]}; }

  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const {
    const TypeInfo& range = info(type);
    auto next = outputs[0].span<std::int64_t>().begin();
    for (const std::int64_t value : inputs[0].span<std::int64_t>()) {
      if (value < range.lowest() || value > range.highest())
        fail("the value ", value, " does not fit ", range.name);
      *next++ = value;
    }
  }
  friend bool operator==(const CheckRange&, const CheckRange&) = default;

  ElementType type;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
