#pragma once

#include <memory>

#include <weft/graph/fused.hpp>
#include <weft/onnx/narrowing.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Floats that a caller gave in the place of 16-bit ones. They are rounded, but their gradient is
/// not: in float16, a small one would vanish and a large one overflow.
class RoundedArgument final : public graph::PrecomputedOperator {
 public:
  /// `admitted`, for any type.
  static Array apply(const Array& x, ElementType type) {
    Array own = admitted(x, type);
    if (!info(type).is_floating() || !info(type).is_widened() || x.dtype() != own.dtype())
      return own;
    return graph::apply_fused(std::make_shared<const RoundedArgument>(), {x, own}, x.dtype(),
                              x.shape());
  }

  RoundedArgument() : PrecomputedOperator("rounded_argument") {}

  Array plain(const Arrays& inputs, const Dims& /*shape*/) const override { return inputs.back(); }

  bool differentiate(graph::GradientQuery& query) const override {
    if (query.backward.wrt == 0) query.gradient = query.backward.grad;
    return true;
  }
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
