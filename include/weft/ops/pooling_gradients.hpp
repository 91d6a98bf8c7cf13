#pragma once

#include <concepts>
#include <string_view>

#include <weft/kernels/pool_backward.hpp>
#include <weft/ops/factory.hpp>
#include <weft/ops/window.hpp>

namespace weft::detail::inline WEFT_ABI::ops {

template <class Forward>
struct AveragePoolGradient {
  static constexpr std::string_view name = "average_pool_gradient";
  static constexpr OpKind kind = OpKind::opaque;

  Dims shape(const Dims& /*pooled*/) const { return images; }

  template <std::floating_point T>
  void compute(const Strided<T>& spread, const Strided<const T>& pooled) const {
    average_pool_gradient(slide_window(name, images, forward.taps, forward.options), pooled.data,
                          spread.data);
  }
  void describe_loops(auto& loops) const {
    describe_planes(loops, slide_window(name, images, forward.taps, forward.options));
    loops.head = [op = forward](auto& tile, auto, auto& operands) {
      return make(AveragePoolGradient{op, tile.extent}, operands[0]);
    };
  }
  auto gradient(const auto& b) const { return make(forward, b.grad); }
  friend bool operator==(const AveragePoolGradient&, const AveragePoolGradient&) = default;

  Forward forward;
  Dims images;
};

/// Moves its second operand between each window and the cell where the images peak in it: to that
/// cell if `Back`, and otherwise from it. Each is the other's adjoint.
template <bool Back>
struct MaxPoolRoute {
  static constexpr std::string_view name = Back ? "max_pool_gradient" : "max_pool_pick";
  static constexpr OpKind kind = OpKind::opaque;

  Dims shape(const Dims& images, const Dims& /*values*/) const {
    const Window window = slide_window(name, images, taps, options);
    return Back ? images : Dims{window.images, window.y.output, window.x.output, window.channels};
  }

  template <std::floating_point T>
  void compute(const Strided<T>& routed, const Strided<const T>& images,
               const Strided<const T>& values) const {
    const Window window = slide_window(name, images.shape, taps, options);
    if constexpr (Back) {
      max_pool_gradient(window, images.data, values.data, routed.data);
    } else {
      max_pool_pick(window, images.data, values.data, routed.data);
    }
  }
  void describe_loops(auto& loops) const {
    describe_planes(loops, slide_window(name, loops.shape(0), taps, options));
  }
  auto gradient(const auto& b) const {
    return b.wrt == 0 ? zeros_like(b.x()) : make(MaxPoolRoute<!Back>{taps, options}, b.x(), b.grad);
  }
  friend bool operator==(const MaxPoolRoute&, const MaxPoolRoute&) = default;

  Shape<2> taps;
  ConvOptions options;
};

}  // namespace weft::detail::inline WEFT_ABI::ops
