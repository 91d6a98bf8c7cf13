#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <weft/onnx/narrowing.hpp>

namespace weft::detail::inline WEFT_ISA::onnx {

/// Passes int64 values on, unless one is outside the range of a type.
struct CheckRange {
  static constexpr std::string_view name = "check_range";

  std::vector<ArraySpec> infer(std::span<const ArraySpec> inputs) const { return {inputs[0]}; }

  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const {
    const TypeInfo& range = info(type);
    auto next = outputs[0].span<std::int64_t>().begin();
    for (const std::int64_t value : inputs[0].span<std::int64_t>()) {
      if (value < 0 && type == ElementType::uint64) unsupported("a uint64 outside [0, 2^63)");
      if (value < range.lowest() || value > range.highest())
        fail("the value ", value, " does not fit ", range.name);
      *next++ = value;
    }
  }
  friend bool operator==(const CheckRange&, const CheckRange&) = default;

  ElementType type;
};

WEFT_COMPILED Array admitted(const Array& x, ElementType type) {
  const TypeInfo& target = info(type);
  if (!target.is_widened()) return cast(x, target.carrier);
  if (target.is_floating())
    return apply_op(RoundToHalf{type == ElementType::bfloat16}, cast(x, target.carrier));
  return cast(apply_custom(CheckRange{type}, {cast(x, DType::int64)})[0], target.carrier);
}

WEFT_COMPILED Array narrowed(const Array& x, ElementType type) {
  const TypeInfo& target = info(type);
  if (!target.is_widened() || target.is_floating()) return admitted(x, type);
  const Array whole = cast(x, target.carrier);
  if (type == ElementType::uint64) {
    // Converting would saturate what the check must see.
    return admitted(category(x.dtype()) == 2 ? where(x >= 0x1p63, -1, whole) : whole, type);
  }
  if (!target.is_signed) return whole & target.highest();
  return ((whole - target.lowest()) & (2 * target.highest() + 1)) + target.lowest();
}

}  // namespace weft::detail::inline WEFT_ISA::onnx
