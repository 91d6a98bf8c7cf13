#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>

#include <weft/kernels/col2im.hpp>
#include <weft/kernels/product/conv_backward.hpp>
#include <weft/ops/factory.hpp>
#include <weft/ops/window.hpp>
#include <weft/plan/input_gradient_stage.hpp>
#include <weft/plan/product_stage.hpp>
#include <weft/plan/schedule.hpp>

// The adjoints of im2col and conv2d. Each holds its forward operation, to which its own gradient
// leads back.
namespace weft::detail::inline WEFT_ABI::ops {

template <class Forward>
struct Col2im {
  static constexpr std::string_view name = "im2col_gradient";
  static constexpr OpKind kind = OpKind::opaque;

  Dims shape(const Dims& /*patches*/) const { return images; }

  template <std::floating_point T>
  void compute(const Strided<T>& sums, const Strided<const T>& patches) const {
    col2im(slide_window(name, images, forward.taps, forward.options), patches.data, sums.data);
  }
  void describe_loops(auto& loops) const {
    describe_planes(loops, slide_window(name, images, forward.taps, forward.options));
    loops.head = [op = forward](auto& tile, auto, auto& operands) {
      return make(Col2im{op, tile.extent}, operands[0]);
    };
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
    requires(Of == 0)
  Value plan(Schedule& schedule, IndexSpan shape, const Value& result_gradient,
             const Value& filters) const {
    const Window window = forward.window(own_shape, filters.shape());
    const Index groups = forward.options.groups;
    const bool winograd = schedule.allows_winograd &&
                          products::winograd_pays_for_gradient(window, filters.shape()[3], groups);
    if (winograd) schedule.fired(winograd_rule);
    const Value result = schedule.temporary(dtype_of<T>, shape, {"result of ", name});
    const std::span<Value> operands = schedule.values(
        {result, schedule.contiguous(result_gradient, name), schedule.contiguous(filters, name)});
    schedule.add(schedule.keep<InputGradientStage<T>>(name, operands, window, groups, winograd));
    return result;
  }

  template <std::floating_point T>
    requires(Of == 1)
  void compute(const Strided<T>& result, const Strided<const T>& images,
               const Strided<const T>& result_gradient) const {
    convolve_filter_gradient(forward.window(images.shape, own_shape), own_shape[3],
                             forward.options.groups, images.data, result_gradient.data,
                             result.data);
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

}  // namespace weft::detail::inline WEFT_ABI::ops
