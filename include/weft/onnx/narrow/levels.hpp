#pragma once

#include <cstdint>
#include <memory>

#include <weft/graph/fused.hpp>
#include <weft/kernels/quantized/levels.hpp>
#include <weft/onnx/narrow/stored_width.hpp>

// Quantizing and dequantizing, of operands that broadcast against each other.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Rounds ties to even, shifts and saturates. NaN becomes the least value, as in ONNX's reference.
inline Array as_levels(const Array& steps, const Array& zero_point, ElementType type) {
  const TypeInfo& target = info(type);
  if (!target.is_integer()) fail("it cannot quantize to ", target.name);
  const Array level = round(steps) + zero_point;
  return cast(where(level > target.lowest(), minimum(level, target.highest()), target.lowest()),
              target.carrier);
}

/// Either direction between float32 and bytes as one map, of values, scales and float32 zeros.
class LevelMap final : public graph::FusedOperator {
 public:
  static Array apply(bool quantizes, ElementType type, const Array& x, const Array& scale,
                     const Array& zero_point) {
    const auto op = std::make_shared<LevelMap>(quantizes, type);
    const Dims shape = broadcast_shapes(
        op->name, broadcast_shapes(op->name, x.shape(), scale.shape()), zero_point.shape());
    return graph::apply_fused(op, {x, scale, cast<float>(zero_point)},
                              quantizes ? outer_type(info(type)) : DType::float32, shape);
  }

  LevelMap(bool quantizes, ElementType type)
      : FusedOperator(quantizes ? "quantize" : "dequantize", Kind::map),
        quantizes_(quantizes),
        type_(type) {}

  Array plain(const Arrays& inputs, const Dims& /*shape*/) const override {
    if (!quantizes_) return (cast<float>(inputs[0]) - inputs[2]) * inputs[1];
    return at_own_width(as_levels(inputs[0] / inputs[1], inputs[2], type_), type_);
  }

  MapKernel kernel() const override {
    const MapKernel::Run run = quantized::level_loop(quantizes_, info(type_).is_signed);
    constexpr std::uint64_t scales_and_zeros = 0b110;
    return {run, this, {&listed_, 1}, quantizes_ ? 4 : 2, scales_and_zeros};
  }

 private:
  bool quantizes_;
  ElementType type_;
  ListedOperation listed_{name};
};

/// `x / scale` as levels of `type`, in its carrier. The division is in the operands' type.
inline Array quantize(const Array& x, const Array& scale, const Array& zero_point,
                      ElementType type) {
  if (!is_byte(type) || x.dtype() != DType::float32) return as_levels(x / scale, zero_point, type);
  return cast(LevelMap::apply(true, type, x, scale, zero_point), info(type).carrier);
}

inline Array dequantize(const Array& levels, ElementType type, const Array& scale,
                        const Array& zero_point) {
  if (!is_byte(type) || scale.dtype() != DType::float32)
    return (cast<std::int32_t>(levels) - zero_point) * scale;
  return LevelMap::apply(false, type, at_own_width(levels, type), scale, zero_point);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
