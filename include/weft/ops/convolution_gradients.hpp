#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>

#include <weft/kernels/col2im.hpp>
#include <weft/kernels/product/conv_backward.hpp>
#include <weft/ops/factory.hpp>
#include <weft/ops/window.hpp>

// The adjoints of im2col and conv2d. Each holds its forward operation, to which its own gradient
// leads back.
namespace weft::detail::inline WEFT_ISA::ops {

template <class Forward>
struct Col2im {
  static constexpr std::string_view name = "im2col_gradient";
  static constexpr OpKind kind = OpKind::opaque;

  Dims shape(const Dims& /*patches*/) const { return images; }

  template <std::floating_point T>
  void compute(const Strided<T>& sums, const Strided<const T>& patches) const {
    col2im(slide_window(name, images, forward.taps, forward.options), patches.data, sums.data);
  }
  auto gradient(const auto& b) const { return make(forward, b.grad); }
  friend bool operator==(const Col2im&, const Col2im&) = default;

  Forward forward;
  Dims images;
};

/// The gradient of a convolution's operand number `Of`. Its operands are the convolution's, with
/// the result's gradient in that one's place.
template <class Forward, std::size_t Of>
struct ConvGradient {
  static constexpr std::string_view name =
      Of == 0 ? "conv2d_input_gradient" : "conv2d_filter_gradient";
  static constexpr OpKind kind = OpKind::opaque;

  Dims shape(const Dims& /*first*/, const Dims& /*second*/) const { return own_shape; }

  template <std::floating_point T>
  void compute(const Strided<T>& result, const Strided<const T>& first,
               const Strided<const T>& second) const {
    const Dims& filters = Of == 0 ? second.shape : own_shape;
    const Window window = forward.window(Of == 0 ? own_shape : first.shape, filters);
    if constexpr (Of == 0) {
      convolve_input_gradient(window, filters[3], forward.options.groups, first.data, second.data,
                              result.data);
    } else {
      convolve_filter_gradient(window, filters[3], forward.options.groups, first.data, second.data,
                               result.data);
    }
  }

  auto gradient(const auto& b) const {
    // The incoming gradient has the shape of operand Of, and stands in for it.
    if (b.wrt == Of)
      return Of == 0 ? make(forward, b.grad, b.inputs[1]) : make(forward, b.inputs[0], b.grad);
    const ConvGradient<Forward, 1 - Of> other{forward, b.shape()};
    return Of == 0 ? make(other, b.grad, b.inputs[0]) : make(other, b.inputs[1], b.grad);
  }
  friend bool operator==(const ConvGradient&, const ConvGradient&) = default;

  Forward forward;
  Dims own_shape;
};

}  // namespace weft::detail::inline WEFT_ISA::ops
